"""The few broker settings that Kafka's admin clients may change: its reassignment throttles."""

from msgspec import Struct

from streamcluster_broker.config.setting import ConfigError, spell
from streamcluster_broker.config.throttles import throttle_setting
from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_broker.metadata.topic_changes import ConfigEdit, Operation
from streamcluster_wire.errors import ErrorCode


class AlterBrokerConfig(Struct, tag=True, frozen=True, kw_only=True):
    # NO_NODE for the default of all nodes.
    node: int
    edits: tuple[ConfigEdit, ...]
    # Start from no settings, as AlterConfigs does.
    replace: bool = False
    validate_only: bool = False

    def apply(self, draft: Draft) -> Outcome:
        state = draft.state
        if self.node != NO_NODE and all(self.node not in b.nodes() for b in state.brokers.values()):
            return Outcome(ErrorCode.INVALID_REQUEST, f"No node has the id {self.node}.")
        config = {} if self.replace else dict(state.dynamic_config.get(self.node, {}))
        try:
            for edit in self.edits:
                setting = throttle_setting(edit.name)
                if edit.operation is Operation.SET:
                    config[edit.name] = spell(setting.parse(edit.value))
                elif edit.operation is Operation.DELETE:
                    config.pop(edit.name, None)
                else:
                    raise ConfigError(f"{edit.name}: is a number, so it can only be set or deleted")
        except ConfigError as error:
            return Outcome(ErrorCode.INVALID_CONFIG, str(error))
        if not self.validate_only:
            edited = {**state.dynamic_config, self.node: config}
            draft.set(dynamic_config={node: own for node, own in edited.items() if own})
        return DONE
