import logging
from collections import Counter

from tests.simulation.__main__ import attempt, missing_from
from tests.simulation.random_run import make_cluster, run_faults


def test_random_faults(caplog):
    caplog.set_level(logging.CRITICAL)
    results = [attempt(seed) for seed in range(100)]
    assert [(seed, problem) for seed, _, problem in results if problem] == []
    assert missing_from(sum((counts for _, counts, _ in results), Counter())) == []


def test_a_seed_replays_exactly():
    def trace(seed):
        cluster = make_cluster(seed)
        run_faults(cluster)
        return cluster.scheduler.steps, cluster.scheduler.now, cluster.store.history

    assert trace(7) == trace(7) != trace(8)
