"""Turns a copy of the broker into a made-up next release, to test upgrades with.

    python e2e/next_build.py PACKAGE_DIR

PACKAGE_DIR is an installed or copied `streamcluster_broker`, and is changed in place. The edits
are those that docs/development.md asks of a real release:

- Register format 2 adds a field to the cluster, which every write sets, and one to partitions.
- Peer version 2 adds a message to replication links, which would end an older broker, and one to
  heartbeats. Each is logged where it arrives.
"""

import ast
import sys
from pathlib import Path

# By file: text that must occur exactly once, and what takes its place. {} stands for that text.
EDITS = {
    "metadata/state.py": {
        "\nFORMAT = 1\n": "\nFORMAT = 2\n",
    },
    "metadata/encoding.py": {
        "import FORMAT, ClusterState\n": "import FORMAT, ClusterState, Partition\n",
        "tuple[str, ...]]] = {}\n": """tuple[str, ...]]] = {
    2: {ClusterState: ("writes",), Partition: ("observers",)}
}
""",
    },
    "metadata/lineage.py": {
        "    revision = state.revision + 1\n": """{}\
    if state.format >= 2:
        state = structs.replace(state, writes=state.writes + 1)
""",
    },
    "net/stream.py": {
        "\nPEER_VERSION = 1\n": "\nPEER_VERSION = 2\n",
    },
    "replication/protocol.py": {
        "\nReply = ": '''
class Greeting(_Control, frozen=True):
    """Since peer version 2."""

{}''',
        "\nControl = ": "{}Greeting | ",
    },
    "replication/manager.py": {
        "from streamcluster_broker.replication.replica import": (
            "from streamcluster_broker.replication.protocol import Greeting\n{}"
        ),
        "Link(self, stream, node, incarnation, version)\n": """{}\
        if link.version >= 2:
            link.send_control(Greeting(b"", 0, 0))
""",
        "    def control_received(self, link: Link, message: Control) -> None:\n": """{}\
        if isinstance(message, Greeting):
            logger.info("node %d replicates in peer version 2", link.node)
            return
""",
    },
    "control/messages.py": {
        "\nPeerMessage = ": """
class Greeting(_Message, frozen=True):
    since = 2

{}Greeting | """,
    },
    "control/agent.py": {
        "from streamcluster_broker.control.register import": (
            "from streamcluster_broker.control.messages import Greeting\n{}"
        ),
        "    def peer_connected(self, broker: int) -> None:\n": """{}\
        self._network.send(broker, Greeting())
""",
        "    def from_peer(self, sender: int, message: PeerMessage) -> None:\n": """{}\
        if isinstance(message, Greeting):
            logger.info("broker %d heartbeats in peer version 2", sender)
            return
""",
    },
}
# By class of metadata/state.py, its new last field.
FIELDS = {"Partition": "observers: tuple[int, ...] = ()", "ClusterState": "writes: int = 0"}


class DriftError(Exception):
    pass


def with_field(source: str, kind: str, field: str) -> str:
    classes = [node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    body = [line for node in classes if node.name == kind for line in node.body]
    ends = [line.end_lineno for line in body if isinstance(line, ast.AnnAssign)]
    if not ends:
        raise DriftError(f"metadata/state.py has no class {kind}")
    lines = source.splitlines(keepends=True)
    return "".join([*lines[: ends[-1]], f"    {field}\n", *lines[ends[-1] :]])


def edited(path: Path, edits: dict[str, str]) -> str:
    source = path.read_text(encoding="utf-8")
    if source.startswith("# cython:"):
        raise DriftError(f"{path} is compiled now, so an edit would have no effect")
    for old, new in edits.items():
        if (count := source.count(old)) != 1:
            raise DriftError(f"{path} has {old.strip()!r} {count} times, not once")
        source = source.replace(old, new.replace("{}", old))
    return source


def patch(package: Path) -> None:
    """Writes nothing unless every edit fits."""
    sources = {package / name: edited(package / name, edits) for name, edits in EDITS.items()}
    state = package / "metadata/state.py"
    for kind, field in FIELDS.items():
        sources[state] = with_field(sources[state], kind, field)
    for path, source in sources.items():
        compile(source, path, "exec")
    for path, source in sources.items():
        path.write_text(source, encoding="utf-8")
        for cached in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
            cached.unlink()


def main() -> str | None:
    if len(sys.argv) != 2:
        return "usage: python e2e/next_build.py PACKAGE_DIR"
    try:
        patch(Path(sys.argv[1]))
    except (DriftError, SyntaxError) as error:
        return f"error: the broker has changed, and e2e/next_build.py must follow: {error}"
    except OSError as error:
        return f"error: {error.filename}: {error.strerror}"
    return None


if __name__ == "__main__":
    sys.exit(main())
