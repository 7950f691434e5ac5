"""The register in a SQLite file, for brokers that share one machine."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from streamcluster_broker.store.base import Stored, StoreUnavailableError

_BUSY_SECONDS = 3.0
_UNWRITTEN = "0"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS register (
    id INTEGER PRIMARY KEY CHECK (id = 0), version TEXT NOT NULL, value BLOB NOT NULL
)
"""
_FIRST_WRITE = "INSERT OR IGNORE INTO register VALUES (0, :successor, :value)"
_LATER_WRITE = "UPDATE register SET version = :successor, value = :value WHERE version = :version"


class SqliteStore:
    """Each call opens the file anew, so any thread or forked process may use one instance.

    Versions are random: a file that was deleted or restored never repeats one.
    """

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)

    def read(self) -> Stored:
        with self._connect() as database:
            rows = database.execute("SELECT value, version FROM register").fetchall()
        return Stored(*rows[0]) if rows else Stored(b"", _UNWRITTEN)

    def swap(self, version: str, value: bytes) -> str | None:
        successor = secrets.token_hex(16)
        names = {"successor": successor, "value": value, "version": version}
        with self._connect() as database:
            # EXTRA also flushes the journal's removal, which is what commits the write.
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA fullfsync = ON")
            statement = _FIRST_WRITE if version == _UNWRITTEN else _LATER_WRITE
            return successor if database.execute(statement, names).rowcount else None

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(
                sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None)
            ) as database:
                database.execute(_SCHEMA)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise StoreUnavailableError(f"the register in {self._path}: {error}") from error
