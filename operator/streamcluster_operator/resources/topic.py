"""The StreamTopic resource. These fields and their descriptions become its CRD."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema

from streamcluster_broker.config.setting import spell
from streamcluster_broker.config.topic_settings import (
    TOPIC_SETTINGS,
    TopicSetting,
    check_topic_config,
    topic_setting,
)
from streamcluster_broker.settings import MAX_BROKERS
from streamcluster_operator.resources.broker_config import setting_schema
from streamcluster_operator.resources.conditions import Conditions
from streamcluster_operator.resources.model import NUMBER, Manifest, Model, rule, rules

KIND = "StreamTopic"
MAX_TOPIC_NAME = 249
MAX_PARTITIONS = 10_000

DeletionPolicy = Literal["Retain", "Delete"]


def _topic_name_in_cel(root: str) -> str:
    return f"(has({root}.spec.topicName) ? {root}.spec.topicName : {root}.metadata.name)"


NAME_RULES = [
    rule(
        f"has(self.spec.topicName) || size(self.metadata.name) <= {MAX_TOPIC_NAME}",
        f"a topic's name has at most {MAX_TOPIC_NAME} characters",
    ),
    rule(
        f"{_topic_name_in_cel('self')} == {_topic_name_in_cel('oldSelf')}",
        "cannot be changed, since a topic cannot be renamed",
        ".spec.topicName",
    ),
]


def _schema(entry: TopicSetting) -> Manifest:
    schema, default = setting_schema(entry.setting), entry.setting.default
    if entry.broker_name:
        schema["description"] = f"{entry.setting.doc} Default: the cluster's {entry.broker_name}."
    if entry.refusal and default is not None:
        schema["enum"] = list(dict.fromkeys([default, spell(default)]))
    return schema


def _spelt(config: object) -> object:
    """As the brokers record and describe them, so that equal values compare equal."""
    if not isinstance(config, dict):
        return config
    return check_topic_config(
        {name: spell(topic_setting(name).setting.parse(given)) for name, given in config.items()}
    )


_Settings = Annotated[
    dict[str, str],
    BeforeValidator(_spelt),
    WithJsonSchema(
        {
            "type": "object",
            "properties": {name: _schema(TOPIC_SETTINGS[name]) for name in sorted(TOPIC_SETTINGS)},
        }
    ),
]
_TopicName = Annotated[str, Field(max_length=MAX_TOPIC_NAME, pattern=r"^[A-Za-z0-9._-]+$")]


class TopicSpec(Model):
    """The topic that is wanted. What is left out is left as it is."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            rule("self.cluster == oldSelf.cluster", "cannot be changed", ".cluster"),
            rule(
                "!has(self.topicName) || !(self.topicName in ['.', '..'])",
                "cannot be . or ..",
                ".topicName",
            ),
        )
    )

    cluster: Annotated[str, Field(max_length=52, pattern=r"^[a-z][-a-z0-9]*$")]
    """A StreamCluster in this namespace. It cannot be changed."""
    topic_name: _TopicName | None = None
    """The topic's name in Kafka, by default the resource's. It cannot be changed."""
    partitions: Annotated[int, Field(ge=1, le=MAX_PARTITIONS), NUMBER] | None = None
    """How many partitions it has. They can grow, but not shrink. If this is left out, a new topic
    gets the cluster's num.partitions and an existing one keeps what it has."""
    replication_factor: Annotated[int, Field(ge=1, le=MAX_BROKERS), NUMBER] | None = None
    """Replicas of each partition. If this is left out, a new topic gets the cluster's
    replicationFactor and an existing one keeps what it has."""
    config: _Settings = Field(default_factory=dict)
    """Topic settings by Kafka's names, quoted or not. One that is removed from here returns to the
    cluster's default. One that was never named here is left alone."""
    deletion_policy: DeletionPolicy = "Retain"
    """Delete makes the topic and its records go with this resource."""


class TopicStatus(Model):
    """What the operator last saw."""

    observed_generation: int | None = None
    """The generation of the spec that this status is for."""
    topic_name: str | None = None
    """The topic's name in Kafka."""
    topic_id: str | None = None
    """The id of the topic that this resource manages, as Kafka's tools print it."""
    partitions: int | None = None
    """How many partitions the topic has."""
    replication_factor: int | None = None
    """The fewest replicas that a partition has, without those that are still being added."""
    managed_config: list[str] = Field(default_factory=list)
    """The settings that this resource has set, and resets if they leave its spec."""
    deletion_policy: DeletionPolicy | None = None
    """What deleting this resource would do to the topic now."""
    conditions: Conditions = Field(default_factory=list)
    """Ready: the topic is as declared."""
