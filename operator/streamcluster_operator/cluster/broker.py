"""One broker as the operator sees it: its pod, and what it says about itself."""

from dataclasses import dataclass

from streamcluster_broker.status import BrokerStatus
from streamcluster_operator.cluster.names import CONTAINER
from streamcluster_operator.kinds import holds, is_terminating
from streamcluster_operator.pods import Trouble, is_running, trouble_of
from streamcluster_operator.resources.model import Manifest

STARTING = "BrokerNotReady"


@dataclass(frozen=True)
class Broker:
    id: int
    name: str
    pod: Manifest | None = None
    report: BrokerStatus | None = None
    # Why a running broker gave no report.
    silence: str = ""
    # The last warning Event of its pod, or of the StatefulSet if it has none.
    warning: str = ""

    @property
    def terminating(self) -> bool:
        return self.pod is not None and is_terminating(self.pod)

    @property
    def running(self) -> bool:
        return self.pod is not None and is_running(self.pod, CONTAINER)

    @property
    def ready(self) -> bool:
        """A ready pod is believed when its admin port is shut to the operator."""
        if self.pod is None or self.terminating or not holds(self.pod, "Ready"):
            return False
        return self.report is None or self.report.ready

    @property
    def may_be_serving(self) -> bool:
        """Its own word counts even if its pod is not ready: the kubelet may be slow or cut off."""
        return self.ready or (self.report is not None and self.report.ready)

    def is_stale(self, revision: str) -> bool:
        if self.pod is None or self.terminating:
            return False
        return bool(self.pod["metadata"]["labels"].get("controller-revision-hash") != revision)

    def trouble(self) -> Trouble:
        """Why it is not ready."""
        if self.pod is None:
            if self.warning:
                return Trouble("PodNotCreated", f"{self.name} cannot be created: {self.warning}")
            return Trouble(STARTING, f"{self.name} has no pod yet")
        if self.terminating:
            return Trouble(STARTING, f"{self.name} is stopping")
        if trouble := trouble_of(self.pod, CONTAINER, self.warning):
            return trouble
        if self.report and self.report.reason:
            return Trouble(STARTING, f"{self.name} is not ready: {self.report.reason}")
        return Trouble(STARTING, f"{self.name} is not ready yet")
