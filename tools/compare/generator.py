"""Runs a load generator to its end, and counts its CPU."""

import contextlib
import resource
import subprocess
import tempfile
from collections.abc import Callable

from tools.compare.window import POLL_SECONDS

_CLEAN_UP_SECONDS = 5


class Generator:
    def __init__(self, poll_seconds: float = POLL_SECONDS) -> None:
        self._poll_seconds = poll_seconds
        self._cpu_seconds = 0.0

    def cpu_seconds(self) -> float:
        """Of every command that has ended, with its children."""
        return self._cpu_seconds

    def run(self, command: list[str], meanwhile: Callable[[], None]) -> str:
        """Returns all that it printed."""
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output)
            reaped_before = _reaped_cpu_seconds()
            try:
                while not _ends_within(process, self._poll_seconds):
                    meanwhile()
                self._cpu_seconds += _reaped_cpu_seconds() - reaped_before
            finally:
                process.terminate()  # lets it stop its workers
                _ends_within(process, _CLEAN_UP_SECONDS)
                process.kill()
                process.wait()
            output.seek(0)
            return output.read()


def _ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _reaped_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
