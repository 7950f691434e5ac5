"""Restarts a broker by running the user's command."""

import asyncio
import contextlib
import os
import shlex
import shutil
import subprocess
import tempfile

from streamcluster_bench.errors import BenchmarkError

_OUTPUT_SHOWN = 300


class FaultCommand:
    def __init__(self, text: str, broker: int) -> None:
        """Refuses before the run a command that could not be started in it."""
        try:
            self._words = shlex.split(text)
        except ValueError as error:
            raise BenchmarkError(f"--fault-command: {str(error).lower()}") from None
        if not self._words:
            raise BenchmarkError("--fault-command is empty")
        if not shutil.which(program := self._for(broker)[0]):
            raise BenchmarkError(f"--fault-command: {program} is not a program that can be run")

    async def restart(self, broker: int) -> None:
        # Not a pipe, which a broker started by the command would inherit and hold open.
        with tempfile.TemporaryFile() as output:
            try:
                process = await asyncio.create_subprocess_exec(
                    *self._for(broker), stdin=subprocess.DEVNULL, stdout=output, stderr=output
                )
            except OSError as error:
                raise BenchmarkError(f"--fault-command: {str(error.strerror).lower()}") from None
            try:
                code = await process.wait()
            except asyncio.CancelledError:
                with contextlib.suppress(ProcessLookupError):
                    process.terminate()
                raise
            if code:
                output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_SHOWN))
                lines = output.read(_OUTPUT_SHOWN).decode(errors="replace").strip().splitlines()
                said = f": {lines[-1]}" if lines else ""
                raise BenchmarkError(f"--fault-command exited with {code}{said}")

    def _for(self, broker: int) -> list[str]:
        return [word.replace("{broker}", str(broker)) for word in self._words]
