"""What clients meet under ACLs, the same on our broker and on Apache Kafka."""

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import Cursor
from streamcluster_wire.messages.fetch import FetchRequest
from tests.acl import requests as r
from tests.acl.grants import GROUP, ID, TOPIC, allow, deny
from tests.acl.rows import errors
from tests.harness.cluster import PATIENCE_SECONDS, wait_until
from tests.harness.requests import values_in

_FROM_THE_START = {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 20}


def _take(consumer, count):
    taken = []

    def has_all():
        for message in consumer.consume(count, timeout=0.05):
            assert message.error() is None
            taken.append((message.topic(), message.value()))
        return len(taken) >= count

    wait_until(has_all, f"{count} records")
    return taken


def _send(producer, topic):
    """The error of one record."""
    outcomes = []
    producer.produce(topic, b"v", on_delivery=lambda error, _: outcomes.append(error))
    producer.flush(PATIENCE_SECONDS)
    (error,) = outcomes
    return error and error.code()


def exactly_once_with_the_least_acls(site):
    site.add_topics("eos-in", "eos-out")
    site.add_users(
        {
            "source": [allow("write", TOPIC, "eos-in")],
            "copier": [
                allow("read", TOPIC, "eos-in"),
                allow("read", GROUP, "copiers"),
                allow("write", TOPIC, "eos-out"),
                allow("write", ID, "copier-..."),
            ],
            "sink": [allow("read", TOPIC, "eos-out"), allow("read", GROUP, "sinks")],
        }
    )
    source = Producer(site.client_settings("source") | {"enable.idempotence": True})
    assert _send(source, "eos-in") is None

    settings = site.client_settings("copier")
    writer = Producer(settings | {"transactional.id": "copier-0"})
    writer.init_transactions(PATIENCE_SECONDS)
    reading = _FROM_THE_START | {"group.id": "copiers", "enable.auto.commit": False}
    with Consumer(settings | reading) as reader:
        reader.subscribe(["eos-in"])
        ((_, value),) = _take(reader, 1)
        writer.begin_transaction()
        writer.produce("eos-out", value + b" copied")
        places = reader.position(reader.assignment())
        writer.send_offsets_to_transaction(places, reader.consumer_group_metadata())
        writer.commit_transaction(PATIENCE_SECONDS)
        assert [place.offset for place in reader.committed(places, PATIENCE_SECONDS)] == [1]

    reading = _FROM_THE_START | {"group.id": "sinks", "group.protocol": "consumer"}
    with Consumer(site.client_settings("sink") | reading) as sink:
        sink.subscribe(["eos-out"])
        assert _take(sink, 1) == [("eos-out", b"v copied")]
        assert sink.commit(asynchronous=False)[0].error is None

    assert _send(Producer(site.client_settings("source")), "eos-out") == (
        KafkaError.TOPIC_AUTHORIZATION_FAILED
    )
    with pytest.raises(KafkaException, match="TRANSACTIONAL_ID_AUTHORIZATION_FAILED"):
        Producer(settings | {"transactional.id": "other"}).init_transactions(PATIENCE_SECONDS)


def a_pattern_matches_only_what_may_be_described(site):
    ids = site.add_topics("logs-open", "logs-closed")
    rights = [allow("read", GROUP, "watchers"), allow("read", TOPIC, "logs-...")]
    site.add_users({"watcher": [*rights, deny("all", TOPIC, "logs-closed")]})
    wait_until(lambda: not errors(site.admin.call(r.write(ids, ["logs-open"]))), "a write")
    reading = _FROM_THE_START | {"group.id": "watchers", "group.protocol": "consumer"}
    with Consumer(site.client_settings("watcher") | reading) as consumer:
        consumer.subscribe(["^logs-.*"])
        assert _take(consumer, 1) == [("logs-open", b"v")]
    with site.user("watcher") as client:
        request = r.join(ids, [], "watchers", subscribed_topic_regex="logs-.*")

        def assigned():
            reply = client.call(request)
            request.member_epoch = reply.member_epoch
            return reply.assignment and reply.assignment.topic_partitions

        assert [each.topic_id for each in wait_until(assigned, "topics")] == [ids["logs-open"]]


def a_change_reaches_an_open_connection_and_its_fetch_session(site):
    ids = site.add_topics("kept", "taken")
    site.add_users({"tenant": [allow("read", TOPIC, "*"), allow("write", TOPIC, "*")]})
    names = {topic_id: name for name, topic_id in ids.items()}
    with site.user("tenant") as client:
        session = client.call(r.read(ids, list(ids), session_epoch=0)).session_id

        def news(epoch):
            reply = client.call(FetchRequest(session_id=session, session_epoch=epoch))
            return {
                names[topic.topic_id]: each.error_code or values_in(each.records)
                for topic in reply.responses
                for each in topic.partitions
            }

        assert news(1) == {}
        site.grant({"tenant": [deny("all", TOPIC, "taken")]})
        refused = ErrorCode.TOPIC_AUTHORIZATION_FAILED
        assert news(2) == {"taken": refused}
        assert errors(client.call(r.write(ids, list(ids)))) == {refused}
        assert not errors(site.admin.call(r.write(ids, ["taken"])))
        assert news(3) == {"kept": [b"v"], "taken": refused}
        site.revoke("tenant")
        assert news(4) == {"kept": refused, "taken": refused}
        site.grant({"tenant": [allow("read", TOPIC, "taken")]})
        assert news(5) == {"kept": refused, "taken": [b"v"]}


def a_refused_write_that_wants_no_answer_closes_the_connection(site):
    ids = site.add_topics("quiet-yes", "quiet-no")
    site.add_users({"quiet": [allow("write", TOPIC, "quiet-yes")]})
    with site.user("quiet") as client:
        client.send(r.write(ids, ["quiet-yes"], acks=0), answered=False)
        assert not errors(client.call(r.metadata(ids, ["quiet-yes"])))
        client.send(r.write(ids, list(ids), acks=0), answered=False)
        assert client.is_hung_up_on()

    def ends():
        reply = site.admin.call(r.list_offsets(ids, list(ids)))
        return {topic.name: topic.partitions[0].offset for topic in reply.topics}

    wait_until(lambda: ends() == {"quiet-yes": 2, "quiet-no": 0}, "the allowed writes alone")


def no_page_names_a_hidden_topic(site):
    site.add_topics(*(f"page-{letter}" for letter in "abcde"))
    site.add_users({"pager": [allow("describe", TOPIC, f"page-{letter}") for letter in "bd"]})
    with site.user("pager") as client:

        def page(cursor):
            request = r.describe_partitions(None, [], response_partition_limit=1, cursor=cursor)
            reply = client.call(request)
            return [topic.name for topic in reply.topics], reply.next_cursor

        assert page(None) == (["page-b"], Cursor(topic_name="page-d"))
        assert page(Cursor(topic_name="page-c", partition_index=5)) == (["page-d"], None)
        assert page(Cursor(topic_name="page-e")) == ([], None)


SCENARIOS = [
    exactly_once_with_the_least_acls,
    a_pattern_matches_only_what_may_be_described,
    a_change_reaches_an_open_connection_and_its_fetch_session,
    a_refused_write_that_wants_no_answer_closes_the_connection,
    no_page_names_a_hidden_topic,
]
