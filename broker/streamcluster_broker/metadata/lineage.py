"""Whether one revision grew out of another.

Revision numbers cannot tell: a register that is put back to an older value counts up again, to
other contents. So a state lists the spans of revisions that led to it, each named by the random id
of the process that wrote it. A process extends only a value that descends from all it has written,
so a writer and a revision number together name exactly one value.
"""

from msgspec import structs

from streamcluster_broker.metadata.state import ClusterState, Span

MAX_SPANS = 256


def extend(state: ClusterState, writer: bytes) -> ClusterState:
    revision = state.revision + 1
    lineage = state.lineage
    if last_writer(state) != writer:
        lineage = (*lineage[1 - MAX_SPANS :], Span(writer, revision))
    return structs.replace(state, revision=revision, lineage=lineage)


def writer_of(state: ClusterState, revision: int) -> bytes | None:
    """Who wrote that revision in this state's history; None if it is not, or no longer, listed."""
    if revision <= state.revision:
        for span in reversed(state.lineage):
            if span.first_revision <= revision:
                return span.writer
    return None


def last_writer(state: ClusterState) -> bytes:
    return state.lineage[-1].writer if state.lineage else b""


def includes(state: ClusterState, revision: int, writer: bytes) -> bool:
    """True also of the state's own revision, and of one older than every listed span."""
    return revision <= state.revision and writer_of(state, revision) in (None, writer)


def descends(state: ClusterState, ancestor: ClusterState) -> bool:
    same_cluster = ancestor.cluster_id in ("", state.cluster_id)
    return same_cluster and includes(state, ancestor.revision, last_writer(ancestor))


def describe_break(register: ClusterState, copy: ClusterState) -> str:
    """Why the register does not descend from a broker's copy."""
    if register.revision == 0:
        return f"the register is empty, but this broker holds revision {copy.revision}"
    if register.cluster_id != copy.cluster_id:
        return (
            f"the register belongs to cluster {register.cluster_id}, "
            f"but this broker's disk to cluster {copy.cluster_id}"
        )
    if descends(copy, register):
        return f"the register went back from revision {copy.revision} to {register.revision}"
    return (
        f"the register (revision {register.revision}) has forked "
        f"from this broker's copy (revision {copy.revision})"
    )
