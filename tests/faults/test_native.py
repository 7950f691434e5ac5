"""The native protocol under load, while each broker in turn suffers a fault."""

import pytest

from tests.faults.rig import BROKERS, others
from tests.harness.replicas import start_native_load, wait_for_equal_logs


def kill(rig, broker, load):
    rig.kill(broker)
    load.wait_for_progress()


def restart(rig, broker, load):
    assert rig.stop(broker) == 0
    load.wait_for_progress()


def pause(rig, broker, load):
    rig.pause(broker)
    rig.wait_fenced(broker)
    load.wait_for_progress()
    rig.resume(broker)  # It now reads the appends that were given up.


def partition(rig, broker, load):
    """Clients still reach it, and it goes on taking appends that it cannot commit."""
    rig.network.cut(broker, others(broker))
    rig.wait_fenced(broker)
    load.wait_for_progress()
    rig.network.heal()


def cut_power(rig, broker, load):
    """Its connections fall silent without closing."""
    rig.cut_power(broker)
    load.wait_for_progress()


@pytest.mark.parametrize("fault", [kill, restart, pause, partition, cut_power])
def test_nothing_is_lost_repeated_or_reordered(rig, fault):
    with start_native_load(rig) as load:
        # The controller, and one that is not.
        controller = rig.register().controller
        for broker in (controller, BROKERS[controller - 1]):
            load.wait_for_progress()
            fault(rig, broker, load)
            rig.wait_whole()
        load.wait_for_progress()
        load.check()
    wait_for_equal_logs(rig)
