"""A real `kubectl drain`, which runs while the test looks on."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from e2e.day_two.cluster import CHANGE_SECONDS


class Drain:
    def __init__(self, process: subprocess.Popen, output: Path) -> None:
        self._process = process
        self._output = output

    def refusals(self) -> int:
        return self._output.read_text().count("would violate the pod's disruption budget")

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def finish(self) -> None:
        assert self._process.wait() == 0, self._output.read_text()


@contextmanager
def draining(node: str) -> Iterator[Drain]:
    command = ["kubectl", "drain", node, f"--timeout={CHANGE_SECONDS}s"]
    with (
        NamedTemporaryFile() as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            yield Drain(process, Path(output.name))
        finally:
            process.kill()
