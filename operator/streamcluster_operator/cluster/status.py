"""Rolls what was observed up into a StreamCluster's conditions."""

from collections.abc import Callable, Iterable, Iterator

from streamcluster_broker.status import BrokerStatus
from streamcluster_operator.cluster.broker import STARTING, Broker
from streamcluster_operator.cluster.observed import Observed, first_of
from streamcluster_operator.cluster.plans.growth import is_too_small
from streamcluster_operator.cluster.safety import why_none_may_stop
from streamcluster_operator.resources.cluster import PAUSED_ANNOTATION
from streamcluster_operator.resources.conditions import Condition, Finding
from streamcluster_operator.resources.model import Manifest

CERTIFICATES, LISTENERS = "CertificatesValid", "ListenersReady"
# What UpToDate says of a paused cluster.
PAUSED = Finding(
    None,
    "Paused",
    f"{PAUSED_ANNOTATION} is true, so nothing is changed, not even the disruption budget",
)
# Reasons of UpToDate that time alone will not end.
_NEEDS_A_PERSON = (
    "ApplyRefused",
    "AuthorityUnreadable",
    "CannotEmptyBroker",
    "CertificateExpired",
    "EtcdSecretUnusable",
    "FormatNotSupported",
    "InvalidSpec",
    "NameMissing",
    "NodeLost",
    "NoDefaultStorageClass",
    "SecretMissing",
    "SecretUnreadable",
    "StepRefused",
    "StorageClassNotFound",
)


def findings(
    given: Manifest, observed: Observed, up_to_date: Finding, storage_class: Finding
) -> dict[str, Finding]:
    """`given` is the spec as it stands, valid or not."""
    brokers = observed.brokers
    hardware = {
        "CPUsPinned": _from_reports(brokers, "Pinned", "NotPinned", _cpus),
        "LocalStorage": _from_reports(brokers, "Local", "NotLocal", _disk),
    }
    running = Finding(False, "Reconciling", "the operator acts on this cluster")
    return {
        "Ready": _ready(brokers, up_to_date, hardware if given["isolation"] == "Required" else {}),
        "UpToDate": up_to_date,
        "InSync": _in_sync(observed),
        "VolumesAvailable": _volumes_available(brokers),
        "VolumesSized": _volumes_sized(observed, str(given["storage"]["size"])),
        **hardware,
        "StorageClassSuitable": storage_class,
        "Paused": PAUSED._replace(holds=True) if up_to_date is PAUSED else running,
    }


def news(
    found: dict[str, Finding], previous: Iterable[Condition], *, acted: bool
) -> Iterator[tuple[Finding, bool]]:
    """What deserves an Event, and whether that is a warning. A step has had its own."""
    before = {condition.type: condition.reason for condition in previous}
    changed = {name: each for name, each in found.items() if before.get(name) != each.reason}
    for name in ("VolumesAvailable", "VolumesSized"):
        if name in changed and changed[name].holds is False:
            yield changed[name], changed[name].reason != "Resizing"
    if (certificates := changed.get(CERTIFICATES)) and certificates != found["UpToDate"]:
        yield certificates, not certificates.holds
    if "UpToDate" in changed and not acted and changed["UpToDate"].reason != "Applying":
        yield changed["UpToDate"], changed["UpToDate"].reason in _NEEDS_A_PERSON


def _in_sync(observed: Observed) -> Finding:
    if observed.view is None:
        return Finding(None, "NoView", observed.no_view)
    if observed.view.offline.count:
        return Finding(False, "PartitionsOffline", first_of(observed.view.offline, "has no leader"))
    if obstacle := why_none_may_stop(observed):
        return Finding(False, "BrokerNotInSync", obstacle)
    return Finding(True, "InSync", "every replica is in sync, so one broker may be evicted")


def _volumes_available(brokers: tuple[Broker, ...]) -> Finding:
    if lost := [broker.trouble().message for broker in brokers if broker.lost]:
        return Finding(False, "NodeLost", _join(lost))
    return Finding(True, "NoNodeLost", "no broker's node is known to be gone")


def _volumes_sized(observed: Observed, size: str) -> Finding:
    claims = [each.claim for each in observed.brokers if each.claim]
    if not (small := [claim for claim in claims if is_too_small(claim, size)]):
        return Finding(True, "LargeEnough", f"no volume is smaller than {size}")
    sizes = ", ".join(f"{claim.name} has {claim.capacity}" for claim in small)
    if not observed.may_expand:
        message = f"the StorageClass cannot expand volumes to {size}, so replace them: {sizes}"
        return Finding(False, "ExpansionNotSupported", message)
    notes = (
        condition["message"]
        for claim in small
        for condition in claim.manifest["status"].get("conditions", ())
        if condition.get("message")
    )
    message = f"waiting for the storage driver to reach {size}: {sizes}"
    return Finding(False, "Resizing", _join([message, *dict.fromkeys(notes)]))


def _ready(
    brokers: tuple[Broker, ...], up_to_date: Finding, required: dict[str, Finding]
) -> Finding:
    troubles = [broker.trouble() for broker in brokers if not broker.ready]
    if troubles:
        # Brokers wait for one that cannot run, so that one is the cause.
        troubles.sort(key=lambda trouble: trouble.reason == STARTING)
        nothing_made = not any(broker.pod or broker.warning for broker in brokers)
        if nothing_made and up_to_date.reason != "WaitingForBroker":
            return up_to_date._replace(holds=False)
        return Finding(False, troubles[0].reason, _join(each.message for each in troubles))
    for name, finding in required.items():
        if not finding.holds:
            message = f"isolation is Required, but {name} does not hold: {finding.message}"
            return Finding(False, finding.reason, message)
    warnings = [
        f"{each.name}: {each.report.reason}"
        for each in brokers
        if each.report and each.report.reason
    ]
    return Finding(True, "BrokersReady", _join([f"{len(brokers)} broker(s) are ready", *warnings]))


def _cpus(report: BrokerStatus) -> tuple[bool, str]:
    return report.cpu.pinned, report.cpu.reason


def _disk(report: BrokerStatus) -> tuple[bool, str]:
    return report.disk.local, report.disk.reason


def _from_reports(
    brokers: tuple[Broker, ...],
    reason_if_true: str,
    reason_if_false: str,
    read: Callable[[BrokerStatus], tuple[bool, str]],
) -> Finding:
    """True only if every broker says so, and False as soon as one says no."""
    answers = {broker.name: read(broker.report) for broker in brokers if broker.report}
    if noes := [f"{name}: {why}" for name, (yes, why) in answers.items() if not yes]:
        return Finding(False, reason_if_false, _join(noes))
    if silent := [each for each in brokers if each.report is None]:
        causes = (f"{each.name} {each.silence or 'is not running'}" for each in silent)
        return Finding(None, "NoReport", _join(causes))
    return Finding(
        True, reason_if_true, _join(f"{name}: {why}" for name, (_, why) in answers.items())
    )


def _join(messages: Iterable[str]) -> str:
    return "; ".join(message.rstrip(". ") for message in messages)
