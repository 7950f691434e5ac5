"""A local cluster with further listeners, and TLS between its brokers."""

import ssl
from collections.abc import Mapping
from pathlib import Path

from streamcluster_broker.metadata.state import broker_of, shard_of
from streamcluster_broker.settings import DEFAULT_LISTENER, ListenerSettings, TlsSettings
from streamcluster_cli.local.ports import reserved_ports
from tests.harness.cluster import LocalCluster
from tests.harness.pki import Authority
from tests.harness.raw import RawClient


class SecureCluster(LocalCluster):
    """It keeps its plain listener, which is what the methods of `LocalCluster` use.

    `listeners` gives the fields of each by its name; `tls` is True unless they say False. With
    `at_once=False` the brokers start plain, and `secure` changes one's settings.
    """

    def __init__(
        self, tmp_path: Path, listeners: Mapping[str, dict], at_once: bool = True, **options
    ) -> None:
        super().__init__(tmp_path, **options)
        self.authority = Authority(tmp_path / "pki")
        self.cert_file, self.key_file = map(str, self.authority.server())
        self._listeners = listeners
        count = len(listeners) * self.brokers * self.shards
        self._first_port = self._held.enter_context(reserved_ports(count))
        for broker in range(self.brokers if at_once else 0):
            self.secure(broker)

    def secure(self, broker: int) -> None:
        listeners = [ListenerSettings(name=DEFAULT_LISTENER, port=self.settings[broker].port)]
        for name, given in self._listeners.items():
            by_certificate = given.get("authentication") == "tls"
            tls = self._tls(str(self.authority.ca_file) if by_certificate else None)
            fields = given | {"tls": tls if given.get("tls", True) else None}
            listeners.append(ListenerSettings(name=name, port=self.port(name, broker), **fields))
        self.reconfigure(broker, listeners=tuple(listeners), tls=self._tls(None))

    def _tls(self, client_ca_file: str | None) -> TlsSettings:
        return TlsSettings(
            cert_file=self.cert_file, key_file=self.key_file, client_ca_file=client_ca_file
        )

    def port(self, listener: str, node: int = 0) -> int:
        place = list(self._listeners).index(listener) * self.brokers + broker_of(node)
        return self._first_port + place * self.shards + shard_of(node)

    def bootstrap_of(self, listener: str) -> str:
        return ",".join(f"127.0.0.1:{self.port(listener, n)}" for n in range(self.brokers))

    def client_context(self, certificate: tuple[Path, Path] | None = None) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.authority.ca_file)
        if certificate:
            context.load_cert_chain(*certificate)
        return context

    def connect_to(
        self, listener: str, node: int = 0, certificate: tuple[Path, Path] | None = None
    ) -> RawClient:
        tls = self._listeners[listener].get("tls", True) and self.client_context(certificate)
        return RawClient(f"127.0.0.1:{self.port(listener, node)}", tls=tls or None)
