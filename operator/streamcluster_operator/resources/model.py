"""What every resource model shares: camelCase names, Kubernetes' scalars and one-line errors."""

import re
from decimal import Decimal
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema
from pydantic.alias_generators import to_camel

Manifest = dict[str, Any]
M = TypeVar("M", bound=BaseModel)

MEBIBYTE = 1 << 20
_SIZE_PATTERN = r"^([0-9]+(?:\.[0-9]+)?)([KMGTP]i|[kMGTP])?$"
_SIZE_UNITS = {
    "": 1,
    **{unit: 1000**power for power, unit in enumerate("kMGTP", 1)},
    **{f"{unit}i": 1024**power for power, unit in enumerate("KMGTP", 1)},
}


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        extra="forbid",
        use_attribute_docstrings=True,
    )


def size_in_bytes(size: str) -> int:
    match = re.fullmatch(_SIZE_PATTERN, size)
    if not match:
        raise ValueError(f"{size!r} is not a size; write it like 512Mi or 10Gi")
    return int(Decimal(match[1]) * _SIZE_UNITS[match[2] or ""])


def _size(value: object) -> str:
    text = str(value).strip()
    size_in_bytes(text)
    return text


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):  # pydantic would read `yes` as 1
        raise ValueError("must be a number")
    return value


Size = Annotated[
    str,
    BeforeValidator(_size),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": _SIZE_PATTERN, "maxLength": 32}),
]
ClassName = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
NUMBER = BeforeValidator(_not_boolean)


def rule(expression: str, message: str, field: str | None = None) -> Manifest:
    """A CEL rule that the API server checks at apply."""
    return {"rule": expression, "message": message, **({"fieldPath": field} if field else {})}


def rules(*checks: Manifest) -> Manifest:
    return {"x-kubernetes-validations": list(checks)}


def size_in_cel(field: str) -> str:
    return f"quantity(string({field})).asApproximateFloat()"


def parse(model: type[M], value: object, where: str) -> M:
    """Raises ValueError with one line that names the field."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join([where, *map(str, first["loc"])])
        reason = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            reason = "no such field"
        elif first["type"] == "model_type":
            reason = "must be a mapping"
        raise ValueError(f"{field}: {reason}") from None


def dump(model: BaseModel) -> Manifest:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
