"""Rolls what was observed up into a StreamCluster's conditions."""

from collections.abc import Callable, Iterable

from streamcluster_broker.status import BrokerStatus
from streamcluster_operator.cluster.broker import STARTING, Broker
from streamcluster_operator.resources.conditions import Finding


def findings(
    brokers: tuple[Broker, ...],
    up_to_date: Finding,
    storage_class: Finding,
    *,
    require_isolation: bool,
) -> dict[str, Finding]:
    hardware = {
        "CPUsPinned": _from_reports(brokers, "Pinned", "NotPinned", _cpus),
        "LocalStorage": _from_reports(brokers, "Local", "NotLocal", _disk),
    }
    return {
        "Ready": _ready(brokers, up_to_date, hardware if require_isolation else {}),
        "UpToDate": up_to_date,
        **hardware,
        "StorageClassSuitable": storage_class,
    }


def _ready(
    brokers: tuple[Broker, ...], up_to_date: Finding, required: dict[str, Finding]
) -> Finding:
    troubles = [broker.trouble() for broker in brokers if not broker.ready]
    if troubles:
        # Brokers wait for one that cannot run, so that one is the cause.
        troubles.sort(key=lambda trouble: trouble.reason == STARTING)
        nothing_made = not any(broker.pod or broker.warning for broker in brokers)
        if nothing_made and not up_to_date.holds:
            return up_to_date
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
