"""A sync, as Argo CD and Flux make it: the same manifests, applied on the server again."""

import pytest
import yaml

from e2e.kube import Namespace, eventually, example

# No pod starts for these: the cluster's class is absent, and the benchmark waits for the cluster.
MANIFESTS = [example("cluster", storage={"className": "absent"}), example("benchmark")]


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda manifest: manifest["kind"])
def test_a_second_sync_finds_no_drift(namespace: Namespace, manifest: dict) -> None:
    what, text = f"{manifest['kind']}/{manifest['metadata']['name']}", yaml.safe_dump(manifest)
    as_the_tool = ("--server-side", "--field-manager=sync", "-f", "-")
    namespace.kubectl("apply", *as_the_tool, stdin=text)
    eventually(lambda: "status" in namespace.get(what))

    assert namespace.kubectl("diff", *as_the_tool, stdin=text) == ""
    namespace.kubectl("apply", *as_the_tool, stdin=text)
    metadata = namespace.get(what, "--show-managed-fields")["metadata"]
    writers = {(each["manager"], each.get("subresource")) for each in metadata["managedFields"]}
    assert writers == {("sync", None), ("streamcluster-operator", "status")}
    assert metadata["generation"] == 1
