"""Runs a folder's brokers until a signal asks for the end."""

import shlex
import signal
import sys
import time
from http import HTTPStatus
from types import FrameType
from typing import Self

from streamcluster_broker.errors import StartupError
from streamcluster_cli.local.folder import ClusterFolder, bootstrap_address, bootstrap_addresses
from streamcluster_cli.local.ports import is_free
from streamcluster_cli.local.process import BrokerProcess, http_get
from streamcluster_cli.local.security import CREDENTIALS

_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 15.0
_STOP_SECONDS = 30.0


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Supervisor:
    """Leaving its `with` block stops every broker: cleanly, or at once on a second signal."""

    def __init__(self, folder: ClusterFolder) -> None:
        self._folder = folder
        self._settings = folder.load()
        self._brokers: list[BrokerProcess] = []
        self._signals = 0
        self.bootstrap = bootstrap_address(self._settings)

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(signal.SIGHUP, self._on_signal)
        return self

    def __exit__(self, *_: object) -> None:
        for broker in self._brokers:
            broker.process.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        while self._any_running() and self._signals < 2 and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        for broker in self._brokers:
            broker.kill_all_shards()

    @property
    def interrupted(self) -> bool:
        return self._signals > 0

    def start(self) -> bool:
        """Start every broker and wait until all are ready. False if a signal came first."""
        # Whatever already answers on a broker's port must not pass for that broker.
        own_ports = all(is_free(settings.metrics_port) for settings in self._settings)
        for number in range(len(self._settings)):
            log_file = self._folder.log_file(number)
            try:
                self._brokers.append(BrokerProcess(self._folder.settings_file(number), log_file))
            except OSError as error:
                raise StartupError(f"broker {number} did not start: {error}") from None
        next_report = time.monotonic() + _PATIENCE_SECONDS
        while not self.interrupted:
            for number, broker in enumerate(self._brokers):
                if not broker.running:
                    raise StartupError(f"broker {number} did not start: {broker.why_it_ended()}")
            late = time.monotonic() > next_report
            if own_ports or late:
                if not (holdup := self._holdup()):
                    return True
                if late:
                    say(holdup)
                    next_report += _PATIENCE_SECONDS
            time.sleep(_POLL_SECONDS)
        return False

    def describe(self) -> None:
        for number, (settings, broker) in enumerate(
            zip(self._settings, self._brokers, strict=True)
        ):
            say(
                f"broker {number}: port {settings.port}, pid {broker.process.pid}, "
                f"log {self._folder.log_file(number)}"
            )
        addresses = bootstrap_addresses(self._settings)
        for each in self._settings[0].listeners:
            folder = self._folder.path / CREDENTIALS / each.name
            credentials = f", credentials in {folder}" if folder.is_dir() else ""
            say(f"listener {each.name}: {each.protocol} at {addresses[each.name]}{credentials}")

    def watch(self) -> None:
        """Return on a signal. A broker that ends is reported, and the others go on."""
        watched = dict(enumerate(self._brokers))
        while not self.interrupted:
            if not watched:
                raise StartupError("every broker has ended")
            for number in [number for number, broker in watched.items() if not broker.running]:
                settings_file = shlex.quote(str(self._folder.settings_file(number)))
                say(
                    f"broker {number} ended: {watched.pop(number).why_it_ended()}. "
                    f"To bring it back: streamcluster broker --config {settings_file}"
                )
            time.sleep(_POLL_SECONDS)

    def _holdup(self) -> str | None:
        for settings in self._settings:
            status, reason = http_get(settings.metrics_port, "/readyz")
            if status != HTTPStatus.OK:
                return f"waiting for broker {settings.broker_id}: {reason}"
        return None

    def _any_running(self) -> bool:
        return any(broker.running for broker in self._brokers)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self._signals += 1
