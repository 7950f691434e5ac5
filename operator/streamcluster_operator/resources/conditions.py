"""Status conditions, in Kubernetes' usual form."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from streamcluster_operator.resources.model import Model

Timestamp = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
_MAX_MESSAGE = 2000


class Condition(Model):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, as one CamelCase word."""
    message: str
    """Why, for people."""
    observed_generation: int
    """The generation of the spec that this was found for."""
    last_transition_time: Timestamp
    """When the status last changed."""


Conditions = Annotated[
    list[Condition],
    Field(
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    ),
]


class Finding(NamedTuple):
    """A condition before it has a name and a time. `holds` is None when that is unknown."""

    holds: bool | None
    reason: str
    message: str


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def conditions_from(
    findings: dict[str, Finding], previous: Iterable[Condition], generation: int, now: datetime
) -> list[Condition]:
    """A condition whose status is unchanged keeps its time, so that an idle status stays equal."""
    since = {(old.type, old.status): old.last_transition_time for old in previous}
    conditions = []
    for name, (holds, reason, message) in findings.items():
        status: Literal["True", "False", "Unknown"] = (
            "Unknown" if holds is None else "True" if holds else "False"
        )
        conditions.append(
            Condition(
                type=name,
                status=status,
                reason=reason,
                message=message[:_MAX_MESSAGE],
                observed_generation=generation,
                last_transition_time=since.get((name, status), timestamp(now)),
            )
        )
    return conditions
