"""One cluster that grows and shrinks. Each test begins where the one before it ended."""

import pytest

from e2e.demo import DEMO, Records, claims, events, frozen, settle, signal, summary, uid
from e2e.kube import Namespace, eventually, example
from e2e.nodes import ON_PLAIN_NODE, PLAIN_NODE, new_disk, offer

OPERATOR_PODS = "--selector=app.kubernetes.io/component=operator"


@pytest.fixture(scope="module")
def manifest(shared: Namespace) -> dict:
    storage = offer(shared, [new_disk(PLAIN_NODE) for _ in range(4)])
    return example("laptop", storage=storage, **ON_PLAIN_NODE)


@pytest.fixture(scope="module")
def records(shared: Namespace, manifest: dict) -> Records:
    shared.apply(manifest)
    settle(shared)
    made = Records(shared, "orders")
    made.write()
    return made


def scale(demo: Namespace, brokers: int) -> None:
    demo.kubectl("scale", DEMO, f"--replicas={brokers}")


def test_a_new_broker_gets_its_share_and_nothing_restarts(
    shared: Namespace, records: Records
) -> None:
    pods = shared.broker_uids()
    scale(shared, 4)
    settle(shared)
    assert [each["replicas"] for each in shared.get(DEMO)["status"]["brokers"]] == [3] * 4
    assert shared.get(DEMO, "--subresource=scale")["status"]["replicas"] == 4
    assert shared.broker_uids()[:3] == pods
    records.assert_all_read_back()


def test_a_broker_stays_until_it_is_empty_whatever_is_killed(
    operator: Namespace, shared: Namespace, manifest: dict, records: Records
) -> None:
    wide, leaving = Records(shared, "wide", replicas=4), uid(shared, "pod/demo-3")
    with frozen(shared, "demo-1"):
        scale(shared, 3)
        shared.await_condition(DEMO, "UpToDate", "False", saying="waiting to remove demo-3")
        signal(shared, "demo-3", "SIGKILL")
        operator.kubectl("delete", "pods", OPERATOR_PODS, "--now")
    records.write()
    shared.await_condition(DEMO, "UpToDate", "False", "CannotEmptyBroker", "partition wide-")
    eventually(lambda: summary(shared, 3).get("replicas") == 4)
    assert uid(shared, "pod/demo-3") == leaving

    # The spec that is applied again says 3, and only the claims tell of a fourth broker.
    shared.kubectl("delete", DEMO, "--cascade=foreground")
    shared.apply(manifest)
    shared.await_condition(DEMO, "Ready", saying="4 broker(s)")
    shared.await_condition(DEMO, "UpToDate", "False", "CannotEmptyBroker")

    wide.delete()
    settle(shared)
    assert [name for name in shared.names("pods,services") if "demo-3" in name] == []
    assert "removing demo-3 from the metadata" in events(shared, "RemovingBroker")
    records.assert_all_read_back()


def test_a_broker_that_returns_to_its_old_volume_serves_nothing_stale(
    shared: Namespace, records: Records
) -> None:
    kept = claims(shared)
    assert "data-demo-3" in kept
    records.write()
    scale(shared, 4)
    settle(shared)
    eventually(lambda: 3 in records.leaders())
    records.assert_all_read_back()
    assert claims(shared) == kept
    assert (
        "streamcluster.io/emptied" not in shared.get("pvc/data-demo-3")["metadata"]["annotations"]
    )


def test_a_claim_whose_volume_can_be_recycled_goes_with_its_broker(
    shared: Namespace, records: Records
) -> None:
    volume = shared.get("pvc/data-demo-3")["spec"]["volumeName"]
    shared.patch(f"pv/{volume}", persistentVolumeReclaimPolicy="Delete")
    scale(shared, 3)
    settle(shared)
    assert sorted(claims(shared)) == ["data-demo-0", "data-demo-1", "data-demo-2"]
    records.assert_all_read_back()


def test_claims_grow_where_the_class_allows_and_other_edits_apply_regardless(
    shared: Namespace, records: Records
) -> None:
    """Local volumes have no resizer, so this goes as far as the claims' requests."""

    def requests() -> list[str]:
        found = shared.get("pvc")["items"]
        return [each["spec"]["resources"]["requests"]["storage"] for each in found]

    pods = shared.broker_uids()
    shared.patch(DEMO, storage={"size": "20Gi"}, config={"num.partitions": 5})
    shared.await_condition(DEMO, "VolumesSized", "False", "ExpansionNotSupported", "data-demo-0")
    settle(shared)
    assert "num.partitions" in events(shared, "Reconfiguring")[-1]
    assert requests() == ["10Gi"] * 3

    allow = '{"allowVolumeExpansion": true}'
    shared.kubectl("patch", f"storageclass/{shared.name}", "--patch", allow)
    eventually(lambda: requests() == ["20Gi"] * 3)
    shared.await_condition(DEMO, "VolumesSized", "False", "Resizing")
    scale(shared, 4)
    eventually(lambda: requests() == ["20Gi"] * 4)

    # No volume is that large, and the way back must be open.
    shared.await_condition(DEMO, "Ready", "False", "Unschedulable", "demo-3")
    scale(shared, 3)
    settle(shared)
    assert (requests(), shared.broker_uids()) == (["20Gi"] * 3, pods)
