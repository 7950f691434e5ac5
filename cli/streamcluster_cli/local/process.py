"""One `streamcluster broker` run as a child, with its output in a log file."""

import ctypes
import http.client
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from streamcluster_cli.broker import ERROR_PREFIX
from streamcluster_cli.local.ports import LOOPBACK

# -P keeps the working folder's files from hiding modules.
COMMAND = (sys.executable, "-P", "-m", "streamcluster_cli")
_PR_SET_PDEATHSIG = 1


def _stop_with_parent() -> Callable[[], None] | None:
    """Linux can signal a child when the thread that started it ends, even by SIGKILL."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl

    def arm() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))

    return arm


def http_get(port: int, path: str, headers: dict[str, str] | None = None) -> tuple[int, str]:
    """Status and body from a loopback port, or 0 and why there was no answer."""
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
        try:
            connection.request("GET", path, headers=headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace").strip()
        except (OSError, http.client.HTTPException) as error:
            return 0, f"no answer on port {port} ({error})"


class BrokerProcess:
    def __init__(
        self, settings_file: Path, log_file: Path, environment: dict[str, str] | None = None
    ) -> None:
        self._log_file = log_file
        with log_file.open("ab") as log:
            self._log_start = log.tell()
            # In a session of its own, so that Ctrl-C reaches only whoever stops it in order.
            self.process = subprocess.Popen(
                [*COMMAND, "broker", "--config", settings_file],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
                preexec_fn=_stop_with_parent(),
            )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def kill_all_shards(self) -> None:
        if self.running:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def why_it_ended(self) -> str:
        code = self.process.returncode
        if code < 0:
            return f"it was killed by signal {-code}"
        with suppress(OSError), self._log_file.open("rb") as log:
            log.seek(max(self._log_start, self._log_file.stat().st_size - 16_384))
            for line in reversed(log.read().decode(errors="replace").splitlines()):
                if line.startswith(ERROR_PREFIX):
                    return line.removeprefix(ERROR_PREFIX)
        return (
            f"it exited with code {code}; see {self._log_file}" if code else "it was told to stop"
        )
