"""One broker as the operator sees it: its objects, and what it and the cluster say of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from streamcluster_broker.status import BrokerStatus, BrokerView
from streamcluster_operator.cluster.claim import Claim
from streamcluster_operator.cluster.layout import Layout
from streamcluster_operator.cluster.names import CONTAINER, SHARDS_ANNOTATION
from streamcluster_operator.kinds import annotation, condition_of, holds, is_terminating
from streamcluster_operator.pods import Trouble, is_running, trouble_of
from streamcluster_operator.resources.cluster import RESTART_ANNOTATION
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
    # None if it is not registered, or there is no view.
    view: BrokerView | None = None
    claim: Claim | None = None
    service: Manifest | None = None
    # Its pod's node exists, and has this zone.
    placed: bool = False
    zone: str | None = None
    # That node's, by their type.
    node_addresses: Mapping[str, str] = field(default_factory=dict)
    # The one that it showed with its report, in PEM.
    certificate: str = ""

    @cached_property
    def layout(self) -> Layout:
        return Layout.of_pod(self.pod) if self.pod else Layout(doors=())

    @property
    def node(self) -> str:
        return str(self.pod["spec"].get("nodeName", "")) if self.pod else ""

    @property
    def image(self) -> str | None:
        containers = self.pod["spec"]["containers"] if self.pod else ()
        return next((each["image"] for each in containers if each["name"] == CONTAINER), None)

    @property
    def shards(self) -> int:
        count = annotation(self.pod, SHARDS_ANNOTATION) if self.pod else ""
        return int(count) if count.isdecimal() else 1

    @property
    def live(self) -> bool:
        return self.view is not None and self.view.live

    @property
    def catching_up(self) -> int:
        return self.view.catching_up if self.view else 0

    @property
    def lost(self) -> str:
        """The proof that its node is gone. None counts while the broker itself shows otherwise."""
        return self.claim.lost if self.claim and not self.live and not self.report else ""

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

    @property
    def ready_since(self) -> datetime | None:
        since = condition_of(self.pod or {}, "Ready").get("lastTransitionTime")
        return datetime.fromisoformat(since) if since and self.ready else None

    def is_overdue(self, now: datetime) -> bool:
        """Its pod has outlasted the time that it was given to stop."""
        deadline = self.pod["metadata"].get("deletionTimestamp") if self.pod else None
        return bool(deadline and datetime.fromisoformat(deadline) < now)

    def is_due(self, revision: str | None) -> bool:
        """For a restart: its pod is of another revision, or asks for one."""
        if self.pod is None or self.terminating:
            return False
        metadata = self.pod["metadata"]
        asks = RESTART_ANNOTATION in metadata.get("annotations", {})
        return asks or metadata["labels"].get("controller-revision-hash") != revision

    def trouble(self) -> Trouble:
        """Why it is not ready."""
        if self.lost:
            return Trouble("NodeLost", f"{self.name} has lost its node: {self.lost}")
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
