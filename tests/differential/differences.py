"""Where our replies differ from Kafka's on purpose. docs/compatibility.md explains each."""

import re
from collections.abc import Callable
from typing import NamedTuple

from streamcluster_wire.errors import ErrorCode

ABSENT = "absent"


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


def _only_kafka_has_it(kafka, ours):
    return ours == ABSENT


def _kafka_blames_itself(kafka, ours):
    return kafka == ErrorCode.UNKNOWN_SERVER_ERROR and ours > 0


DIFFERENCES = [
    Difference(
        "Fewer requests and features", "ApiVersions", r"\w+\[.*\]", holds=_only_kafka_has_it
    ),
    Difference(
        "Feature levels are fixed",
        "ApiVersions",
        r"supported_features\[.*\](\.min_version)?",
        # Before version 4, Kafka leaves out the features that may be at level 0.
        holds=lambda kafka, ours: kafka in (0, ABSENT),
    ),
    Difference("Any client name is accepted", "ApiVersions", ".*", ".* software .*"),
    Difference(
        "Metadata waits for a topic that it creates", "Metadata", "topics.*", "created on .*"
    ),
    Difference("Produce 0 to 2 get an error", "Produce", "", "before v3"),
    Difference(
        "A fenced producer aborts nothing", "DescribeTransactions", ".*", "after a fenced Init.*"
    ),
    Difference("Bad input is named", ".*", ".*error_code", holds=_kafka_blames_itself),
]
