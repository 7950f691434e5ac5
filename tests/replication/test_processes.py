"""A broker's processes and its data folder belong together."""

import os
import signal
from pathlib import Path

from tests.harness.cluster import LocalCluster, has_ended, wait_until
from tests.harness.load import Load

LIKE_MACOS = """
import os, socket
for name in ("sched_getaffinity", "sched_setaffinity", "posix_fadvise", "fdatasync", "RWF_NOWAIT"):
    delattr(os, name)
del os.O_DIRECT, socket.MSG_MORE, socket.TCP_KEEPIDLE, socket.TCP_USER_TIMEOUT
"""


def test_shards_hang_and_die_as_one(tmp_path):
    with LocalCluster(tmp_path, shards=2, config={"broker.session.timeout.ms": 1000}) as cluster:
        cluster.start_all()
        first, second = cluster.processes(0)
        second.send_signal(signal.SIGSTOP)
        wait_until(lambda: 0 not in cluster.status(1).live_brokers, "the whole broker to be fenced")
        # Frozen, it cannot notice that the first has gone, and must end all the same.
        first.kill()
        wait_until(lambda: has_ended(second) and 0 not in cluster.running(), "the orphan to end")

        cluster.start_all()
        cluster.processes(1)[1].kill()
        wait_until(lambda: 1 not in cluster.running(), "the first shard to follow the second")
        assert "shard 1 has died" in cluster.log(1)


def test_two_brokers_refuse_each_others_disks(tmp_path):
    with LocalCluster(tmp_path) as cluster:
        cluster.start_all()
        for broker in (0, 1):
            cluster.kill(broker)
        first, second = (Path(cluster.settings[broker].data_dir) for broker in (0, 1))
        spare = first.rename(tmp_path / "spare")
        second.rename(first)
        spare.rename(second)
        for broker in (0, 1):
            cluster.start(broker)
        wait_until(lambda: cluster.running() == [2], "both to give up")
        assert "belongs to broker 1, not 0" in cluster.log(0)
        assert "belongs to broker 0, not 1" in cluster.log(1)


def test_a_broker_runs_without_linuxs_own_calls_and_says_so(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(LIKE_MACOS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with LocalCluster(tmp_path / "cluster") as cluster:
        cluster.start_all().create_topic("events")
        with Load(cluster.bootstrap, "events", 1) as load:
            load.wait_for_progress()
            cluster.kill(cluster.leader("events"))
            cluster.start_all()
            load.wait_for_progress()
            load.check()
        assert "running without posix_fadvise, fdatasync, RWF_NOWAIT" in cluster.log(0)
        assert "cannot pin" in cluster.status(0).cpu.reason
