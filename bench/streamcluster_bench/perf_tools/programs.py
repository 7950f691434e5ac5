"""Finds Kafka's perf tools, and runs them."""

import asyncio
import os
import shutil
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.perf_tools.output import CONSUMER, PRODUCER

_CLASSES = {
    PRODUCER: "org.apache.kafka.tools.ProducerPerformance",
    CONSUMER: "org.apache.kafka.tools.ConsumerPerformance",
}
_KEPT_LINES = 1_000
_LONGEST_LINE = 1 << 24


def _java() -> str | None:
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=Path(home, "bin") if home else None)


def _command(tool: str) -> list[str]:
    home, classpath = os.environ.get("KAFKA_HOME"), os.environ.get("KAFKA_CLASSPATH")
    scripts = (
        shutil.which(name, path=folder)
        for folder in ([Path(home, "bin"), None] if home else [None])
        for name in (tool, f"{tool}.sh")
    )
    script, java = next(filter(None, scripts), None), _java()
    if not script and not classpath:
        places = f"on PATH or in {Path(home, 'bin')}" if home else "on PATH"
        raise BenchmarkError(
            f"driver kafka-perf needs {tool}, which is not {places}; set KAFKA_HOME to an "
            "unpacked Kafka, or KAFKA_CLASSPATH to its jars"
        )
    if not java:
        place = "in JAVA_HOME" if os.environ.get("JAVA_HOME") else "on PATH"
        raise BenchmarkError(f"driver kafka-perf needs java, which is not {place}")
    if script:
        return [script]
    # The collector and the heap that Kafka's scripts choose.
    flags = ["-Xmx512M", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"]
    return [java, *flags, "-cp", str(classpath), _CLASSES[tool]]


def check_available() -> None:
    for tool in _CLASSES:
        _command(tool)


async def run_tool(
    tool: str, arguments: list[str], is_handled: Callable[[str], bool] = lambda line: False
) -> str:
    """The last of the lines that `is_handled` did not take. Cancelling it kills the tool."""
    try:
        process = await asyncio.create_subprocess_exec(
            *_command(tool),
            *arguments,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=os.environ | {"LC_ALL": "C"},  # or it may print decimal commas
            limit=_LONGEST_LINE,
        )
    except OSError as error:
        raise BenchmarkError(f"cannot run {tool}: {error}") from error
    assert process.stdout
    kept: deque[str] = deque(maxlen=_KEPT_LINES)
    try:
        async for raw in process.stdout:
            if not is_handled(line := raw.decode(errors="replace").rstrip()):
                kept.append(line)
        await process.wait()
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()  # Kafka's scripts end in an exec, so this is the JVM
            await process.wait()
    return "\n".join(kept)
