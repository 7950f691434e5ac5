"""DescribeConfigs, AlterConfigs and IncrementalAlterConfigs."""

import re
from collections.abc import Iterable, Sequence

from msgspec import structs

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.proposals import (
    DEFAULT_TIMEOUT_MS,
    NAMED_TWICE,
    AdminApi,
    Step,
    repeated,
)
from streamcluster_broker.config.describe import (
    Described,
    Origin,
    Source,
    describe_broker,
    describe_throttles,
    describe_topic,
)
from streamcluster_broker.config.setting import Setting, quoted
from streamcluster_broker.config.throttles import THROTTLE_SETTINGS
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.dynamic_config import AlterBrokerConfig
from streamcluster_broker.metadata.state import NO_NODE, Broker
from streamcluster_broker.metadata.topic_changes import (
    AlterTopicConfig,
    ConfigEdit,
    Operation,
    name_fault,
)
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.configs import (
    AlterConfigsRequest,
    AlterConfigsResource,
    AlterConfigsResourceResponse,
    AlterConfigsResponse,
    DescribeConfigsRequest,
    DescribeConfigsResource,
    DescribeConfigsResourceResult,
    DescribeConfigsResponse,
    DescribeConfigsResult,
    DescribeConfigsSynonym,
    IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResource,
    IncrementalAlterConfigsResponse,
)

TOPIC_RESOURCE = 2
BROKER_RESOURCE = 4
# With synonyms or documentation a description is several times the size.
MAX_DETAILED = 1000

_TYPE_CODES = {"boolean": 1, "string": 2, "int": 3, "long": 5, "double": 6, "list": 7}
_METRICS_URL = Setting(
    name="streamcluster.metrics.url", kind="string", doc="Where this broker serves its metrics."
)
_NODE_ID = Setting(name="node.id", kind="int", doc="The broker's id plus 1000 times the shard's.")
_OTHER_RESOURCE = Outcome(ErrorCode.INVALID_REQUEST, "Only topics and brokers have settings.")
_TOO_MANY = Outcome(
    ErrorCode.INVALID_REQUEST,
    f"Ask for synonyms or documentation of at most {MAX_DETAILED} resources at a time.",
)
_NODE_NAME = re.compile("[0-9]{1,9}")

_Alteration = AlterConfigsResource | IncrementalAlterConfigsResource


class ConfigApi(AdminApi):
    def handlers(self) -> Handlers:
        return {
            DescribeConfigsRequest: self._describe,
            AlterConfigsRequest: self._alter,
            IncrementalAlterConfigsRequest: self._alter,
        }

    def _describe(self, call: Call, request: DescribeConfigsRequest) -> None:
        resources = {
            (asked.resource_type, asked.resource_name): asked for asked in request.resources
        }
        results: list[DescribeConfigsResult] = []
        # Topics have most of their settings in common, and a request may name thousands.
        entries: dict[tuple[str, str | None, int], DescribeConfigsResourceResult] = {}

        def entry(described: Described, of_broker: bool) -> DescribeConfigsResourceResult:
            if of_broker:
                return _entry(described, request, described.setting.name not in THROTTLE_SETTINGS)
            key = described.setting.name, described.value, len(described.origins)
            if key not in entries:
                entries[key] = _entry(described, request, read_only=False)
            return entries[key]

        is_detailed = request.include_synonyms or request.include_documentation
        for resource in resources.values():
            result = DescribeConfigsResult(
                error_message=None,
                resource_type=resource.resource_type,
                resource_name=resource.resource_name,
            )
            is_too_many = is_detailed and len(results) >= MAX_DETAILED
            found = _TOO_MANY if is_too_many else self._settings_of(resource)
            if isinstance(found, Outcome):
                result = structs.replace(
                    result, error_code=found.error, error_message=found.message
                )
            else:
                keys = set(resource.configuration_keys or ())
                configs = [
                    entry(described, resource.resource_type == BROKER_RESOURCE)
                    for described in found
                    if not keys or described.setting.name in keys
                ]
                result = structs.replace(result, configs=configs)
            results.append(result)
        call.reply(DescribeConfigsResponse(results=results))

    def _settings_of(self, resource: DescribeConfigsResource) -> Iterable[Described] | Outcome:
        state, name = self._cluster.state, resource.resource_name
        if resource.resource_type == TOPIC_RESOURCE:
            if topic := state.topics.get(name):
                return describe_topic(self._config, topic.config, topic.min_isr)
            if fault := name_fault(name):
                return Outcome(ErrorCode.INVALID_TOPIC_EXCEPTION, fault)
            return Outcome(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"Topic '{name}' does not exist.")
        if resource.resource_type != BROKER_RESOURCE:
            return _OTHER_RESOURCE
        shared = state.dynamic_config.get(NO_NODE, {})
        if not name:  # The defaults that were set at run time.
            live = (one for one in describe_broker(self._config) if one.source is Source.CLUSTER)
            return [*live, *describe_throttles({}, shared)]
        for broker in state.brokers.values():
            if name in map(str, broker.nodes()):
                facts = [_fact(_NODE_ID, name), _fact(_METRICS_URL, _metrics_url(broker))]
                throttles = describe_throttles(state.dynamic_config.get(int(name), {}), shared)
                return [*describe_broker(self._config), *throttles, *facts]
        return _no_node(name)

    def _alter(
        self, call: Call, request: AlterConfigsRequest | IncrementalAlterConfigsRequest
    ) -> None:
        asked: Sequence[_Alteration] = request.resources
        keys = [(resource.resource_type, resource.resource_name) for resource in asked]
        twice, resources = repeated(keys), dict(zip(keys, asked, strict=True))
        steps = [
            NAMED_TWICE if key in twice else self._alteration(resource, request.validate_only)
            for key, resource in resources.items()
        ]

        def answer(outcomes: list[Outcome]) -> None:
            results = [
                AlterConfigsResourceResponse(
                    error_code=outcome.error,
                    error_message=outcome.message,
                    resource_type=resource_type,
                    resource_name=name,
                )
                for (resource_type, name), outcome in zip(resources, outcomes, strict=True)
            ]
            if isinstance(request, AlterConfigsRequest):
                call.reply(AlterConfigsResponse(responses=results))
            else:
                call.reply(IncrementalAlterConfigsResponse(responses=results))

        self._proposals.settle(steps, DEFAULT_TIMEOUT_MS, answer)

    def _alteration(self, resource: _Alteration, validate_only: bool) -> Step:
        if resource.resource_type not in (TOPIC_RESOURCE, BROKER_RESOURCE):
            return _OTHER_RESOURCE
        if repeated(entry.name for entry in resource.configs):
            return Outcome(ErrorCode.INVALID_REQUEST, "The request names a setting twice.")
        edits = []
        for entry in resource.configs:
            code = getattr(entry, "config_operation", Operation.SET)
            if code not in list(Operation):
                return Outcome(ErrorCode.INVALID_REQUEST, f"There is no operation {code}.")
            if entry.value is None and code != Operation.DELETE:
                return Outcome(ErrorCode.INVALID_REQUEST, f"{quoted(entry.name)} needs a value.")
            edits.append(ConfigEdit(entry.name, Operation(code), entry.value or ""))
        name, replace = resource.resource_name, isinstance(resource, AlterConfigsResource)
        if resource.resource_type == BROKER_RESOURCE:
            if name and not _NODE_NAME.fullmatch(name):
                return _no_node(name)
            node = int(name) if name else NO_NODE
            return AlterBrokerConfig(
                node=node, edits=tuple(edits), replace=replace, validate_only=validate_only
            )
        return AlterTopicConfig(
            name=name,
            validate_only=validate_only,
            edits=tuple(edits),
            replace=replace,
            default_min_isr=self._config.min_insync_replicas,
            default_cleanup_policy=self._config.log_cleanup_policy,
        )


def _no_node(name: str) -> Outcome:
    return Outcome(ErrorCode.INVALID_REQUEST, f"No node has the id {quoted(name)}.")


def _metrics_url(broker: Broker) -> str:
    host = f"[{broker.host}]" if ":" in broker.host else broker.host
    return f"http://{host}:{broker.metrics_port}/metrics"


def _fact(setting: Setting, value: str) -> Described:
    return Described(setting, value, [Origin(setting.name, value, Source.BROKER_FILE)])


def _entry(
    described: Described, request: DescribeConfigsRequest, read_only: bool
) -> DescribeConfigsResourceResult:
    return DescribeConfigsResourceResult(
        name=described.setting.name,
        value=described.value,
        read_only=read_only,
        config_source=described.source,
        synonyms=[
            DescribeConfigsSynonym(name=name, value=value, source=source)
            for name, value, source in (described.origins if request.include_synonyms else ())
        ],
        config_type=_TYPE_CODES[described.setting.kind],
        documentation=described.setting.doc if request.include_documentation else None,
    )
