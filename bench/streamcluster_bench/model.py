"""The base of every spec and result: snake_case in Python, camelCase in YAML and JSON."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        extra="forbid",
        use_attribute_docstrings=True,
    )

    def to_json(self, indent: int | None = None) -> str:
        """What could not be seen is absent, never null or zero."""
        return self.model_dump_json(by_alias=True, exclude_none=True, indent=indent)
