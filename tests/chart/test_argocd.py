"""Argo CD's health checks, run in Lua on statuses that the operator's own code makes."""

import json
from dataclasses import replace

import pytest
import yaml

from streamcluster_operator.cluster import status as cluster_status
from streamcluster_operator.cluster.observed import Action
from streamcluster_operator.kinds import BENCHMARK, JOB
from streamcluster_operator.resources.cluster import ClusterStatus
from streamcluster_operator.resources.conditions import Finding, conditions_from
from streamcluster_operator.resources.model import dump
from streamcluster_operator.topic import status as topic_status
from streamcluster_operator.topic.decide import objections
from streamcluster_operator.topic.sync import Outcome
from streamcluster_operator.user import status as user_status
from streamcluster_operator.user.facts import Declared
from tests.chart.helm import ROOT, objects, run
from tests.operator.samples import (
    NOW,
    UNPULLABLE,
    broker,
    decided,
    observed,
    obstacles,
    unschedulable_pod,
)
from tests.operator.test_benchmark_passes import MemoryKube
from tests.operator.test_cluster_status import FINE, GIVEN, crashed
from tests.operator.test_topic_decisions import declared, plan

SCRIPTS = yaml.safe_load((ROOT / "argocd/health.yaml").read_text())["data"]
KEY = "resource.customizations.health.streamcluster.io_"


def in_lua(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"[{in_lua(k)}] = {in_lua(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ", ".join(map(in_lua, value)) + "}"
    return json.dumps(value, ensure_ascii=False)


def health(kind, status=None, generation=1):
    """The status and the message. The script sees no more of Lua than Argo CD gives it."""
    resource = {"metadata": {"generation": generation}} | ({"status": status} if status else {})
    program = f"""
        local check = function() {SCRIPTS[KEY + kind]} end
        debug.setmetatable("", nil)
        local health = setfenv(check, {{obj = {in_lua(resource)}, ipairs = ipairs}})()
        io.write(health.status, " ", health.message)
    """
    return tuple(run("lua5.1", "-", stdin=program).split(" ", 1))


def cluster(second, up_to_date=None, **fields):
    seen = observed(broker(0), second, broker(2), **fields)
    step = decided(seen)
    up_to_date = up_to_date or Finding(step.action is Action.NONE, step.reason, step.message)
    found = cluster_status.findings(GIVEN, seen, up_to_date, FINE)
    return dump(ClusterStatus(observed_generation=1, conditions=conditions_from(found, (), 1, NOW)))


def topic(finding):
    resource = declared()
    resource.resource["metadata"]["generation"] = 1
    return dump(topic_status.status_of(resource, Outcome(finding), False, NOW))


def test_every_kind_has_a_check_that_awaits_the_first_status():
    kinds = [crd["spec"]["names"]["kind"] for crd in objects("CustomResourceDefinition")]
    assert SCRIPTS.keys() == {KEY + kind for kind in kinds}
    assert {health(kind) for kind in kinds} == {("Progressing", "waiting for the operator")}


@pytest.mark.parametrize(
    ("status", "expected", "saying"),
    [
        (cluster(broker(1)), "Healthy", "3 broker(s) are ready"),
        (cluster(broker(1, revision="old")), "Progressing", "restarting demo-1"),
        (cluster(broker(1, ready=False)), "Progressing", "demo-1"),
        (cluster(replace(broker(1), pod=unschedulable_pod("demo-1"))), "Progressing", "demo-1"),
        (cluster(broker(1, ready=False, state=UNPULLABLE)), "Degraded", "cannot pull"),
        (cluster(crashed(exitCode=1)), "Degraded", "demo-1"),
        (cluster(broker(1), view={"offline": obstacles("all is lost")}), "Degraded", "orders-4"),
        (cluster(broker(1), cluster_status.PAUSED), "Suspended", "paused is true"),
    ],
)
def test_a_cluster(status, expected, saying):
    found, message = health("StreamCluster", status)
    assert (found, saying in message) == (expected, True), message


def test_a_cluster_that_needs_a_person_is_degraded():
    for reason in cluster_status._NEEDS_A_PERSON:
        status = cluster(broker(1), Finding(False, reason, "why"))
        assert health("StreamCluster", status) == ("Degraded", "why"), reason


def test_the_status_of_an_earlier_spec_is_not_believed():
    assert health("StreamCluster", cluster(broker(1)), generation=2)[0] == "Progressing"
    assert health("StreamTopic", topic(plan([(0,)], 1).finding), generation=2)[0] == "Progressing"


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        (plan([(0,)], 1).finding, "Healthy"),
        (plan([(0,)], 3).finding, "Progressing"),
        (plan([(0,)], 3, racks="aa", wanted=3).finding, "Progressing"),
        (Finding(None, topic_status.UNAVAILABLE, "no broker answers"), "Progressing"),
        (plan([(0,)], 4).finding, "Degraded"),
        (objections([declared("a", topicName="b"), declared("b")])["b"], "Degraded"),
    ],
)
def test_a_topic(finding, expected):
    assert health("StreamTopic", topic(finding)) == (expected, finding.message)


def test_a_user():
    metadata = {"name": "ada", "namespace": "shop", "uid": "uid", "generation": 1}
    user = Declared.of({"kind": "StreamUser", "metadata": metadata, "spec": {"cluster": "demo"}})
    passing = dict.fromkeys(user_status.PASSING, "Progressing")
    for reason, expected in (passing | {"AsDeclared": "Healthy", "NameTaken": "Degraded"}).items():
        status = dump(
            user_status.status_of(user, Finding(expected == "Healthy", reason, "so"), NOW)
        )
        assert health("StreamUser", status) == (expected, "so")
        assert health("StreamUser", status, generation=2)[0] == "Progressing"


async def test_a_benchmark():
    kube = MemoryKube()
    await kube.add("a")
    await kube.add("b")
    started, queued = await kube.passes("a", "b")
    del kube.objects[JOB.name, "a"]
    (failed,) = await kube.passes("a")
    statuses = queued, started, failed, failed | {"phase": "Complete"}
    expected = "Progressing", "Progressing", "Degraded", "Healthy"
    for status, name in zip(statuses, expected, strict=True):
        assert health(BENCHMARK.name, status) == (name, status["message"])
