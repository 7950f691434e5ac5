"""Where our replies differ from Kafka's on purpose. docs/compatibility.md explains each."""

import re
from collections.abc import Callable
from typing import NamedTuple


class Difference(NamedTuple):
    name: str
    # These three are patterns, which must match in full.
    api: str
    path: str
    twist: str = ".*"
    # Of Kafka's value and ours.
    holds: Callable[[object, object], bool] = lambda kafka, ours: True

    def explains(self, mismatch):
        return (
            re.fullmatch(self.api, mismatch.step.api)
            and re.fullmatch(self.path, mismatch.path)
            and re.fullmatch(self.twist, mismatch.step.twist)
            and self.holds(mismatch.kafka, mismatch.ours)
        )


DIFFERENCES = []
