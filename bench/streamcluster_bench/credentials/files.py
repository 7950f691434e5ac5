"""Reads and writes credentials: a folder like a StreamUser's Secret, or a file of properties."""

import json
import re
from pathlib import Path

import javaproperties

from streamcluster_bench.credentials import Credentials
from streamcluster_bench.credentials import properties as names
from streamcluster_bench.credentials.layout import BOOTSTRAP, CA_FILE, FILES, JAVA_FILE
from streamcluster_bench.credentials.properties import Properties, anchored, read_file
from streamcluster_bench.errors import BenchmarkError


def read_properties(path: Path) -> Properties:
    found = _from_folder(path) if path.is_dir() else _from_file(path)
    if not any(name.startswith(("security.", "sasl.", "ssl.")) for name in found):
        wanted = f"files such as username, password and {CA_FILE}" if path.is_dir() else ""
        raise BenchmarkError(
            f"{path} holds no credentials; expected {wanted or f'lines like {names.PROTOCOL}=SSL'}"
        )
    return found


def read_text(path: Path) -> str:
    try:
        content = read_file(path)
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise BenchmarkError(f"cannot read {path}: {str(error.strerror).lower()}") from None
    except UnicodeDecodeError:
        raise BenchmarkError(
            f"{path} is not text in UTF-8; a JKS or PKCS #12 store cannot be used"
        ) from None


def _from_file(path: Path) -> Properties:
    try:
        lines = javaproperties.loads(read_text(path), object_pairs_hook=list)
    except ValueError:
        raise BenchmarkError(f"{path} has an invalid \\u escape") from None
    return anchored({name: value.strip() for name, value in lines}, path.parent)


def _from_folder(folder: Path) -> Properties:
    found = {}
    for file, name in FILES.items():
        text = read_text(folder / file) if (folder / file).exists() else ""
        # A password may begin or end with a space, but an editor adds the line break.
        if value := text.rstrip("\r\n") if name == names.PASSWORD else text.strip():
            found[name] = value
    if found.keys() & {names.PASSWORD, names.KEY} or not (folder / JAVA_FILE).exists():
        return found
    return _from_file(folder / JAVA_FILE) | found


def folder_contents(credentials: Credentials, bootstrap: str) -> dict[str, str]:
    """By the name of each file."""
    values = {BOOTSTRAP: bootstrap} | credentials.for_librdkafka()
    contents = {file: str(values[name]) for file, name in FILES.items() if name in values}
    return contents | {JAVA_FILE: java_file({BOOTSTRAP: bootstrap} | credentials.for_java())}


def java_file(settings: dict[str, object]) -> str:
    return "".join(f"{name}={_escaped(str(value))}\n" for name, value in settings.items())


def _escaped(value: str) -> str:
    """The library also escapes what is special only in a name, which is hard to read."""
    return re.sub(r"(\\\\)|(?!^)\\([ :=#!])", lambda e: e[2] or e[0], javaproperties.escape(value))
