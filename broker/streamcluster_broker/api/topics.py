"""CreateTopics, DeleteTopics and CreatePartitions."""

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.proposals import NAMED_TWICE, AdminApi, Step, repeated
from streamcluster_broker.config.describe import describe_topic
from streamcluster_broker.config.setting import quoted
from streamcluster_broker.config.topic_settings import check_topic_config
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.state import INTERNAL_TOPICS
from streamcluster_broker.metadata.topic_changes import CreateTopic, DeleteTopic, GrowTopic
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import NO_UUID
from streamcluster_wire.messages.topics import (
    CreatableTopic,
    CreatableTopicConfigs,
    CreatableTopicResult,
    CreatePartitionsRequest,
    CreatePartitionsResponse,
    CreatePartitionsTopicResult,
    CreateTopicsRequest,
    CreateTopicsResponse,
    DeletableTopicResult,
    DeleteTopicsRequest,
    DeleteTopicsResponse,
    DeleteTopicState,
)

_USE_DEFAULT = -1


def new_topic_id(runtime: Runtime) -> bytes:
    # Kafka's tools print an id in URL-safe base64, and would take a leading "-" for an option.
    random = runtime.random_bytes(16)
    return bytes([random[0] & 0x7F]) + random[1:]


class TopicApi(AdminApi):
    def handlers(self) -> Handlers:
        return {
            CreateTopicsRequest: self._create,
            DeleteTopicsRequest: self._delete,
            CreatePartitionsRequest: self._grow,
        }

    def _create(self, call: Call, request: CreateTopicsRequest) -> None:
        twice = repeated(topic.name for topic in request.topics)
        topics = {topic.name: topic for topic in request.topics}
        steps = [
            NAMED_TWICE if name in twice else self._creation(topic, request.validate_only)
            for name, topic in topics.items()
        ]

        def answer(outcomes: list[Outcome]) -> None:
            results = list(map(self._created, topics, steps, outcomes))
            call.reply(CreateTopicsResponse(topics=results))

        self._proposals.settle(steps, request.timeout_ms, answer)

    def _creation(self, topic: CreatableTopic, validate_only: bool) -> Step:
        if topic.name in INTERNAL_TOPICS and topic.name not in self._cluster.state.topics:
            return Outcome(
                ErrorCode.INVALID_REQUEST, f"The brokers create {topic.name} themselves."
            )
        partitions, factor = topic.num_partitions, topic.replication_factor
        assignments = sorted(topic.assignments, key=lambda given: given.partition_index)
        if assignments and (partitions, factor) != (_USE_DEFAULT, _USE_DEFAULT):
            return Outcome(
                ErrorCode.INVALID_REQUEST,
                "With an assignment, the partition count and the replication factor must be -1.",
            )
        if any(given.partition_index != index for index, given in enumerate(assignments)):
            return Outcome(
                ErrorCode.INVALID_REPLICA_ASSIGNMENT,
                "Assigned partitions must be numbered from 0, without a gap or a repeat.",
            )
        config = {}
        for entry in topic.configs:
            if entry.value is None:
                return Outcome(ErrorCode.INVALID_CONFIG, f"{quoted(entry.name)} needs a value.")
            config[entry.name] = entry.value
        defaults = self._config
        return CreateTopic(
            name=topic.name,
            validate_only=validate_only,
            topic_id=new_topic_id(self._runtime),
            partitions=defaults.num_partitions if partitions == _USE_DEFAULT else partitions,
            replication_factor=(
                defaults.default_replication_factor if factor == _USE_DEFAULT else factor
            ),
            assignments=tuple(tuple(given.broker_ids) for given in assignments),
            config=config,
            default_min_isr=defaults.min_insync_replicas,
        )

    def _created(self, name: str, step: Step, outcome: Outcome) -> CreatableTopicResult:
        if outcome.error or not isinstance(step, CreateTopic):
            return CreatableTopicResult(
                name=name, error_code=outcome.error, error_message=outcome.message
            )
        assigned = step.assignments
        return CreatableTopicResult(
            name=name,
            topic_id=step.topic_id,
            error_message=None,
            num_partitions=len(assigned) or step.partitions,
            replication_factor=len(assigned[0]) if assigned else step.replication_factor,
            configs=[
                CreatableTopicConfigs(
                    name=entry.setting.name, value=entry.value, config_source=entry.source
                )
                for entry in describe_topic(self._config, check_topic_config(step.config))
            ],
        )

    def _delete(self, call: Call, request: DeleteTopicsRequest) -> None:
        asked = request.topics + [DeleteTopicState(name=name) for name in request.topic_names]
        given = [(topic.name, topic.topic_id) for topic in asked]
        twice, keys = repeated(given), dict.fromkeys(given)
        by_id = {topic_id for name, topic_id in keys.keys() - twice if name is None}
        names = {t.id: name for name, t in self._cluster.state.topics.items() if t.id in by_id}
        for topic_id, name in names.items():
            if (name, NO_UUID) in keys:  # Given both ways, it gets one answer.
                del keys[name, NO_UUID]
                twice.add((None, topic_id))
        steps = [NAMED_TWICE if key in twice else self._deletion(call, *key) for key in keys]

        def answer(outcomes: list[Outcome]) -> None:
            results = [
                DeletableTopicResult(
                    name=names.get(topic_id) if name is None else name,
                    topic_id=(step.topic_id if isinstance(step, DeleteTopic) else None) or topic_id,
                    error_code=outcome.error,
                    error_message=outcome.message,
                )
                for (name, topic_id), step, outcome in zip(keys, steps, outcomes, strict=True)
            ]
            call.reply(DeleteTopicsResponse(responses=results))

        self._proposals.settle(steps, request.timeout_ms, answer)

    def _deletion(self, call: Call, name: str | None, topic_id: bytes) -> Step:
        if not self._config.delete_topic_enable:
            code = ErrorCode.TOPIC_DELETION_DISABLED
            return Outcome(
                code if call.version >= 3 else ErrorCode.INVALID_REQUEST,
                "delete.topic.enable is false.",
            )
        if (name is None) == (topic_id == NO_UUID):
            return Outcome(ErrorCode.INVALID_REQUEST, "Give either a topic's name or its id.")
        if name is None:
            return DeleteTopic(name="", topic_id=topic_id)
        # With the id, a deletion that was held up cannot hit a later topic of the same name.
        known = self._cluster.state.topics.get(name)
        return DeleteTopic(name=name, topic_id=known.id if known else None)

    def _grow(self, call: Call, request: CreatePartitionsRequest) -> None:
        twice = repeated(topic.name for topic in request.topics)
        topics = {topic.name: topic for topic in request.topics}
        steps = [
            NAMED_TWICE
            if name in twice
            else GrowTopic(
                name=name,
                validate_only=request.validate_only,
                count=topic.count,
                assignments=None
                if topic.assignments is None
                else tuple(tuple(new.broker_ids) for new in topic.assignments),
            )
            for name, topic in topics.items()
        ]

        def answer(outcomes: list[Outcome]) -> None:
            results = [
                CreatePartitionsTopicResult(
                    name=name, error_code=outcome.error, error_message=outcome.message
                )
                for name, outcome in zip(topics, outcomes, strict=True)
            ]
            call.reply(CreatePartitionsResponse(results=results))

        self._proposals.settle(steps, request.timeout_ms, answer)
