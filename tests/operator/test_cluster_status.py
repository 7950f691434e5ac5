from dataclasses import replace
from datetime import UTC, datetime

import aiohttp
import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from streamcluster_broker.status import CpuReport, DiskReport, Pulse, admin_token
from streamcluster_operator.admin import AdminClient, AdminError
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.lookout import Lookout
from streamcluster_operator.cluster.observe import ask, newest_view
from streamcluster_operator.cluster.status import findings, news
from streamcluster_operator.cluster.summary import summary
from streamcluster_operator.kinds import CLUSTER, Owner
from streamcluster_operator.resources.cluster import ClusterStatus
from streamcluster_operator.resources.conditions import Finding, conditions_from
from tests.operator.samples import (
    UNPULLABLE,
    broker,
    claim,
    observed,
    report,
    unschedulable_pod,
)

FINE = Finding(True, "Fine", "")
GIVEN = {"isolation": "Preferred", "storage": {"size": "10Gi"}}
CRASH_LOOP = {"waiting": {"reason": "CrashLoopBackOff"}}


def found(second: Broker, *, required: bool = False) -> dict[str, Finding]:
    given = GIVEN | {"isolation": "Required"} if required else GIVEN
    return findings(given, observed(broker(0), second, broker(2)), FINE, FINE)


def crashed(**terminated: object) -> Broker:
    return broker(1, ready=False, state=CRASH_LOOP, last_state={"terminated": terminated})


def test_all_conditions_hold_for_a_healthy_cluster() -> None:
    conditions = found(broker(1), required=True)
    assert [name for name, each in conditions.items() if not each.holds] == ["Paused"]


def test_a_disks_use_is_shown_and_small_changes_write_nothing() -> None:
    owner, status, shown = Owner(CLUSTER, "shop", "demo", "uid"), ClusterStatus(), []
    for free in (596, 594, 590, 570):
        disk = DiskReport(local=True, reason="", total_bytes=1000, free_bytes=free)
        status = summary(owner, observed(broker(0, says={"disk": disk})), status)
        shown.append(status.brokers[0].disk_used_percent)
    assert shown == [40, 40, 40, 43]


def test_a_lost_node_is_named_and_announced_once() -> None:
    conditions = found(replace(broker(1, ready=False), claim=claim(1, lost="it is gone")))
    lost = (False, "NodeLost", "demo-1 has lost its node: it is gone")
    assert conditions["VolumesAvailable"] == conditions["Ready"] == lost
    now = datetime.now(UTC)
    before = conditions_from(found(broker(1)), [], 1, now)
    assert list(news(conditions, before, acted=False)) == [(lost, True)]
    assert list(news(conditions, conditions_from(conditions, before, 1, now), acted=False)) == []


@pytest.mark.parametrize(
    ("may_expand", "reason"), [(True, "Resizing"), (False, "ExpansionNotSupported")]
)
def test_a_volume_that_is_too_small_is_named(may_expand: bool, reason: str) -> None:
    seen = observed(replace(broker(0), claim=claim(0, capacity="5Gi")), may_expand=may_expand)
    sized = findings(GIVEN, seen, FINE, FINE)["VolumesSized"]
    assert (sized.holds, sized.reason) == (False, reason)
    assert sized.message.endswith("data-demo-0 has 5Gi")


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
    ready = findings(GIVEN, observed(*brokers), FINE, FINE)["Ready"]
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
        (b"right", msgspec.json.encode(report(1)), "has given up its address to broker 1"),
        (b"right", b"<html>", "gave an unreadable answer"),
        (b"right", b" " * (2 << 20) + msgspec.json.encode(report()), "gave an unreadable answer"),
    ],
    ids=["sound", "another key", "another broker", "not JSON", "too long"],
)
async def test_asking_a_broker(key: bytes, body: bytes, silence: str) -> None:
    async def status(request: web.BaseRequest) -> web.Response:
        allowed = request.headers["Authorization"] == f"Bearer {admin_token(b'right')}"
        return web.Response(body=body) if allowed else web.Response(status=401)

    async with RawTestServer(status) as server, aiohttp.ClientSession() as http:
        asked = await ask(AdminClient(http, server.make_url("/"), key), Broker(0, "demo-0"))
    assert asked.report == (None if silence else report())
    assert asked.silence.startswith(silence)


class Admin:
    """Answers with this revision, or refuses if it has none."""

    def __init__(self, revision: int | None) -> None:
        self.revision = revision

    async def pulse(self):
        return Pulse(revision=(await self.view()).revision, ready=True, reason="")

    async def view(self):
        if self.revision is None:
            raise AdminError("has no lease")
        return observed(view={"revision": self.revision}).view


@pytest.mark.parametrize(
    ("newest", "revision", "cause"), [(Admin(9), 9, ""), (Admin(None), None, "demo-1 has no lease")]
)
async def test_a_view_older_than_a_serving_broker_is_not_used(newest, revision, cause) -> None:
    asked = [broker(0, {"revision": 7}), broker(1, {"revision": 9})]
    view, _, why = await newest_view(asked, {0: Admin(7), 1: newest})
    assert (view and view.revision, why) == (revision, cause)


@pytest.mark.parametrize("later", [2, None])
async def test_the_lookout_speaks_once_of_a_new_revision_or_a_silence(later: int | None) -> None:
    lookout, admin = Lookout(), Admin(1)
    lookout.post([broker(0), broker(1, ready=False)], {0: admin})
    assert not await lookout.has_news()
    admin.revision = later
    assert [await lookout.has_news(), await lookout.has_news()] == [True, False]
