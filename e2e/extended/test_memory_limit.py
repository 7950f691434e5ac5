"""A broker at the default memory limit, which its page cache counts against, under full load."""

from typing import NamedTuple

import pytest

from e2e.extended.test_benchmarks import DEMO, assert_nothing_lost, benchmark, ended
from e2e.kube import Namespace, example
from e2e.nodes import PINNING_NODES, new_disk, offer

LIMIT = 1 << 30
RECORD_BYTES = 1024
RECORDS = 3 * LIMIT // RECORD_BYTES
FLAT_OUT = {
    "rate": "max",
    "warmupRecords": 0,
    "records": RECORDS,
    "recordSize": RECORD_BYTES,
    "replicationFactor": 1,
    "producers": 4,
    "consumers": 4,
    "batchSize": "512Ki",
}
# The same three things under cgroup v2, or else v1.
SHOW_CGROUP = """cd /sys/fs/cgroup
if [ -e memory.max ]; then cat memory.max memory.peak memory.events
else cd memory && cat memory.limit_in_bytes memory.max_usage_in_bytes memory.oom_control
fi"""


class Memory(NamedTuple):
    limit: int
    peak: int
    kills: int


def memory_of(namespace: Namespace, pod: str) -> Memory:
    shown = namespace.kubectl("exec", pod, "--", "sh", "-ec", SHOW_CGROUP)
    limit, peak, *events = shown.splitlines()
    return Memory(int(limit), int(peak), int(dict(map(str.split, events))["oom_kill"]))


# Read afterwards, most records have left the cache and come back from the disk.
@pytest.mark.parametrize("reading", ["live", "afterwards"])
def test_a_broker_survives_three_times_its_memory_flat_out(
    namespace: Namespace, reading: str
) -> None:
    storage = offer(namespace, [new_disk(PINNING_NODES[0])])
    cluster = example("cluster", brokers=1, replicationFactor=1, storage=storage)
    del cluster["spec"]["memory"]
    namespace.apply(cluster)
    namespace.await_condition(DEMO, "Ready")
    (before,) = namespace.brokers()
    pod = before["metadata"]["name"]
    idle = memory_of(namespace, pod)
    assert idle.limit == LIMIT
    assert idle.peak < LIMIT / 2

    namespace.apply(benchmark("flood", **FLAT_OUT, reading=reading))
    status = ended(namespace, "flood")

    (after,) = namespace.brokers()
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    for container in after["status"]["containerStatuses"]:
        assert (container["restartCount"], container["lastState"]) == (0, {}), container
    loaded = memory_of(namespace, pod)
    assert loaded.kills == 0
    assert loaded.peak > 0.95 * LIMIT
    assert_nothing_lost(status)
    assert status["result"]["records"]["acknowledged"] == RECORDS, status
    namespace.await_condition(DEMO, "Ready")
