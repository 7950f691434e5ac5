"""Carries a step out. Each write names the very object that was observed."""

from streamcluster_operator.cluster.names import EMPTIED_ANNOTATION
from streamcluster_operator.cluster.observe import Sighting
from streamcluster_operator.cluster.observed import Action, Step
from streamcluster_operator.kube import Kube
from streamcluster_operator.resources.cluster import ClusterSpec


async def act(kube: Kube, spec: ClusterSpec, sighting: Sighting, step: Step) -> None:
    """Raises RefusedError or AdminError if Kubernetes or the broker says no."""
    live, admin, broker = sighting.stateful_set, sighting.admin, step.broker
    pod = broker.pod if broker else None
    claim = broker.claim.manifest if broker and broker.claim else None
    match step.action:
        case Action.SET_INTENT if admin and step.intent:
            await admin.set_intent(step.intent)
        case Action.FORGET if admin and broker:
            await admin.forget(broker.id)
        case Action.EVICT_POD if pod:
            await kube.evict(pod)
        case Action.DELETE_POD if pod:
            await kube.delete(pod)
        case Action.FORCE_DELETE_POD if pod:
            await kube.delete(pod, gracePeriodSeconds=0)
        case Action.SHRINK if live and broker:
            await kube.merge(live, {"spec": {"replicas": broker.id}})
        case Action.RENEW_STATEFUL_SET if live:
            await kube.delete(live, propagationPolicy="Orphan")
        case Action.DELETE_SERVICE if broker and broker.service:
            await kube.delete(broker.service)
        case Action.DELETE_CLAIM if claim:
            await kube.delete(claim)
        case Action.MARK_CLAIM_EMPTIED if claim:
            await kube.merge(claim, {"metadata": {"annotations": {EMPTIED_ANNOTATION: "true"}}})
        case Action.GROW_CLAIM if claim:
            resources = {"requests": {"storage": spec.storage.size}}
            await kube.merge(claim, {"spec": {"resources": resources}})
        case _:
            raise AssertionError(f"{step.action} lacks its object")
