"""The ConfigMap that holds each broker's settings file."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from streamcluster_broker.config.broker import LIVE_SETTINGS
from streamcluster_broker.settings import (
    BrokerSettings,
    EtcdStoreSettings,
    KubernetesStoreSettings,
    ListenerSettings,
    TlsSettings,
)
from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.layout import Door, Layout
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.kinds import CONFIG_MAP, Owner
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.listeners import OPERATOR_LISTENER
from streamcluster_operator.resources.model import Manifest


class Setup(NamedTuple):
    """What the brokers' settings take from other objects than the spec."""

    layout: Layout = Layout()
    etcd: EtcdStoreSettings | None = None


def broker_settings(
    named: Names, spec: ClusterSpec, setup: Setup, brokers: int, broker_id: int
) -> BrokerSettings:
    peers, layout = named.host(named.peers), setup.layout
    # It comes first, since peers dial the first and the NetworkPolicy lets them reach this one.
    own = Door(OPERATOR_LISTENER, names.OPERATOR_PORT, layout.tls, "scram-sha-512")
    return BrokerSettings(
        broker_id=broker_id,
        # Below the mount, whose root may hold lost+found.
        data_dir=f"{names.DATA_MOUNT}/data",
        store=setup.etcd or KubernetesStoreSettings(namespace=named.namespace, name=named.register),
        key_file=f"{names.KEY_MOUNT}/{names.KEY_FIELD}",
        seeds=tuple(f"{named.broker(n)}.{peers}:{names.PEER_PORT}" for n in range(brokers)),
        shards=spec.cpus,
        listen_host="0.0.0.0",
        advertised_host=named.host(named.broker(broker_id)),
        peer_port=names.PEER_PORT,
        admin_port=names.ADMIN_PORT,
        metrics_port=names.METRICS_PORT,
        listeners=tuple(map(_listener, (own, *layout.doors))),
        tls=_tls(for_client_certificates=False) if layout.tls else None,
        authorization=spec.authorization,
        super_users=_super_users(spec),
        config=spec.broker_config(),
    )


def _super_users(spec: ClusterSpec) -> tuple[str, ...]:
    return tuple(sorted(set(spec.super_users or ())))


def _tls(*, for_client_certificates: bool) -> TlsSettings:
    clients = f"{names.TLS_MOUNT}/{names.CLIENTS_CA_FIELD}"
    return TlsSettings(
        cert_file=f"{names.TLS_MOUNT}/{names.CERTIFICATE_FIELD}",
        key_file=f"{names.TLS_MOUNT}/{names.PRIVATE_KEY_FIELD}",
        client_ca_file=clients if for_client_certificates else None,
    )


def _listener(door: Door) -> ListenerSettings:
    by_certificate = door.authentication == "tls"
    return ListenerSettings(
        name=door.name,
        port=door.port,
        tls=_tls(for_client_certificates=by_certificate) if door.tls else None,
        authentication=door.authentication,
        # Or a deleted user's certificate would work until it expires.
        declared_only=by_certificate,
        await_addresses=door.directed,
    )


def config_map(
    owner: Owner, named: Names, spec: ClusterSpec, setup: Setup, brokers: Sequence[Broker]
) -> Manifest:
    """`brokers` has those that are still being emptied too."""
    files = {}
    for broker in brokers:
        for layout in (setup.layout, broker.layout) if broker.pod else (setup.layout,):
            own = setup._replace(layout=layout)
            settings = broker_settings(named, spec, own, len(brokers), broker.id)
            text = msgspec.json.format(msgspec.json.encode(settings)).decode()
            files[layout.settings_file(broker.name)] = text
    return owner.child(CONFIG_MAP, named.settings, data=files)


def config_digest(spec: ClusterSpec, setup: Setup) -> str:
    """Goes in the pod template, so that a change which needs a restart makes the pods stale."""
    fixed = {name: each for name, each in spec.broker_config().items() if name not in LIVE_SETTINGS}
    read_once = fixed, spec.authorization, _super_users(spec), setup.etcd
    return hashlib.sha256(msgspec.json.encode(read_once)).hexdigest()[:16]
