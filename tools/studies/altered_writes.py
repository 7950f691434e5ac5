"""Ways of writing that the broker has no setting for, put under its engine for one study."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal
from unittest import mock

from streamcluster_broker.storage.files import OsFileSystem
from tools.studies.direct import DirectAppender
from tools.studies.errors import StudyError

Alteration = Literal["unflushed", "direct", "io_uring"]

_ALTERATION, _WITNESS = "STUDIES_WRITES", "STUDIES_WITNESS"
_HERE = Path(__file__).resolve().parent


@contextmanager
def altered(alteration: Alteration | None, folder: Path) -> Iterator[None]:
    """For the processes that are started inside the block. Fails if none was affected."""
    if alteration is None:
        yield
        return
    witness = folder / "altered"
    witness.unlink(missing_ok=True)
    path = os.pathsep.join(map(str, (_HERE / "hook", _HERE.parent.parent)))
    variables = {_ALTERATION: alteration, _WITNESS: str(witness), "PYTHONPATH": path}
    with mock.patch.dict(os.environ, variables):
        yield
    if not witness.exists():
        raise StudyError(f"the engine's writes did not take the way named {alteration}")


def install() -> None:
    alteration, witness = os.environ[_ALTERATION], Path(os.environ[_WITNESS])
    if alteration == "unflushed":
        methods = _unflushed(witness)
    else:
        methods = _direct(witness, queued=alteration == "io_uring")
    for name, method in methods.items():
        setattr(OsFileSystem, name, staticmethod(method))


def _unflushed(witness: Path) -> dict[str, Callable[..., object]]:
    def skip(*_: object) -> None:
        if not witness.exists():
            witness.touch()

    return dict.fromkeys(("sync", "sync_folder", "start_writeback", "await_writeback"), skip)


def _direct(witness: Path, queued: bool) -> dict[str, Callable[..., object]]:
    appenders: dict[int, DirectAppender] = {}

    def pwrite(fd: int, data: bytes | memoryview, position: int) -> int:
        if fd not in appenders:
            if position or Path(f"/proc/self/fd/{fd}").readlink().suffix != ".log":
                return os.pwrite(fd, data, position)
            appenders[fd] = DirectAppender(fd, queued)
            witness.touch()
        return appenders[fd].append(data, position)

    def sync(fd: int) -> None:
        if appender := appenders.get(fd):
            appender.settle()
        os.fdatasync(fd)

    def close(fd: int) -> None:
        if appender := appenders.pop(fd, None):
            appender.close()
        os.close(fd)

    return {"pwrite": pwrite, "sync": sync, "close": close}
