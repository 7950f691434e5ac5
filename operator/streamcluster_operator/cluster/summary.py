"""A StreamCluster's status. It holds nothing that changes while the cluster is idle."""

from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.observed import Observed
from streamcluster_operator.kinds import Owner
from streamcluster_operator.resources.cluster import BrokerSummary, ClusterStatus


def summary(owner: Owner, observed: Observed, previous: ClusterStatus) -> ClusterStatus:
    """All but the generation, the conditions and the deletion policy."""
    view, brokers = observed.view, observed.brokers
    ids = (each.report.cluster_id for each in brokers if each.report and each.report.ready)
    return ClusterStatus(
        bootstrap_servers=Names(owner.namespace, owner.name).bootstrap_servers,
        cluster_id=view.cluster_id if view else next(ids, previous.cluster_id),
        ready_brokers=sum(broker.ready for broker in brokers),
        replicas=len(brokers),
        selector=",".join(f"{label}={value}" for label, value in owner.selector().items()),
        metadata_format=view.format if view else previous.metadata_format,
        under_replicated_partitions=view.under_replicated if view else None,
        offline_partitions=view.offline.count if view else None,
        brokers=[_of_broker(observed, broker) for broker in brokers],
    )


def _of_broker(observed: Observed, broker: Broker) -> BrokerSummary:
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
    )
