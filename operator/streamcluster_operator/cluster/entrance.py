"""The operator's ways into a broker: its admin port, and the operator's own listener."""

import asyncio
import ssl
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from streamcluster_broker.status import OPERATOR_USER, operator_password
from streamcluster_client import Security
from streamcluster_operator.admin import AdminClient
from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.layout import Layout
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.tls.keyring import Keyring
from streamcluster_operator.kinds import (
    CLUSTER,
    OWNER_LABELS,
    POD,
    SECRET,
    holds,
    is_terminating,
    secret_field,
)
from streamcluster_operator.kube import Kube
from streamcluster_operator.pods import is_running
from streamcluster_operator.resources.model import Manifest
from streamcluster_wire import scram

# OpenSSL's X509_V_FLAG_NO_CHECK_TIME, which Python does not name.
_AT_ANY_TIME = 0x200000


@dataclass(frozen=True)
class Entrance:
    host: str
    # The cluster's.
    key: bytes = field(repr=False)
    # The certificates that the broker may have; None if it has no TLS. They are matched whole, so
    # a certificate that has expired, or has only outside names, does not lock the operator out.
    certificates: tuple[str, ...] | None = None

    def admin(self, http: aiohttp.ClientSession) -> AdminClient:
        scheme = "http" if self.certificates is None else "https"
        url = URL.build(scheme=scheme, host=self.host, port=names.ADMIN_PORT)
        return AdminClient(http, url, self.key, self.certificates or ())

    def security(self) -> Security:
        """For the operator's listener."""
        context = None
        if self.certificates is not None:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname = False
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | _AT_ANY_TIME
            for certificate in self.certificates:
                context.load_verify_locations(cadata=certificate)
        password = operator_password(self.key)
        return Security(
            context=context, mechanism=scram.SHA_512, username=OPERATOR_USER, password=password
        )


def entrance_of(pod: Manifest, key: Manifest | None, ring: Keyring | None) -> Entrance | None:
    """`key` is the key's Secret. None unless the pod runs."""
    if not is_running(pod, names.CONTAINER) or not (host := pod["status"].get("podIP")):
        return None
    certificates = (ring.issued if ring else ()) if Layout.of_pod(pod).tls else None
    return Entrance(host, secret_field(key, names.KEY_FIELD), certificates)


async def read_keyring(kube: Kube, named: Names) -> Keyring | None:
    """None until the cluster has a certificate."""
    ring = Keyring.of(await kube.get(SECRET, named.namespace, named.authority))
    return ring if ring and ring.serving else None


async def entrances(kube: Kube, named: Names) -> list[Entrance]:
    """One for each broker that is ready."""
    pods, key = await asyncio.gather(
        kube.find(POD, named.namespace, {OWNER_LABELS[CLUSTER]: named.cluster}),
        kube.get(SECRET, named.namespace, named.key),
    )
    ready = [
        pod
        for pod in pods
        if named.id_in(pod["metadata"]["name"]) is not None
        and holds(pod, "Ready")
        and not is_terminating(pod)
    ]
    has_tls = any(Layout.of_pod(pod).tls for pod in ready)
    ring = await read_keyring(kube, named) if has_tls else None
    return [found for pod in ready if (found := entrance_of(pod, key, ring))]
