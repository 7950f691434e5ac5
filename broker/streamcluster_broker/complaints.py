"""Logging for faults that can repeat with every request."""

import logging
from collections.abc import Mapping

from streamcluster_broker.runtime import Runtime

PAUSE_SECONDS = 1.0


class Complaints:
    """Logs one kind of fault at most once a second, so that it cannot flood the log."""

    def __init__(self, runtime: Runtime, logger: logging.Logger, level: int) -> None:
        self._runtime = runtime
        self._logger = logger
        self._level = level
        self._quiet_until = float("-inf")

    def __call__(self, problem: str, fields: Mapping[str, object] | None = None) -> None:
        now = self._runtime.now()
        if now >= self._quiet_until:
            self._quiet_until = now + PAUSE_SECONDS
            self._logger.log(self._level, "%s", problem, extra=fields)
