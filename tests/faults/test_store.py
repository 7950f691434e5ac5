"""The register is out of reach, deleted, or put back to an older value."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.faults.rig import BROKERS
from tests.harness.cluster import wait_until
from tests.harness.replicas import PARTITIONS, start_load, wait_for_equal_logs


@pytest.mark.timeout(600)
def test_traffic_goes_on_without_the_store_and_a_failover_waits_for_it(rig, request):
    with start_load(rig) as load:
        load.wait_for_progress()
        before = rig.partitions()
        with rig.store_locked():
            until = time.monotonic() + request.config.getoption("--store-away")
            while time.monotonic() < until:
                load.wait_for_progress()
            wait_until(lambda: "store is unreachable" in rig.reason(0), "a complaint")
            load.wait_for_progress()

            rig.kill(2)
            time.sleep(1)
            acknowledged = len(load.history.acknowledged)
            time.sleep(3)
            # No in-sync set can shrink, so nothing more can be promised.
            assert len(load.history.acknowledged) == acknowledged
            assert rig.status(0).live_brokers == tuple(BROKERS)
        load.wait_for_progress()
        assert rig.partitions() != before
        rig.wait_whole()
        load.check()
    wait_for_equal_logs(rig)


def copy_database(source, target):
    with closing(sqlite3.connect(source, 60)) as old, closing(sqlite3.connect(target, 60)) as new:
        old.backup(new)


def log_folders(rig):
    folders = (f for settings in rig.settings for f in Path(settings.data_dir).glob("logs/*"))
    return {folder: folder.stat().st_ino for folder in folders}


@pytest.mark.parametrize("brokers_are_down", [False, True], ids=["running", "down"])
@pytest.mark.parametrize("fault", ["deleted", "older"])
def test_a_register_that_is_deleted_or_put_back_is_restored_and_no_folder_is_removed(
    rig, tmp_path, fault, brokers_are_down
):
    # The older value knows nothing of the topic.
    backup = tmp_path / "backup.db"
    copy_database(rig.store_file, backup)
    with start_load(rig) as load:
        load.wait_for_progress()
        before, folders = rig.register(), log_folders(rig)
        if brokers_are_down:
            rig.pause(*BROKERS)
            for broker in BROKERS:
                rig.kill(broker)
        if fault == "deleted":
            rig.store_file.unlink()
        else:
            copy_database(backup, rig.store_file)

        if brokers_are_down:
            rig.start(0)
            wait_until(lambda: "register" in rig.reason(0), "broker 0 to say what is wrong")
            # One copy does not do: a broker that is away may hold a newer one.
            assert rig.register().revision < before.revision
            rig.start_all()
        else:
            load.wait_for_progress()
            if fault == "older":
                # A change that meets the old value must wait, not start a fork from it.
                rig.create_topic("later")
        wait_until(lambda: rig.register().revision >= before.revision, "the register to return")
        after = rig.register()
        assert after.cluster_id == before.cluster_id
        assert {t.id for t in after.topics.values()} >= {t.id for t in before.topics.values()}

        # It is in working order: a failover needs a swap.
        rig.wait_whole()
        rig.kill(1)
        load.wait_for_progress()
        load.check()
    assert len(folders) >= len(BROKERS) * PARTITIONS
    assert folders.items() <= log_folders(rig).items()
