"""A cluster's certificates through time, as pure functions."""

import base64
from datetime import timedelta

import msgspec
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from streamcluster_operator.certificates import KeyPair, issue, new_authority
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.cluster.tls.keyring import KEYRING_FIELD, Keyring
from streamcluster_operator.cluster.tls.report import validity
from streamcluster_operator.cluster.tls.rotation import Situation, advance
from streamcluster_operator.cluster.tls.supplied import Supplied, read_supplied
from streamcluster_operator.resources.security import Tls
from tests.operator.samples import NOW, secret

DAY, HOUR, SECOND = timedelta(days=1), timedelta(hours=1), timedelta(seconds=1)
HOSTS = ("demo-0.shop.svc",)
THEIRS = new_authority("theirs", NOW, 3650 * DAY)


def supplied(authority: KeyPair = THEIRS, life: timedelta = 365 * DAY) -> Supplied:
    return Supplied(issue(authority, "kafka", NOW, life, HOSTS), authority.certificate)


class World:
    """One broker, whose kubelet brings a certificate only when it is told to."""

    def __init__(self, offer: Supplied | None = None, **settings: object) -> None:
        self.seen = Situation(NOW, "demo", Tls(**settings), HOSTS)
        self.ring = Keyring()
        self.supply(offer)
        self.refresh()

    def step(self, later: timedelta = timedelta(), **changes: object) -> Keyring:
        """Passes, until one writes nothing."""
        self.seen = self.seen._replace(now=self.seen.now + later, **changes)
        for _ in range(4):
            ring = advance(self.ring, self.seen)
            stored = Keyring.of(secret(**{KEYRING_FIELD: msgspec.json.encode(ring).decode()}))
            if stored == self.ring:
                return ring
            self.ring, self.seen = stored, self.seen._replace(published=ring.bundle)
            for shown in (ring.certificate, *filter(None, self.seen.served)):
                assert shown in ring.issued
                assert any(self.signs(each.certificate, shown) for each in ring.anchors)
        raise AssertionError("the keyring never settles")

    @staticmethod
    def signs(authority: str, certificate: str) -> bool:
        return not authority or pem.first(certificate).issuer == pem.first(authority).subject

    def supply(self, offer: Supplied | None, later: timedelta = timedelta()) -> Keyring:
        settings = self.seen.settings.model_copy(update={"secret_name": offer and "mine"})
        return self.step(later, settings=settings, supplied=offer)

    def refresh(self) -> Keyring:
        return self.step(served=(self.ring.certificate,))

    def reason(self) -> str:
        return validity(self.ring, self.seen, None).reason


def test_a_certificate_is_renewed_after_two_thirds_of_its_life_and_not_before() -> None:
    world = World()
    first = world.ring
    assert world.step(59 * DAY) == first
    renewed = world.step(DAY)
    assert pem.expiry(renewed.certificate) == NOW + 150 * DAY
    assert (renewed.bundle, world.reason()) == (first.bundle, "TakingUp")
    assert world.refresh().issued == (renewed.certificate,)
    assert world.reason() == "Valid"


def test_a_new_name_or_annotation_renews_once() -> None:
    world = World()
    grown = world.step(hosts=(*HOSTS, "203.0.113.7"))
    assert pem.lacking(grown.certificate, [*HOSTS, "203.0.113.7", "other"]) == ["other"]
    assert world.step(hosts=HOSTS) == grown
    asked = world.step(renew="monday")
    assert asked.certificate != grown.certificate
    assert world.step(renew="") == world.step(renew="monday") == asked


@pytest.mark.parametrize(
    ("start", "change"),
    [
        (None, lambda world: world.step(SECOND, replace_ca="now")),
        (None, lambda world: world.step(244 * DAY)),
        (None, lambda world: world.supply(supplied())),
        (supplied(), lambda world: world.supply(None)),
        (supplied(), lambda world: world.supply(supplied(new_authority("new", NOW, 900 * DAY)))),
    ],
    ids=["asked", "ageing", "to a Secret", "from a Secret", "in a Secret"],
)
def test_an_authority_is_published_then_used_and_the_old_one_dropped_last(start, change) -> None:
    world = World(start, authority_days=365)
    old = world.ring.root
    change(world)
    world.refresh()
    (new,) = (each.certificate for each in world.ring.anchors if each.certificate != old)
    assert (world.step(DAY - SECOND).root, world.reason()) == (old, "PublishingAuthority")
    assert (world.step(SECOND).root, world.reason()) == (new, "TakingUp")
    assert world.step(5 * DAY).bundle == old + new  # the kubelet is stuck
    assert world.step(5 * DAY, served=("",)).bundle == old + new  # the broker is silent
    world.refresh()
    assert (world.step(DAY - SECOND).bundle, world.reason()) == (old + new, "RetiringAuthority")
    assert (world.step(SECOND).bundle, world.reason()) == (new, "Valid")


def test_the_delay_starts_only_when_the_bundle_has_been_seen_in_its_config_map() -> None:
    world = World()
    ring, seen = world.ring, world.seen._replace(replace_ca="now")
    for days in (0, 1, 2, 3):
        ring = advance(ring, seen._replace(now=NOW + days * DAY))
    assert ring.successor and ring.root == world.ring.root


def test_a_change_that_is_taken_back_never_reaches_the_brokers() -> None:
    world = World()
    before = world.ring
    world.supply(supplied())
    world.supply(None, HOUR)
    assert world.step(2 * DAY) == before


def test_the_users_renewal_under_the_same_authority_is_passed_on_at_once() -> None:
    world, renewed = World(supplied()), supplied()
    assert world.supply(renewed).serving == renewed.pair
    assert world.ring.authority is None


def test_the_switch_comes_early_rather_than_serve_an_expired_certificate() -> None:
    world = World(supplied(life=HOUR))
    assert world.supply(None).root == THEIRS.certificate
    assert world.step(timedelta(minutes=50)).authority


def test_an_operator_that_was_away_past_every_expiry_starts_afresh() -> None:
    world = World(authority_days=90)
    ring = world.step(400 * DAY)
    assert world.reason() == "CertificateExpired"
    assert pem.expiry(ring.certificate) > world.seen.now
    assert pem.expiry(ring.client_authority(world.seen.now).certificate) > world.seen.now
    world.refresh()
    assert world.reason() == "RetiringAuthority"


def test_a_new_authority_for_clients_signs_only_once_brokers_know_it() -> None:
    world = World(authority_days=90)
    (first,) = world.ring.client_authorities
    assert first.certificate not in world.ring.bundle
    ring = world.step(60 * DAY)
    assert (len(ring.client_authorities), ring.client_authority(world.seen.now)) == (2, first)
    assert ring.client_authority(world.seen.now + HOUR) == ring.client_authorities[1]
    assert world.step(30 * DAY).client_authorities == ring.client_authorities[1:]


GOOD = supplied().pair
FIELDS = {"tls.crt": GOOD.certificate, "tls.key": GOOD.key, "ca.crt": THEIRS.certificate}
ENCRYPTED = ec.generate_private_key(ec.SECP256R1()).private_bytes(
    serialization.Encoding.PEM,
    serialization.PrivateFormat.PKCS8,
    serialization.BestAvailableEncryption(b"secret"),
)
CLIENT = issue(THEIRS, "orders", NOW, DAY)


@pytest.mark.parametrize(
    ("changes", "root"),
    [
        ({}, THEIRS.certificate),
        ({name: "\ufeff" + text.replace("\n", "\r\n") for name, text in FIELDS.items()}, None),
        ({"ca.crt": new_authority("other", NOW, DAY).certificate + THEIRS.certificate}, None),
        ({"ca.crt": "", "tls.crt": GOOD.certificate + THEIRS.certificate}, None),
        ({"ca.crt": ""}, ""),
    ],
    ids=["plain", "Windows", "several authorities", "root in the chain", "no authority"],
)
def test_a_users_secret_is_read(changes: dict, root: str | None) -> None:
    found = read_supplied("mine", secret(**FIELDS | changes), NOW)
    assert found == Supplied(GOOD, THEIRS.certificate if root is None else root)


def test_a_public_authority_is_found_among_the_systems() -> None:
    roots = [THEIRS.parsed().public_bytes(serialization.Encoding.DER)]
    found = read_supplied("mine", secret(**FIELDS | {"ca.crt": ""}), NOW, roots)
    assert found.root == THEIRS.certificate


@pytest.mark.parametrize(
    ("changes", "later", "reason", "says"),
    [
        ({"tls.crt": ""}, 0, "SecretUnreadable", "it has no tls.crt"),
        ({"tls.key": ""}, 0, "SecretUnreadable", "it has no tls.key"),
        (
            {"tls.crt": base64.b64encode(GOOD.certificate.encode()).decode()},
            *(0, "SecretUnreadable", "tls.crt holds no certificate in PEM"),
        ),
        ({"tls.key": ENCRYPTED.decode()}, 0, "SecretUnreadable", "not an unencrypted key"),
        ({"tls.key": CLIENT.key}, 0, "SecretUnreadable", "tls.key is not the key of tls.crt"),
        ({"ca.crt": CLIENT.certificate}, 0, "SecretUnreadable", "holds no authority of tls.crt"),
        (dict(zip(FIELDS, THEIRS, strict=False)), 0, "SecretUnreadable", "no broker may have"),
        (dict(zip(FIELDS, CLIENT, strict=False)), 0, "SecretUnreadable", "usage server auth"),
        ({}, 365, "CertificateExpired", "CN=kafka expired at 2027-01-01T00:00:30Z"),
        ({}, -1, "CertificateNotYetValid", "valid from 2025-12-31T23:55:30Z"),
    ],
)
def test_a_faulty_secret_is_explained(changes: dict, later: int, reason: str, says: str) -> None:
    found = read_supplied("mine", secret(**FIELDS | changes), NOW + later * DAY)
    assert (found.holds, found.reason) == (False, reason)
    assert says in found.message and "PRIVATE" not in found.message


def test_a_wildcard_stands_for_one_label() -> None:
    certificate = issue(THEIRS, "kafka", NOW, DAY, ["*.shop.svc", "2001:db8::1"]).certificate
    hosts = ["demo-0.shop.svc", "a.b.shop.svc", "shop.svc", "2001:db8:0::1"]
    assert pem.lacking(certificate, hosts) == ["a.b.shop.svc", "shop.svc"]
