"""Which listener a benchmark uses, and how its pods learn the way in. The operator reads no
Secret for it: the kubelet mounts that."""

from streamcluster_bench.credentials.layout import CA_FILE, FILES, JAVA_FILE
from streamcluster_bench.credentials.properties import MECHANISM, PROTOCOL
from streamcluster_operator.benchmark.needs import WAITING_FOR_CLUSTER
from streamcluster_operator.benchmark.standing import Standing, failed
from streamcluster_operator.benchmark.workload import Workload
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.benchmark import StreamBenchmarkSpec
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.listeners import Listener, ListenerStatus
from streamcluster_operator.resources.model import Manifest, parse

_SECRET_MOUNT = "/etc/secrets"
_LISTENER_MOUNT = "/etc/listener"
_ADD_CREDENTIALS = "make a StreamUser, and add spec.credentialsSecret with its name"


def listener_for(
    spec: StreamBenchmarkSpec, cluster: Manifest | None
) -> ListenerStatus | Standing | None:
    """None if the run uses no StreamCluster's brokers, or that does not exist yet."""
    if cluster is None or spec.is_disk:
        return None
    subject = f"StreamCluster {spec.cluster}"
    try:
        wanted = parse(ClusterSpec, cluster["spec"], "spec")
    except ValueError:
        return Standing("Waiting", WAITING_FOR_CLUSTER, f"{subject} has an invalid spec")
    chosen = _choose(spec, wanted, subject)
    if isinstance(chosen, Standing):
        return chosen
    for each in cluster.get("status", {}).get("listeners", ()):
        live = ListenerStatus.model_validate(each, extra="ignore")
        is_as_wanted = (live.tls, live.authentication) == (chosen.has_tls, chosen.method)
        if live.name == chosen.name and is_as_wanted and live.ready and live.bootstrap_servers:
            return live
    message = f"the listener {chosen.name} of {subject} is not ready"
    return Standing("Waiting", WAITING_FOR_CLUSTER, message)


def _choose(spec: StreamBenchmarkSpec, cluster: ClusterSpec, subject: str) -> Listener | Standing:
    has_secret = spec.credentials_secret is not None
    offered = [each for each in cluster.listeners if spec.listener in (None, each.name)]
    if not offered:
        only = ", ".join(each.name for each in cluster.listeners)
        return failed(
            "InvalidSpec", f"spec.listener: {subject} has no {spec.listener}, only {only}"
        )
    fitting = [each for each in offered if (each.method != "none") == has_secret] or offered
    fitting = [each for each in fitting if not each.is_external] or fitting
    first = fitting[0]
    if not has_secret and first.method != "none":
        cause = f"the listener {first.name} of {subject} needs credentials ({first.method})"
        return failed("CredentialsNeeded", f"{cause}; {_ADD_CREDENTIALS}")
    # Whoever names an open listener may have given anonymous clients ACLs.
    is_allowed = spec.listener or "User:ANONYMOUS" in (cluster.super_users or ())
    if not has_secret and cluster.authorization == "acl" and not is_allowed:
        cause = f"{subject} has authorization: acl, so a run needs credentials"
        return failed("CredentialsNeeded", f"{cause}; {_ADD_CREDENTIALS}")
    if len({each.method for each in fitting}) > 1:
        names = ", ".join(each.name for each in fitting)
        cause = f"the listeners {names} of {subject} authenticate in different ways"
        return failed("InvalidSpec", f"{cause}; add spec.listener")
    return first


def annotations(workload: Workload) -> dict[str, str]:
    """The pod sees each as a file of a credentials folder."""
    if not _uses_listener(workload):
        return {}
    listener = workload.listener
    protocol = listener.protocol if listener else "PLAINTEXT"
    mechanism = listener.authentication.upper() if listener and "SASL" in protocol else ""
    return {f"{GROUP}/{PROTOCOL}": protocol, f"{GROUP}/{MECHANISM}": mechanism}


def volumes(workload: Workload) -> dict[str, Manifest]:
    """Credentials folders by their paths. What the cluster says comes last, and so wins."""
    found: dict[str, Manifest] = {}
    if secret := workload.spec.credentials_secret:
        # Only these keys, so that no run can be given a cluster's key or an authority's.
        source = {"secretName": secret, "defaultMode": 0o440, **_items(*FILES, JAVA_FILE)}
        found[f"{_SECRET_MOUNT}/{secret}"] = {"name": "credentials", "secret": source}
    if _uses_listener(workload):
        files = [
            {"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['{GROUP}/{name}']"}}
            for name in (PROTOCOL, MECHANISM)
        ]
        bundle = {"name": Names("", str(workload.spec.cluster)).bundle, **_items(CA_FILE)}
        sources = [{"downwardAPI": {"items": files}}, {"configMap": bundle}]
        found[_LISTENER_MOUNT] = {"name": "listener", "projected": {"sources": sources}}
    return found


def _items(*keys: str) -> Manifest:
    return {"optional": True, "items": [{"key": key, "path": key} for key in keys]}


def _uses_listener(workload: Workload) -> bool:
    return workload.spec.cluster is not None and not workload.spec.is_disk
