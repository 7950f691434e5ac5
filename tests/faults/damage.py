"""What a bad disk does to a file."""

import os
from pathlib import Path


def flip_bit(file: Path, position: int) -> None:
    with file.open("r+b") as opened:
        (byte,) = os.pread(opened.fileno(), 1, position)
        os.pwrite(opened.fileno(), bytes([byte ^ 0x10]), position)
        os.fsync(opened.fileno())


def flip_bit_in_a_value(file: Path, near: int) -> None:
    """In the padding of one of `Load`'s values, which only the batch's CRC can tell."""
    flip_bit(file, file.read_bytes().index(b"." * 32, near))


def cut_file(file: Path, size: int) -> None:
    with file.open("r+b") as opened:
        opened.truncate(size)
        os.fsync(opened.fileno())
