from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamcluster_bench import totals
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.fit import Capacity, excesses, fit
from streamcluster_bench.plan import make_plan
from streamcluster_bench.spec import BenchmarkSpec

GIB = 1 << 30
ROOMY = Capacity(brokers=3, nodes=3, free_bytes=None, open_files=1 << 20)


def plan_of(**fields):
    return make_plan(BenchmarkSpec.model_validate(fields))


def test_a_workload_that_fits_is_unchanged():
    assert fit(plan_of(scaleDown=True), ROOMY) == plan_of(scaleDown=True)


@pytest.mark.parametrize(
    ("fields", "capacity", "refusal", "changes"),
    [
        (
            {},
            {"brokers": 1},
            "replicationFactor is 3, but the cluster has 1 broker",
            ["replicationFactor from 3 to 1", "min.insync.replicas from 2 to 1"],
        ),
        (
            {"partitions": 4001},
            {},
            "4,001 partitions, over the limit of 4,000",
            ["partitions from 4,001 to 4,000"],
        ),
        (
            {"partitions": 20_000},
            {"brokers": 30},
            "over the limit of 10,000",
            ["partitions from 20,000 to 10,000"],
        ),
        (
            {"topics": 50, "maxPartitions": 20},
            {},
            "600 partitions, over the limit of 20",
            ["topics from 50 to 20", "partitions from 12 to 1"],
        ),
        (
            {"topics": 400, "producers": 4, "consumers": 4, "partitions": 1, "workers": 2},
            {},
            "1,600 clients, over the limit of 1,000",
            ["producers from 4 to 2", "consumers from 4 to 2"],
        ),
        (
            {"topics": 200},
            {"open_files": 1024},
            "1,600 connections, but may have only 1,024 open files",
            ["topics from 200 to 120"],
        ),
        (
            {"maxBytes": "90Mi", "fault": {}},
            {},
            "sends 170.9 MiB, over maxBytes of 90 MiB",
            ["warmup from 5s to 2.6s", "duration from 30s to 15.7s", "fault.at from 10s to 5.2s"],
        ),
        (
            {"preset": "omb-100k", "replicationFactor": 2},
            {"free_bytes": 100 * GIB},
            "stores 137.33 GiB with its replicas, over 80% of the 100 GiB that is free",
            ["warmup from 2m to 1m9.9s", "duration from 5m to 2m54.7s"],
        ),
        (
            {"preset": "perf-test", "maxBytes": "256MB"},
            {},
            "sends 976.56 MiB",
            ["warmupRecords from 1,000,000 to 250,000", "records from 1,000,000 to 250,000"],
        ),
    ],
)
def test_too_large_is_refused_or_scaled_down(fields, capacity, refusal, changes):
    cluster = replace(ROOMY, **capacity)
    with pytest.raises(BenchmarkError, match=f"{refusal}.*--scale-down"):
        fit(plan_of(**fields), cluster)
    assert fit(plan_of(**fields, scaleDown=True), cluster).scaled_down == changes


def test_a_run_is_not_scaled_down_to_nothing():
    with pytest.raises(BenchmarkError, match="too large even to scale down"):
        fit(plan_of(maxBytes="1Mi", scaleDown=True), ROOMY)


def test_a_load_of_unknown_size_gets_the_lower_cap():
    cluster = replace(ROOMY, free_bytes=30 * GIB)
    assert fit(plan_of(rate="max"), cluster).max_bytes == 8 * GIB
    assert fit(plan_of(rate="max", maxBytes="1Gi"), cluster).max_bytes == GIB
    assert fit(plan_of(preset="echo"), cluster).max_bytes == 12 * GIB


@pytest.mark.parametrize(("retention", "cap"), [(1000, None), (-1, 8 * GIB)])
def test_bounded_retention_lifts_the_disks_cap(retention, cap):
    plan = plan_of(rate="max", topicConfig={"retention.bytes": retention})
    assert fit(plan, replace(ROOMY, free_bytes=30 * GIB)).max_bytes == cap


def test_an_existing_topic_is_taken_as_it_is_but_must_have_a_partition_for_each_worker():
    plan = plan_of(topic="orders", workers=3, scaleDown=True)
    large = fit(replace(plan, partitions=50_000), replace(ROOMY, brokers=1))
    assert (large.partitions, large.settings["partitions"], large.scaled_down) == (
        50_000,
        50_000,
        [],
    )
    with pytest.raises(BenchmarkError, match="3 workers cannot share"):
        fit(replace(plan, partitions=2), ROOMY)


@settings(max_examples=40, deadline=None)
@given(
    topics=st.integers(1, 1_000_000),
    partitions=st.integers(1, 10_000),
    clients=st.integers(1, 100),
    rate=st.integers(1, 200_000),
    backlog=st.sampled_from(["0", "100Gi"]),
    brokers=st.integers(1, 9),
)
def test_what_was_scaled_down_fits_and_its_settings_say_what_ran(
    topics, partitions, clients, rate, backlog, brokers
):
    cluster = Capacity(brokers, brokers * 2, free_bytes=100 * GIB, open_files=4096)
    shape = {"topics": topics, "partitions": partitions, "producers": clients, "consumers": clients}
    fitted = fit(plan_of(**shape, rate=rate, backlog=backlog, scaleDown=True), cluster)
    assert excesses(fitted, cluster) == []
    assert totals.value_bytes(fitted) <= fitted.max_bytes
    assert fitted.rates == [rate]
    again = plan_of(**fitted.settings)
    assert totals.load(again).records == pytest.approx(totals.load(fitted).records, abs=2)
    assert (totals.partitions(again), totals.clients(again), again.topic_config) == (
        totals.partitions(fitted),
        totals.clients(fitted),
        fitted.topic_config,
    )
