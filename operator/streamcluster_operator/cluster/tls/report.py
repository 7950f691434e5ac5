"""What the status says of a cluster's certificates."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.cluster.tls.keyring import Keyring
from streamcluster_operator.cluster.tls.rotation import (
    Situation,
    is_changing_authority,
    switch_time,
)
from streamcluster_operator.resources.conditions import Finding, timestamp
from streamcluster_operator.resources.security import TlsStatus

_MOST_NAMES = 5
_TAKING_UP = "TakingUp"
_SOON = timedelta(minutes=2)


def name_missing(whose: str, hosts: Sequence[str]) -> Finding:
    more = f" and {len(hosts) - _MOST_NAMES} more" if len(hosts) > _MOST_NAMES else ""
    return Finding(False, "NameMissing", f"{whose} lacks {', '.join(hosts[:_MOST_NAMES])}{more}")


def _in_use(ring: Keyring, seen: Situation) -> list[str]:
    return [each for each in (ring.certificate, *seen.served) if each]


def validity(ring: Keyring, seen: Situation, fault: Finding | None) -> Finding:
    """`fault` is what is wrong with the user's Secret."""
    if ring.serving is None:
        assert fault
        return fault
    ends = min(map(pem.expiry, _in_use(ring, seen)))
    if ends <= seen.now:
        expired = f"a broker's certificate expired at {timestamp(ends)}"
        cause = fault.message if fault else "its kubelet has yet to bring the new one"
        return Finding(False, "CertificateExpired", f"{expired}; {cause}")
    if fault:
        kept = f"the brokers' certificate lasts until {timestamp(ends)}"
        return fault._replace(message=f"{fault.message}; {kept}")
    if is_changing_authority(ring, seen):
        due = switch_time(ring, seen)
        when = f"at {timestamp(due)}" if due else "once it has been published"
        return Finding(True, "PublishingAuthority", f"brokers go over to a new authority {when}")
    if behind := sum(each not in ("", ring.certificate) for each in seen.served):
        message = f"{behind} broker(s) wait for their kubelets to bring the new certificate"
        return Finding(True, _TAKING_UP, message)
    if len(ring.anchors) > 1:
        left = [each.retired + seen.delay for each in ring.anchors if each.retired]
        when = f"at {timestamp(max(left))}" if left else "once every broker answers"
        return Finding(True, "RetiringAuthority", f"the old authority leaves the bundle {when}")
    return Finding(True, "Valid", f"the brokers' certificate lasts until {timestamp(ends)}")


def is_imminent(finding: Finding | None, status: TlsStatus | None, now: datetime) -> bool:
    """Something is about to happen that no watch would tell of."""
    if status and status.switch_time and datetime.fromisoformat(status.switch_time) < now + _SOON:
        return True
    return finding is not None and finding.reason == _TAKING_UP


def tls_status(named: Names, ring: Keyring, seen: Situation) -> TlsStatus | None:
    if ring.serving is None:
        return None
    due = switch_time(ring, seen)
    clients = ring.client_authority(seen.now).certificate
    return TlsStatus(
        ca_bundle=named.bundle,
        certificate_expiry=timestamp(min(map(pem.expiry, _in_use(ring, seen)))),
        authority_expiry=timestamp(pem.expiry(ring.root)) if ring.root else None,
        clients_authority_expiry=timestamp(pem.expiry(clients)),
        switch_time=timestamp(due) if due else None,
    )
