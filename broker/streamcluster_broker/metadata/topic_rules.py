"""What a topic may be called, where its replicas may be, and how much a cluster holds."""

import re
from collections.abc import Sequence

from streamcluster_broker.config.setting import quoted
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.state import (
    ClusterState,
    broker_of,
)
from streamcluster_wire.errors import ErrorCode

# At all four limits at once the topics take under 900 KiB even uncompressed, so a failover fits.
MAX_TOPICS = 4000
MAX_PARTITIONS = 10_000
MAX_REPLICAS = 30_000
MAX_TEXT_BYTES = 256 * 1024

MAX_NAME_LENGTH = 249
_LEGAL_NAME = re.compile(r"[A-Za-z0-9._-]+")

Assignments = tuple[tuple[int, ...], ...]


class RefusedError(Exception):
    def __init__(self, code: ErrorCode, message: str) -> None:
        self.outcome = Outcome(int(code), message)


def name_fault(name: str) -> str | None:
    """Why no topic may have this name."""
    if name in ("", ".", ".."):
        return f"A topic cannot be named '{name}'."
    if len(name) > MAX_NAME_LENGTH:
        return f"A topic's name has at most {MAX_NAME_LENGTH} characters, not {len(name)}."
    if not _LEGAL_NAME.fullmatch(name):
        return f"Topic name {quoted(name)} may hold only ASCII letters, digits, '.', '_' and '-'."
    return None


def collision(state: ClusterState, name: str) -> str | None:
    flattened = name.replace(".", "_")
    for other in state.topics:
        if other.replace(".", "_") == flattened:
            return f"Topic '{name}' collides with existing topic '{other}': '.' counts as '_'."
    return None


def check_factor(state: ClusterState, factor: int) -> None:
    wanted = state.wanted()
    if not 1 <= factor <= len(wanted):
        which = "registered" if len(wanted) == len(state.brokers) else "remaining"
        fault = f"it must be from 1 to the {len(wanted)} {which} broker(s)"
    elif all(broker.fenced for broker in wanted):
        fault = "no broker is live"
    else:
        return
    raise RefusedError(
        ErrorCode.INVALID_REPLICATION_FACTOR, f"Replication factor {factor} cannot be met: {fault}."
    )


def assignment_fault(
    state: ClusterState, nodes: Sequence[int], present: Sequence[int] = ()
) -> str | None:
    """Why a partition that has the replicas in `present` may not be given these."""
    known = {node for broker in state.brokers.values() for node in broker.nodes()}
    if not nodes:
        return "names no node"
    if strangers := [node for node in nodes if node not in known]:
        return f"names node {strangers[0]}, which is not registered"
    if len({broker_of(node) for node in nodes}) < len(nodes):
        return "puts two replicas on one broker"
    if leaving := [node for node in nodes if not state.is_wanted(node) and node not in present]:
        return f"names node {leaving[0]}, whose broker is leaving the cluster"
    return None


def check_assignments(state: ClusterState, assignments: Assignments, factor: int) -> None:
    for nodes in assignments:
        fault = assignment_fault(state, nodes)
        if nodes and len(nodes) != factor:
            fault = f"has {len(nodes)} replica(s) where the topic has {factor}"
        elif not fault and not any(state.is_live(node) for node in nodes):
            fault = "names no live broker"
        if fault:
            raise RefusedError(
                ErrorCode.INVALID_REPLICA_ASSIGNMENT, f"The assignment {list(nodes[:20])} {fault}."
            )


def text_bytes(name: str, config: dict[str, str]) -> int:
    # The register holds a name twice, and each string with its length.
    return 2 * len(name) + sum(len(key) + len(value.encode()) + 5 for key, value in config.items())


def check_room(
    state: ClusterState, topics: int, partitions: int, replicas: int, more_text: int
) -> None:
    """Refuses these additions if they would pass a limit."""
    present = state.topics.values()
    sizes = [len(each.target or each.replicas) for topic in present for each in topic.partitions]
    text = sum(text_bytes(topic.name, topic.config) for topic in present)
    for what, added, used, limit in (
        ("topics", topics, len(present), MAX_TOPICS),
        ("partitions", partitions, len(sizes), MAX_PARTITIONS),
        ("replicas", replicas, sum(sizes), MAX_REPLICAS),
        ("bytes of topic names and settings", more_text, text, MAX_TEXT_BYTES),
    ):
        if added > 0 and used + added > limit:
            raise RefusedError(
                ErrorCode.POLICY_VIOLATION,
                f"The cluster would have {used + added} {what}; its limit is {limit}.",
            )
