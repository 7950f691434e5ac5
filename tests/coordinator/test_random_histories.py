"""Rival producers of one id, with failing writes, lost calls, failovers and timeouts."""

import random
from collections import defaultdict

import pytest

from streamcluster_broker.transactions.transaction import LAST_EPOCH
from streamcluster_wire.errors import ErrorCode
from tests.coordinator.rig import BUMPING, ORDERS, TIMEOUT, Producer, Rig, codes

WRITE_RESULTS = [*[ErrorCode.NONE] * 8, ErrorCode.NOT_ENOUGH_REPLICAS, ErrorCode.REQUEST_TIMED_OUT]


class History:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.rig = rig = Rig()
        self.producers = [rig.old_producer(LAST_EPOCH - 3), Producer(rig)]
        rig.journal.slow = rig.leaders.slow = True
        self.calls = []
        # By the identity that a transaction ran under: what the producers were promised.
        self.added = defaultdict(set)
        self.outcomes = defaultdict(set)

    def ask(self):
        producer = self.chance.choice(self.producers)
        held = producer.id, producer.epoch
        kind = self.chance.choice(["init", "restart", *["add", "end"] * 6])
        if kind == "add":
            place = self.chance.choice(ORDERS)
            self.calls.append((producer.add(place), producer, held, place))
        elif kind == "end":
            commit = self.chance.random() < 0.7
            self.calls.append((producer.end(commit, BUMPING), producer, held, commit))
        else:
            asker = producer if kind == "init" else Producer(self.rig)
            self.calls.append((asker.init(), producer, held, None))

    def hear(self):
        answered = [each for each in self.calls if each[0].response]
        self.calls = [each for each in self.calls if not each[0].response]
        for call, producer, held, what in answered:
            if isinstance(what, tuple):
                if codes(call) == ["NONE"]:
                    self.added[held].add(what)
            elif not producer.follow(call) and what is not None:
                self.outcomes[held].add(what)

    def fail_over(self):
        rig = self.rig
        rig.coordinator.resign(0)
        if self.chance.random() < 0.5:
            rig.journal.waiting.clear()
        while rig.journal.waiting:
            rig.journal.settle()
        rig.fail_over()

    def step(self):
        rig, roll = self.rig, self.chance.random()
        if roll < 0.02:
            self.fail_over()
        elif roll < 0.1:
            rig.runtime.advance(self.chance.choice([0.01, 0.2, 0.2, 2, TIMEOUT + 2]))
        elif roll < 0.45 and rig.journal.waiting:
            rig.journal.settle(self.chance.choice(WRITE_RESULTS))
        elif roll < 0.75 and rig.leaders.waiting:
            (rig.leaders.lose if roll < 0.15 else rig.leaders.answer)()
        elif len(self.calls) < 3:
            self.ask()
        self.hear()

    def finish(self):
        rig = self.rig
        rig.journal.slow = False
        while rig.journal.waiting:
            rig.journal.settle()
        rig.leaders.answer_all()
        rig.runtime.advance(TIMEOUT + 5)
        self.hear()


@pytest.mark.parametrize("seed", range(10))
def test_every_transaction_ends_everywhere_and_as_promised(seed):
    history = History(seed)
    for _ in range(600):
        history.step()
    history.finish()

    marked, outcomes = defaultdict(set), history.outcomes
    for marker in history.rig.leaders.written:
        marked[marker.producer_id, marker.epoch - 1].add(marker.place)
        outcomes[marker.producer_id, marker.epoch - 1].add(marker.commit)
    assert history.added
    assert all(places <= marked[held] for held, places in history.added.items())
    assert all(len(each) == 1 for each in outcomes.values())
    coordinator = history.rig.coordinator
    assert (history.calls, coordinator.open_count) == ([], 0)
    coordinator.resign(0)
    assert (coordinator.tally.ids, coordinator.tally.held, coordinator.tally.memory.used) == (
        0,
        0,
        0,
    )
