"""Reading a result back, whichever version wrote it."""

import gzip
import io
import json
import math
import sys
import zlib
from pathlib import Path

from pydantic import ValidationError

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.report.words import plain
from streamcluster_bench.result import Result

STANDARD_INPUT = "-"
_GZIP = b"\x1f\x8b"
_LARGEST = 512 << 20  # a week of one-second points is smaller


def read_result(path: Path | str) -> Result:
    """Reads a file, or standard input for `-`. Raises `BenchmarkError` with the name and cause."""
    piped = str(path) == STANDARD_INPUT
    name = "standard input" if piped else plain(str(path))
    try:
        if piped:
            return parse_result(sys.stdin.buffer.read(_LARGEST + 1))
        with Path(path).open("rb") as file:
            return parse_result(file.read(_LARGEST + 1))
    except OSError as error:
        raise BenchmarkError(f"cannot read {name}: {str(error.strerror).lower()}") from None
    except BenchmarkError as error:
        raise BenchmarkError(f"{name}: {error}") from None


def parse_result(data: bytes) -> Result:
    """Takes JSON, plain or gzipped, and ignores keys that it does not know."""
    document = _document(_unzipped(data) if data.startswith(_GZIP) else data)
    if not isinstance(document, dict) or "verdict" not in document:
        raise BenchmarkError(_what_else(document))
    if "series" not in document and "settings" not in document:
        raise BenchmarkError("only a summary; give the full result, which `bench run --out` writes")
    try:
        result = Result.model_validate(document, extra="ignore")
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        cause = "is missing" if first["type"] == "missing" else f"is wrong: {first['msg']}"
        raise BenchmarkError(plain(f"not a whole result: {where} {cause}")) from None
    _check_finite(result.model_dump(exclude={"settings"}))
    return result


def _unzipped(data: bytes) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(_LARGEST + 1)
    except (OSError, EOFError, zlib.error):
        raise BenchmarkError("its gzip data is damaged or cut short") from None


def _document(data: bytes) -> object:
    if len(data) > _LARGEST:
        raise BenchmarkError(f"over {_LARGEST >> 20} MiB, which is too large for a result")
    if not data.strip():
        raise BenchmarkError("it is empty")
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise BenchmarkError(f"not JSON (line {error.lineno}, column {error.colno})") from None
    except (ValueError, RecursionError):
        raise BenchmarkError("not JSON") from None


def _check_finite(value: object) -> None:
    """NaN is neither above nor below a baseline, so it would pass every comparison."""
    if isinstance(value, float) and not math.isfinite(value):
        raise BenchmarkError(f"{json.dumps(value)} is not a figure")
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            _check_finite(each)


def _what_else(document: object) -> str:
    if isinstance(document, dict) and "error" in document:
        return plain(f"that benchmark could not run: {document['error']}")
    if isinstance(document, dict) and "publishRate" in document:
        return "in OMB's format; give the result that `bench run --out` writes"
    return "not a benchmark result; give the file that `bench run --out` writes"
