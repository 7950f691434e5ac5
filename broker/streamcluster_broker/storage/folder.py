"""A broker's data folder: its lock, its identity and its copy of the metadata. All calls block."""

from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from streamcluster_broker.errors import StartupError
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.storage.files import FileSystem, read_file, replace_file
from streamcluster_broker.storage.slots import Slots

FORMAT_VERSION = 1
MAX_METADATA_BYTES = (1024 + 64) * 1024

_IDENTITY = "identity.json"


class _Format(Struct):
    format: int


class _Identity(_Format, rename="camel"):
    disk_id: str
    broker_id: int | None = None


class DataFolder:
    def __init__(self, files: FileSystem, path: str, lock_fd: int, runtime: Runtime) -> None:
        self.path = path
        self.logs_path = f"{path}/logs"
        self.lock_fd = lock_fd
        self._files = files
        self._metadata = Slots(files, f"{path}/metadata", MAX_METADATA_BYTES)
        self._stop = Slots(files, f"{path}/clean-stop", 8)
        identity = self._read_identity()
        if identity is None:
            self._create(_Identity(FORMAT_VERSION, runtime.random_bytes(16).hex()))
        else:
            self._identity = identity
            if "logs" not in files.list_folder(path):
                raise StartupError(f"data folder {path} has lost its logs folder")
            self._metadata.open()
            self._stop.open()
        mark = self._stop.load()
        self.clean_incarnation = int.from_bytes(mark, "big", signed=True) if mark else None

    @classmethod
    def open(cls, files: FileSystem, path: str | Path, runtime: Runtime) -> "DataFolder":
        try:
            files.make_folder(str(path))
            lock_fd = files.lock(f"{path}/lock")
            try:
                return cls(files, str(path), lock_fd, runtime)
            except Exception:
                files.close(lock_fd)
                raise
        except BlockingIOError:
            raise StartupError(f"data folder {path} is in use by another broker") from None
        except FileExistsError:
            raise StartupError(f"data folder {path} is a file, not a folder") from None
        except OSError as error:
            raise _unusable(path, error) from None

    def close(self) -> None:
        """The lock lasts until every process that inherited it has let go too."""
        self._files.close(self.lock_fd)

    @property
    def disk_id(self) -> str:
        return self._identity.disk_id

    @property
    def broker_id(self) -> int | None:
        return self._identity.broker_id

    def claim(self, broker_id: int) -> None:
        if self.broker_id is None:
            try:
                self._write_identity(replace(self._identity, broker_id=broker_id))
            except OSError as error:
                raise _unusable(self.path, error) from None
        elif self.broker_id != broker_id:
            raise StartupError(
                f"data folder {self.path} belongs to broker {self.broker_id}, not {broker_id}"
            )

    def mark_clean(self, incarnation: int) -> None:
        """Record that this incarnation stopped with every log flushed."""
        self._stop.save(incarnation.to_bytes(8, "big", signed=True))
        self.clean_incarnation = incarnation

    def load_metadata(self) -> bytes | None:
        return self._metadata.load()

    def save_metadata(self, value: bytes) -> None:
        self._metadata.save(value)

    def _read_identity(self) -> _Identity | None:
        text = read_file(self._files, f"{self.path}/{_IDENTITY}")
        if text is None:
            return None
        try:
            version = msgspec.json.decode(text, type=_Format).format
            if version != FORMAT_VERSION:
                raise StartupError(
                    f"data folder {self.path} has format {version}, "
                    f"but this broker reads only format {FORMAT_VERSION}"
                )
            return msgspec.json.decode(text, type=_Identity)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise StartupError(f"{self.path}/{_IDENTITY} is damaged: {error}") from None

    def _create(self, identity: _Identity) -> None:
        """The identity comes last, so a folder that has one is complete."""
        self._files.make_folder(self.logs_path)
        if self._files.list_folder(self.logs_path):
            raise StartupError(f"data folder {self.path} holds logs but no {_IDENTITY}")
        self._metadata.open()
        self._stop.open()
        self._files.sync_folder(self.path)
        self._files.sync_folder(f"{self.path}/..")
        self._write_identity(identity)

    def _write_identity(self, identity: _Identity) -> None:
        replace_file(self._files, f"{self.path}/{_IDENTITY}", msgspec.json.encode(identity) + b"\n")
        self._files.sync_folder(self.path)
        self._identity = identity


def _unusable(path: str | Path, error: OSError) -> StartupError:
    return StartupError(f"cannot write to data folder {path}: {error.strerror or error}")
