"""The operator's own process: installing it, killing it, and what it asked of the API server."""

import json
import os
import re
from pathlib import Path

from e2e.day_two.cluster import is_up
from e2e.kube import CHART, Manifest, Namespace, eventually
from e2e.nodes import on_node

# No scenario touches this node, which also routes the tests' own traffic to Services.
SYSTEM_NODE = "node1"


def values_for(image: str) -> Manifest:
    repository, _, tag = image.rpartition(":")
    return {
        "image": {"repository": repository, "tag": tag},
        "nodeSelector": {"kubernetes.io/hostname": SYSTEM_NODE},
        # On a busy machine, a broker on its node would leave it too little CPU to start in time.
        "resources": {"requests": {"cpu": "800m"}},
    }


class Operator:
    def __init__(self, system: Namespace) -> None:
        self._system = system
        self.kills = 0

    def pod(self) -> Manifest:
        """Fails unless there is just one, and it runs."""
        pods = self._system.get("pods", "--selector=app.kubernetes.io/component=operator")["items"]
        assert len(pods) == 1 and is_up(pods[0]), [pod["status"] for pod in pods]
        return pods[0]

    def await_acting(self) -> None:
        def check() -> None:
            lease = self._system.get("lease/streamcluster-operator")["spec"]
            pod = self.pod()
            assert lease.get("holderIdentity") == pod["metadata"]["name"]
            started = _container(pod)["state"]["running"]["startedAt"]
            assert lease["renewTime"][:19] > started[:19]
            self._task = _container(pod)["containerID"].removeprefix("containerd://")
            self._restarts = _container(pod)["restartCount"]

        eventually(check, 400)

    def upgrade(self, image: str) -> None:
        self._system.helm("upgrade", "streamcluster", CHART, "--wait", values=values_for(image))
        self.await_acting()

    def renew(self) -> None:
        """The kubelet waits longer after each death of a container, but not in a new pod."""
        self.await_acting()
        if self._restarts:
            self._system.kubectl("delete", "pod", self.pod()["metadata"]["name"])
            self.await_acting()

    def kill(self) -> None:
        """At once, so call `await_acting` beforehand; and `await_return` afterwards."""
        _ctr("tasks", "kill", "--signal", "SIGKILL", self._task)
        self.kills += 1

    def await_return(self) -> None:
        restarts = self._restarts
        eventually(lambda: _container(self.pod())["restartCount"] > restarts, 400)
        self.await_acting()

    def memory_mib(self) -> dict[str, float]:
        """VmRSS is what it holds now, and VmHWM the most that it has held."""
        pid = re.search(rf"{self._task}\s+(\d+)", _ctr("tasks", "list"))[1]
        status = on_node(SYSTEM_NODE, "cat", f"/proc/{pid}/status")
        return {name: int(kib) / 1024 for name, kib in re.findall(r"(Vm\w+):\s+(\d+)", status)}

    def requests(self) -> list[Manifest]:
        """All that it has sent, from the API server's audit log."""
        log = Path(os.environ["K8S_TESTBED_DIR"], "logs/audit.log").read_text()
        return [json.loads(line) for line in log.split("\n")[:-1]]


def _container(pod: Manifest) -> Manifest:
    return pod["status"]["containerStatuses"][0]


def _ctr(*arguments: str) -> str:
    return on_node(SYSTEM_NODE, "ctr", "--namespace", "k8s.io", *arguments)
