"""DescribeConfigs and ListConfigResources."""

from collections.abc import Iterable
from enum import IntEnum

from msgspec import structs

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.proposals import AdminApi
from streamcluster_broker.config.describe import (
    Described,
    Origin,
    Source,
    describe_broker,
    describe_group,
    describe_loggers,
    describe_throttles,
    describe_topic,
)
from streamcluster_broker.config.dynamic import ALTERABLE_SETTINGS, overlaid
from streamcluster_broker.config.setting import Setting, quoted
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.state import NO_NODE, Broker, ClusterState
from streamcluster_broker.metadata.topic_rules import name_fault
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.configs import (
    ConfigResource,
    DescribeConfigsRequest,
    DescribeConfigsResource,
    DescribeConfigsResourceResult,
    DescribeConfigsResponse,
    DescribeConfigsResult,
    DescribeConfigsSynonym,
    ListConfigResourcesRequest,
    ListConfigResourcesResponse,
)


class Resource(IntEnum):
    TOPIC = 2
    BROKER = 4
    BROKER_LOGGER = 8
    CLIENT_METRICS = 16
    GROUP = 32


# With synonyms or documentation a description is several times the size.
MAX_DETAILED = 1000
NO_GROUP = Outcome(ErrorCode.INVALID_REQUEST, "A group's name cannot be empty.")

_TYPE_CODES = {"boolean": 1, "string": 2, "int": 3, "long": 5, "double": 6, "list": 7}
# What a node says of itself, beside its settings.
_FACTS = {
    setting.name: setting
    for setting in (
        Setting(name="advertised.listeners", kind="list", doc="Where clients reach this node."),
        Setting(name="broker.id", kind="int", doc="The same as node.id."),
        Setting(name="broker.rack", kind="string", doc="The broker's failure domain."),
        Setting(
            name="listener.security.protocol.map", kind="string", doc="What each listener speaks."
        ),
        Setting(name="node.id", kind="int", doc="The broker's id plus 1000 times the shard's."),
        Setting(
            name="streamcluster.metrics.url",
            kind="string",
            doc="Where this broker serves its metrics.",
        ),
    )
}
_OTHER_RESOURCE = Outcome(
    ErrorCode.INVALID_REQUEST, "Only topics, brokers, their loggers and groups have settings."
)
_TOO_MANY = Outcome(
    ErrorCode.INVALID_REQUEST,
    f"Ask for synonyms or documentation of at most {MAX_DETAILED} resources at a time.",
)


class ConfigApi(AdminApi):
    def handlers(self) -> Handlers:
        return {DescribeConfigsRequest: self._describe, ListConfigResourcesRequest: self._list}

    def _describe(self, call: Call, request: DescribeConfigsRequest) -> None:
        resources = {
            (asked.resource_type, asked.resource_name): asked for asked in request.resources
        }
        results: list[DescribeConfigsResult] = []
        # Topics have most of their settings in common, and a request may name thousands.
        entries: dict[tuple[str, str | None, int], DescribeConfigsResourceResult] = {}

        def entry(described: Described, kind: int) -> DescribeConfigsResourceResult:
            name = described.setting.name
            if kind == Resource.BROKER:
                return _entry(described, request, read_only=name not in ALTERABLE_SETTINGS)
            if kind == Resource.BROKER_LOGGER:
                return _logger_entry(described)
            key = name, described.value, len(described.origins)
            if key not in entries:
                entries[key] = _entry(described, request, read_only=False)
            return entries[key]

        is_detailed = request.include_synonyms or request.include_documentation
        for resource in resources.values():
            result = DescribeConfigsResult(
                resource_type=resource.resource_type, resource_name=resource.resource_name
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
                    entry(described, resource.resource_type)
                    for described in found
                    if not keys or described.setting.name in keys
                ]
                result = structs.replace(result, configs=configs)
            results.append(result)
        call.reply(DescribeConfigsResponse(results=results))

    def _settings_of(self, resource: DescribeConfigsResource) -> Iterable[Described] | Outcome:
        state, name, me = self._cluster.state, resource.resource_name, self._cluster.node_id
        match resource.resource_type:
            case Resource.TOPIC:
                return self._of_topic(name)
            case Resource.BROKER:
                return self._of_broker(name)
            case Resource.BROKER_LOGGER:
                return describe_loggers() if name == str(me) else not_this_node(name, me)
            case Resource.GROUP:
                own = state.group_config.get(name, {})
                return describe_group(self._config, own) if name else NO_GROUP
        return _OTHER_RESOURCE

    def _of_topic(self, name: str) -> Iterable[Described] | Outcome:
        if topic := self._cluster.state.topics.get(name):
            return describe_topic(self._config, topic.config, topic.min_isr)
        if fault := name_fault(name):
            return Outcome(ErrorCode.INVALID_TOPIC_EXCEPTION, fault)
        return Outcome(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"Topic '{name}' does not exist.")

    def _of_broker(self, name: str) -> Iterable[Described] | Outcome:
        state = self._cluster.state
        shared = state.dynamic_config.get(NO_NODE, {})
        if not name:  # The defaults that were set at run time.
            defaults = describe_broker(overlaid(self._config, {}, shared))
            return [
                *(
                    one._replace(origins=one.origins[:1])
                    for one in defaults
                    if one.source is Source.CLUSTER
                ),
                *describe_throttles({}, shared),
            ]
        for broker in state.brokers.values():
            if name in map(str, broker.nodes()):
                own = state.dynamic_config.get(int(name), {})
                return [
                    *describe_broker(overlaid(self._config, own, shared)),
                    *describe_throttles(own, shared),
                    *_facts(state, broker, int(name)),
                ]
        return no_node(name)

    def _list(self, call: Call, request: ListConfigResourcesRequest) -> None:
        state = self._cluster.state
        nodes = [str(node) for broker in state.live_brokers() for node in broker.nodes()]
        names: dict[int, Iterable[str]] = {
            Resource.TOPIC: state.topics,
            Resource.BROKER: nodes,
            Resource.BROKER_LOGGER: nodes,
            Resource.CLIENT_METRICS: (),
            Resource.GROUP: state.group_config,
        }
        kinds = set(request.resource_types or names) if call.version else {Resource.CLIENT_METRICS}
        if not kinds.issubset(names):
            call.reply(ListConfigResourcesResponse(error_code=ErrorCode.UNSUPPORTED_VERSION))
            return
        resources = [
            ConfigResource(resource_name=name, resource_type=kind)
            for kind in sorted(kinds)
            for name in names[kind]
        ]
        call.reply(ListConfigResourcesResponse(config_resources=resources))


def no_node(name: str) -> Outcome:
    return Outcome(ErrorCode.INVALID_REQUEST, f"No node has the id {quoted(name)}.")


def not_this_node(name: str, node: int) -> Outcome:
    fault = f"Only a node itself knows its loggers, and this is {node}, not {quoted(name)}."
    return Outcome(ErrorCode.INVALID_REQUEST, fault)


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _facts(state: ClusterState, broker: Broker, node: int) -> list[Described]:
    host, rack, listeners = _in_url(broker.host), state.rack_of(broker.id), broker.advertised()
    # Kafka names a listener for its protocol unless it is given a name.
    names = {name: name.upper() if broker.listeners else "PLAINTEXT" for name in listeners}
    addresses = [
        f"{names[name]}://{_in_url(address[0])}:{address[1]}"
        for name in listeners
        if (address := state.address_of(node, name))
    ]
    protocols = [f"{names[name]}:{each.protocol}" for name, each in listeners.items()]
    values = {
        "advertised.listeners": ",".join(addresses),
        "listener.security.protocol.map": ",".join(protocols),
        "broker.id": str(node),
        "broker.rack": rack,
        "node.id": str(node),
        "streamcluster.metrics.url": f"http://{host}:{broker.metrics_port}/metrics",
    }
    return [
        Described(
            _FACTS[name],
            value,
            [Origin(name, value, Source.DEFAULT if value is None else Source.BROKER_FILE)],
        )
        for name, value in values.items()
    ]


def _logger_entry(described: Described) -> DescribeConfigsResourceResult:
    return DescribeConfigsResourceResult(
        name=described.setting.name, value=described.value, config_source=described.source
    )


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
