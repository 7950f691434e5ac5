import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from e2e.kube import CHART, Manifest, Namespace, eventually, run
from e2e.nodes import DEDICATED, PINNING_NODES, PLAIN, PLAIN_NODE, new_disk

SYSTEM = "streamcluster-system"


@pytest.fixture(scope="session", autouse=True)
def _own_kubernetes() -> None:
    """These tests taint nodes and delete things, so they must never meet someone's own cluster."""
    if "E2E_ON" not in os.environ:
        pytest.exit("start these tests with e2e/run, or `make e2e`", returncode=2)


def _is_installed() -> bool:
    """A Kubernetes that is kept up between runs keeps its release."""
    return "streamcluster" in Namespace(SYSTEM).helm("list", "--short").split()


@pytest.fixture(scope="session")
def chart_values() -> Manifest:
    if _is_installed():
        return json.loads(Namespace(SYSTEM).helm("get", "values", "streamcluster", "--output=json"))
    for node, taint in [*((node, DEDICATED) for node in PINNING_NODES), (PLAIN_NODE, PLAIN)]:
        run("kubectl", "taint", "--overwrite", "node", node, f"{taint['key']}:NoSchedule")
    return {
        "tolerations": [DEDICATED],
        "localVolumes": [new_disk(node) for node in PINNING_NODES],
    }


@pytest.fixture(scope="session")
def operator(chart_values: Manifest) -> Namespace:
    system = Namespace(SYSTEM)
    if not _is_installed():
        system.create().helm("install", "streamcluster", CHART, "--wait", values=chart_values)
    return system


@contextmanager
def _scratch_namespace() -> Iterator[Namespace]:
    namespace = Namespace(f"e2e-{secrets.token_hex(3)}").create()
    yield namespace
    # A node has one CPU to pin, so the next test needs these pods gone.
    namespace.kubectl("delete", "--ignore-not-found", "--wait=false", "namespace", namespace.name)
    eventually(lambda: namespace.names("pods") == [])


@pytest.fixture
def namespace(operator: Namespace) -> Iterator[Namespace]:
    with _scratch_namespace() as made:
        yield made


@pytest.fixture(scope="module")
def shared(operator: Namespace) -> Iterator[Namespace]:
    """One namespace for all of a module's tests."""
    with _scratch_namespace() as made:
        yield made


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Function):
    report = yield
    if report.failed:
        for namespace in {each for each in item.funcargs.values() if isinstance(each, Namespace)}:
            report.sections.append((f"namespace {namespace.name}", namespace.describe()))
    return report
