"""One named setting: its type and range, and how a person's spelling of a value is read."""

import difflib
import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

INT_MAX = 2**31 - 1
LONG_MAX = 2**63 - 1

Kind = Literal["boolean", "int", "long", "double", "string", "list"]
Value = bool | int | float | str | tuple[str, ...]

_WHOLE = re.compile(r"[+-]?[0-9]{1,30}")
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")


class ConfigError(ValueError):
    """A setting is wrong. The message is one line that names the key and the cause."""


class Setting(Struct, frozen=True, kw_only=True):
    name: str = ""
    kind: Kind
    doc: str
    # None when the default follows from something else, which `doc` names.
    default: Value | None = None
    minimum: float | None = None
    maximum: float | None = None
    # What a string, or each item of a list, may be. Empty allows anything.
    choices: tuple[str, ...] = ()

    def parse(self, given: object) -> Value:
        """The typed value of `given`, which may be quoted or not."""
        if given is None:
            raise ConfigError(f"{self.name}: needs a value")
        if not isinstance(given, str | int | float):
            raise ConfigError(f"{self.name}: needs a single value, not a list or a mapping")
        text = spell(given).strip()
        if self.kind == "boolean":
            if text.lower() not in ("true", "false"):
                raise self._wrong("true or false", text)
            return text.lower() == "true"
        if self.kind == "string":
            return self._choice(text)
        if self.kind == "list":
            return tuple(dict.fromkeys(self._choice(item) for item in split_list(text)))
        return self._number(text)

    def _choice(self, text: str) -> str:
        if self.choices and text not in self.choices:
            raise self._wrong(" or ".join(self.choices), text)
        return text

    def _number(self, text: str) -> int | float:
        if not _DECIMAL.fullmatch(text):
            raise self._wrong("a number" if self.kind == "double" else "a whole number", text)
        number: int | float = float(text)
        if self.kind != "double":
            if _WHOLE.fullmatch(text):
                number = int(text)
            elif number == LONG_MAX + 1:
                number = LONG_MAX  # Kafka's "never", after Helm has made a float of it.
            elif number % 1 == 0:
                number = int(number)
            else:
                raise self._wrong("a whole number", text)
        if self.minimum is not None and number < self.minimum:
            raise self._wrong(f"at least {self.minimum}", text)
        if self.maximum is not None and number > self.maximum:
            raise self._wrong(f"at most {self.maximum}", text)
        return number

    def _wrong(self, wanted: str, text: str) -> ConfigError:
        return ConfigError(f"{self.name}: must be {wanted}, not {quoted(text)}")


def whole(doc: str, minimum: int = 0, maximum: int = INT_MAX) -> Setting:
    return Setting(kind="int", doc=doc, minimum=minimum, maximum=maximum)


def long(doc: str, minimum: int = 0) -> Setting:
    return Setting(kind="long", doc=doc, minimum=minimum, maximum=LONG_MAX)


def switch(doc: str) -> Setting:
    return Setting(kind="boolean", doc=doc)


def spell(value: Value) -> str:
    """A value as Kafka writes it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return ",".join(value) if isinstance(value, tuple) else str(value)


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def quoted(text: str) -> str:
    """Someone's text, fit for one line of a message."""
    return repr(text if len(text) <= 80 else text[:80] + "...")


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the likeliest known one, if any is close."""
    close = difflib.get_close_matches(name[:80], known, n=1, cutoff=0.8)
    return f"; did you mean {close[0]}?" if close else ""
