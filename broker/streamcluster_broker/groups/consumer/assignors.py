"""The uniform and range assignors. Members are numbers here, in an order that the caller fixes."""

from collections.abc import Callable, Collection, Sequence
from heapq import heapify, heappop, heapreplace

from msgspec import Struct

from streamcluster_broker.groups.consumer.catalog import Listing, Place
from streamcluster_broker.groups.consumer.jobs import Steps

# Each pass evens out every pool. Only long chains of overlapping subscriptions need many.
_MAX_PASSES = 100


class Cohort(Struct, frozen=True):
    """Members that subscribe to the same topics."""

    members: list[int]
    topics: list[Listing]


class _Pool(Struct, frozen=True):
    """Topics that have the same subscribers."""

    cohorts: list[Cohort]
    topics: list[Listing]

    def members(self) -> list[int]:
        return [member for cohort in self.cohorts for member in cohort.members]


# By member, the partitions of one pool. The last in a list is the first to be given away.
_Holdings = dict[int, list[Place]]
Shares = list[list[Place]]
# From the cohorts and each member's last share to each member's next.
Assignor = Callable[[Sequence[Cohort], Sequence[Collection[Place]]], Steps[Shares]]


def assign_ranges(cohorts: Sequence[Cohort], last: Sequence[Collection[Place]]) -> Steps[Shares]:
    """Topics with the same subscribers and partition count are split alike, as joins need."""
    shares: Shares = [[] for _ in last]
    for pool in (yield from _pools(cohorts)):
        members = sorted(pool.members())
        yield len(members) // 8
        for topic in pool.topics:
            each, extra = divmod(topic.partitions, len(members))
            start = 0
            for rank, member in enumerate(members[: topic.partitions]):
                end = start + each + (rank < extra)
                shares[member] += [(topic.id, index) for index in range(start, end)]
                yield 1 + (end - start) // 8
                start = end
    return shares


def assign_uniformly(cohorts: Sequence[Cohort], last: Sequence[Collection[Place]]) -> Steps[Shares]:
    """Moves a partition only to a subscriber that has at least two fewer than its holder."""
    pools = yield from _pools(cohorts)
    holders: dict[Place, int] = {}
    for member, share in enumerate(last):
        holders.update(dict.fromkeys(share, member))
        yield 1 + len(share) // 8
    loads = [0] * len(last)
    kept = []
    for pool in pools:
        kept.append((yield from _keep(pool, holders, loads)))
    for pool, (holdings, free) in zip(pools, kept, strict=True):
        yield from _deal(pool, free, holdings, loads)
    for _ in range(_MAX_PASSES):
        moves = 0
        for pool, (holdings, _free) in zip(pools, kept, strict=True):
            moves += yield from _even_out(pool, holdings, loads)
        if not moves:
            break
    shares: Shares = [[] for _ in last]
    for holdings, _free in kept:
        for member, places in holdings.items():
            shares[member] += places
            yield 1
    return shares


ASSIGNORS: dict[str, Assignor] = {"uniform": assign_uniformly, "range": assign_ranges}


def _pools(cohorts: Sequence[Cohort]) -> Steps[list[_Pool]]:
    """Those with the fewest subscribers, and so the least choice, come first."""
    subscribers: dict[Listing, list[int]] = {}
    for number, cohort in enumerate(cohorts):
        for topic in cohort.topics:
            subscribers.setdefault(topic, []).append(number)
        yield 1 + len(cohort.topics) // 2
    pools: dict[tuple[int, ...], _Pool] = {}
    sizes = []
    for topic in sorted(subscribers, key=lambda topic: topic.name):
        numbers = tuple(subscribers[topic])
        if numbers not in pools:
            pools[numbers] = pool = _Pool([cohorts[number] for number in numbers], [])
            sizes.append((sum(len(cohort.members) for cohort in pool.cohorts), pool))
        pools[numbers].topics.append(topic)
        yield 1 + len(numbers) // 4
    return [pool for _, pool in sorted(sizes, key=lambda sized: sized[0])]


def _keep(
    pool: _Pool, holders: dict[Place, int], loads: list[int]
) -> Steps[tuple[_Holdings, list[Place]]]:
    """What stays with a member that still subscribes, and what is free."""
    members = set(pool.members())
    yield len(members) // 8
    holdings: _Holdings = {}
    free = []
    for topic in pool.topics:
        for index in range(topic.partitions):
            place = topic.id, index
            if (holder := holders.get(place, -1)) in members:
                holdings.setdefault(holder, []).append(place)
                loads[holder] += 1
            else:
                free.append(place)
            yield 1
    for places in holdings.values():
        # So that a newcomer gets some of each topic, and not all of one.
        places.sort(key=lambda place: place[1])
        yield 1 + len(places) // 8
    return holdings, free


def _lightest_first(pool: _Pool, loads: list[int]) -> Steps[list[tuple[int, int]]]:
    heap = [(loads[member], member) for member in pool.members()]
    heapify(heap)
    yield 1 + len(heap) // 4
    return heap


def _give(
    place: Place, takers: list[tuple[int, int]], holdings: _Holdings, loads: list[int]
) -> None:
    _, taker = takers[0]
    holdings.setdefault(taker, []).append(place)
    loads[taker] += 1
    heapreplace(takers, (loads[taker], taker))


def _deal(pool: _Pool, free: list[Place], holdings: _Holdings, loads: list[int]) -> Steps[None]:
    if free:
        takers = yield from _lightest_first(pool, loads)
        for place in free:
            _give(place, takers, holdings, loads)
            yield 1


def _even_out(pool: _Pool, holdings: _Holdings, loads: list[int]) -> Steps[int]:
    """Moves from the heaviest holder to the lightest subscriber, and counts the moves.

    No member both gives and takes in one call, so neither heap's top is ever out of date.
    """
    takers = yield from _lightest_first(pool, loads)
    givers = [(-loads[member], member) for member, places in holdings.items() if places]
    heapify(givers)
    moves = 0
    while givers and -givers[0][0] >= takers[0][0] + 2:
        _, giver = givers[0]
        _give(holdings[giver].pop(), takers, holdings, loads)
        loads[giver] -= 1
        if holdings[giver]:
            heapreplace(givers, (-loads[giver], giver))
        else:
            heappop(givers)
        moves += 1
        yield 2
    return moves
