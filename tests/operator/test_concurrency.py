"""The work queue and the Lease, on an event loop whose clock jumps instead of waiting."""

import asyncio
import functools
import itertools
import selectors

from streamcluster_operator.kube import RefusedError
from streamcluster_operator.lease import Lease
from streamcluster_operator.work_queue import RetryError, WorkQueue


class JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout: float | None = None) -> list:
        assert timeout is not None, "every task waits for ever"
        self.now += timeout
        return super().select(0)


def on_a_fake_clock(test):
    def new_loop() -> asyncio.AbstractEventLoop:
        selector = JumpingSelector()
        loop = asyncio.SelectorEventLoop(selector)
        loop.time = lambda: selector.now
        return loop

    @functools.wraps(test)
    def run() -> None:
        with asyncio.Runner(loop_factory=new_loop) as runner:
            runner.run(test())

    del run.__wrapped__  # or pytest-asyncio would run it on its own loop
    return run


def now() -> float:
    return asyncio.get_running_loop().time()


def start(queue: WorkQueue) -> list[asyncio.Task]:
    return [asyncio.create_task(queue.work()) for _ in range(2)]


@on_a_fake_clock
async def test_events_during_a_pass_cause_one_more_and_never_one_beside_it() -> None:
    began = []

    async def handle(key: str) -> None:
        began.append((key, now()))
        await asyncio.sleep(10)

    queue = WorkQueue(handle)
    _workers = start(queue)
    for key in "aaba":
        queue.add(key)
        await asyncio.sleep(1)
    await asyncio.sleep(100)
    assert began == [("a", 0), ("b", 2), ("a", 10)]


@on_a_fake_clock
async def test_failures_back_off_until_a_pass_succeeds() -> None:
    began = []
    outcomes = iter([KeyError(), *[RetryError()] * 8, 100, RetryError(), None])

    async def handle(_: str) -> float | None:
        began.append(now())
        if isinstance(outcome := next(outcomes), Exception):
            raise outcome
        return outcome

    queue = WorkQueue(handle)
    _workers = start(queue)
    queue.add("a")
    await asyncio.sleep(1000)
    gaps = [later - earlier for earlier, later in itertools.pairwise(began)]
    assert gaps == [0.25, 0.5, 1, 2, 4, 8, 16, 30, 30, 100, 0.25]


@on_a_fake_clock
async def test_a_hung_pass_counts_as_a_stall_and_idleness_does_not() -> None:
    queue = WorkQueue(lambda _: asyncio.Event().wait())
    _workers = start(queue)
    await asyncio.sleep(500)
    assert queue.stalled_seconds() == 0
    queue.add("a")
    await asyncio.sleep(200)
    assert queue.stalled_seconds() == 200


class LeaseApi:
    """One client's view of a Lease that is written by compare-and-swap."""

    def __init__(self, stored: dict) -> None:
        self.stored = stored
        self.cut_off = False

    async def get(self, *_: object) -> dict | None:
        await asyncio.sleep(1e6 if self.cut_off else 0.1)
        return dict(self.stored) or None

    async def replace(self, lease: dict) -> None:
        await asyncio.sleep(0.1)
        version = self.stored.get("metadata", {}).get("resourceVersion", "")
        if lease["metadata"].get("resourceVersion", "") != version:
            raise RefusedError(409, "conflict")
        self.stored.update(lease, metadata={"resourceVersion": version + "+"})

    create = replace


def contenders() -> tuple[LeaseApi, Lease, Lease]:
    first = LeaseApi({})
    return first, Lease(first, "n", "l", "first"), Lease(LeaseApi(first.stored), "n", "l", "second")


@on_a_fake_clock
async def test_a_holder_that_is_cut_off_stops_before_its_successor_starts() -> None:
    api, first, second = contenders()
    winning, waiting = asyncio.create_task(first.acquire()), asyncio.create_task(second.acquire())
    await asyncio.wait([winning, waiting], return_when=asyncio.FIRST_COMPLETED)
    keeping = asyncio.create_task(first.keep())
    await asyncio.sleep(300)
    assert (first.held, second.held) == (True, False)

    api.cut_off = True
    await keeping
    stopped = now()
    assert (first.held, second.held) == (False, False)
    await waiting
    assert 5 < now() - stopped < 15


@on_a_fake_clock
async def test_a_released_lease_is_taken_at_once_and_only_its_holder_releases_it() -> None:
    api, first, second = contenders()
    await first.acquire()
    await first.release()
    await asyncio.wait_for(second.acquire(), 2)
    await first.release()
    assert api.stored["spec"]["holderIdentity"] == "second"
