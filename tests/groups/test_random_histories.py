"""Members, administrators and faults in a random order, with what must hold whatever happens."""

import random

import pytest

from streamcluster_wire.errors import ErrorCode
from tests.groups.rig import GROUP, SWEEP_SECONDS, Rig, errors

ORDERS = ("orders", 0)
OUTCOMES = [ErrorCode.NONE] * 8 + [ErrorCode.NOT_ENOUGH_REPLICAS, ErrorCode.REQUEST_TIMED_OUT]


@pytest.mark.parametrize("seed", range(20))
def test_every_request_is_answered_and_no_acknowledged_offset_is_lost(seed):
    dice = random.Random(seed)
    rig = Rig(offsets_retention_minutes=600, group_initial_rebalance_delay_ms=seed % 2 * 3000)
    rig.journal.slow = True

    def newcomer():
        names = dice.sample(["range", "sticky", "own"], dice.randint(1, 3))
        return rig.member(
            protocols=dict.fromkeys(names, b"data"), instance=dice.choice([None, None, "a", "b"])
        )

    clients = [newcomer() for _ in range(3)]
    calls, commits = [], {}
    for step in range(400):
        slot = dice.randrange(len(clients))
        client = clients[slot]
        match dice.choices(
            ["join", "sync", "commit", "leave", "restart", "wait", "settle", "fail over"],
            [8, 8, 5, 1, 2, 3, 8, 0.3],
        )[0]:
            case "join":
                calls.append(client.join(dice.choice([5, 9])))
            case "sync":
                calls.append(client.sync({client.id: b"share"}))
            case "commit":
                commits[step] = client.commit({ORDERS: step})
            case "leave":
                calls.append(client.leave())
            case "restart":
                clients[slot] = newcomer()
            case "wait":
                rig.runtime.advance(dice.choice([0.5, 3, 11]))
            case "settle" if rig.journal.waiting:
                rig.journal.settle(dice.choice(OUTCOMES))
            case "fail over":
                rig.journal.waiting.clear()
                rig.fail_over()
        acknowledged = [n for n, call in commits.items() if call.response and errors(call) == [0]]
        assert rig.offsets().get(ORDERS, -1) >= max(acknowledged, default=-1)
        rig.describe()

    rig.journal.slow = False
    while rig.journal.waiting:
        rig.journal.settle()
    rig.runtime.advance(SWEEP_SECONDS)
    assert all(call.response for call in [*calls, *commits.values()])
    assert rig.describe(GROUP).members == []
    rig.runtime.advance(600 * 60 + SWEEP_SECONDS)
    assert (rig.coordinator.group_count, rig.journal.compacted()) == (0, {})
