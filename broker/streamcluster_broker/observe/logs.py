"""Logs as JSON lines on standard error.

A thread does the writing, so a pipe that nobody reads cannot stall the event loop. When its queue
is full, lines are dropped, and the next one that fits says how many.
"""

import json
import logging
import os
import queue
import select
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

MAX_QUEUED_LINES = 4096
_FLUSH_SECONDS = 2.0
_STANDARD_FIELDS = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}


class JsonFormatter(logging.Formatter):
    def __init__(self, identity: dict[str, int]) -> None:
        super().__init__()
        self._identity = identity

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line: dict[str, Any] = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            **self._identity,
            "logger": record.name.removeprefix("streamcluster_broker."),
            "message": record.getMessage(),
        }
        for name, value in vars(record).items():
            if name not in _STANDARD_FIELDS:
                # A field about another broker must not pass for this one's identity.
                line[f"{name}_" if name in line else name] = value
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=_as_text, skipkeys=True, separators=(",", ":"))


def _as_text(value: object) -> str:
    return value.hex() if isinstance(value, bytes | bytearray) else str(value)


class BackgroundHandler(logging.Handler):
    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._lines: queue.Queue[bytes | threading.Event] = queue.Queue(MAX_QUEUED_LINES)
        self._dropped = 0
        self._writer = threading.Thread(target=self._write_forever, name="log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._dropped:
            record.dropped_lines = self._dropped
        try:
            self._lines.put_nowait(f"{self.format(record)}\n".encode())
            self._dropped = 0
        except queue.Full:
            self._dropped += 1
        except Exception:
            self.handleError(record)

    def flush(self) -> None:
        """Wait, but not for long, until all is written. `logging.shutdown` calls this at exit."""
        if self._writer.is_alive():  # A fork leaves the thread behind.
            written = threading.Event()
            with suppress(queue.Full):
                self._lines.put(written, timeout=_FLUSH_SECONDS)
                written.wait(_FLUSH_SECONDS)

    def _write_forever(self) -> None:
        while True:
            line = self._lines.get()
            if isinstance(line, threading.Event):
                line.set()
                continue
            with suppress(OSError):
                self._write(line)

    def _write(self, line: bytes) -> None:
        # Not through sys.stderr, whose lock a stuck write would hold until the process exits.
        while line:
            try:
                line = line[os.write(self._descriptor, line) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])


def configure_logging(level: str, broker_id: int, shard: int) -> None:
    """Call this in every process, after any fork. Before `os._exit`, call `logging.shutdown`."""
    handler = BackgroundHandler(sys.stderr.fileno())
    handler.setFormatter(JsonFormatter({"broker": broker_id, "shard": shard}))
    root = logging.getLogger()
    root.handlers = [handler]
    root.setLevel(level.upper())
    logging.captureWarnings(True)
