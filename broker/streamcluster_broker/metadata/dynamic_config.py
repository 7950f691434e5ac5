"""Changes that admin clients make to the settings of brokers and of groups."""

from msgspec import Struct

from streamcluster_broker.config.broker import BROKER_SETTINGS, COARSER_UNITS, check_retention
from streamcluster_broker.config.dynamic import ALTERABLE_SETTINGS, CLUSTER_WIDE
from streamcluster_broker.config.setting import ConfigError, quoted, spell, suggestion
from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_broker.metadata.topic_changes import ConfigEdit, Operation, inherit_min_isr
from streamcluster_wire.errors import ErrorCode

# For each of the two kinds, so that the register still has room for any failover.
MAX_TEXT_BYTES = 32 * 1024


class AlterBrokerConfig(Struct, tag=True, frozen=True, kw_only=True):
    # NO_NODE for the default of all nodes.
    node: int
    edits: tuple[ConfigEdit, ...]
    # Start from no settings, as AlterConfigs does.
    replace: bool = False
    validate_only: bool = False
    # The values that are in force where no admin client has set any.
    default_min_isr: int = 1
    default_cleanup_policy: tuple[str, ...] = ("delete",)

    def apply(self, draft: Draft) -> Outcome:
        state = draft.state
        if self.node != NO_NODE and all(self.node not in b.nodes() for b in state.brokers.values()):
            return Outcome(ErrorCode.INVALID_REQUEST, f"No node has the id {self.node}.")
        before = state.dynamic_config.get(self.node, {})
        config = {} if self.replace else dict(before)
        for edit in self.edits:
            if refusal := self._refusal(edit):
                return refusal
            if edit.operation is Operation.DELETE:
                config.pop(edit.name, None)
                continue
            text = edit.applied_to(config.get(edit.name, spell(self.default_cleanup_policy)))
            try:
                value = ALTERABLE_SETTINGS[edit.name].parse(text)
                check_retention({edit.name: value})
                config[edit.name] = spell(value)
            except ConfigError as error:
                return Outcome(ErrorCode.INVALID_REQUEST, str(error))
        edited = {
            node: own for node, own in {**state.dynamic_config, self.node: config}.items() if own
        }
        if _text_bytes(list(edited.values())) > MAX_TEXT_BYTES and len(config) > len(before):
            return _too_much("brokers")
        if not self.validate_only:
            draft.set(dynamic_config=edited)
            if config.get("min.insync.replicas") != before.get("min.insync.replicas"):
                inherit_min_isr(draft, self.default_min_isr)
        return DONE

    def _refusal(self, edit: ConfigEdit) -> Outcome | None:
        name = edit.name
        if name in ALTERABLE_SETTINGS:
            if name in CLUSTER_WIDE and self.node != NO_NODE:
                fault = "must be the same on all nodes, so only the default can be changed"
            elif edit.is_for_lists and ALTERABLE_SETTINGS[name].kind != "list":
                fault = "only a list can be appended to or subtracted from"
            else:
                return None
            return Outcome(ErrorCode.INVALID_CONFIG, f"{name}: {fault}")
        if name not in BROKER_SETTINGS:
            hint = suggestion(name, ALTERABLE_SETTINGS)
            fault = f"{quoted(name)} is not a broker setting of StreamCluster{hint}"
            return Outcome(ErrorCode.INVALID_CONFIG, fault)
        advice = next(
            (f"use {finer}" for finer, coarser in COARSER_UNITS.items() if name in coarser),
            "set it in the StreamCluster's spec.config, or under config in each settings file",
        )
        fault = f"{name} cannot be changed through the Kafka protocol: {advice}."
        return Outcome(ErrorCode.INVALID_REQUEST, fault)


class AlterGroupConfig(Struct, tag=True, frozen=True, kw_only=True):
    """Its author has checked the values, since their bounds are broker settings."""

    group: str
    # None removes a setting.
    values: dict[str, str | None]
    replace: bool = False
    validate_only: bool = False

    def apply(self, draft: Draft) -> Outcome:
        groups = dict(draft.state.group_config)
        before = groups.pop(self.group, {})
        edited = self.values if self.replace else {**before, **self.values}
        if config := {name: text for name, text in edited.items() if text is not None}:
            groups[self.group] = config
        size = _text_bytes(list(groups.values())) + sum(len(name.encode()) for name in groups)
        if size > MAX_TEXT_BYTES and len(config) > len(before):
            return _too_much("groups")
        if not self.validate_only:
            draft.set(group_config=groups)
        return DONE


def _text_bytes(configs: list[dict[str, str]]) -> int:
    return sum(len(name) + len(text) + 5 for config in configs for name, text in config.items())


def _too_much(kind: str) -> Outcome:
    fault = f"The settings of all {kind} together may take {MAX_TEXT_BYTES} bytes."
    return Outcome(ErrorCode.POLICY_VIOLATION, fault)
