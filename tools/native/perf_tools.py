"""Kafka's perf tools in one JVM that lasts for all rounds, so that no round pays for its start."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from streamcluster_bench.perf_tools import output
from tools import kafka
from tools.compare.errors import CompareError
from tools.compare.sides import Side
from tools.compare.topics import fresh_topic

PARTITIONS = 16
RECORD_SIZE = 256
_END = "the-tool-has-ended"


class PerfTools:
    def __init__(self, jvm: "subprocess.Popen[str]", batch_size: int) -> None:
        self._jvm = jvm
        self._producer = ["acks=1", f"batch.size={batch_size}", "linger.ms=5"]

    def rates(self, side: Side, records: int, *, is_warm: bool = True) -> tuple[float, float]:
        """Records a second, produced and then consumed."""
        run = self._run if is_warm else _run_anew
        with fresh_topic(side, PARTITIONS) as topic:
            common = ["--bootstrap-server", side.bootstrap, "--topic", topic.name]
            common += ["--num-records", str(records)]
            load = ["--record-size", str(RECORD_SIZE), "--throughput", "-1"]
            sent, _ = output.parse_produced(
                run(output.PRODUCER, *common, *load, "--command-property", *self._producer)
            )
            read, seconds = output.parse_consumed(
                run(output.CONSUMER, *common, "--group", topic.name, "--timeout", "60000")
            )
        if sent.records != records or read < records:
            raise CompareError(f"of {records:,}, the tools sent {sent.records:,} and read {read:,}")
        return sent.per_second, read / seconds

    def _run(self, tool: str, *arguments: str) -> str:
        assert self._jvm.stdin
        assert self._jvm.stdout
        print(kafka.TOOLS[tool], *arguments, file=self._jvm.stdin, flush=True)
        lines: list[str] = []
        for line in self._jvm.stdout:
            if line.strip() == _END:
                return "".join(lines)
            lines.append(line)
        raise output.no_summary(tool, "".join(lines))


def _run_anew(tool: str, *arguments: str) -> str:
    """As Kafka's scripts do."""
    done = subprocess.run(kafka.tool_command(tool, *arguments), capture_output=True, text=True)
    return done.stdout + done.stderr


@contextlib.contextmanager
def started(batch_size: int) -> Iterator[PerfTools]:
    source = Path(__file__).with_name("WarmTools.java")
    flags = ["-Xms512M", "-Xmx512M", "-XX:+AlwaysPreTouch", "-Duser.language=en", *kafka.JVM_FLAGS]
    with subprocess.Popen(
        kafka.java_command(str(source), _END, flags=flags),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as jvm:
        try:
            yield PerfTools(jvm, batch_size)
        finally:
            jvm.kill()
