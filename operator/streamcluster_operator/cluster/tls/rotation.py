"""The next keyring, from the last one, what was observed and the time.

A new authority is published first. Brokers go over to it after the trust delay, and the old one
leaves the bundle one more delay after the last of them has been seen to do so.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from streamcluster_operator.certificates import KeyPair, issue, new_authority
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.cluster.tls.keyring import Anchor, Keyring
from streamcluster_operator.cluster.tls.supplied import Supplied
from streamcluster_operator.resources.conditions import timestamp
from streamcluster_operator.resources.security import Tls

# Rather than serve an expired certificate, the switch comes early by this much.
_LAST_CALL = timedelta(minutes=10)
_MOST_SUPERSEDED = 16
# A common name has at most 64 characters.
_NAME_ROOM = 32


class Situation(NamedTuple):
    now: datetime
    cluster: str
    settings: Tls
    # Those that the operator's own certificate must hold.
    hosts: tuple[str, ...]
    # The user's certificate, if they name one and it can be used.
    supplied: Supplied | None = None
    # The bundle in the ConfigMap; None if there is none.
    published: str | None = None
    # What each pod with TLS has shown the operator; empty for one that is silent.
    served: tuple[str, ...] = ()
    # The values of the two annotations.
    renew: str = ""
    replace_ca: str = ""

    @property
    def delay(self) -> timedelta:
        return timedelta(seconds=self.settings.trust_delay_seconds)


def advance(ring: Keyring, seen: Situation) -> Keyring:
    """It comes back equal unless something is due."""
    ring = _with_client_authority(ring, seen)
    ring = _with_successor(ring, seen)
    ring = _with_anchors(ring, seen)
    due = switch_time(ring, seen)
    if ring.serving is None or _target(ring, seen) == ring.root or (due and due <= seen.now):
        ring = _switched(ring, seen)
    return _renewed(ring, seen)


def is_changing_authority(ring: Keyring, seen: Situation) -> bool:
    return ring.serving is not None and _target(ring, seen) != ring.root


def switch_time(ring: Keyring, seen: Situation) -> datetime | None:
    """None unless a new authority has been published, and brokers are still to go over to it."""
    target = _target(ring, seen)
    published = next((each.published for each in ring.anchors if each.certificate == target), None)
    if ring.serving is None or target == ring.root or published is None:
        return None
    last_call = pem.expiry((ring.authority or ring.serving).certificate) - _LAST_CALL
    return min(published + seen.delay, last_call)


def _target(ring: Keyring, seen: Situation) -> str:
    """The anchor that brokers are to have."""
    if seen.supplied:
        return seen.supplied.root
    return ring.successor.certificate if ring.successor else ring.root


def _new_authority(seen: Situation, role: str) -> KeyPair:
    # Some clients keep one authority for each name.
    name = f"{seen.cluster[:_NAME_ROOM]} {role} {timestamp(seen.now)}"
    return new_authority(name, seen.now, timedelta(days=seen.settings.authority_days))


def _with_client_authority(ring: Keyring, seen: Situation) -> Keyring:
    kept = tuple(
        each for each in ring.client_authorities if pem.expiry(each.certificate) > seen.now
    )
    if not kept or pem.is_ageing(kept[-1].certificate, seen.now):
        kept += (_new_authority(seen, "clients"),)
    return replace(ring, client_authorities=kept)


def _with_successor(ring: Keyring, seen: Situation) -> Keyring:
    is_asked = seen.replace_ca not in ("", ring.replaced_for)
    ring = replace(ring, replaced_for=seen.replace_ca or ring.replaced_for)
    if seen.settings.secret_name:
        return replace(ring, successor=None)
    newest = ring.successor or ring.authority
    if is_asked or newest is None or pem.is_ageing(newest.certificate, seen.now):
        return replace(ring, successor=_new_authority(seen, "brokers"))
    return ring


def _with_anchors(ring: Keyring, seen: Situation) -> Keyring:
    needed = {ring.root} if ring.serving else set()
    if seen.supplied or ring.successor:
        needed.add(_target(ring, seen))
    new = needed - {each.certificate for each in ring.anchors}
    is_taken_up = all(each == ring.certificate for each in seen.served)
    anchors = []
    for anchor in (*ring.anchors, *map(Anchor, sorted(new))):
        is_published = seen.published is not None and anchor.certificate in seen.published
        published = anchor.published or (seen.now if is_published else None)
        retired = anchor.retired or (seen.now if is_taken_up else None)
        if anchor.certificate in needed:
            anchors.append(Anchor(anchor.certificate, published))
        elif retired is None or seen.now < retired + seen.delay:
            anchors.append(Anchor(anchor.certificate, published, retired))
    return replace(ring, anchors=tuple(anchors), superseded=() if is_taken_up else ring.superseded)


def _switched(ring: Keyring, seen: Situation) -> Keyring:
    if seen.supplied:
        ring = replace(ring, authority=None, root=seen.supplied.root)
        return _serving(ring, seen.supplied.pair, seen)
    if successor := ring.successor:
        ring = replace(ring, authority=successor, root=successor.certificate, successor=None)
        return _issued(ring, successor, seen)
    return ring


def _renewed(ring: Keyring, seen: Situation) -> Keyring:
    if ring.authority is None or ring.serving is None:
        return replace(ring, renewed_for=seen.renew or ring.renewed_for)
    current, last_day = ring.serving.certificate, pem.expiry(ring.authority.certificate)
    is_asked = seen.renew not in ("", ring.renewed_for)
    is_old = pem.is_ageing(current, seen.now) and pem.expiry(current) < last_day
    is_due = is_asked or is_old or pem.lacking(current, seen.hosts)
    return _issued(ring, ring.authority, seen) if is_due and seen.now < last_day else ring


def _issued(ring: Keyring, authority: KeyPair, seen: Situation) -> Keyring:
    lifetime = timedelta(days=seen.settings.certificate_days)
    pair = issue(authority, seen.cluster, seen.now, lifetime, seen.hosts)
    return _serving(replace(ring, renewed_for=seen.renew or ring.renewed_for), pair, seen)


def _serving(ring: Keyring, pair: KeyPair, seen: Situation) -> Keyring:
    if pair == ring.serving:
        return ring
    # Those in use come first, so that a kubelet that is stuck does not lock the operator out.
    earlier = sorted(ring.issued, key=lambda each: each not in seen.served)
    return replace(ring, serving=pair, superseded=tuple(earlier[:_MOST_SUPERSEDED]))
