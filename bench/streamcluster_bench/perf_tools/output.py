"""Reads what kafka-producer-perf-test and kafka-consumer-perf-test print."""

import re
from typing import NamedTuple

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.result import Latency

PRODUCER = "kafka-producer-perf-test"
CONSUMER = "kafka-consumer-perf-test"

_SENT = r"^(\d+) records sent, ([\d.]+) records/sec \(.*?\), ([\d.]+) ms avg latency, ([\d.]+) ms "
_WINDOW = re.compile(_SENT + r"max latency\.$", re.MULTILINE)
_SUMMARY = re.compile(
    _SENT + r"max latency, (\d+) ms 50th, (\d+) ms 95th, (\d+) ms 99th, (\d+) ms 99\.9th",
    re.MULTILINE,
)
_VERSION = re.compile(r"^app-info:version:\S+\s+: (\S+)", re.MULTILINE)
_CLIENT_ERROR = re.compile(r"org\.apache\.kafka\.[\w.]+\.(\w+Exception)\b")
_CAUSE = re.compile(r"^(?!\s).*(?:Exception|Error|error)\b.*", re.MULTILINE)


class Sent(NamedTuple):
    """Acknowledged records: the tool counts no failed send."""

    records: int
    per_second: float

    @property
    def seconds(self) -> float:
        return self.records / self.per_second if self.per_second else 0


def parse_windows(output: str) -> list[Sent]:
    """The producer's lines of progress."""
    return [Sent(int(match[1]), float(match[2])) for match in _WINDOW.finditer(output)]


def parse_produced(output: str) -> tuple[Sent, Latency]:
    match = _SUMMARY.search(output)
    if not match:
        raise no_summary(PRODUCER, output)
    rate, mean, slowest, p50, p95, p99, p999 = map(float, match.groups()[1:])
    latency = Latency(mean=mean, p50=p50, p95=p95, p99=p99, p999=p999, max=slowest)
    return Sent(int(match[1]), rate), latency


def parse_consumed(output: str) -> tuple[int, float]:
    """The records read, and the seconds that took once the group was joined."""
    rows = [[cell.strip() for cell in line.split(",")] for line in output.splitlines()]
    headings = next((row for row in rows if row[0] == "start.time"), [])
    values = [row for row in rows if len(row) == len(headings) and row[-1][:1].isdigit()]
    if not values:
        raise no_summary(CONSUMER, output)
    summary = dict(zip(headings, values[-1], strict=True))
    return int(summary["data.consumed.in.nMsg"]), max(int(summary["fetch.time.ms"]), 1) / 1000


def parse_version(output: str) -> str | None:
    match = _VERSION.search(output)
    return match[1] if match else None


def failed_send(line: str) -> str | None:
    """The error's name, if this is what the producer prints for each send that fails."""
    match = _CLIENT_ERROR.match(line)
    return match[1] if match else None


def no_summary(tool: str, output: str) -> BenchmarkError:
    causes = _CAUSE.findall(output) or output.strip().splitlines()[-1:] or ["it printed nothing"]
    cause = next(filter(_CLIENT_ERROR.search, causes), causes[0])
    return BenchmarkError(f"{tool} gave no summary: {cause[:300]}")
