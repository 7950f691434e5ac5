"""Deals a workload out to workers: whole topics if there are enough, or else partitions."""

from itertools import accumulate
from typing import NamedTuple

from streamcluster_bench.crew.orders import Lane, Share
from streamcluster_bench.measure.schedule import share
from streamcluster_bench.plan import Plan


class Topic(NamedTuple):
    name: str
    read_from: str
    """The topic of its echoes, or its own name."""
    offsets: dict[int, int]
    groups: list[str | None]


def splits_topics(plan: Plan) -> bool:
    return not plan.echo and plan.topics < plan.workers


def deal(plan: Plan, topics: list[Topic]) -> list[Share]:
    workers = 1 if plan.echo else plan.workers
    is_split = splits_topics(plan)

    def lane(topic: Topic, worker: int) -> Lane:
        offsets = dict(list(topic.offsets.items())[worker::workers]) if is_split else topic.offsets
        joins = not is_split and None not in topic.groups
        return Lane(topic.name, topic.read_from, offsets, topic.groups, joins)

    def clients(count: int, worker: int) -> int:
        return max(share(count, worker, workers), 1) if is_split else count

    lanes = [
        [lane(topic, worker) for topic in (topics if is_split else topics[worker::workers])]
        for worker in range(workers)
    ]
    bounds = [0, *accumulate(sum(len(each.offsets) for each in own) for own in lanes)]
    shares = [
        Share(
            lanes[worker],
            clients(plan.producers, worker),
            clients(plan.consumers, worker),
            span=(bounds[worker] / bounds[-1], bounds[worker + 1] / bounds[-1]),
            echoes=lanes[worker] if plan.echo and plan.workers == 1 else [],
        )
        for worker in range(workers)
    ]
    if plan.echo and plan.workers > 1:
        shares.append(Share([], 0, 0, span=(0, 0), echoes=lanes[0]))
    return shares
