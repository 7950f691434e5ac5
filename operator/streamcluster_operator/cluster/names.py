"""The names and ports of a cluster's parts."""

import hashlib
import re
from typing import NamedTuple

from streamcluster_broker.settings import MAX_BROKERS
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.listeners import PLAIN_PORT

CONTAINER = "broker"
VOLUME = "data"
# Shard N listens on these three plus N.
KAFKA_PORT = PLAIN_PORT
OPERATOR_PORT = 9300
PEER_PORT = 9192
ADMIN_PORT = 9292
METRICS_PORT = 9293

DATA_MOUNT = "/var/lib/streamcluster"
SETTINGS_MOUNT = "/etc/streamcluster/settings"
KEY_MOUNT = "/etc/streamcluster/key"
KEY_FIELD = "key"
TLS_MOUNT = "/etc/streamcluster/tls"
ETCD_MOUNT = "/etc/streamcluster/etcd"
# As cert-manager names them.
CERTIFICATE_FIELD, PRIVATE_KEY_FIELD, CA_FIELD = "tls.crt", "tls.key", "ca.crt"
CLIENTS_CA_FIELD = "clients-ca.crt"

SHARDS_ANNOTATION = f"{GROUP}/shards"
# On the claim of a broker that was scaled away. It holds nothing that the cluster needs.
EMPTIED_ANNOTATION = f"{GROUP}/emptied"
ZONE_LABEL = "topology.kubernetes.io/zone"
# On the Services of a listener that leaves Kubernetes.
LISTENER_LABEL = f"{GROUP}/listener"

_LONGEST_SERVICE_NAME = 63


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

    @property
    def authority(self) -> str:
        """The Secret with the authorities' keys, which no pod mounts."""
        return f"{self.cluster}-authority"

    @property
    def serving(self) -> str:
        """The Secret with the brokers' certificate."""
        return f"{self.cluster}-serving"

    @property
    def bundle(self) -> str:
        """The ConfigMap with the authorities that clients trust."""
        return f"{self.cluster}-ca"

    def external(self, listener: str, broker_id: int | None) -> str:
        """A listener's Service for one broker, or for None the one to bootstrap from."""
        end = f"-{listener}-{'bootstrap' if broker_id is None else broker_id}"
        if len(self.cluster + end) <= _LONGEST_SERVICE_NAME:
            return self.cluster + end
        end = f"-{hashlib.sha256(self.cluster.encode()).hexdigest()[:6]}{end}"
        return self.cluster[: _LONGEST_SERVICE_NAME - len(end)] + end

    def host(self, service: str) -> str:
        """The DNS search path supplies the domain, which differs between clusters."""
        return f"{service}.{self.namespace}.svc"

    @property
    def bootstrap_servers(self) -> str:
        return f"{self.host(self.bootstrap)}:{KAFKA_PORT}"
