"""The ConfigMap that holds each broker's settings file."""

import hashlib

import msgspec

from streamcluster_broker.config.broker import LIVE_SETTINGS
from streamcluster_broker.settings import BrokerSettings, KubernetesStoreSettings
from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.kinds import CONFIG_MAP, Owner
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.model import Manifest


def broker_settings(
    named: Names, spec: ClusterSpec, brokers: int, broker_id: int
) -> BrokerSettings:
    peers = named.host(named.peers)
    return BrokerSettings(
        broker_id=broker_id,
        # Below the mount, whose root may hold lost+found.
        data_dir=f"{names.DATA_MOUNT}/data",
        store=KubernetesStoreSettings(namespace=named.namespace, name=named.register),
        key_file=f"{names.KEY_MOUNT}/{names.KEY_FIELD}",
        seeds=tuple(f"{named.broker(n)}.{peers}:{names.PEER_PORT}" for n in range(brokers)),
        shards=spec.cpus,
        listen_host="0.0.0.0",
        advertised_host=named.host(named.broker(broker_id)),
        port=names.KAFKA_PORT,
        peer_port=names.PEER_PORT,
        admin_port=names.ADMIN_PORT,
        metrics_port=names.METRICS_PORT,
        config=spec.broker_config(),
    )


def config_map(owner: Owner, named: Names, spec: ClusterSpec, brokers: int) -> Manifest:
    """`brokers` counts those that are still being emptied too."""
    files = {
        f"{named.broker(n)}.json": msgspec.json.format(
            msgspec.json.encode(broker_settings(named, spec, brokers, n))
        ).decode()
        for n in range(brokers)
    }
    return owner.child(CONFIG_MAP, named.settings, data=files)


def config_digest(spec: ClusterSpec) -> str:
    """Goes in the pod template, so that a change which needs a restart makes the pods stale."""
    fixed = {name: each for name, each in spec.broker_config().items() if name not in LIVE_SETTINGS}
    return hashlib.sha256(msgspec.json.encode(fixed)).hexdigest()[:16]
