"""The whole load, from pacing to the verdict."""

import zlib

import numpy as np
import pytest
from hdrh.histogram import HdrHistogram

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.load.payloads import Pool
from streamcluster_bench.load.protobuf import ProtobufPayloads
from streamcluster_bench.load.routing import batch_records
from streamcluster_bench.measure.search import RateSearch
from streamcluster_bench.measure.thresholds import apply_thresholds
from streamcluster_bench.plan import Threshold, make_plan
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_client import Column
from streamcluster_wire.records import build_batch
from tests.bench.memory import MemoryLog

COUNT = 200


def measured(result, name="endToEnd") -> int:
    return HdrHistogram.decode(result.histograms[name]).get_total_count()


async def test_every_record_is_sent_once_in_batches_that_fit():
    log = MemoryLog()
    result = await log.run()
    assert result.records.sent == result.records.acknowledged == result.records.received >= COUNT
    assert measured(result) == measured(result, "produce") == COUNT
    assert {len(value) for _, _, values in log.batches for value in values} == {1024}
    assert max(len(values) for _, _, values in log.batches) == 4
    assert {partition for partition, _, _ in log.batches} == {0, 1, 2}


async def test_a_key_always_goes_to_one_partition():
    log = MemoryLog()
    await log.run(keys=10)
    homes = {(key, partition) for partition, keys, _ in log.batches for key in keys}
    assert len(homes) == 10
    assert len({partition for _, partition in homes}) > 1


async def test_a_dropped_record_is_reported():
    log = MemoryLog(lambda n, values: values[1:] if n == 5 else values)
    result = await log.run(drainTimeout="500ms")
    assert (result.verdict, result.records.lost) == ("records lost", 1)


async def test_a_doubled_record_is_reported():
    log = MemoryLog(lambda n, values: values + values[-1:] if n == 5 else values)
    result = await log.run(rate="max", records=COUNT, subscriptions=2)
    assert (result.records.duplicated, result.records.received) == (1, COUNT)
    assert result.verdict == "threshold missed"


async def test_a_strangers_record_is_not_taken_for_ours():
    log = MemoryLog(lambda n, values: [bytes(1024), b"x", None, *values] if n == 5 else values)
    result = await log.run()
    assert (result.errors, result.records.duplicated) == ({"UnrecognisedRecord": 3}, 0)


async def test_a_failed_send_is_no_success():
    log = MemoryLog(lambda n, values: "MESSAGE_TOO_LARGE" if n == 5 else values)
    result = await log.run()
    assert (result.records.failed, result.records.lost) == (len(log.batches[4][2]), 0)
    assert (result.verdict, result.errors) == ("rate missed", {"MESSAGE_TOO_LARGE": 1})


@pytest.mark.parametrize("topics", [1, 3])
async def test_workers_add_up_to_the_whole_load(topics):
    log = MemoryLog()
    result = await log.run(rate="max", records=COUNT, workers=2, topics=topics)
    assert result.records.received == measured(result) == COUNT
    assert sum(map(bool, log.logs.values())) == 3 * topics


@pytest.mark.parametrize("workers", [1, 2])
async def test_an_echo_is_timed_when_it_comes_back(workers):
    log = MemoryLog()
    result = await log.run(echo=True, workers=workers, rate="max", records=COUNT)
    assert measured(result) == COUNT
    assert sum(len(log.logs[each]) for each in log.logs if each.topic == "1-0e") == COUNT


async def test_reading_afterwards_counts_each_side_alone():
    shape = {"rate": "max", "reading": "afterwards", "records": COUNT, "rounds": 2}
    result = await MemoryLog().run(warmup=None, warmupRecords=50, **shape)
    assert result.records.received == 50 + 2 * COUNT
    assert (measured(result, "produce"), len(result.rounds)) == (2 * COUNT, 2)
    assert result.end_to_end.latency_ms is None
    assert result.queueing
    assert result.consume.records_per_client_cpu_second > 0


async def test_a_ladder_runs_each_rate_on_each_kind_of_topic_and_any_miss_counts():
    log = MemoryLog(lambda n, values: "REQUEST_TIMED_OUT" if n == 1 else values)
    result = await log.run(rates=[1000, 2000], flush="both")
    steps = [(step.target_records_per_second, step.flush) for step in result.steps]
    assert steps == [(1000, False), (2000, False), (1000, True), (2000, True)]
    assert ["flush.messages" in plan.topic_config for plan in log.stages] == [False, True]
    assert (result.verdict, result.target_records_per_second) == ("rate missed", 1000)


async def test_a_backlog_is_built_and_drained():
    result = await MemoryLog().run(backlog="300Ki")
    assert result.backlog.records >= 300
    assert result.backlog.drain_seconds is not None
    assert result.end_to_end.latency_ms.max >= 140
    assert result.records.received == result.records.sent


async def test_the_cap_on_bytes_ends_a_flat_out_run():
    result = await MemoryLog().run(rate="max", duration="1h", maxBytes="30Mi")
    assert result.records.sent == result.records.received == 30 * 1024
    assert result.measured_seconds < 100
    assert any("cap on bytes" in note for note in result.notes)
    with pytest.raises(BenchmarkError, match="before anything was measured"):
        await MemoryLog().run(rate="max", warmup="1h", maxBytes="1Mi")


async def test_a_search_that_finds_no_rate_is_no_pass():
    search = {"rate": "search", "searchFrom": 800, "searchTrial": "40ms", "latencyTarget": "1ms"}
    result = await MemoryLog().run(**search, linger="200ms", batchSize="1Mi")
    assert result.verdict != "sustained"
    assert result.search.records_per_second is None
    assert [step.target_records_per_second for step in result.steps] == [800, 400, 200, 100, 50, 25]


@pytest.mark.parametrize("limit", [40, 999, 1000, 73_000, 20_000_000])
def test_the_search_ends_close_under_the_limit(limit):
    search = RateSearch(1000)
    trials = 0
    while rate := search.next_rate():
        search.note(rate, held=rate <= limit)
        trials += 1
    assert limit / (1.1 if trials < 16 else 2) <= search.highest_held <= limit
    assert trials <= 16


@pytest.mark.parametrize(
    ("threshold", "reason"),
    [
        (Threshold("records.lost", None, 0), None),
        (Threshold("records.received", 201, None), "records.received is 200, under 201."),
        (Threshold("records.received", None, 199), "records.received is 200, over 199."),
        (Threshold("brokers.cpuCores", None, 9), "this run could not see it."),
    ],
)
async def test_thresholds_gate_a_run(threshold, reason):
    result = await MemoryLog().run(rate="max", records=COUNT)
    apply_thresholds(result, [threshold])
    assert result.verdict == ("threshold missed" if reason else "sustained")
    assert result.reason.endswith(reason or "")


@pytest.mark.parametrize("share", [0.25, 1])
def test_payloads_compress_by_their_random_share(share):
    values = b"".join(Pool(1024, 200, share).make(1, np.arange(200), np.arange(200)).to_list())
    assert share <= len(zlib.compress(values)) / len(values) + 0.02 <= share + 0.08


@pytest.mark.parametrize("size", [64, 78, 175, 176, 177, 178, 20_000])
@pytest.mark.parametrize("make", [ProtobufPayloads, lambda size, share: Pool(size, 3, share)])
def test_a_value_has_its_size_and_carries_its_number_and_time(make, size):
    payloads, numbers, due = make(size, 0.5), [0, 5, 2**48 - 1], [2**48 - 1, 2**32, 0]
    values = payloads.make(7, np.array(numbers), np.array(due)).to_list()
    assert {len(value) for value in values} == {size}
    assert [each.tolist() for each in payloads.read(7, Column.of(values))] == [numbers, due]
    assert payloads.read(8, Column.of([*values, b"\xff"]))[0].tolist() == [-1] * 4


@pytest.mark.parametrize("keys", [0, 5])
@pytest.mark.parametrize("size", [16, 57, 58, 64, 256, 8190])
@pytest.mark.parametrize("limit", [16_384, 65_536, 1 << 20])
def test_a_parcel_fills_a_batch_exactly(keys, size, limit):
    count = batch_records(make_plan(BenchmarkSpec(keys=keys, recordSize=size, batchSize=limit)))
    record = (bytes(8) if keys else None, bytes(size))
    assert (
        len(build_batch([record] * count, 0)) <= limit < len(build_batch([record] * (count + 1), 0))
    )
