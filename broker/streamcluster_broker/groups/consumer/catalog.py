"""The little of the cluster's metadata that assignments depend on."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from streamcluster_broker.metadata.state import Topic

# A topic's id and a partition's index.
Place = tuple[bytes, int]


class Listing(Struct, frozen=True, order=True, gc=False):
    name: str
    id: bytes
    partitions: int


class Catalog:
    """Never changes, so that a job may read it over many turns."""

    def __init__(self, version: int, by_name: dict[str, Listing], acl_version: int = 0) -> None:
        self.version = version
        self.acl_version = acl_version
        self.by_name = by_name
        self.names = {listing.id: name for name, listing in by_name.items()}

    def following(self, topics: Mapping[str, Topic], acl_version: int) -> "Catalog":
        """Itself, unless a topic came, went or grew, or the ACLs changed."""
        by_name = {name: Listing(name, t.id, len(t.partitions)) for name, t in topics.items()}
        if (by_name, acl_version) == (self.by_name, self.acl_version):
            return self
        return Catalog(self.version + 1, by_name, acl_version)


def by_topic(places: Iterable[Place]) -> dict[bytes, list[int]]:
    topics: dict[bytes, list[int]] = {}
    for topic_id, index in sorted(places):
        topics.setdefault(topic_id, []).append(index)
    return topics
