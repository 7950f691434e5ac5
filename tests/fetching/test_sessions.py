"""Fetch sessions. The errors and the order of answers are those that Kafka 4.4 gives."""

import random

import pytest

from streamcluster_broker.api import session_reading, sessions
from streamcluster_broker.metadata.topic_changes import DeleteTopic
from streamcluster_broker.runtime import Lane
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.fetch import FetchRequest, ForgottenTopic
from streamcluster_wire.records import read_records
from tests.fetching.stage import WAIT, sole
from tests.harness.requests import fetch_request, values_in
from tests.simulation.scene import TOPIC, A, B

WIDE = "wide"


class Session:
    def __init__(self, stage, offsets, topic=WIDE, version=None, **fields):
        self._topic = topic, stage.id_of(topic)
        self._version = version
        self.line = stage.line()
        self.id = self.epoch = 0
        self.first = self.fetch(offsets, **fields)
        self.id = self.first.session_id

    def request(self, offsets=None, forget=(), **fields):
        name, topic_id = self._topic
        request = fetch_request(name, topic_id, offsets or {}, **fields)
        request.session_id, request.session_epoch = self.id, self.epoch
        forgotten = ForgottenTopic(topic=name, topic_id=topic_id, partitions=list(forget))
        request.forgotten_topics_data = [forgotten]
        self.epoch += 1
        return request

    def fetch(self, offsets=None, **fields):
        return self.line.call(self.request(offsets, **fields), self._version)


def results(response):
    return [result for topic in response.responses for result in topic.partitions]


def news(response):
    assert not response.error_code
    return {result.partition_index: values_in(result.records) for result in results(response)}


def errors(response):
    return [result.error_code for result in results(response)]


@pytest.fixture
def stage(stage):
    stage.add_topic(WIDE, 4)
    return stage


@pytest.fixture
def session(stage):
    return Session(stage, dict.fromkeys(range(4), 0))


def test_only_what_has_changed_is_told(stage):
    for offset, version in enumerate((7, 12, 13, 18)):
        session = Session(stage, {0: 0, 1: offset, 2: 0}, version=version)
        assert news(session.first) == {0: [], 1: [], 2: []}
        assert news(session.fetch()) == {}
        stage.put(WIDE, 1, b"x")
        assert news(session.fetch()) == {1: [b"x"]}
        assert news(session.fetch()) == {1: [b"x"]}, "the client has not moved on"
        last = session.fetch({1: offset + 1})
        assert (news(last), last.session_id) == ({}, session.id)


def test_a_commit_wakes_a_waiting_session_but_not_for_a_forgotten_partition(stage, session):
    session.line.hold(session.request(forget=[2], **WAIT))
    stage.put(WIDE, 2, b"unwanted")
    stage.put(WIDE, 3, b"wanted")
    assert news(session.line.receive()) == {3: [b"wanted"]}
    assert news(session.fetch({2: 0, 3: 1})) == {2: [b"unwanted"]}


def test_a_session_waits_for_its_minimum_over_several_partitions(stage, session):
    session.line.hold(session.request(min_bytes=2500, max_wait_ms=500_000))
    for index in range(3):
        stage.put(WIDE, index, bytes(1000))
        stage.run(0.05)
    assert list(news(session.line.receive())) == [0, 1, 2]


def test_a_new_start_is_told(stage, session):
    stage.put(WIDE, 0, b"a", b"b")
    session.fetch({0: 2})
    stage.delete(1, topic=WIDE)
    assert sole(session.fetch()).log_start_offset == 1
    assert news(session.fetch()) == {}


def test_partitions_take_turns_when_a_reply_holds_only_one(stage, session):
    for index in (2, 0, 3, 1):
        for _ in range(3):
            stage.put(WIDE, index, b"x")
    offsets, served = [0] * 4, []
    for _ in range(12):
        moved = {index: offsets[index] for index in served[-1:]}
        (index,) = (i for i, values in news(session.fetch(moved, max_bytes=1)).items() if values)
        offsets[index] += 1
        served.append(index)
    assert served == [0, 1, 2, 3] * 3


def test_the_cost_of_a_fetch_does_not_grow_with_the_session(stage, monkeypatch):
    stage.add_topic("many", 60)
    # Each look at a partition begins a result for it.
    seen, result = [], session_reading.PartitionData
    monkeypatch.setattr(session_reading, "PartitionData", lambda **f: seen.append(f) or result(**f))

    def looks(count, offset):
        session = Session(stage, {0: offset} | dict.fromkeys(range(1, count), 0), "many")
        stage.put("many", 0, b"x")
        seen.clear()
        assert news(session.fetch()) == {0: [b"x"]}
        assert news(session.fetch({0: offset + 1}, min_bytes=1, max_wait_ms=5)) == {}
        return len(seen)

    assert 0 < looks(60, 0) == looks(2, 1)


def test_errors_of_the_session_itself(session):
    def error(version=None, **fields):
        response = session.line.call(FetchRequest(**fields), version)
        assert (response.session_id, response.responses) == (0, [])
        return response.error_code

    assert error(session_id=session.id ^ 1, session_epoch=1) == ErrorCode.FETCH_SESSION_ID_NOT_FOUND
    assert error(session_epoch=-2) == ErrorCode.FETCH_SESSION_ID_NOT_FOUND
    assert error(session_id=session.id, session_epoch=2) == ErrorCode.INVALID_FETCH_SESSION_EPOCH
    assert (
        error(12, session_id=session.id, session_epoch=1) == ErrorCode.FETCH_SESSION_TOPIC_ID_ERROR
    )
    assert session.fetch().session_id == session.id
    assert error(session_id=session.id, session_epoch=-1) == ErrorCode.NONE
    assert session.fetch().error_code == ErrorCode.FETCH_SESSION_ID_NOT_FOUND


def test_a_session_ends_with_its_last_partition_and_leaves_no_watcher(stage, session):
    last = session.fetch(forget=range(4), **WAIT)
    assert (last.error_code, last.session_id) == (0, 0)
    assert session.fetch().error_code == ErrorCode.FETCH_SESSION_ID_NOT_FOUND
    assert not any(stage.replica(WIDE, index, A).leader.watchers for index in range(4))


def test_a_request_from_another_connection_ends_the_one_that_waits(stage, session):
    session.line.hold(session.request(**WAIT))
    other = stage.line().hold(session.request(**WAIT))
    assert session.line.receive().error_code == ErrorCode.INVALID_FETCH_SESSION_EPOCH
    stage.put(WIDE, 0, b"x")
    assert news(other.receive()) == {0: [b"x"]}


def test_a_partitions_error_is_repeated_until_it_has_passed(session):
    assert errors(session.fetch({1: 5}, **WAIT)) == [ErrorCode.OFFSET_OUT_OF_RANGE]
    assert errors(session.fetch(**WAIT)) == [ErrorCode.OFFSET_OUT_OF_RANGE]
    assert errors(session.fetch({1: 0}, epoch=7)) == [ErrorCode.UNKNOWN_LEADER_EPOCH]
    assert errors(session.fetch({1: 0})) == [ErrorCode.NONE]
    assert errors(session.fetch()) == []


def test_a_topic_that_is_deleted_and_made_again(stage):
    by_id, by_name = Session(stage, {0: 0}), Session(stage, {0: 0}, version=12)
    stale = stage.fetch_request(0, WIDE)
    by_id.line.hold(by_id.request(**WAIT))
    assert not stage.commit(DeleteTopic(name=WIDE)).error
    assert errors(by_id.line.receive()) != [ErrorCode.NONE]
    stage.run(0.1)
    assert (
        errors(by_id.fetch()) == errors(by_name.fetch()) == [ErrorCode.UNKNOWN_TOPIC_OR_PARTITION]
    )
    stage.add_topic(WIDE)
    stage.put(WIDE, 0, b"new")
    assert errors(by_id.fetch()) == [ErrorCode.INCONSISTENT_TOPIC_ID]
    assert news(by_name.fetch()) == {0: [b"new"]}
    assert errors(stage.line().call(stale)) == [ErrorCode.UNKNOWN_TOPIC_ID]


def test_a_waiting_session_hears_of_the_new_leader(stage):
    session = Session(stage, {0: 1}, TOPIC)
    session.line.hold(session.request(**WAIT))
    stage.hand_over(B)
    result = sole(session.line.receive())
    assert result.error_code == ErrorCode.NOT_LEADER_OR_FOLLOWER
    assert result.current_leader.leader_id == B


def test_a_commit_during_a_read_from_disk_is_not_missed(stage):
    stage.put(WIDE, 0, b"cold")
    stage.machines[A].terminate()
    stage.run_until(lambda: not stage.machines[A].agent, "A to stop")
    stage.start()
    session = Session(stage, {1: 0})
    stage.machines[A].processes[0].stall(Lane.READ, 0.5)
    session.line.hold(session.request({0: 0}, min_bytes=500, max_wait_ms=500_000))
    stage.put(WIDE, 1, bytes(500))
    assert news(session.line.receive()) == {1: [bytes(500)], 0: [b"cold"]}


def test_a_full_cache_serves_without_a_session_until_one_is_stale(make_stage, monkeypatch):
    monkeypatch.setattr(sessions, "STALE_SECONDS", 1)
    stage = make_stage(config={"max.incremental.fetch.session.cache.slots": 2})
    waiting, idle, refused = (Session(stage, {0: 1}, TOPIC) for _ in range(3))
    assert (refused.id, news(refused.first)) == (0, {0: []})
    waiting.line.hold(waiting.request(**WAIT), 1.1)
    assert Session(stage, {0: 1}, TOPIC).id
    assert idle.fetch().error_code == ErrorCode.FETCH_SESSION_ID_NOT_FOUND
    values = stage.write()
    assert news(waiting.line.receive()) == {0: values}


def test_the_partitions_of_all_sessions_are_bounded(stage, session, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_PARTITIONS", 6)
    assert not Session(stage, {0: 0, 1: 0, 2: 0}).id
    assert Session(stage, {0: 0, 1: 0}).id
    assert session.fetch({9: 0}).error_code == ErrorCode.FETCH_SESSION_ID_NOT_FOUND
    assert Session(stage, dict.fromkeys(range(4), 0)).id
    monkeypatch.undo()
    response = stage.line().call(fetch_request("n" * 250, b"", {0: 0}, session_epoch=0), 12)
    assert (response.session_id, errors(response)) == (0, [ErrorCode.UNKNOWN_TOPIC_OR_PARTITION])


def test_a_random_client_gets_from_its_session_what_full_requests_would_bring(stage, session):
    chance = random.Random(1)
    wanted, known, ends = dict.fromkeys(range(4), 0), dict.fromkeys(range(4), 0), [0] * 4
    moved = {}
    for _ in range(150):
        index, forget = chance.randrange(4), []
        match chance.choice(["put", "put", "seek", "forget", "rest"]):
            case "put":
                stage.put(WIDE, index, b"x")
                ends[index] += 1
            case "seek":
                moved[index] = chance.randint(0, ends[index])
            case "forget" if index and index in wanted:
                forget = [index]
                del wanted[index]
                moved.pop(index, None)
        wanted |= moved
        response = session.fetch(moved, forget=forget, isolation_level=chance.random() < 0.1)
        full = stage.line().call(fetch_request(WIDE, stage.id_of(WIDE), wanted))
        assert {i: v for i, v in news(response).items() if v} == {
            i: v for i, v in news(full).items() if v
        }
        known |= {result.partition_index: result.high_watermark for result in results(response)}
        assert all(known[index] == ends[index] for index in wanted)
        moved = {
            result.partition_index: read_records(result.records)[-1].offset + 1
            for result in results(response)
            if result.records and chance.random() < 0.8
        }
