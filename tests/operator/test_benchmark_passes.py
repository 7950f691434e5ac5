"""Whole passes over benchmarks that race, against an API server in memory."""

import asyncio
import copy
import itertools

import pytest

from streamcluster_operator.benchmark.reconcile import BenchmarkReconciler
from streamcluster_operator.benchmark.start import Starter
from streamcluster_operator.kinds import BENCHMARK, JOB, Kind, Owner
from streamcluster_operator.options import Defaults, Options

OPTIONS = Options(Defaults("image:1"), (), "system", "lease", 0)


class MemoryKube:
    """Every call lets the other passes run first, as a call over the network would."""

    def __init__(self) -> None:
        self.objects: dict[tuple[str, str], dict] = {}
        self._versions = itertools.count(1)

    async def get(self, kind: Kind, _: str, name: str) -> dict | None:
        await asyncio.sleep(0)
        return copy.deepcopy(self.objects.get((kind.name, name)))

    async def find(self, kind: Kind, *_: object) -> list[dict]:
        await asyncio.sleep(0)
        return [copy.deepcopy(each) for each in self.objects.values() if each["kind"] == kind.name]

    async def create(self, manifest: dict) -> dict:
        await asyncio.sleep(0)
        version = str(next(self._versions))
        given = {"uid": version, "resourceVersion": version, "generation": 1, "namespace": "shop"}
        manifest["metadata"] |= given | {"creationTimestamp": "2026-01-01T00:00:00Z"}
        assert self.objects.setdefault(_key(manifest), manifest) is manifest
        return copy.deepcopy(manifest)

    apply = create

    async def merge(self, manifest: dict, patch: dict) -> None:
        await asyncio.sleep(0)
        self.objects[_key(manifest)]["spec"] |= patch["spec"]

    async def set_status(self, resource: dict, status: dict) -> None:
        self.objects[_key(resource)]["status"] = status
        self.objects[_key(resource)]["metadata"]["resourceVersion"] = str(next(self._versions))

    async def delete(self, manifest: dict) -> None:
        del self.objects[_key(manifest)]

    async def last_warning(self, _: dict) -> str:
        return ""

    async def add(self, name: str, servers: str = "kafka.example.com") -> None:
        spec = {"bootstrapServers": servers}
        await self.create({"kind": BENCHMARK.name, "metadata": {"name": name}, "spec": spec})

    async def passes(self, *names: str) -> list[dict]:
        """By an operator that has just started."""
        starter = Starter(self, OPTIONS)

        async def one(name: str) -> dict:
            resource = await self.get(BENCHMARK, "shop", name)
            reconciler = BenchmarkReconciler(self, starter, OPTIONS.defaults, Owner.of(resource))
            await reconciler.reconcile(resource)
            return self.objects[BENCHMARK.name, name]["status"]

        return await asyncio.gather(*map(one, names))

    def released(self) -> list[str]:
        jobs = {name: each for (kind, name), each in self.objects.items() if kind == JOB.name}
        return [name for name, job in jobs.items() if not job["spec"]["suspend"]]


def _key(manifest: dict) -> tuple[str, str]:
    return manifest["kind"], manifest["metadata"]["name"]


async def test_benchmarks_of_one_second_run_in_turn_and_lose_their_rights() -> None:
    kube = MemoryKube()
    for name in "cba":
        await kube.add(name)
    a, b, c = await kube.passes(*"abc")
    assert (c["phase"], c["resultConfigMap"]) == ("Starting", "c-result")
    assert "behind StreamBenchmark c" in b["message"]
    assert "behind StreamBenchmark b" in a["message"]
    assert "turnTime" not in a
    await kube.passes(*"abc")
    assert kube.released() == ["c"]
    assert [name for kind, name in kube.objects if kind == "RoleBinding"] == ["c-runner"]

    del kube.objects[JOB.name, "c"]
    await kube.passes("c")
    await kube.passes(*"abc")
    assert kube.released() == ["b"]
    assert [name for kind, name in kube.objects if "Role" in kind] == ["b-runner"] * 2


async def test_two_that_each_think_they_are_first_do_not_both_start(monkeypatch) -> None:
    monkeypatch.setattr("streamcluster_operator.benchmark.turns.waiting_ahead", lambda *_: None)
    kube = MemoryKube()
    await kube.add("a")
    await kube.add("b")
    await kube.add("apart", "other.example.com")
    await kube.passes("a", "b", "apart")
    await kube.passes("b")
    assert kube.released() == ["a", "apart"]


@pytest.mark.parametrize(
    ("kind", "name"),
    [("ConfigMap", "a-result"), ("ServiceAccount", "a-runner"), ("Role", "a-runner"), ("Job", "a")],
)
async def test_a_name_that_is_taken_fails_the_run_and_is_left_alone(kind: str, name: str) -> None:
    kube = MemoryKube()
    labels = {"streamcluster.io/benchmark": "a"}
    theirs = await kube.create({"kind": kind, "metadata": {"name": name, "labels": labels}})
    await kube.add("a")
    (status,) = await kube.passes("a")
    assert (status["phase"], status["conditions"][0]["reason"]) == ("Failed", "NameTaken")
    assert kube.objects[kind, name] == theirs
    assert ("RoleBinding", "a-runner") not in kube.objects


async def test_the_result_of_an_earlier_run_of_the_name_is_not_inherited() -> None:
    kube = MemoryKube()
    earlier = Owner(BENCHMARK, "shop", "a", "gone")
    await kube.create(earlier.child(Kind("v1", "ConfigMap", "configmaps"), "a-result"))
    await kube.add("a")
    (status,) = await kube.passes("a")
    assert (status["phase"], kube.released()) == ("Waiting", [])
    assert "resultConfigMap" not in status


@pytest.mark.parametrize("phase", ["Complete", "Failed"])
async def test_a_sync_does_not_run_an_ended_benchmark_again(phase: str) -> None:
    kube = MemoryKube()
    await kube.add("a")
    await kube.passes("a")
    resource = kube.objects[BENCHMARK.name, "a"]
    resource["status"]["phase"] = phase
    ended = copy.deepcopy(resource["status"])
    # Even with every child pruned, new labels, and a new operator.
    kube.objects = {(BENCHMARK.name, "a"): resource}
    resource["metadata"]["labels"] = {"app.kubernetes.io/instance": "synced"}
    assert await kube.passes("a") == [ended]
    assert list(kube.objects) == [(BENCHMARK.name, "a")]
