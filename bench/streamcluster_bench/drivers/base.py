"""What a Kafka client must do to drive a run. Pacing, timing and counting are not its job."""

from typing import NamedTuple, Protocol

from streamcluster_bench.measure.schedule import Integers
from streamcluster_bench.plan import Plan


class Partition(NamedTuple):
    topic: str
    number: int


class Fetched(NamedTuple):
    partition: Partition
    offsets: Integers
    stamps: bytes
    """The first STAMP_SIZE bytes of each value, end to end; zeros for a value of the wrong size."""


class ClientError(Exception):
    """The client gave up on an operation. The message is the name of its error."""


class Client(Protocol):
    async def start(self) -> None: ...

    async def stop(self) -> None:
        """Safe after a start that failed or was cancelled."""


class Producer(Client, Protocol):
    async def send(
        self, partition: Partition, keys: list[bytes] | None, values: list[bytes]
    ) -> None:
        """Sends one batch, retrying through leader changes, and returns once it is acknowledged."""


class Consumer(Client, Protocol):
    def assignment(self) -> set[Partition]: ...

    async def poll(self) -> list[Fetched]: ...

    async def end_offsets(self, partitions: list[Partition]) -> dict[Partition, int]: ...


class Driver(Protocol):
    @property
    def versions(self) -> dict[str, str]: ...

    def producer(self, plan: Plan, topics: list[str]) -> Producer: ...

    def consumer(self, plan: Plan, topics: list[str], group: str) -> Consumer: ...
