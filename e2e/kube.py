"""kubectl and helm, as a user runs them."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import yaml

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
CHART = ROOT / "charts" / "streamcluster"
PATIENCE_SECONDS = 180

Manifest = dict[str, Any]
T = TypeVar("T")


class CommandError(AssertionError):
    pass


def run(*command: object, stdin: str | None = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        raise CommandError(done.stderr + done.stdout)
    return done.stdout


def eventually(check: Callable[[], T], seconds: float = PATIENCE_SECONDS) -> T:
    """Repeats `check` until it neither fails an assertion nor returns False."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = check()
            assert result is not False
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(1)


def example(name: str, **spec: object) -> Manifest:
    manifest = yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())
    manifest["spec"] |= spec
    return manifest


def named(manifest: Manifest, name: str) -> Manifest:
    return manifest | {"metadata": {"name": name}}


class Namespace:
    def __init__(self, name: str) -> None:
        self.name = name

    def create(self) -> "Namespace":
        self.kubectl("create", "namespace", self.name)
        self.kubectl(
            "label", "namespace", self.name, "pod-security.kubernetes.io/enforce=restricted"
        )
        eventually(lambda: self.get("serviceaccount/default"))
        return self

    def kubectl(self, *arguments: object, stdin: str | None = None) -> str:
        return run("kubectl", "--namespace", self.name, *arguments, stdin=stdin)

    def helm(self, *arguments: object, values: Manifest | None = None) -> str:
        given = () if values is None else ("--values", "-")
        return run("helm", "--namespace", self.name, *arguments, *given, stdin=json.dumps(values))

    def apply(self, *manifests: Manifest, dry_run: bool = False) -> str:
        options = ("--dry-run=server",) if dry_run else ()
        return self.kubectl("apply", *options, "-f", "-", stdin=yaml.safe_dump_all(manifests))

    def patch(self, what: str, **spec: object) -> None:
        self.kubectl("patch", what, "--type=merge", "--patch", json.dumps({"spec": spec}))

    def get(self, what: str, *options: str) -> Manifest:
        return json.loads(self.kubectl("get", what, *options, "--output=json"))

    def names(self, kinds: str) -> list[str]:
        return self.kubectl("get", kinds, "--output=name").split()

    def brokers(self) -> list[Manifest]:
        return self.get("pods", "--selector=streamcluster.io/cluster")["items"]

    def broker_uids(self) -> list[str]:
        return [pod["metadata"]["uid"] for pod in self.brokers()]

    def condition(self, what: str, name: str) -> Manifest:
        """Fails unless the status is of the current spec."""
        resource = self.get(what)
        status = resource.get("status", {})
        assert status.get("observedGeneration") == resource["metadata"]["generation"]
        return next(each for each in status["conditions"] if each["type"] == name)

    def await_condition(
        self, what: str, name: str, status: str = "True", reason: str = "", saying: str = ""
    ) -> str:
        """Returns the condition's message."""

        def check() -> str:
            found = self.condition(what, name)
            assert found["status"] == status, found
            assert reason in ("", found["reason"]), found
            assert saying in found["message"], found
            return found["message"]

        return eventually(check)

    def await_log(self, what: str, text: str) -> None:
        eventually(lambda: text in self.kubectl("logs", what))

    def describe(self) -> str:
        """What a person would look at after a failure."""
        parts = [
            self.kubectl("get", "streams,pods,pvc,jobs,pdb", "--output=wide"),
            self.kubectl("get", "events", "--field-selector=type=Warning"),
        ]
        for pod in self.names("pods"):
            try:
                parts.append(f"--- {pod}\n{self.kubectl('logs', '--tail=40', pod)}")
            except CommandError as error:
                parts.append(f"--- {pod}\n{error}")
        return "\n".join(parts)
