"""Byte-rate quotas on a simulated broker."""

import itertools

import pytest

from streamcluster_broker.metadata.quota_changes import AlterQuota
from streamcluster_broker.quotas import meter
from streamcluster_broker.quotas.meter import BURST_SECONDS, Meter
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import MetadataRequest
from streamcluster_wire.messages.fetch import FetchRequest
from streamcluster_wire.messages.quotas import (
    AlterClientQuotasRequest,
    DescribeClientQuotasRequest,
    EntityData,
    OpData,
    QuotaAlteration,
)
from tests.admin.states import draft_of
from tests.harness.requests import batch_of, fetch_request, produce_request, values_in
from tests.security.rig import TOPIC, Rig, declared

RATE = 10_000
WRITE, READ = "producer_byte_rate", "consumer_byte_rate"
PRECEDENCE = list(itertools.product(["u", "", None], ["c", "", None]))[:-1]


@pytest.fixture
def rig():
    rig = Rig()
    rig.topic_id = rig.add_topic(partitions=2)
    return rig


def set_quota(rig, key, value=RATE, entity=(("client-id", "c"),), remove=False):
    parts = [EntityData(entity_type=kind, entity_name=name) for kind, name in entity]
    entry = QuotaAlteration(entity=parts, ops=[OpData(key=key, value=value, remove=remove)])
    return rig.guest(client_id="admin").call(AlterClientQuotasRequest(entries=[entry])).entries[0]


def write(rig, size=RATE, index=0, acks=-1):
    now_ms = rig.machines[0].processes[0].wall_ms()
    batch = batch_of(bytes(size), timestamp_ms=now_ms)
    return produce_request(TOPIC, rig.topic_id, {index: batch}, acks)


def log_end(rig):
    return rig.replica(TOPIC, 0, 0).leader.log.end_offset


def test_the_most_specific_quota_applies():
    subject = Meter(lambda: 0.0)
    for first in range(len(PRECEDENCE)):
        subject.set_rates({entity: 100 + n for n, entity in enumerate(PRECEDENCE) if n >= first})
        assert subject.allowance("u", "c").rate == 100 + first
    subject.set_rates({("u", "c"): 1, ("u", None): 2, ("u", ""): 3, (None, "d"): 4})
    assert (subject.allowance("u", "").rate, subject.allowance("v", "c")) == (3, None)


@pytest.mark.parametrize("entity", [entity for entity in PRECEDENCE if not any(entity)])
def test_an_allowance_is_shared_along_the_part_that_its_quota_leaves_out(entity):
    subject = Meter(lambda: 0.0)
    subject.set_rates({entity: 1})
    own = subject.allowance("u", "c")
    shared = subject.allowance("v", "c") is own, subject.allowance("u", "d") is own
    assert shared == (entity[0] is None, entity[1] is None)


def test_allowances_are_bounded_and_new_names_gain_nothing_by_it(monkeypatch):
    monkeypatch.setattr(meter, "MAX_ALLOWANCES", 5)
    clock = [0.0]
    subject = Meter(lambda: clock[0])
    subject.set_rates({(None, ""): 100})
    for number in range(50):
        subject.allowance("u", str(number)).balance -= 100
    assert len({subject.allowance("u", str(number)) for number in range(50)}) == 6
    assert subject.allowance("u", "new").debt_ms() == 35_000
    clock[0] = 2
    assert subject.allowance("u", "new").debt_ms() == 0


def test_a_write_over_quota_is_answered_at_once_and_mutes_only_its_connection(rig):
    assert not set_quota(rig, WRITE).error_code
    guest = rig.guest()
    assert guest.call(write(rig, RATE * (BURST_SECONDS - 1))).throttle_time_ms == 0
    began, answer = rig.now, guest.call(write(rig, 4 * RATE))
    assert answer.throttle_time_ms == pytest.approx(3000, abs=50)
    assert rig.guest(client_id="other").call(write(rig)).throttle_time_ms == 0
    assert (log_end(rig), rig.now - began < 0.1) == (3, True)
    assert guest.call(MetadataRequest()).throttle_time_ms == 0
    assert rig.now - began == pytest.approx(3, abs=0.1)
    assert +rig.dispatcher.throttler.throttled_ms == {"Produce": answer.throttle_time_ms}


@pytest.mark.parametrize("acks", [0, 1, -1])
def test_pipelined_writes_proceed_at_the_rate(rig, acks):
    set_quota(rig, WRITE)
    guest = rig.guest()
    for _ in range(BURST_SECONDS + 5):
        guest.send(write(rig, RATE - 200, acks=acks), answered=bool(acks))
    rig.run(0.5)
    for second in range(5):
        assert log_end(rig) == BURST_SECONDS + 1 + second
        rig.run(1)
    assert len(guest.frames) == (BURST_SECONDS + 5 if acks else 0)


def test_a_users_quota_covers_all_its_connections(rig):
    rig.declare({"alice": declared(), "bob": declared()})
    set_quota(rig, WRITE, entity=[("user", None)])
    members = [rig.member(name, client_id=str(n)) for n, name in enumerate(["alice", "bob"] * 2)]
    times = [member.call(write(rig, 6 * RATE)).throttle_time_ms for member in members]
    assert [bool(time) for time in times] == [False, False, True, True]


def test_lifting_a_quota_frees_the_muted_at_once(rig):
    set_quota(rig, WRITE, 1)
    guest = rig.guest()
    assert guest.call(write(rig)).throttle_time_ms > 3_600_000
    guest.send(write(rig))
    set_quota(rig, WRITE, remove=True)
    assert guest.receive().throttle_time_ms == 0
    assert not rig.dispatcher.throttler.is_on


@pytest.mark.parametrize("in_session", [False, True])
def test_a_reader_over_quota_gets_empty_answers_and_in_the_end_every_record(rig, in_session):
    writer = rig.guest()
    for number in range(16):
        writer.call(write(rig, index=number % 2))
    set_quota(rig, READ)
    guest, began, throttled = rig.guest(), rig.now, 0
    offsets, changed, session, epoch = {0: 0, 1: 0}, {0: 0, 1: 0}, 0, 0 if in_session else -1
    while offsets != {0: 8, 1: 8}:
        named = changed if session else offsets
        fields = {"session_id": session, "session_epoch": epoch, "max_bytes": 1 << 20}
        answer = guest.call(fetch_request(TOPIC, rig.topic_id, named, **fields))
        assert (answer.error_code, bool(answer.session_id)) == (0, in_session)
        assert bool(answer.responses) != bool(answer.throttle_time_ms)
        session, epoch, changed = answer.session_id, epoch + in_session, {}
        throttled += bool(answer.throttle_time_ms)
        for result in (result for topic in answer.responses for result in topic.partitions):
            index = result.partition_index
            offsets[index] = changed[index] = offsets[index] + len(values_in(result.records))
    assert throttled >= 3
    assert rig.now - began == pytest.approx(16 - 1 - BURST_SECONDS, abs=0.5)


def test_a_throttled_fetch_opens_no_session_and_still_checks_its_own(rig):
    rig.guest().call(write(rig, 20 * RATE))
    set_quota(rig, READ)
    opening = fetch_request(TOPIC, rig.topic_id, {0: 0}, session_epoch=0)
    session = rig.guest().call(opening).session_id
    answer = rig.guest().call(opening)
    assert (answer.session_id, answer.responses, answer.throttle_time_ms > 9000) == (0, [], True)
    answer = rig.guest().call(FetchRequest(session_id=session, session_epoch=7))
    assert answer.error_code == ErrorCode.INVALID_FETCH_SESSION_EPOCH


def test_a_quota_that_would_not_be_honoured_is_refused(rig):
    refusals = [
        set_quota(rig, "request_percentage", 50),
        set_quota(rig, "controller_mutation_rate"),
        set_quota(rig, "connection_creation_rate", entity=[("ip", "10.0.0.1")]),
        set_quota(rig, WRITE, entity=[("client-id", "x" * 256)]),
        *(set_quota(rig, WRITE, value) for value in (0, -1, 1.5, 1e30, float("nan"), float("inf"))),
    ]
    assert {refusal.error_code for refusal in refusals} == {ErrorCode.INVALID_REQUEST}
    assert "request_percentage" in refusals[0].error_message
    assert not set_quota(rig, "request_percentage", remove=True).error_code
    assert rig.guest().call(DescribeClientQuotasRequest()).entries == []


def test_quotas_have_a_budget_but_can_always_be_removed():
    def change(number, rate):
        return AlterQuota(user=str(number).zfill(250), client_id=None, rates={WRITE: rate})

    draft = draft_of()
    errors = [change(number, 1).apply(draft).error for number in range(300)]
    assert (errors[0], errors[-1]) == (0, ErrorCode.POLICY_VIOLATION)
    assert not change(0, None).apply(draft).error
    assert not change(299, 1).apply(draft).error
