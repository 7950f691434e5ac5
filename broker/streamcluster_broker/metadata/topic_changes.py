"""Changes that create, delete, grow and configure topics, with Kafka's rules and error codes."""

from collections.abc import Sequence
from enum import IntEnum

from msgspec import Struct, structs

from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.config.setting import ConfigError, quoted, split_list
from streamcluster_broker.config.topic_settings import check_topic_config, topic_setting
from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.partitions import set_min_isr
from streamcluster_broker.metadata.placement import place
from streamcluster_broker.metadata.state import (
    INTERNAL_TOPICS,
    NO_NODE,
    ClusterState,
    Partition,
    Topic,
    broker_of,
)
from streamcluster_broker.metadata.topic_rules import (
    Assignments,
    RefusedError,
    check_assignments,
    check_factor,
    check_room,
    collision,
    name_fault,
    text_bytes,
)
from streamcluster_wire.errors import ErrorCode


class _TopicChange(Struct, tag=True, frozen=True, kw_only=True):
    name: str
    validate_only: bool = False

    def apply(self, draft: Draft) -> Outcome:
        try:
            self._edit(Draft(draft.state) if self.validate_only else draft)
        except RefusedError as refusal:
            return refusal.outcome
        except ConfigError as error:
            return Outcome(int(ErrorCode.INVALID_CONFIG), str(error))
        return DONE

    def _edit(self, draft: Draft) -> None:
        """Raises before the first edit, or not at all."""
        raise NotImplementedError


class CreateTopic(_TopicChange, tag=True, frozen=True, kw_only=True):
    topic_id: bytes
    # These two are ignored when `assignments` names each partition's nodes.
    partitions: int = 1
    replication_factor: int = 1
    assignments: Assignments = ()
    config: dict[str, str] = {}
    # The broker's `min.insync.replicas`, for a topic that sets none.
    default_min_isr: int = 1
    # Brokers that clients cannot dial yet. They lead only where no other can.
    unreached: tuple[int, ...] = ()

    def _edit(self, draft: Draft) -> None:
        state = draft.state
        if self.name in state.topics:
            if state.topics[self.name].id == self.topic_id:
                return  # This very change, delivered twice.
            raise RefusedError(
                ErrorCode.TOPIC_ALREADY_EXISTS, f"Topic '{self.name}' already exists."
            )
        if fault := name_fault(self.name) or collision(state, self.name):
            raise RefusedError(ErrorCode.INVALID_TOPIC_EXCEPTION, fault)
        config = check_topic_config(self.config)
        count = len(self.assignments) or self.partitions
        factor = len(self.assignments[0]) if self.assignments else self.replication_factor
        if count < 1:
            raise RefusedError(
                ErrorCode.INVALID_PARTITIONS, f"A topic needs at least 1 partition, not {count}."
            )
        if self.assignments:
            check_assignments(state, self.assignments, factor)
        else:
            check_factor(state, factor)
        if self.name not in INTERNAL_TOPICS:  # Coordinators must work in a cluster that is full.
            check_room(state, 1, count, count * factor, text_bytes(self.name, config))
        placed = self.assignments or place(state, count, factor)
        state.topics[self.name] = Topic(
            id=self.topic_id,
            name=self.name,
            partitions=_partitions(state, placed, self.unreached),
            config=config,
            min_isr=_min_isr(state, config, self.default_min_isr),
        )


class DeleteTopic(_TopicChange, tag=True, frozen=True, kw_only=True):
    # If given, only the topic with this id is deleted, and `name` may be empty.
    topic_id: bytes | None = None

    def _edit(self, draft: Draft) -> None:
        topics = draft.state.topics
        if self.topic_id is None:
            topic = _existing(draft.state, self.name)
        elif found := [topic for topic in topics.values() if topic.id == self.topic_id]:
            topic = found[0]
        elif self.name:
            raise _unknown(self.name)
        else:
            raise RefusedError(ErrorCode.UNKNOWN_TOPIC_ID, "No topic has this id.")
        _keep_internal(topic.name, "be deleted")
        del topics[topic.name]


class GrowTopic(_TopicChange, tag=True, frozen=True, kw_only=True):
    # The new total.
    count: int
    # Nodes for each added partition.
    assignments: Assignments | None = None
    # As in `CreateTopic`.
    unreached: tuple[int, ...] = ()

    def _edit(self, draft: Draft) -> None:
        state = draft.state
        topic = _existing(state, self.name)
        _keep_internal(topic.name, "grow")
        added = self.count - len(topic.partitions)
        if added < 1:
            raise RefusedError(
                ErrorCode.INVALID_PARTITIONS,
                f"Topic '{self.name}' already has {len(topic.partitions)} partition(s); "
                f"{self.count} would not be an increase.",
            )
        factor = len(topic.partitions[0].goal)
        if self.assignments is None:
            check_factor(state, factor)
        elif len(self.assignments) == added:
            check_assignments(state, self.assignments, factor)
        else:
            raise RefusedError(
                ErrorCode.INVALID_REPLICA_ASSIGNMENT,
                f"{added} new partition(s) came with {len(self.assignments)} assignment(s).",
            )
        check_room(state, 0, added, added * factor, 0)
        placed = self.assignments or place(state, added, factor, topic.partitions)
        grown = topic.partitions + _partitions(state, placed, self.unreached)
        state.topics[self.name] = structs.replace(topic, partitions=grown)


class Operation(IntEnum):
    SET = 0
    DELETE = 1
    APPEND = 2
    SUBTRACT = 3


class ConfigEdit(Struct, frozen=True, array_like=True):
    name: str
    operation: Operation
    value: str = ""

    @property
    def is_for_lists(self) -> bool:
        return self.operation in (Operation.APPEND, Operation.SUBTRACT)

    def applied_to(self, present: str) -> str:
        items, given = split_list(present), split_list(self.value)
        if self.operation is Operation.APPEND:
            return ",".join(items + given)
        if self.operation is Operation.SUBTRACT:
            return ",".join(item for item in items if item not in given)
        return self.value


class AlterTopicConfig(_TopicChange, tag=True, frozen=True, kw_only=True):
    edits: tuple[ConfigEdit, ...]
    # Start from no settings, as AlterConfigs does, rather than from the topic's.
    replace: bool = False
    # The broker's values, for a topic that sets none.
    default_min_isr: int = 1
    default_cleanup_policy: tuple[str, ...] = ("delete",)

    def _edit(self, draft: Draft) -> None:
        topic = _existing(draft.state, self.name)
        config = {} if self.replace else dict(topic.config)
        for edit in self.edits:
            if edit.operation is Operation.DELETE:
                if config.pop(edit.name, None) is None:
                    topic_setting(edit.name)  # A misspelt name must not look like success.
            else:
                config |= check_topic_config({edit.name: self._edited(config, edit)})
        check_topic_config({n: v for n, v in config.items() if n.endswith(".compaction.lag.ms")})
        if config.get("cleanup.policy") != "compact":
            _keep_internal(topic.name, "leave cleanup.policy=compact")
        more_text = text_bytes("", config) - text_bytes("", topic.config)
        check_room(draft.state, 0, 0, 0, more_text)
        draft.state.topics[self.name] = structs.replace(topic, config=config)
        if self.replace or any(edit.name == "min.insync.replicas" for edit in self.edits):
            min_isr = _min_isr(draft.state, config, self.default_min_isr)
            if min_isr != topic.min_isr:
                set_min_isr(draft, self.name, min_isr)

    def _edited(self, config: dict[str, str], edit: ConfigEdit) -> str:
        if edit.is_for_lists and topic_setting(edit.name).setting.kind != "list":
            raise ConfigError(f"{edit.name}: only a list can be appended to or subtracted from")
        default = ",".join(self.default_cleanup_policy) if edit.name == "cleanup.policy" else ""
        return edit.applied_to(config.get(edit.name, default))


TopicChange = CreateTopic | DeleteTopic | GrowTopic | AlterTopicConfig


def _min_isr(state: ClusterState, config: dict[str, str], default: int) -> int:
    """The register's settings win over `default`, which its author took from an older revision."""
    name = "min.insync.replicas"
    if state.settings is not None:
        default = int(state.settings.get(name, BrokerConfig().min_insync_replicas))
    shared = state.dynamic_config.get(NO_NODE, {})
    return int(config.get(name, shared.get(name, default)))


def inherit_min_isr(draft: Draft, default: int) -> None:
    """Pass a change of the brokers' `min.insync.replicas` on to the topics that set none."""
    for topic in list(draft.state.topics.values()):
        if (min_isr := _min_isr(draft.state, topic.config, default)) != topic.min_isr:
            set_min_isr(draft, topic.name, min_isr)


def _unknown(name: str) -> RefusedError:
    return RefusedError(
        ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"Topic {quoted(name)} does not exist."
    )


def _existing(state: ClusterState, name: str) -> Topic:
    if name not in state.topics:
        raise _unknown(name)
    return state.topics[name]


def _keep_internal(name: str, action: str) -> None:
    if name in INTERNAL_TOPICS:
        raise RefusedError(
            ErrorCode.INVALID_REQUEST,
            f"{name} cannot {action}: coordinators keep their state in it.",
        )


def _partitions(
    state: ClusterState, placed: Sequence[tuple[int, ...]], unreached: tuple[int, ...]
) -> tuple[Partition, ...]:
    partitions = []
    for replicas in placed:
        live = tuple(node for node in replicas if state.is_live(node))
        leader = next((node for node in live if broker_of(node) not in unreached), live[0])
        partitions.append(Partition(replicas, leader=leader, isr=live))
    return tuple(partitions)
