"""One sequence on one side: its random choices, its requests, and the record of the replies."""

import random
from contextlib import ExitStack
from typing import NamedTuple

from tests.differential.mapping import Mapping
from tests.differential.schemas import schema

HUNG_UP = "the connection was closed"
UNKNOWN_ID = b"no topic's uuid!"
NEWEST = 2**15


class Step(NamedTuple):
    api: str
    version: int
    # What the sequence made wrong or odd on purpose, or "".
    twist: str
    request: dict
    reply: object


class Topic(NamedTuple):
    name: str
    id: bytes
    # By partition.
    leaders: list[int]

    def named(self, field="name"):
        """For a request of any version."""
        return {field: self.name, "topic_id": self.id}


def error_codes(reply):
    if isinstance(reply, dict):
        yield from (value for key, value in reply.items() if key.endswith("error_code"))
    if isinstance(reply, dict | list):
        for part in reply.values() if isinstance(reply, dict) else reply:
            yield from error_codes(part)


class Run(ExitStack):
    """All that a sequence chooses must come from `chance`, so that both sides are asked alike."""

    def __init__(self, side, offers, seed, prefix):
        super().__init__()
        self.side = side
        self.nodes = side.nodes
        self.chance = random.Random(seed)
        self.prefix = prefix
        self.mapping = Mapping(side, prefix)
        self.steps = []
        self.nowhere = Topic(f"{prefix}absent", UNKNOWN_ID, [0])
        self._offers = offers
        self._decks = {}
        self._idle = {node: [] for node in side.nodes}
        self._twist = ""

    def deal(self, key, cards):
        """A random card, but each of them once before any comes again."""
        if not self._decks.get(key):
            self._decks[key] = self.chance.sample(cards, len(cards))
        return self._decks[key].pop()

    def play(self, count, weights):
        """Call `count` of these functions, in proportion to their weights."""
        cards = [action for action, weight in weights.items() for _ in range(weight)]
        for _ in range(count):
            self.deal(tuple(cards), cards)()

    def twist(self, *twists, plain=1.0):
        """One of these for the next request, or "", which is `plain` times as likely as all."""
        self._twist = self.deal(twists, [*twists, *[""] * round(plain * len(twists))])
        return self._twist

    def mark(self, twist):
        """Say what is odd about the next request."""
        self._twist = twist

    def version(self, api, low=0, high=NEWEST):
        offered = self._offers[schema(f"{api}Request").key]
        return self.deal((api, low, high), [each for each in offered if low <= each <= high])

    def any_node(self):
        return self.chance.choice(self.nodes)

    def other_than(self, node):
        """With one node there is no other, and the request is simply a good one."""
        return (node + 1) % len(self.nodes)

    def send(self, api, node, version=None, **body):
        """Returns a function that waits for the reply. Meanwhile other requests may be made."""
        version = self.version(api) if version is None else version
        twist, self._twist = self._twist, ""
        idle = self._idle[node]
        connection = idle.pop() if idle else self.enter_context(self.side.connect(node))
        connection.request(api, version, body)
        if body.get("acks") == 0:
            # No reply is due. The next one shows whether the connection was kept.
            connection.request("ApiVersions", 0, {})

        def receive():
            try:
                reply = connection.reply()
            except ConnectionError:
                self.steps.append(Step(api, version, twist, body, HUNG_UP))
                return None
            except (AssertionError, TimeoutError) as error:
                error.add_note(f"awaiting the reply to {api} v{version} ({twist or 'plain'})")
                raise
            idle.append(connection)
            mapped = {} if body.get("acks") == 0 else self.mapping.reply(api, body, reply)
            self.steps.append(Step(api, version, twist, body, mapped))
            return reply

        return receive

    def ask(self, api, node, version=None, **body):
        """The reply as it came, or None if the broker hung up."""
        return self.send(api, node, version, **body)()

    def replicas(self, index):
        return [(index + rank) % len(self.nodes) for rank in self.nodes]

    def create_topic(self, label, partitions, config=None):
        """One that has the same replicas on both sides, and is ready for use."""
        name = self.prefix + label
        self.mapping.assigned.add(name)
        topic = {
            "name": name,
            "num_partitions": -1,
            "replication_factor": -1,
            "assignments": [
                {"partition_index": index, "broker_ids": self.replicas(index)}
                for index in range(partitions)
            ],
            "configs": [{"name": key, "value": value} for key, value in (config or {}).items()],
        }
        (result,) = self.side.ask("CreateTopics", topics=[topic]).topics
        assert not result.error_code, result
        self.callback(self.side.ask, "DeleteTopics", topics=[{"name": name}], timeout_ms=60_000)
        self.mapping.note_topic(name, result.topic_id)
        self.side.settle(name)
        return Topic(name, result.topic_id, [self.replicas(n)[0] for n in range(partitions)])
