"""One scenario: load from start to end, and the steps that several scenarios take."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from e2e.day_two.cluster import CHANGE_SECONDS, PARTITIONS, Cluster, is_stopping, is_up, uid
from e2e.day_two.operator_pod import Operator
from e2e.kube import eventually
from tests.harness.load import Load


def acknowledged(load: Load) -> int:
    return len(load.history.acknowledged) + len(load.history.implied)


class Archive:
    """Records at rest: moving them takes a while, and they must outlast all that follows."""

    def __init__(self, cluster: Cluster, topic: str, mebibytes: int) -> None:
        load = Load(
            cluster.bootstrap, topic, PARTITIONS, rate=60, record_bytes=64 * 1024, tick_seconds=0.2
        )
        with load:
            eventually(lambda: acknowledged(load) >= 16 * mebibytes)
            load.check()
        self._load = load

    def check(self) -> None:
        history = self._load.history
        ends = {p: history.reads["final", p][-1][0] + 1 for p in range(PARTITIONS)}
        reader = f"reader {len(history.reads)}"
        self._load.read_afresh(ends, reader)
        assert history.anomalies(reader)[:5] == []
        assert self._load.errors == []


class Scenario:
    def __init__(self, cluster: Cluster, operator: Operator, load: Load) -> None:
        self.cluster = cluster
        self.operator = operator
        self.load = load
        self.steps: list[str] = []

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Every partition must take writes during it, and after it."""
        load = self.load
        before, load.longest_gap = acknowledged(load), 0.0
        yield
        during = acknowledged(load) - before
        assert during > PARTITIONS
        load.wait_for_progress()
        assert load.errors == []
        self.steps.append(f"{name}: {during:,} records, longest stall {load.longest_gap:.2f} s")

    def roll(self, **spec: object) -> None:
        """Edits the spec, and kills the operator once it has restarted one broker of the three."""
        cluster, old = self.cluster, set(self.cluster.uids().values())

        def left_to_restart() -> int:
            pods = cluster.pods().values()
            left = sum(uid(pod) in old and not is_stopping(pod) for pod in pods)
            back = sum(uid(pod) not in old and is_up(pod) for pod in pods)
            if left + back < len(old) - 1:
                pytest.fail(f"two brokers are down at once: {[pod['status'] for pod in pods]}")
            return left

        cluster.patch(**spec)
        eventually(lambda: left_to_restart() < len(old), CHANGE_SECONDS)
        self.operator.kill()
        assert left_to_restart(), "the operator was killed too late"
        cluster.settle(meanwhile=left_to_restart)
        self.operator.await_return()
        pods = cluster.pods().values()
        assert old.isdisjoint(map(uid, pods)) and len(pods) == len(old)
