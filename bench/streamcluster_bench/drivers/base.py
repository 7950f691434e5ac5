"""What a client must do to drive a run. Pacing, timing and counting are not its job."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamcluster_bench.plan import Plan
from streamcluster_client import Column, Partition

CLIENT_ID = "streamcluster-bench"

BUFFER_BYTES = 32 << 20
"""The most value bytes that a producer is given and has not answered for: Java's buffer.memory."""

Done = Callable[[str | None], None]
"""Called once, on the event loop: with None if every record was acknowledged, or else with the
name of the error."""


class Fetched(NamedTuple):
    partition: Partition
    offsets: NDArray[np.int64]
    values: Column


class Source(NamedTuple):
    """What one consumer reads."""

    topic: str
    group: str | None
    """Where it commits. Without one it commits nothing."""
    offsets: Mapping[int, int] | None
    """Its partitions and where to start in each. Without them it joins the group, takes what it is
    given, and starts at the beginning."""


class ClientError(Exception):
    """The client gave up on an operation. The message is the name of its error."""


class Client(Protocol):
    async def start(self) -> None:
        """Returns when the client knows its topic, so that the first record waits for nothing."""

    async def stop(self) -> None:
        """Safe after a start that failed or was cancelled."""


class Producer(Client, Protocol):
    def send(self, partition: int, keys: Column | None, values: Column, done: Done) -> None:
        """Takes at most a batch's worth, and sends it in order, retrying through leader changes.

        It neither blocks nor raises. The columns are overwritten once it has returned.
        """


class Consumer(Client, Protocol):
    def assignment(self) -> set[int]: ...

    async def poll(self) -> list[Fetched]:
        """Returns as soon as there are records, or with none after at most a second."""

    def pause(self) -> None:
        """Stops fetching. `poll` is still called, so that the consumer can stay in its group."""

    def resume(self) -> None: ...


class Driver(Protocol):
    @property
    def versions(self) -> dict[str, str]: ...

    @property
    def lingers(self) -> bool:
        """True if the client gathers records into batches itself, and so is given each as it falls
        due. Otherwise the load gathers them for `linger`, and the client sends at once."""

    def unused(self, plan: Plan) -> list[str]:
        """The spec fields of this plan that the client cannot honour."""

    def producer(self, plan: Plan, topic: str) -> Producer: ...

    def consumer(self, plan: Plan, source: Source) -> Consumer: ...
