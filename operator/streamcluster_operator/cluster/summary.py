"""A StreamCluster's status. It holds nothing that changes while the cluster is idle."""

from streamcluster_broker.status import DiskReport
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.observed import Observed
from streamcluster_operator.kinds import Owner
from streamcluster_operator.resources.cluster import BrokerSummary, ClusterStatus

# A disk's use is written again only when it has moved by this many points.
_USE_STEP = 2


def summary(owner: Owner, observed: Observed, previous: ClusterStatus) -> ClusterStatus:
    """All but the generation, the conditions and the deletion policy. Listeners are as before."""
    view, brokers = observed.view, observed.brokers
    ids = (each.report.cluster_id for each in brokers if each.report and each.report.ready)
    used = {each.id: each.disk_used_percent for each in previous.brokers}
    return ClusterStatus(
        bootstrap_servers=previous.bootstrap_servers,
        listeners=previous.listeners,
        tls=previous.tls,
        cluster_id=view.cluster_id if view else next(ids, previous.cluster_id),
        ready_brokers=sum(broker.ready for broker in brokers),
        replicas=len(brokers),
        selector=",".join(f"{label}={value}" for label, value in owner.selector().items()),
        metadata_format=view.format if view else previous.metadata_format,
        under_replicated_partitions=view.under_replicated if view else None,
        offline_partitions=view.offline.count if view else None,
        brokers=[_of_broker(observed, broker, used.get(broker.id)) for broker in brokers],
    )


def _of_broker(observed: Observed, broker: Broker, used_before: int | None) -> BrokerSummary:
    view, report = broker.view, broker.report
    current = observed.revision is not None and not broker.is_due(observed.revision)
    return BrokerSummary(
        name=broker.name,
        id=broker.id,
        node=broker.node or None,
        zone=broker.zone,
        ready=broker.ready,
        live=broker.live if observed.view else None,
        controller=observed.view.controller == broker.id if observed.view else None,
        image=broker.image,
        up_to_date=current and broker.pod is not None and not broker.terminating,
        replicas=view.replicas if view else None,
        leaders=view.leaders if view else None,
        catching_up=view.catching_up if view else None,
        pinned=report.cpu.pinned if report else None,
        disk=(report.disk.device or report.disk.file_system or None) if report else None,
        capacity=broker.claim.capacity if broker.claim else None,
        disk_used_percent=_used_percent(report.disk, used_before) if report else None,
    )


def _used_percent(disk: DiskReport, before: int | None) -> int | None:
    if not disk.total_bytes:
        return None
    used = 100 - 100 * disk.free_bytes / disk.total_bytes
    return before if before is not None and abs(used - before) < _USE_STEP else round(used)
