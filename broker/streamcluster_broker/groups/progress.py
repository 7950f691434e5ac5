"""The committed offsets that a shard hands to a scrape."""

from collections.abc import Iterable

from streamcluster_broker.groups.offsets import OffsetTable
from streamcluster_broker.observe.readings import MAX_LAG_OFFSETS, MAX_LAG_SERIES, Offsets


def commits_within_limits(tables: Iterable[OffsetTable]) -> tuple[dict[str, Offsets], int]:
    """The commits by group, and how many groups did not fit."""
    commits: dict[str, Offsets] = {}
    series_left, offsets_left, over_limit = MAX_LAG_SERIES, MAX_LAG_OFFSETS, 0
    for table in tables:
        for group in table.group_ids():
            held = table.of(group)
            if len(held) > offsets_left or not series_left:
                over_limit += 1
                continue
            offsets_left -= len(held)
            topics: Offsets = {}
            for (_, index), committed in held.items():
                if committed.offset >= 0:
                    topics.setdefault(committed.topic_id, {})[index] = committed.offset
            if len(topics) > series_left:
                over_limit += 1
            else:
                series_left -= len(topics)
                commits[group] = topics
    return commits, over_limit
