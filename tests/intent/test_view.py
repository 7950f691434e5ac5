"""What the operator is told, checked against what the metadata then really does."""

import random

import pytest
from msgspec.structs import replace

from streamcluster_broker.metadata.broker_changes import RegisterBroker, RetireBroker
from streamcluster_broker.metadata.draft import Draft
from streamcluster_broker.metadata.moves import aimed_at
from streamcluster_broker.metadata.partition_changes import AlterIsr
from streamcluster_broker.metadata.partitions import revise
from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_broker.metadata.view import MAX_NAMED, cluster_view
from tests.admin.states import create, draft_of


def cluster(replicas=(0, 1, 2), min_isr=2, partitions=1):
    draft = draft_of(brokers=4, shards=2)
    create(draft, assignments=(replicas,) * partitions, default_min_isr=min_isr)
    return draft


def only(draft):
    return draft.state.topics["t"].partitions[0]


def stop(draft, broker):
    RetireBroker(broker, draft.state.brokers[broker].incarnation).apply(draft)


def start(draft, broker, *, clean=True, disk=None):
    before = draft.state.brokers[broker]
    again = replace(before, fenced=False, retired=False, disk_id=disk or before.disk_id)
    assert (
        not RegisterBroker(again, False, before.incarnation if clean else None).apply(draft).error
    )


def alter_isr(draft, add=(), remove=()):
    incarnations = {node: draft.state.brokers[node % 1000].incarnation for node in add}
    key = "t", draft.state.topics["t"].id, 0, only(draft).version
    AlterIsr(*key, incarnations, remove).apply(draft)


def move(draft, *target):
    revise(draft, draft.state.topics["t"], 0, aimed_at(only(draft), target, automatic=False))


def reasons(draft, kind):
    found = {broker.id: getattr(broker, kind) for broker in cluster_view(draft.state).brokers}
    return {broker: one.first[0].reason for broker, one in found.items() if one.count}


def counts(draft, kind, **options):
    return [getattr(broker, kind) for broker in cluster_view(draft.state, **options).brokers]


def test_a_restart_holds_the_others_until_it_is_back_in_sync():
    draft = cluster((1000, 1, 1002))
    assert not reasons(draft, "stop_blockers")
    stop(draft, 0)
    assert reasons(draft, "stop_blockers") == dict.fromkeys((1, 2), "broker 0 is down")
    start(draft, 0)
    assert reasons(draft, "stop_blockers") == dict.fromkeys((1, 2), "broker 0 is out of sync")
    assert counts(draft, "catching_up") == [1, 0, 0, 0]
    assert cluster_view(draft.state).under_replicated == 1
    alter_isr(draft, add=[1000])
    assert not reasons(draft, "stop_blockers")
    assert counts(draft, "leaders") == [0, 1, 0, 0]
    assert counts(draft, "awaited_leaderships") == [1, 0, 0, 0]
    assert counts(draft, "awaited_leaderships", leaders_return=False) == [0, 0, 0, 0]
    assert not reasons(draft, "stop_warnings")


def test_too_few_replicas_warn_when_whole_and_block_while_one_is_away():
    draft = cluster((0, 1))
    assert (set(reasons(draft, "stop_warnings")), reasons(draft, "stop_blockers")) == ({0, 1}, {})
    stop(draft, 0)
    assert reasons(draft, "stop_blockers") == {1: "broker 0 is down"}


def test_a_lone_replica_warns_and_keeps_its_disk():
    draft = cluster((2,))
    lone = {2: "broker 2 has its only replica"}
    assert reasons(draft, "stop_warnings") == reasons(draft, "sole_copies") == lone
    stop(draft, 2)
    assert reasons(draft, "sole_copies") == lone
    assert cluster_view(draft.state).offline.first[0].reason == "broker 2 is down"


def test_a_lost_disk_may_go_only_while_a_live_broker_holds_everything():
    draft = cluster()
    stop(draft, 0)
    assert not reasons(draft, "sole_copies")
    stop(draft, 1)
    assert reasons(draft, "sole_copies") == {2: "brokers 0 and 1 are down"}
    stop(draft, 2)
    assert set(reasons(draft, "sole_copies")) == {0, 1, 2}
    start(draft, 0)  # It is live, but fell behind first.
    start(draft, 2, clean=False)  # It may have lost its tail.
    assert set(reasons(draft, "sole_copies")) == {0, 1, 2}
    assert cluster_view(draft.state).offline.first[0].reason == "broker 1 is down"
    start(draft, 1)
    assert reasons(draft, "sole_copies") == {1: "brokers 0 and 2 are not known to hold it all"}


def test_an_eligible_replica_holds_everything_too():
    draft = cluster()
    alter_isr(draft, remove=(1, 2))
    assert only(draft).eligible == (1, 2)
    assert not reasons(draft, "sole_copies")
    assert reasons(draft, "stop_blockers") == {0: "brokers 1 and 2 are out of sync"}


def test_a_replica_that_a_move_adds_is_neither_behind_nor_a_copy():
    draft = cluster((0,))
    move(draft, 3)
    view = cluster_view(draft.state)
    assert view.moves.first[0].reason == "broker 3 is catching up"
    assert (view.balanced, view.under_replicated) == (False, 0)
    assert counts(draft, "catching_up") == [0, 0, 0, 0]
    assert counts(draft, "replicas") == [1, 0, 0, 1]
    assert set(reasons(draft, "sole_copies")) == set(reasons(draft, "stop_warnings")) == {0}


def test_a_move_blocks_a_stop_only_if_it_brings_a_spare_replica():
    draft = cluster((0, 1))
    move(draft, 0, 2)
    assert not reasons(draft, "stop_blockers")
    move(draft, 0, 1, 2)
    assert reasons(draft, "stop_blockers") == dict.fromkeys((0, 1), "broker 2 is out of sync")


def test_many_partitions_are_counted_and_a_few_named():
    draft = cluster(partitions=50)
    stop(draft, 0)
    blockers = cluster_view(draft.state).brokers[1].stop_blockers
    assert blockers.count == 50
    assert [one.partition for one in blockers.first] == list(range(MAX_NAMED))


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_view_allows_is_safe(seed):
    chance = random.Random(seed)
    draft = cluster(tuple(range(chance.randint(1, 4))), min_isr=chance.randint(1, 3))
    for step in range(60):
        broker, partition, roll = chance.randrange(4), only(draft), chance.random()
        if roll < 0.15:
            stop(draft, broker)
        elif roll < 0.4:
            disk = chance.choice([None, None, f"disk {step}"])
            start(draft, broker, clean=chance.random() < 0.5, disk=disk)
        elif roll < 0.45:
            move(draft, *chance.sample(range(4), chance.randint(1, 4)))
        elif partition.leader not in (NO_NODE, broker) and broker in partition.replicas:
            alter_isr(draft, **{"add" if roll < 0.9 else "remove": (broker,)})
        partition = only(draft)
        required = draft.state.topics["t"].required_isr(partition)
        for seen in cluster_view(draft.state).brokers:
            if not seen.stop_blockers.count and not seen.stop_warnings.count:
                stop(trial := Draft(draft.state), seen.id)
                if only(trial).target == partition.target:
                    assert len(only(trial).isr) >= min(required, len(partition.isr))
            if seen.replicas and not seen.sole_copies.count:
                start(trial := Draft(draft.state), seen.id, disk="empty")
                assert only(trial).leader in set(partition.isr + partition.eligible) - {seen.id}
