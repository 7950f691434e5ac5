"""Tries the rows of the table on a broker, at every version."""

from collections import defaultdict

from msgspec import Struct, structs

from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import NO_UUID
from streamcluster_wire.messages import consumer_groups, producers
from tests.acl import requests as r
from tests.acl.grants import CLUSTER
from tests.acl.requests import ORDERS, PAYMENTS, READERS
from tests.acl.rows import HIDDEN, HUNG_UP, REFUSALS, UNKNOWN_ID, about, errors
from tests.acl.table import MODERN, TABLE
from tests.harness.cluster import wait_until

# The name of a topic, a group and a transactional id that exist, and that no user may touch.
SECRET = "secret"
ABSENT = "absent"
# What differs between any two brokers.
_INCOMPARABLE = {
    *("brokers", "cluster_id", "controller_id", "error_message"),
    *("producer_id", "session_id", "transaction_start_time_ms"),
}


class Trial:
    def __init__(self, site):
        self._site = site
        made = site.add_topics(ORDERS, SECRET, "doomed-1", "doomed-2", "doomed-3")
        self._ids = defaultdict(lambda: UNKNOWN_ID, made)
        self._names = {topic_id: f"the id of {name}" for name, topic_id in made.items()}
        self._furnish()
        sets = {
            grants: None
            for row in TABLE.values()
            for grants in (frozenset(row.given), row.grants(), *map(row.grants, row.needs))
        }
        self._users = {grants: f"user-{number}" for number, grants in enumerate(sets)}
        site.add_users({name: grants for grants, name in self._users.items()})

    def run(self, row):
        """Returns the refusals, in a form that can be compared between brokers."""
        self._before_login(row)
        seen = {}
        if row.needs:
            code = row.unseen or row.needs[0].refusal
            seen["no ACL"] = self._refusals(row, frozenset(row.given), code)
        for number, lacking in enumerate(row.needs):
            seen[f"need {number}"] = self._refusals(row, row.grants(lacking), lacking.refusal)
        with self._site.user(self._users[row.grants()]) as client:
            self._serve(row, client)
            if row.is_itemised:
                seen["strange items"] = self._strange_items(row, client)
        return seen

    def _before_login(self, row):
        for version in row.versions:
            with self._site.stranger() as client:
                try:
                    found = errors(client.call(row.request(self._ids, [row.subject]), version))
                except ConnectionError:
                    found = HUNG_UP
            assert found == row.before_login, f"v{version}"

    def _refusals(self, row, grants, code):
        seen = {}
        with self._site.user(self._users[grants]) as client:
            for version in row.versions:
                reply = client.call(row.request(self._ids, [row.subject]), version)
                assert errors(reply) == {code} - {HIDDEN}, f"v{version} with {grants}: {reply}"
                assert not (row.shows and row.shows(reply)), f"v{version} with {grants}: {reply}"
                seen[version] = self._comparable(reply)
        return seen

    def _serve(self, row, client):
        """An itemised request comes with a secret item too, where it can hold two."""
        for version in row.versions[: 1 if row.once else None]:
            is_first = version == row.versions[0]
            names = [row.subject, SECRET] if row.is_itemised and is_first else [row.subject]
            reply = client.call(row.request(self._ids, names), version)
            own = reply
            if SECRET in names:
                own = about(reply, row.subject, *self._id_of(row.subject))
                assert own, reply
                assert errors(about(reply, SECRET, self._ids[SECRET])) & {*REFUSALS.values()}, reply
            if is_first and row.served is not None:
                assert errors(own) == row.served, reply
            assert errors(own) & {*REFUSALS.values()} <= (row.served or set()), (version, reply)
            assert not row.shows or row.shows(reply), (version, reply)
            if row.needs and row.needs[-1].refusal == HIDDEN and SECRET not in names:
                assert row.needs[-1].acl.resource == CLUSTER or not about(reply, SECRET), reply

    def _strange_items(self, row, client):
        """By name, what is secret and what is absent look alike. By id, no name is given away."""
        seen = {}
        for version in row.versions:
            secret, absent = (
                client.call(row.request(self._ids, [name]), version) for name in (SECRET, ABSENT)
            )
            seen[version] = self._comparable([secret, absent])
            if version < row.by_id_since:
                assert repr(seen[version][0]).replace(SECRET, ABSENT) == repr(seen[version][1])
            else:
                assert errors(absent) == {ErrorCode.UNKNOWN_TOPIC_ID}, (version, absent)
                assert not about(secret, SECRET)
            assert errors(secret) and errors(secret) <= {*REFUSALS.values()}, (version, secret)
        return seen

    def _id_of(self, name):
        return [self._ids[name]] if self._ids[name] != UNKNOWN_ID else []

    def _comparable(self, value):
        if isinstance(value, Struct):
            fields = structs.asdict(value).items()
            return {k: self._comparable(v) for k, v in fields if k not in _INCOMPARABLE}
        if isinstance(value, list):
            return [self._comparable(each) for each in value]
        if isinstance(value, bytes) and len(value) == len(NO_UUID) and value != NO_UUID:
            return self._names.get(value, "another id")
        return bytes(value) if isinstance(value, memoryview) else value

    def _furnish(self):
        ids = self._ids
        self._succeed(r.write(ids, [ORDERS, SECRET]))
        for key_type in (0, 1):
            self._succeed(r.find_coordinator(ids, ["any"], key_type))
        for group in (READERS, SECRET, "doomed", "forgetful"):
            self._succeed(r.commit(ids, [ORDERS, SECRET], group))
        self._succeed(r.join(ids, [ORDERS], MODERN))
        describe = consumer_groups.ConsumerGroupDescribeRequest(group_ids=[MODERN])
        wait_until(lambda: about(self._succeed(describe), ids[ORDERS]), "an assignment")
        for name in (None, SECRET, PAYMENTS):
            begun = self._succeed(
                producers.InitProducerIdRequest(
                    transactional_id=name, transaction_timeout_ms=900_000
                )
            )
        producer = {"producer_id": begun.producer_id, "producer_epoch": begun.producer_epoch}
        self._succeed(r.add_partitions(ids, [ORDERS, SECRET], producer), 3)

    def _succeed(self, request, version=None):
        def attempt():
            reply = self._site.admin.call(request, version)
            return not errors(reply) and reply

        return wait_until(attempt, f"{type(request).__name__} to succeed")
