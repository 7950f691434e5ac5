"""The store's contract on the real API server, with no more rights than a broker has."""

import base64
from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e.kube import Namespace, eventually
from streamcluster_broker.store.kubernetes import KubernetesStore
from streamcluster_operator.cluster import access
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.kinds import CLUSTER, Owner
from tests.harness.store_contract import Connect, StoreContract


class TestKubernetesStore(StoreContract):
    @pytest.fixture
    def connect(self, shared: Namespace, tmp_path: Path) -> Iterator[Connect]:
        owner, named = Owner(CLUSTER, shared.name, "store", ""), Names(shared.name, "store")
        objects = [access.register(owner, named), *access.permissions(owner, named)]
        for each in objects:
            each["metadata"] = {"name": each["metadata"]["name"]}
        shared.apply(*objects)
        account = f"--as=system:serviceaccount:{shared.name}:{named.account}"
        eventually(lambda: shared.get(f"secret/{named.register}", account))

        def setting(name: str) -> str:
            output = f"--output=jsonpath={{.clusters[0].cluster.{name}}}"
            return shared.kubectl("config", "view", "--minify", "--flatten", output)

        ca_file = tmp_path / "ca.crt"
        ca_file.write_bytes(base64.b64decode(setting("certificate-authority-data")))
        url, token = setting("server"), shared.kubectl("create", "token", named.account).strip()
        stores: list[KubernetesStore] = []

        def new_store() -> KubernetesStore:
            stores.append(
                KubernetesStore(
                    shared.name, named.register, url=url, ca_file=ca_file, token=token, timeout=30
                )
            )
            return stores[-1]

        yield new_store
        for store in stores:
            store.close()
        shared.kubectl("delete", f"secret/{named.register}")
