"""Sizes as people write them: 1024, 128Ki, 1MiB, 10GB."""

import re
from decimal import Decimal

PATTERN = r"^([0-9]+(?:\.[0-9]+)?) ?(B|[KMGT]iB?|[kMGT]B?)?$"
_UNIT_BYTES = {
    "": 1,
    **{unit: 1000**power for power, unit in enumerate("kMGT", 1)},
    **{f"{unit}i": 1024**power for power, unit in enumerate("KMGT", 1)},
}
_UNITS = "write plain bytes, Ki, Mi, Gi or Ti (powers of 1024), or kB, MB, GB or TB (of 1000)"


def in_bytes(written: str) -> int:
    if match := re.fullmatch(PATTERN, written):
        size = Decimal(match[1]) * _UNIT_BYTES[(match[2] or "").removesuffix("B")]
        if size % 1 and match[2] in {None, "B"}:
            raise ValueError(f"{written!r} is not a whole number of bytes")
        return int(size)
    if match := re.fullmatch(r"[0-9.]+ ?([^\W\d]+)", written):
        raise ValueError(f"{match[1]!r} is not a unit of size; {_UNITS}")
    raise ValueError(f"{written!r} is not a size; {_UNITS}")


def text(size: float) -> str:
    """Rounded, for people to read."""
    for unit in ("Ti", "Gi", "Mi", "Ki"):
        if size >= _UNIT_BYTES[unit]:
            return f"{round(size / _UNIT_BYTES[unit], 2):g} {unit}B"
    return f"{size:.0f} B"
