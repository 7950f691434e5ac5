"""Consumer lag and latency: the sums, their limits, and what real brokers report."""

import confluent_kafka

from streamcluster_broker.groups.budget import SHARD_BYTES, Budget
from streamcluster_broker.groups.offset_records import CommittedOffset
from streamcluster_broker.groups.offsets import OffsetTable
from streamcluster_broker.groups.progress import commits_within_limits
from streamcluster_broker.observe.readings import (
    MAX_LAG_OFFSETS,
    MAX_LAG_SERIES,
    Readings,
    consumer_lags,
    merge_watermarks,
)
from tests.harness.cluster import wait_until
from tests.harness.requests import batch_of, fetch_request, produce_request


def table_of(partitions_by_group, offset=5):
    table = OffsetTable(None, Budget(SHARD_BYTES))
    for group, partitions in partitions_by_group.items():
        for index in range(partitions):
            table.apply(group, ("t", index), CommittedOffset(offset, 0, "", 0, b"t"))
    return table


def test_lag_is_whole_or_absent():
    commits = {
        "behind": {b"t": {0: 4, 1: 10}, b"deleted": {0: 1}},
        "ahead": {b"t": {0: 99, 1: 19}},
        "leaderless": {b"t": {0: 1, 2: 1}},
    }
    marks = merge_watermarks([{b"t": {0: 10, 1: 20}}, {b"t": {1: 15}}])
    lags = consumer_lags([Readings(commits=commits, groups_over_limit=2)], marks, {b"t": "t"})
    assert lags == ({("behind", "t"): 16, ("ahead", "t"): 1}, 3)


def test_groups_past_the_limits_are_counted_and_crowd_out_no_others():
    commits, over = commits_within_limits([table_of({"vast": MAX_LAG_OFFSETS + 1, "small": 2})])
    assert (commits, over) == ({"small": {b"t": {0: 5, 1: 5}}}, 1)
    many = table_of({f"g{number}": 1 for number in range(MAX_LAG_SERIES + 7)})
    commits, over = commits_within_limits([many])
    assert (len(commits), over) == (MAX_LAG_SERIES, 7)


def test_a_commit_of_no_offset_has_no_lag():
    assert commits_within_limits([table_of({"g": 1}, offset=-1)]) == ({"g": {}}, 0)


def test_one_broker_reports_the_lag_over_all_leaders(cluster, topic):
    topic_id = cluster.create_topic(topic, 6)
    for index in range(6):
        request = produce_request(topic, topic_id, {index: batch_of(*[b"x"] * 10)})
        cluster.call(request, node=cluster.leader(topic, index))
    settings = {"bootstrap.servers": cluster.bootstrap, "group.id": f'{topic} "é"'}
    with confluent_kafka.Consumer(settings) as consumer:
        places = [confluent_kafka.TopicPartition(topic, index, index) for index in range(6)]
        consumer.commit(offsets=places, asynchronous=False)
    series = f'streamcluster_consumer_lag_records{{group="{topic} "é"",topic="{topic}"}}'

    def reported():
        return [each[series] for each in map(cluster.metrics, range(3)) if series in each]

    assert wait_until(reported, "the lag") == [60 - 15]


def test_a_fetch_is_timed_without_its_wait(cluster, topic):
    topic_id = cluster.create_topic(topic, 1)
    leader = cluster.leader(topic)
    total, count = (
        f'streamcluster_request_duration_seconds_{s}{{api="Fetch"}}' for s in ("sum", "count")
    )

    def reading():
        values = cluster.metrics(leader % 1000)
        is_whole = "streamcluster_request_duration_seconds_count" in values
        return is_whole and (values.get(total, 0), values.get(count, 0))

    seconds, fetches = wait_until(reading, "the histograms")
    cluster.call(fetch_request(topic, topic_id, {0: 0}, max_wait_ms=1000, min_bytes=1), node=leader)
    seconds_after, fetches_after = wait_until(reading, "the histograms")
    assert fetches_after == fetches + 1
    assert 0 < seconds_after - seconds < 0.99
