"""The names and ports of a cluster's parts."""

import re
from typing import NamedTuple

from streamcluster_broker.settings import MAX_BROKERS
from streamcluster_operator.resources import GROUP

CONTAINER = "broker"
VOLUME = "data"
# Shard N listens on these two plus N.
KAFKA_PORT = 9092
PEER_PORT = 9192
ADMIN_PORT = 9292
METRICS_PORT = 9293

DATA_MOUNT = "/var/lib/streamcluster"
SETTINGS_MOUNT = "/etc/streamcluster/settings"
KEY_MOUNT = "/etc/streamcluster/key"
KEY_FIELD = "key"

SHARDS_ANNOTATION = f"{GROUP}/shards"
# On the claim of a broker that was scaled away. It holds nothing that the cluster needs.
EMPTIED_ANNOTATION = f"{GROUP}/emptied"
ZONE_LABEL = "topology.kubernetes.io/zone"


class Names(NamedTuple):
    namespace: str
    cluster: str

    def broker(self, broker_id: int) -> str:
        """Of the pod and of its Service."""
        return f"{self.cluster}-{broker_id}"

    def claim(self, broker_id: int) -> str:
        return f"{VOLUME}-{self.broker(broker_id)}"

    def id_in(self, name: str, prefix: str = "") -> int | None:
        """The broker that a pod, Service or claim is named for, if any."""
        match = re.fullmatch(rf"{prefix}{re.escape(self.cluster)}-(0|[1-9][0-9]*)", name)
        return int(match[1]) if match and int(match[1]) < MAX_BROKERS else None

    @property
    def peers(self) -> str:
        return f"{self.cluster}-peers"

    @property
    def bootstrap(self) -> str:
        return f"{self.cluster}-bootstrap"

    @property
    def settings(self) -> str:
        return f"{self.cluster}-settings"

    @property
    def account(self) -> str:
        return f"{self.cluster}-broker"

    @property
    def register(self) -> str:
        return f"{self.cluster}-register"

    @property
    def key(self) -> str:
        return f"{self.cluster}-key"

    def host(self, service: str) -> str:
        """The DNS search path supplies the domain, which differs between clusters."""
        return f"{service}.{self.namespace}.svc"

    @property
    def bootstrap_servers(self) -> str:
        return f"{self.host(self.bootstrap)}:{KAFKA_PORT}"
