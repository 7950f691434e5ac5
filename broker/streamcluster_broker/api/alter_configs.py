"""AlterConfigs and IncrementalAlterConfigs."""

import re
from collections.abc import Sequence

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.configs import NO_GROUP, Resource, no_node, not_this_node
from streamcluster_broker.api.proposals import (
    DEFAULT_TIMEOUT_MS,
    NAMED_TWICE,
    AdminApi,
    Step,
    repeated,
)
from streamcluster_broker.config.dynamic import overlaid
from streamcluster_broker.config.group_settings import check_group_value, group_setting
from streamcluster_broker.config.loggers import ROOT, set_log_levels
from streamcluster_broker.config.setting import ConfigError, quoted
from streamcluster_broker.metadata.draft import DONE, Outcome
from streamcluster_broker.metadata.dynamic_config import AlterBrokerConfig, AlterGroupConfig
from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_broker.metadata.topic_changes import AlterTopicConfig, ConfigEdit, Operation
from streamcluster_broker.metadata.topic_rules import name_fault
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.configs import (
    AlterConfigsRequest,
    AlterConfigsResource,
    AlterConfigsResourceResponse,
    AlterConfigsResponse,
    IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResource,
    IncrementalAlterConfigsResponse,
)

_NODE_NAME = re.compile("[0-9]{1,9}")

_Alteration = AlterConfigsResource | IncrementalAlterConfigsResource
_Edits = tuple[ConfigEdit, ...]


class AlterConfigApi(AdminApi):
    def handlers(self) -> Handlers:
        return {AlterConfigsRequest: self._alter, IncrementalAlterConfigsRequest: self._alter}

    def _alter(
        self, call: Call, request: AlterConfigsRequest | IncrementalAlterConfigsRequest
    ) -> None:
        asked: Sequence[_Alteration] = request.resources
        keys = [(resource.resource_type, resource.resource_name) for resource in asked]
        twice = repeated(keys)
        steps = [
            NAMED_TWICE if key in twice else self._alteration(resource, request.validate_only)
            for key, resource in zip(keys, asked, strict=True)
        ]

        def answer(outcomes: list[Outcome]) -> None:
            results = [
                AlterConfigsResourceResponse(
                    error_code=outcome.error,
                    error_message=outcome.message,
                    resource_type=resource_type,
                    resource_name=name,
                )
                for (resource_type, name), outcome in zip(keys, outcomes, strict=True)
            ]
            if isinstance(request, AlterConfigsRequest):
                call.reply(AlterConfigsResponse(responses=results))
            else:
                call.reply(IncrementalAlterConfigsResponse(responses=results))

        self._proposals.settle(steps, DEFAULT_TIMEOUT_MS, answer)

    def _alteration(self, resource: _Alteration, validate_only: bool) -> Step:
        edits = _edits_of(resource)
        if isinstance(edits, Outcome):
            return edits
        name, replace = resource.resource_name, isinstance(resource, AlterConfigsResource)
        try:
            match resource.resource_type:
                case Resource.TOPIC if fault := name_fault(name):
                    return Outcome(ErrorCode.INVALID_TOPIC_EXCEPTION, fault)
                case Resource.TOPIC:
                    return AlterTopicConfig(
                        name=name,
                        validate_only=validate_only,
                        edits=edits,
                        replace=replace,
                        default_min_isr=self._config.min_insync_replicas,
                        default_cleanup_policy=self._config.log_cleanup_policy,
                    )
                case Resource.BROKER:
                    return self._of_broker(name, edits, replace, validate_only)
                case Resource.GROUP:
                    return self._of_group(name, edits, replace, validate_only)
                case Resource.BROKER_LOGGER if not replace:
                    return self._of_loggers(name, edits, validate_only)
        except ConfigError as error:
            return Outcome(ErrorCode.INVALID_CONFIG, str(error))
        return _invalid(f"This request cannot change resources of type {resource.resource_type}.")

    def _of_broker(self, name: str, edits: _Edits, replace: bool, validate_only: bool) -> Step:
        if name and not _NODE_NAME.fullmatch(name):
            return no_node(name)
        beneath = overlaid(self._config, {}, {})
        return AlterBrokerConfig(
            node=int(name) if name else NO_NODE,
            edits=edits,
            replace=replace,
            validate_only=validate_only,
            default_min_isr=beneath.min_insync_replicas,
            default_cleanup_policy=beneath.log_cleanup_policy,
        )

    def _of_group(self, name: str, edits: _Edits, replace: bool, validate_only: bool) -> Step:
        if not name:
            return NO_GROUP
        values: dict[str, str | None] = {}
        for edit in edits:
            group_setting(edit.name)
            if edit.is_for_lists:
                raise ConfigError(f"{edit.name}: is a number, so it can only be set or deleted")
            values[edit.name] = None
            if edit.operation is Operation.SET:
                values[edit.name] = check_group_value(self._config, edit.name, edit.value)
        return AlterGroupConfig(
            group=name, values=values, replace=replace, validate_only=validate_only
        )

    def _of_loggers(self, name: str, edits: _Edits, validate_only: bool) -> Outcome:
        if name != str(self._cluster.node_id):
            return not_this_node(name, self._cluster.node_id)
        if any(edit.is_for_lists for edit in edits):
            return _invalid("A log level can only be set or deleted.")
        levels = {e.name: e.value if e.operation is Operation.SET else None for e in edits}
        if levels.get(ROOT, "") is None:
            return _invalid("The root logger must have a level.")
        set_log_levels(levels, validate_only)
        return DONE


def _edits_of(resource: _Alteration) -> _Edits | Outcome:
    if repeated(entry.name for entry in resource.configs):
        return _invalid("The request names a setting twice.")
    edits = []
    for entry in resource.configs:
        code = getattr(entry, "config_operation", Operation.SET)
        if code not in list(Operation):
            return _invalid(f"There is no operation {code}.")
        if entry.value is None and code != Operation.DELETE:
            return _invalid(f"{quoted(entry.name)} needs a value.")
        edits.append(ConfigEdit(entry.name, Operation(code), entry.value or ""))
    return tuple(edits)


def _invalid(reason: str) -> Outcome:
    return Outcome(ErrorCode.INVALID_REQUEST, reason)
