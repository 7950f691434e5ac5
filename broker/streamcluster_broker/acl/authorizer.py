"""Each client's rights under the ACLs that are in force, remembered until those change."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable

from streamcluster_broker.acl.rules import Rules, host_of
from streamcluster_broker.complaints import Complaints
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.config.setting import quoted
from streamcluster_broker.metadata.state import Acls, ClusterState
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.status import OPERATOR_USER
from streamcluster_wire.acl_codes import CLUSTER_NAME, EVERYONE, Operation, Resource
from streamcluster_wire.errors import ErrorCode

logger = logging.getLogger(__name__)

# Past either, all is forgotten and worked out again.
MAX_CLIENTS = 20_000
MAX_DECISIONS = 100_000
_LONGEST_REMEMBERED_NAME = 255
_EVERYTHING = -1
_NO_RULES = Rules(())

_REFUSALS = {
    Resource.TOPIC: ErrorCode.TOPIC_AUTHORIZATION_FAILED,
    Resource.GROUP: ErrorCode.GROUP_AUTHORIZATION_FAILED,
    Resource.CLUSTER: ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
    Resource.TRANSACTIONAL_ID: ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
_TOPIC, _READ = Resource.TOPIC, Operation.READ

# A resource's name, or a topic's id.
Key = str | bytes


class Rights:
    """What one principal may do from one host. Implements `Permit`.

    `allows` only asks. A `refusal` is also logged and counted.
    """

    def __init__(self, authorizer: Authorizer, principal: str, client_host: str) -> None:
        self.authorizer = authorizer
        self.is_super = principal in authorizer.super_users
        self.is_outdated = False
        # The operations that are allowed on the topics that it has asked about.
        self.topics: dict[Key, int] = {}
        self._others: dict[tuple[int, Key], int] = {}
        self._principal, self._client_host = principal, client_host
        self._host = host_of(client_host.removeprefix("/"))
        self._rules = authorizer.rules_of(principal), authorizer.rules_of(EVERYONE)
        self._writes_somewhere: bool | None = None

    def operations(self, resource: Resource, key: Key = CLUSTER_NAME) -> int:
        known = self.topics.get(key) if resource is _TOPIC else self._others.get((resource, key))
        if known is not None:
            return known
        name = key if isinstance(key, str) else self.authorizer.topic_names.get(key)
        if name is None:
            return 0
        operations = self._decide(resource, name)
        if len(name) <= _LONGEST_REMEMBERED_NAME and not self.is_outdated:
            self.authorizer.make_room()
            if resource is _TOPIC:
                self.topics[key] = operations
            else:
                self._others[resource, key] = operations
        return operations

    def allows(self, operation: Operation, resource: Resource, key: Key = CLUSTER_NAME) -> bool:
        return bool(self.operations(resource, key) >> operation & 1)

    def refusal(self, operation: Operation, resource: Resource, key: Key = CLUSTER_NAME) -> int:
        """An error code, or 0."""
        if self.operations(resource, key) >> operation & 1:
            return 0
        name = key if isinstance(key, str) else self.authorizer.topic_names.get(key)
        if name is None:
            return ErrorCode.UNKNOWN_TOPIC_ID
        self.authorizer.note_denial(self._principal, str(self._host), operation, resource, name)
        return _REFUSALS[resource]

    def may_write_somewhere(self) -> bool:
        if self._writes_somewhere is None:
            names = (name for rules in self._rules for name in rules.examples(_TOPIC))
            self._writes_somewhere = any(
                self._decide(_TOPIC, name) >> Operation.WRITE & 1 for name in names
            )
        return self._writes_somewhere

    def read_refusal(self, topic: Key) -> int:
        return self.refusal(_READ, _TOPIC, topic)

    def may_read(self, topic: Key) -> bool:
        return bool((self.topics.get(topic) or self.operations(_TOPIC, topic)) >> _READ & 1)

    def renewed(self) -> Rights:
        return self.authorizer.rights_of(self._principal, self._client_host)

    def forget_decisions(self) -> None:
        self.topics.clear()
        self._others.clear()

    def _decide(self, resource: Resource, name: str) -> int:
        if self.is_super:
            return _EVERYTHING
        own, shared = (rules.verdict(resource, name, self._host) for rules in self._rules)
        return (own[0] | shared[0]) & ~(own[1] | shared[1])


class Authorizer:
    def __init__(self, runtime: Runtime, config: BrokerConfig, super_users: Iterable[str]) -> None:
        self.config = config
        self.super_users = frozenset({*super_users, f"User:{OPERATOR_USER}"})
        self.state = ClusterState()
        self.topic_names: dict[bytes, str] = {}
        # Rises whenever the ACLs change.
        self.version = 0
        # By the type of resource.
        self.denials: Counter[str] = Counter()
        self.clients: dict[tuple[str, str], Rights] = {}
        self._acls: Acls = {}
        self._rules: dict[str, Rules] = {}
        self._decisions = 0
        self._complain = Complaints(runtime, logger, logging.WARNING)

    def follow(self, state: ClusterState) -> None:
        self.state = state
        self.topic_names = {topic.id: name for name, topic in state.topics.items()}
        if state.acls != self._acls:
            self._acls, self._rules = state.acls, {}
            self.version += 1
            self._forget()

    def rights_of(self, principal: str, client_host: str) -> Rights:
        rights = self.clients.get((principal, client_host))
        if rights is None:
            if len(self.clients) >= MAX_CLIENTS:
                self._forget()
            rights = self.clients[principal, client_host] = Rights(self, principal, client_host)
        return rights

    def rules_of(self, principal: str) -> Rules:
        if principal not in self._rules and principal in self._acls:
            self._rules[principal] = Rules(self._acls[principal])
        return self._rules.get(principal, _NO_RULES)

    def make_room(self) -> None:
        """For one more decision. No rights become outdated, so fetch sessions are left alone."""
        if self._decisions >= MAX_DECISIONS:
            self._forget_decisions()
        self._decisions += 1

    def note_denial(
        self, principal: str, host: str, operation: Operation, resource: Resource, name: str
    ) -> None:
        kind = resource.name.lower()
        self.denials[kind] += 1
        self._complain(
            f"denied: {quoted(principal)} at {host} lacks {operation.name} on {kind} {quoted(name)}"
        )

    def _forget_decisions(self) -> None:
        for rights in self.clients.values():
            rights.forget_decisions()
        self._decisions = 0

    def _forget(self) -> None:
        """Fetch sessions may still hold the rights."""
        self._forget_decisions()
        for rights in self.clients.values():
            rights.is_outdated = True
        self.clients.clear()
