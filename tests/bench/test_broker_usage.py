import pytest

from streamcluster_bench.probes.brokers import BrokerTally


def exposition(*cpu_seconds: float, resident: int = 10, peak: int = 20) -> str:
    return "".join(
        f'streamcluster_cpu_seconds_total{{shard="{shard}"}} {seconds}\n'
        f'streamcluster_resident_memory_bytes{{shard="{shard}"}} {resident}\n'
        f'streamcluster_peak_resident_memory_bytes{{shard="{shard}"}} {peak}\n'
        for shard, seconds in enumerate(cpu_seconds)
    )


def test_shards_are_summed_from_the_first_sample():
    tally = BrokerTally()
    tally.add(exposition(100, 200))
    tally.add(exposition(101, 202.5))
    assert (tally.cpu_seconds, tally.memory_bytes, tally.peak_memory_bytes) == (3.5, 20, 40)
    assert tally.restarts == 0


def test_a_restart_keeps_what_was_used_before_it():
    tally = BrokerTally()
    tally.add(exposition(100, 1))
    tally.add(exposition(104, 1, peak=90))
    tally.add(exposition(1, 2))
    assert (tally.cpu_seconds, tally.peak_memory_bytes, tally.restarts) == (7, 180, 1)


def test_a_shard_missing_from_one_sample_is_not_counted_twice():
    tally = BrokerTally()
    for counters in [(10, 20), (11,), (12, 22)]:
        tally.add(exposition(*counters))
    assert (tally.cpu_seconds, tally.restarts) == (4, 0)


def test_other_text_is_no_sample():
    with pytest.raises(ValueError, match="streamcluster_cpu_seconds_total"):
        BrokerTally().add("404: Not Found")
