"""`spec.config`: the broker's catalogue as a schema, and values in their plain form."""

from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

from streamcluster_broker.config.broker import BROKER_SETTINGS
from streamcluster_broker.config.setting import LONG_MAX, Setting, spell
from streamcluster_broker.settings import ConfigValue
from streamcluster_operator.resources.model import Manifest

FROM_REPLICATION_FACTOR = (
    "default.replication.factor",
    "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor",
)

# Exponents are allowed because Helm quotes 604800000 as "6.048e+08".
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def setting_schema(setting: Setting) -> Manifest:
    """A value may be quoted or not, so most have no `type`: each check binds its own kind."""
    default = "" if setting.default is None else f" Default: {spell(setting.default)}."
    if setting.name in FROM_REPLICATION_FACTOR:
        default = " Default: spec.replicationFactor."
    schema: Manifest = {"description": setting.doc + default}
    if setting.kind == "string":
        choices = {"enum": list(setting.choices)} if setting.choices else {}
        return schema | {"type": "string"} | choices
    if setting.kind == "list":
        item = f" *({'|'.join(setting.choices) or '[^,]+'}) *"
        return schema | {"type": "string", "pattern": f"^({item}(,{item})*)?$"}
    schema["x-kubernetes-preserve-unknown-fields"] = True
    if setting.kind == "boolean":
        return schema | {"enum": [True, False, "true", "false"]}
    schema["pattern"] = _NUMBER
    if setting.minimum is not None:
        schema["minimum"] = setting.minimum
    if setting.maximum not in (None, LONG_MAX):  # the schema's bounds are floats
        schema["maximum"] = setting.maximum
    return schema


def _plain(config: object) -> object:
    if not isinstance(config, dict):
        return config
    plain: dict[str, ConfigValue] = {}
    for name, given in config.items():
        if name not in BROKER_SETTINGS:
            plain[str(name)] = ""  # parse_broker_config refuses it, and suggests a name
            continue
        value = BROKER_SETTINGS[name].parse(given)
        plain[name] = spell(value) if isinstance(value, tuple) else value
    return plain


BrokerConfigValues = Annotated[
    dict[str, ConfigValue],
    BeforeValidator(_plain),
    WithJsonSchema(
        {
            "type": "object",
            "properties": {
                name: setting_schema(setting) for name, setting in BROKER_SETTINGS.items()
            },
        }
    ),
]
