"""The Java and Go programs of these tests, each built once into `.cache/`.

`python -m tests.compat.builds` fetches and builds ahead all that the short tests need.
"""

import hashlib
import os
import subprocess
from pathlib import Path

from tests.harness.tools import require
from tools import kafka
from tools.cache import cached

HERE = Path(__file__).parent

OLD_JAVA_CLIENT = kafka.Bundle("kafka-clients", "3.9.1")
STREAMS = kafka.Bundle("kafka-streams")
# The newest release whose connectors could be had from Maven.
CONNECT = kafka.Bundle("kafka-connect", "4.3.1")


def run(command, stdin="", **options):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command[-8:]}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def _digest(files):
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:12]


def java(main, *args, bundle=kafka.BROKER_AND_TOOLS, log_level="WARN"):
    """The command that runs a class: one of Kafka's by its full name, or one of `java/`."""
    require("java", "javac", "mvn")
    classes = kafka.classpath(bundle)
    if "." not in main:
        source = HERE / "java" / f"{main}.java"
        javac = ["javac", *(f"-J{flag}" for flag in kafka.QUICK_START), "-proc:none", source]
        name = f"{main}-{bundle.version}-{_digest([source])}"
        built = cached(name, lambda folder: run([*javac, "-cp", classes, "-d", folder]))
        classes = f"{built}{os.pathsep}{classes}"
    flags = ["-Xmx512M", *kafka.QUICK_START]
    return kafka.java_command(main, *args, flags=flags, log_level=log_level, classes=classes)


def franz(*args):
    """The command that runs the program of `franz/`."""
    source = HERE / "franz"
    # Without optimizing, a cold build takes about half as long.
    build = [require("go"), "build", "-buildvcs=false", "-gcflags=all=-N -l", "-o"]
    built = cached(
        f"franz-{_digest(source.iterdir())}",
        lambda folder: run([*build, folder], cwd=source, env={**os.environ, "CGO_ENABLED": "0"}),
    )
    return [str(built / "franz"), *args]


if __name__ == "__main__":
    java("ToolHost")
    java("JavaClient")
    java("JavaClient", bundle=OLD_JAVA_CLIENT)
    franz()
