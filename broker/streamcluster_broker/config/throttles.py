"""The broker settings that `kafka-reassign-partitions.sh --throttle` makes and removes."""

from msgspec import structs

from streamcluster_broker.config.setting import long

THROTTLE_SETTINGS = {
    name: structs.replace(long(doc), name=name)
    for name, doc in {
        "leader.replication.throttled.rate": "Bytes a second that a node sends for moves.",
        "follower.replication.throttled.rate": "Bytes a second that a node receives for moves.",
        "replica.alter.log.dirs.io.max.bytes.per.second": "No effect: a broker has one log folder.",
    }.items()
}
