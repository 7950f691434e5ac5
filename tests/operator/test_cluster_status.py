from dataclasses import replace
from datetime import UTC, datetime

import aiohttp
import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from streamcluster_broker.status import CpuReport, DiskReport, admin_token
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.observe import ask
from streamcluster_operator.cluster.status import findings
from streamcluster_operator.resources.conditions import Finding, conditions_from
from tests.operator.samples import UNPULLABLE, broker, report, unschedulable_pod

FINE = Finding(True, "Fine", "")
CRASH_LOOP = {"waiting": {"reason": "CrashLoopBackOff"}}


def found(second: Broker, *, required: bool = False) -> dict[str, Finding]:
    return findings((broker(0), second, broker(2)), FINE, FINE, require_isolation=required)


def crashed(**terminated: object) -> Broker:
    return broker(1, ready=False, state=CRASH_LOOP, last_state={"terminated": terminated})


def test_all_conditions_hold_for_a_healthy_cluster() -> None:
    assert [each.holds for each in found(broker(1), required=True).values()] == [True] * 5


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("CPUsPinned", {"cpu": CpuReport(pinned=False, reason="the cause")}),
        ("LocalStorage", {"disk": DiskReport(local=False, reason="the cause")}),
    ],
)
def test_one_broker_makes_a_condition_false(name: str, says: dict) -> None:
    conditions = found(broker(1, says))
    assert (conditions[name].holds, conditions[name].message) == (False, "demo-1: the cause")
    assert conditions["Ready"].holds
    withheld = found(broker(1, says), required=True)["Ready"]
    assert withheld.holds is False
    assert name in withheld.message


def test_hardware_is_unknown_while_a_broker_is_silent() -> None:
    silent = replace(broker(1), report=None, silence="does not answer")
    assert found(silent)["CPUsPinned"] == (None, "NoReport", "demo-1 does not answer")
    assert found(silent)["Ready"].holds
    assert found(silent, required=True)["Ready"].holds is False


@pytest.mark.parametrize(
    ("second", "reason", "ending"),
    [
        (Broker(1, "demo-1", unschedulable_pod("demo-1")), "Unschedulable", "3 Insufficient cpu"),
        (broker(1, ready=False, state=UNPULLABLE), "ImagePullFailed", "image:1: not found"),
        (crashed(exitCode=1, message="starting\ndisk is full\n"), "Crashing", "1: disk is full"),
        (crashed(exitCode=137, reason="OOMKilled"), "Crashing", "ran out of memory"),
        (Broker(1, "demo-1", warning="exceeded quota"), "PodNotCreated", "exceeded quota"),
    ],
)
def test_the_broker_that_cannot_run_is_named_before_those_that_wait_for_it(
    second: Broker, reason: str, ending: str
) -> None:
    brokers = (broker(0, ready=False), second)
    ready = findings(brokers, FINE, FINE, require_isolation=False)["Ready"]
    assert (ready.holds, ready.reason) == (False, reason)
    assert ready.message.startswith("demo-1 ")
    assert ready.message.endswith(f"{ending}; demo-0 is not ready yet")


def test_a_condition_keeps_its_time_until_its_status_changes() -> None:
    first, second = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 2, tzinfo=UTC)
    before = conditions_from({"A": FINE, "B": FINE}, [], 1, first)
    changed = {"A": FINE._replace(message="other"), "B": FINE._replace(holds=None)}
    assert [each.last_transition_time for each in conditions_from(changed, before, 2, second)] == [
        "2026-01-01T00:00:00Z",
        "2026-01-02T00:00:00Z",
    ]


@pytest.mark.parametrize(
    ("key", "body", "silence"),
    [
        (b"right", msgspec.json.encode(report()), ""),
        (b"wrong", msgspec.json.encode(report()), "holds another key"),
        (b"right", b"<html>", "gave an unreadable status"),
        (b"right", b" " * (2 << 20) + msgspec.json.encode(report()), "gave an unreadable status"),
    ],
    ids=["sound", "another key", "not JSON", "too long"],
)
async def test_asking_a_broker(key: bytes, body: bytes, silence: str) -> None:
    async def status(request: web.BaseRequest) -> web.Response:
        allowed = request.headers["Authorization"] == f"Bearer {admin_token(b'right')}"
        return web.Response(body=body) if allowed else web.Response(status=401)

    async with RawTestServer(status) as server, aiohttp.ClientSession() as http:
        asked = await ask(http, server.make_url("/status"), key, Broker(0, "demo-0"))
    assert asked.report == (None if silence else report())
    assert asked.silence.startswith(silence)
