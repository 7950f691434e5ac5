"""This process's log levels, under the names that Kafka's admin clients use."""

import logging
from collections.abc import Mapping

from streamcluster_broker.config.setting import ConfigError, quoted

ROOT = "root"
_LEVELS = {
    "TRACE": 5,
    "DEBUG": logging.DEBUG,
    "INFO": logging.INFO,
    "WARN": logging.WARNING,
    "ERROR": logging.ERROR,
    "FATAL": logging.CRITICAL,
}


def _names() -> list[str]:
    """Packages count too, so that one name can stand for all of storage."""
    known = list(logging.root.manager.loggerDict)
    return [ROOT, *sorted(name for name in known if name.startswith("streamcluster_"))]


def log_levels() -> dict[str, str]:
    def spelt(level: int) -> str:
        return next((name for name, number in _LEVELS.items() if number >= level), "FATAL")

    return {name: spelt(logging.getLogger(name).getEffectiveLevel()) for name in _names()}


def set_log_levels(levels: Mapping[str, str | None], validate_only: bool) -> None:
    """All of them, or a `ConfigError`. None makes a logger follow its parent again."""
    known = _names()
    for name, level in levels.items():
        if name not in known:
            raise ConfigError(f"There is no logger {quoted(name)}.")
        if level is not None and level not in _LEVELS:
            raise ConfigError(f"{name}: must be {' or '.join(_LEVELS)}, not {quoted(level)}")
    if not validate_only:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(_LEVELS[level] if level else logging.NOTSET)
