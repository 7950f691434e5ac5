"""Where our replies differ from Kafka's on purpose. docs/compatibility.md explains each."""

import re
from collections.abc import Callable
from typing import NamedTuple

from streamcluster_wire.errors import ErrorCode

ABSENT = "absent"
DEFAULT_SOURCE = 5


class Difference(NamedTuple):
    name: str
    # These three are patterns, which must match in full.
    api: str
    path: str = ".*"
    twist: str = ".*"
    # Of Kafka's value and ours.
    holds: Callable[[object, object], bool] = lambda kafka, ours: True
    needs_followers: bool = False

    def explains(self, mismatch):
        return (
            re.fullmatch(self.api, mismatch.step.api)
            and re.fullmatch(self.path, mismatch.path)
            and re.fullmatch(self.twist, mismatch.step.twist)
            and self.holds(mismatch.kafka, mismatch.ours)
        )


def _only_kafka_has_it(kafka, ours):
    return ours == ABSENT


def _kafka_allows_level_0(kafka, ours):
    # Before version 4 it leaves such a feature out.
    return kafka in (0, ABSENT)


def _agree_but_for_defaults(kafka, ours):
    kafka, ours = ([s for s in side if s["source"] != DEFAULT_SOURCE] for side in (kafka, ours))
    return kafka == ours


def _kafka_blames_itself(kafka, ours):
    return kafka == ErrorCode.UNKNOWN_SERVER_ERROR and ours > 0


def _kafka_gives_create_time(kafka, ours):
    return isinstance(kafka, int) and ours == -1


def _only_we_have_it(kafka, ours):
    return kafka in (None, ABSENT)


DIFFERENCES = [
    Difference(
        "Fewer requests",
        "ApiVersions",
        r"\w+\[(?!group\.|transaction\.).*\]",
        holds=_only_kafka_has_it,
    ),
    Difference(
        "Fixed features",
        "ApiVersions",
        r"supported_features\[(group|transaction)\.version\](\.min_version)?",
        holds=_kafka_allows_level_0,
    ),
    Difference(
        "The native protocol",
        "ApiVersions",
        r"supported_features\[streamcluster\.native\]",
        holds=_only_we_have_it,
    ),
    Difference("Client names", "ApiVersions", twist=".* software .*"),
    Difference("No Raft", "DescribeQuorum", "(?!.*error_code).*", twist=""),
    Difference("Topics on first use", "Metadata", "topics.*", "created on first use"),
    Difference("Defaults", "DescribeConfigs", ".*synonyms", holds=_agree_but_for_defaults),
    Difference("Documentation", "DescribeConfigs", ".*documentation", holds=_only_we_have_it),
    Difference("Unsupported settings", "IncrementalAlterConfigs", ".*error_code", "not honoured.*"),
    Difference("Produce 0 to 2", "Produce", "", "before v3"),
    Difference("Unreadable batches", "Produce", ".*error_code", holds=_kafka_blames_itself),
    Difference("Unreadable batches", "Produce", ".*log_start_offset", "unknown codec"),
    Difference("Duplicates", "Produce", ".*log_append_time_ms", holds=_kafka_gives_create_time),
    Difference("Deleted records", "ListOffsets", ".*(timestamp|offset)", ".*after a deletion"),
    Difference("Odd fetches", "Fetch", twist="partition twice|negative limit|as a follower"),
    Difference("Reading from followers", "Fetch", twist="at a follower", needs_followers=True),
    Difference(
        "Regular expressions", "ConsumerGroupHeartbeat", "member_epoch|assign.*", "by regex"
    ),
    Difference("Refused joins", "DeleteGroups", ".*error_code", "after a refused join"),
    Difference("Fenced producers", "DescribeTransactions", twist="after a fenced InitProducerId"),
]
