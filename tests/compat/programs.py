"""Runs kcat, Kafka's tools and our Java program against a cluster."""

import subprocess
from pathlib import Path

from tests.harness.tools import require
from tools import kafka

_JAVA_CLIENT = Path(__file__).with_name("JavaClient.java")


def run(command, stdin="", *, succeeds=True):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
    assert (done.returncode == 0) == succeeds, f"{command[-8:]}\n{done.stdout}\n{done.stderr}"
    return done.stdout if succeeds else done.stdout + done.stderr


class Programs:
    def __init__(self, bootstrap):
        self._bootstrap = bootstrap

    def kcat(self, *args, lines=()):
        command = [require("kcat"), "-q", "-b", self._bootstrap, *args]
        return run(command, "".join(f"{line}\n" for line in lines)).splitlines()

    def tool(self, name, *args, succeeds=True):
        require("java", "mvn")
        command = kafka.tool_command(name, "--bootstrap-server", self._bootstrap, *args)
        return run(command, succeeds=succeeds)

    def java(self, *args, lines=(), succeeds=True):
        require("java", "javac", "mvn")
        flags = ["-XX:TieredStopAtLevel=1"]
        command = kafka.java_command(str(_JAVA_CLIENT), self._bootstrap, *args, flags=flags)
        return run(command, "".join(f"{line}\n" for line in lines), succeeds=succeeds).splitlines()
