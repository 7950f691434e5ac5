"""What the controller's passes leave in the operator's metrics."""

import asyncio

from prometheus_client.parser import text_string_to_metric_families

from streamcluster_operator.controller import Controller, Key
from streamcluster_operator.kinds import CLUSTER
from streamcluster_operator.kube import RefusedError, UnreachableError
from tests.operator.test_benchmark_passes import OPTIONS


class ScriptedKube:
    answer = None

    async def get(self, *_):
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


def leaving_cluster(status, reason):
    """A pass over it needs no other call."""
    ready = {"type": "Ready", "status": status, "reason": reason}
    return {"metadata": {"deletionTimestamp": "now"}, "status": {"conditions": [ready]}}


async def series(controller, name):
    text = (await controller.metrics.answer(None)).body.decode()
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    return {
        tuple(value for _, value in sorted(sample.labels.items())): sample.value
        for sample in samples
        if sample.name == f"streamcluster_operator_{name}"
    }


async def test_passes_are_counted_and_conditions_follow_the_resource():
    kube = ScriptedKube()
    controller = Controller(kube, None, OPTIONS)

    async def one_pass(answer):
        kube.answer = answer
        controller.queue.add(Key(CLUSTER, "shop", "demo"))
        assert await series(controller, "queue_depth") == {(): 1}
        worker = asyncio.create_task(controller.queue.work())
        await asyncio.sleep(0)
        worker.cancel()
        return list(await series(controller, "cluster_condition"))

    await one_pass(leaving_cluster("False", "Crashing"))
    ready = [("Ready", "shop", "BrokersReady", "True", "demo")]
    assert await one_pass(leaving_cluster("True", "BrokersReady")) == ready
    assert await one_pass(UnreachableError("away")) == ready
    await one_pass(RefusedError(409, "edited"))
    assert await one_pass(None) == []
    assert await series(controller, "reconciles_total") == {
        ("StreamCluster", "success"): 3,
        ("StreamCluster", "conflict"): 1,
        ("StreamCluster", "error"): 1,
    }
    assert await series(controller, "reconcile_duration_seconds_count") == {("StreamCluster",): 5}
    assert await series(controller, "queue_depth") == {(): 0}


async def test_the_expiry_of_certificates_follows_the_status():
    controller = Controller(None, None, OPTIONS)
    tls = {"certificateExpiry": "1970-01-02T00:00:00Z"}
    controller.metrics.show_cluster("shop", "demo", {"status": {"tls": tls}})
    shown = await series(controller, "certificate_expiry_timestamp_seconds")
    assert shown == {("brokers", "shop", "demo"): 86400}
    controller.metrics.show_cluster("shop", "demo", None)
    assert await series(controller, "certificate_expiry_timestamp_seconds") == {}
