"""The omb-100k shape with keys, at a fixed rate: many small batches. KeyedLoad.java sends it."""

import json
import select
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import psutil

from tools.compare import names
from tools.compare.errors import CompareError
from tools.compare.machine import cpu_seconds
from tools.compare.sides import Side
from tools.compare.topics import fresh_topic
from tools.compare.window import POLL_SECONDS, Window
from tools.compare.workload import RATE_MISSED, Measurement
from tools.kafka import JVM_FLAGS, java_command

_PARTITIONS = 32
_CONNECT_SECONDS = 1


def shortfall(answer: dict[str, Any], seconds: float) -> str | None:
    if answer["received"] < answer["acknowledged"]:
        return f"{answer['acknowledged'] - answer['received']:,} records were never received"
    is_late = answer["seconds"] > seconds + max(seconds / 100, 0.25)
    return RATE_MISSED if is_late or answer["acknowledged"] < answer["planned"] else None


class Keyed:
    def __init__(self, rate: int, log: Path) -> None:
        self.rate = rate
        self._log = log
        source = str(Path(__file__).with_name("KeyedLoad.java"))
        with log.open("wb") as errors:
            self._jvm = subprocess.Popen(
                java_command(source, flags=["-Xms1G", "-Xmx1G", *JVM_FLAGS]),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._jvm:
            self._jvm.kill()

    def run(self, side: Side, resting: list[Side], seconds: float) -> list[Measurement]:
        jvm = psutil.Process(self._jvm.pid)
        with fresh_topic(side, _PARTITIONS) as topic:
            self._ask(f"open {side.bootstrap} {topic.name} {_PARTITIONS}")
            # Opens every connection before the count begins.
            first = self._ask(f"run {self.rate} {_CONNECT_SECONDS}")
            window = Window(side, resting, topic, lambda: cpu_seconds([jvm]))
            answer = self._ask(f"run {self.rate} {seconds}", window.watch)
            cost = window.close(first["acknowledged"] + answer["acknowledged"])
            self._ask("close")
        extra = {names.BATCH: answer["recordsPerBatch"]}
        for label, key in {"publish": "publishMs", "end-to-end": "endToEndMs"}.items():
            extra |= {f"{label} {name}, ms": value for name, value in answer[key].items()}
        records = answer["acknowledged"]
        fault = shortfall(answer, seconds)
        return [Measurement(names.KEYED, records, records / answer["seconds"], cost, extra, fault)]

    def _ask(self, command: str, meanwhile: Callable[[], None] = lambda: None) -> dict[str, Any]:
        assert self._jvm.stdin and self._jvm.stdout
        if self._jvm.poll() is None:
            self._jvm.stdin.write(f"{command}\n".encode())
        while not select.select([self._jvm.stdout], [], [], POLL_SECONDS)[0]:
            meanwhile()
        if not (line := self._jvm.stdout.readline()):
            raise CompareError(f"the load generator failed:\n{self._log.read_text()[-3000:]}")
        answer: dict[str, Any] = json.loads(line)
        return answer
