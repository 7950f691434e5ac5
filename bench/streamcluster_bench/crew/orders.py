"""What the leader tells its workers, and what they answer."""

import msgspec

from streamcluster_bench.measure.tally import Sample, Status, Tally
from streamcluster_bench.plan import Address, Plan
from streamcluster_bench.probes.generator import Counters


class Lane(msgspec.Struct, frozen=True):
    """Partitions that one worker both writes and reads, so that one clock times their records."""

    topic: str
    read_topic: str
    """Another topic if the records come back as echoes."""
    offsets: dict[int, int]
    """The partitions, and where reading starts."""
    groups: list[str | None]
    """One for each subscription."""
    joins: bool
    """Whether the consumers get their partitions from the group."""


class Share(msgspec.Struct, frozen=True):
    """One worker's part of the workload."""

    lanes: list[Lane]
    producers: int
    consumers: int
    """Both for each lane."""
    span: tuple[float, float]
    """Its part of the rate and of every count, as a piece of the range from 0 to 1."""
    echoes: list[Lane] = []
    """Lanes whose records it copies from `topic` to `read_topic`."""


class _Order(msgspec.Struct, frozen=True, tag=True):
    pass


class Connect(_Order, frozen=True):
    plan: Plan
    share: Share
    broker: Address | None
    """Shows which interface carries the load."""


class Begin(_Order, frozen=True):
    """Starts a load, and with it the clock that all times count on."""

    tag: int
    rate: int | None
    edges: list[float]
    """The rounds lie between these."""
    limit: int
    reading: bool


class MoveEdges(_Order, frozen=True):
    edges: list[float]


class SetReading(_Order, frozen=True):
    reading: bool


class Stop(_Order, frozen=True):
    owed_until: float
    """Records that were due before this are still sent."""


class ReadTo(_Order, frozen=True):
    ends: dict[str, dict[int, int]]


class Report(_Order, frozen=True):
    sample: bool = False
    counters: bool = False


class Finish(_Order, frozen=True):
    pass


class Disconnect(_Order, frozen=True):
    pass


Order = Connect | Begin | MoveEdges | SetReading | Stop | ReadTo | Report | Finish | Disconnect


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    now: float = 0
    status: Status | None = None
    sample: Sample | None = None
    counters: Counters | None = None
    tally: Tally | None = None
    failure: str | None = None


class Greeting(msgspec.Struct, frozen=True):
    """A worker's first words."""

    index: int
    token: str
