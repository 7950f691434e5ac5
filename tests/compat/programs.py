"""Runs kcat, Kafka's tools and other programs against a cluster."""

import base64
import subprocess

from tests.compat.builds import run
from tests.harness.cluster import wait_until
from tests.harness.tools import require
from tools.kafka import TOOLS


class Servant:
    """A program that answers each line of words with a line: `ok` and words, or what went wrong.

    Words are separated by tabs. Its standard error goes to the test's.
    """

    def __init__(self, command):
        self._command = command
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._process:
            with self._process:
                self._process.kill()
            self._process = None

    def ask(self, *words):
        self._process = self._process or subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        try:
            print(*words, sep="\t", file=self._process.stdin, flush=True)
            status, *answer = self._process.stdout.readline().removesuffix("\n").split("\t")
        except BaseException:
            # A test that timed out must not leave its answer for the next one.
            self.__exit__()
            raise
        assert status == "ok", f"{words[:6]}: {status or 'the program ended'}"
        return answer


class Service:
    """A program that runs inside a `with` block, and whose log is shown if that fails."""

    def __init__(self, command, log):
        self._command = command
        self._log = log

    def __enter__(self):
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(f"--- {self._log}\n{self.output[-8000:]}")

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def wait_until(self, condition, what):
        """Gives up at once if the program ends."""

        def holds():
            assert self._process.poll() is None, f"the program ended before {what}"
            return condition()

        return wait_until(holds, what, timeout=300)


class Programs:
    def __init__(self, bootstrap, tool_host):
        self._bootstrap = bootstrap
        self._tool_host = tool_host

    def kcat(self, *args, lines=()):
        command = [require("kcat"), "-q", "-b", self._bootstrap, *args]
        return run(command, "".join(f"{line}\n" for line in lines), timeout=300).splitlines()

    def tool(self, name, *args, succeeds=True):
        code, *streams = self._tool_host.ask(
            TOOLS[name], "--bootstrap-server", self._bootstrap, *args
        )
        out, err = (base64.b64decode(stream).decode() for stream in streams)
        assert (code == "0") == succeeds, f"{name} {args}\n{out}\n{err}"
        return out if succeeds else out + err
