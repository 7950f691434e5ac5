"""Finds Java and a peer's jars, and compiles the helper."""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.launch import Progress
from streamcluster_bench.peers.catalog import SOURCES, Peer

JARS_VARIABLE = "STREAMCLUSTER_PEER_JARS"
_POM = SOURCES / "pom.xml"
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
_COMMON_SOURCES = ("Helper", "Load", "Order", "Payload", "Timings", "Transport")
_COMMON_JARS = ("HdrHistogram", "protobuf-java")
_JAR = re.compile(r"(.+?)-(\d.*)\.jar")


def jdk_program(name: str) -> str:
    home = os.environ.get("JAVA_HOME")
    if found := shutil.which(name, path=Path(home, "bin") if home else None):
        return found
    place = "in JAVA_HOME" if home else "on PATH"
    raise BenchmarkError(f"this driver needs a JDK, 17 or later, but {name} is not {place}")


async def find_jars(peer: Peer, progress: Progress) -> Path:
    if named := os.environ.get(JARS_VARIABLE):
        folder = Path.cwd() / named
        wanted = [*_COMMON_JARS, *filter(None, [peer.library])]
        if absent := [name for name in wanted if name not in versions(folder)]:
            raise BenchmarkError(f"{JARS_VARIABLE}: {folder} has no jar of {', '.join(absent)}")
        return folder
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "streamcluster")
    digest = hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]
    folder = cache / f"{peer.library or 'helper'}-{digest}"
    if not folder.is_dir():
        progress.step(f"Fetching jars with Maven into {folder}")
        try:
            await _fetch(peer, folder)
        except OSError as error:
            raise BenchmarkError(f"cannot keep jars in {cache}: {error.strerror}") from None
    return folder


def versions(jars: Path) -> dict[str, str]:
    names = (_JAR.fullmatch(path.name) for path in sorted(jars.glob("*.jar")))
    return {name[1]: name[2] for name in names if name}


async def compile_helper(peer: Peer, jars: Path, classes: Path) -> None:
    sources = [*(SOURCES / f"{name}.java" for name in _COMMON_SOURCES), *peer.sources]
    command = [jdk_program("javac"), "-J-XX:TieredStopAtLevel=1", "-proc:none", "-source", "17"]
    command += ["-cp", str(jars / "*"), "-d", str(classes), *map(str, sources)]
    await _run(command, "javac, which must be 17 or later, could not compile the helper")


async def _fetch(peer: Peer, folder: Path) -> None:
    maven = shutil.which("mvn")
    if not maven:
        raise BenchmarkError(
            f"this driver fetches its jars with mvn, which is not on PATH; install Maven, or set "
            f"{JARS_VARIABLE} to a folder that holds them"
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        fetched = Path(scratch, "jars")
        command = [maven, "--batch-mode", "--quiet", "--file", str(_POM), _COPY_DEPENDENCIES]
        command += [f"-DoutputDirectory={fetched}", f"-DmarkersDirectory={scratch}"]
        command += ["--activate-profiles", peer.library] if peer.library else []
        await _run(command, "Maven could not fetch the jars")
        _keep(fetched, folder)


def _keep(fetched: Path, folder: Path) -> None:
    if not folder.is_dir():  # another run may have fetched them meanwhile
        fetched.rename(folder)


async def _run(command: list[str], failure: str) -> None:
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        output, _ = await process.communicate()
    finally:
        await end(process)
    if process.returncode:
        lines = output.decode(errors="replace").splitlines()
        cause = next((line for line in lines if "error" in line.lower()), "".join(lines[-1:]))
        raise BenchmarkError(f"{failure}: {cause[:500]}")


async def end(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
