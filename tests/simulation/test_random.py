import logging
import subprocess
import sys
from collections import Counter

import pytest

from tests.simulation.campaign import attempt, missing_from
from tests.simulation.planted import BUGS
from tests.simulation.random_run import make_cluster, run_faults


@pytest.mark.timeout(300)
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


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, pytestconfig):
    command = [sys.executable, "-m", "tests.simulation", "--plant", bug, "--seeds", "1000"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert "ViolationError" in run.stdout, run.stdout + run.stderr
