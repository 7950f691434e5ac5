"""A real etcd on free loopback ports, with TLS."""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from streamcluster_broker.settings import EtcdStoreSettings
from streamcluster_cli.local.ports import reserved_ports
from tests.harness.cluster import wait_until
from tests.harness.pki import Authority
from tests.harness.tools import require


class Etcd:
    def __init__(self, folder: Path, members: int = 1, client_certificates: bool = True) -> None:
        require("etcd", "etcdctl")
        self.folder = folder
        self.authority = Authority(folder)
        self._held = ExitStack()
        first = self._held.enter_context(reserved_ports(2 * members))
        self.urls = [f"https://127.0.0.1:{first + n}" for n in range(members)]
        self._peers = [f"http://127.0.0.1:{first + members + n}" for n in range(members)]
        self._client = self.authority.client("broker") if client_certificates else None
        self._processes: dict[int, subprocess.Popen] = {}
        self._server = self.authority.server()

    def __enter__(self) -> Self:
        try:
            for member in range(len(self.urls)):
                self.start(member)
            self.wait_healthy()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for member in list(self._processes):
            self.kill(member)
        self._held.close()

    def start(self, member: int) -> None:
        flags = {
            "name": f"m{member}",
            "data-dir": self.folder / f"m{member}",
            "listen-client-urls": self.urls[member],
            "advertise-client-urls": self.urls[member],
            "listen-peer-urls": self._peers[member],
            "initial-advertise-peer-urls": self._peers[member],
            "initial-cluster": ",".join(f"m{n}={url}" for n, url in enumerate(self._peers)),
            "cert-file": self._server[0],
            "key-file": self._server[1],
            "bcrypt-cost": 4,
            "heartbeat-interval": 50,
            "election-timeout": 500,
        }
        if self._client:
            flags |= {"client-cert-auth": "true", "trusted-ca-file": self.authority.ca_file}
        command = ["etcd", *(f"--{name}={value}" for name, value in flags.items())]
        with (self.folder / f"m{member}.log").open("ab") as log:
            self._processes[member] = subprocess.Popen(command, stdout=log, stderr=log)

    def kill(self, member: int) -> None:
        process = self._processes.pop(member)
        process.kill()
        process.wait()

    def wait_healthy(self, *flags: str) -> None:
        health = "endpoint", "health", *flags
        wait_until(lambda: not self.ctl(*health, check=False).returncode, "etcd")

    def ctl(self, *arguments: str, check: bool = True) -> subprocess.CompletedProcess:
        flags = [f"--endpoints={','.join(self.urls)}", f"--cacert={self.authority.ca_file}"]
        if self._client:
            flags += [f"--cert={self._client[0]}", f"--key={self._client[1]}"]
        return subprocess.run(["etcdctl", *flags, *arguments], capture_output=True, check=check)

    def settings(self, prefix: str, **changes: object) -> EtcdStoreSettings:
        fields = {"endpoints": tuple(self.urls), "ca_file": str(self.authority.ca_file)}
        if self._client:
            fields |= {"cert_file": str(self._client[0]), "key_file": str(self._client[1])}
        return EtcdStoreSettings(prefix=prefix, **fields | changes)
