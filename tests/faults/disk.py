"""A broker's disk: ext4 on a loop device, whose image is in memory of its own."""

import errno
import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.faults.sandbox import CommandError, run
from tests.harness.cluster import wait_until

MIB = 1 << 20
_EXT4_IOC_SHUTDOWN = 0x8004587D
_WITHOUT_LOG_FLUSH = struct.pack("I", 2)
_PROBE = b"unflushed" * 1000


class Disk:
    def __init__(self, folder: Path, size: int, undo: ExitStack) -> None:
        self.path = folder / "mount"
        self._size = size
        self._medium = folder / "medium"
        self._image = self._medium / "image"
        self.path.mkdir(parents=True)
        self._medium.mkdir()
        run("mount", "-t", "tmpfs", "-o", f"size={size + MIB},huge=never", "medium", self._medium)
        undo.callback(run, "umount", "--lazy", self._medium)
        undo.callback(self._unmount)
        self.replace()

    def replace(self) -> None:
        """Put a new, empty disk in its place."""
        self._unmount()
        self._image.unlink(missing_ok=True)
        with self._image.open("wb") as image:
            image.truncate(self._size)
        # No blocks are kept back for root, which these brokers run as.
        run("mkfs.ext4", "-q", "-b", 4096, "-i", 65536, "-m", 0, "-J", "size=4", self._image)
        self._mount()

    def lose_power(self) -> None:
        """Nothing more reaches the disk. Follow with `regain_power` once its users are dead."""
        (self.path / "probe").write_bytes(_PROBE)
        with self._root() as root:
            fcntl.ioctl(root, _EXT4_IOC_SHUTDOWN, _WITHOUT_LOG_FLUSH)

    def regain_power(self) -> None:
        self._unmount()
        self._mount()
        probe = self.path / "probe"
        assert not probe.exists() or probe.read_bytes() != _PROBE, "unflushed bytes survived"
        probe.unlink(missing_ok=True)

    def free_bytes(self) -> int:
        return _free_bytes(self.path)

    @contextmanager
    def filled(self, leaving: int = 0) -> Iterator[None]:
        """Meanwhile another's file takes all the free space but this."""
        with self._root(), _filled(self.path, leaving):
            yield

    @contextmanager
    def failing_writes(self) -> Iterator[None]:
        """Meanwhile the device fails each write to a block that was free, as a thin volume can.

        The file system sees room and its journal works, so a `write` succeeds. The flush fails
        once; repeated, it succeeds, although the data never reached the disk.
        """
        with self._image.open("r+b") as image:
            os.posix_fallocate(image.fileno(), 0, self._size)
        run("sync", "--file-system", self.path)
        run("fstrim", self.path)
        with _filled(self._medium, 0):
            yield

    @contextmanager
    def _root(self) -> Iterator[int]:
        """The mounted folder, once it is certain to be this image and not the machine's disk."""
        root = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            device = os.fstat(root).st_dev
            source = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file")
            assert source.exists(), f"{self.path} is not on a loop device"
            assert self._image.samefile(source.read_text().removesuffix("\n"))
            yield root
        finally:
            os.close(root)

    def _mount(self) -> None:
        run("mount", "-o", "loop,noinit_itable", self._image, self.path)

    def _unmount(self) -> None:
        def is_unmounted() -> bool:
            # It is busy until the last shard of a broker that was killed has gone.
            with suppress(CommandError):
                run("umount", self.path)
            return not self.path.is_mount()

        if self.path.is_mount():
            wait_until(is_unmounted, f"{self.path} to be unmounted")


def _free_bytes(path: Path) -> int:
    usage = os.statvfs(path)
    return usage.f_bavail * usage.f_frsize


def _extend(fd: int, mount: Path, leaving: int) -> None:
    most = _free_bytes(mount)
    while (room := min(_free_bytes(mount) - leaving, most)) > 0:
        try:
            os.posix_fallocate(fd, os.fstat(fd).st_size, room)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            # A broker wrote meanwhile, or the file's own extents need a block: ask for less.
            most = room // 2


@contextmanager
def _filled(mount: Path, leaving: int) -> Iterator[None]:
    assert mount.is_mount()
    filler = mount / "filler"
    try:
        with filler.open("wb") as file:
            # Writing data back frees the blocks that were only set aside for it.
            for _ in range(3):
                run("sync", "--file-system", mount)
                _extend(file.fileno(), mount, leaving)
        yield
    finally:
        filler.unlink(missing_ok=True)
