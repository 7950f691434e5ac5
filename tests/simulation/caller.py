"""A client whose work is a generator: `responses = yield from caller.exchange(...)`."""

from collections import deque
from functools import partial

from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import NO_NODE, broker_of
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.frames import read_response, request_bytes
from tests.simulation.clients import PATIENCE_SECONDS
from tests.simulation.scheduler import Process


class _Connection:
    def __init__(self, caller: "Caller", server: Process) -> None:
        self._awaited: deque = deque()
        self._responses: list = []
        self._process = caller.process
        self.end, far = caller.cluster.network.connect(caller.process, server)
        self.end.session, far.session = self, server.shard.dispatcher.connect(far, "client")

    def send(self, requests: list, version: int, done) -> None:
        self._done, self._responses = done, []
        self._timer = self._process.call_later(PATIENCE_SECONDS, self.end.close)
        for request in requests:
            self._awaited.append((API_BY_REQUEST[type(request)], version))
            self.end.write(request_bytes(request, version, 0, None))

    def received(self, buffer, start, end) -> int:
        while end - start >= 4:
            stop = start + 4 + int.from_bytes(buffer[start : start + 4])
            if stop > end:
                break
            self._responses.append(
                read_response(*self._awaited.popleft(), buffer[start + 4 : stop])[1]
            )
            start = stop
            if not self._awaited:
                self._finish()
        return start

    def drained(self) -> None:
        pass

    def closed(self) -> None:
        if self._awaited:
            self._awaited.clear()
            self._finish()

    def _finish(self) -> None:
        self._timer.cancel()
        self._process.call_soon(partial(self._done, self._responses))


class Caller:
    def __init__(self, cluster) -> None:
        self.cluster = cluster
        self.chance = cluster.chance
        self.process = Process(cluster.scheduler)
        self._connections: dict[int, _Connection] = {}

    def start(self, work) -> list:
        """The list gets the generator's result when it ends."""
        result = []

        def advance(value=None) -> None:
            try:
                wait = work.send(value)
            except StopIteration as end:
                result.append(end.value)
                self.hang_up()
            else:
                wait(advance)

        self.process.call_soon(advance)
        return result

    def run(self, work):
        """For a scenario: runs the cluster until the work is done."""
        result = self.start(work)
        self.cluster.run_until(lambda: result, work.__name__)
        return result[0]

    def stop(self) -> None:
        self.process.alive = False
        self.hang_up()

    def hang_up(self) -> None:
        for connection in self._connections.values():
            connection.end.close()

    def sleep(self, seconds: float):
        yield partial(self.process.call_later, seconds)

    def back_off(self):
        yield from self.sleep(0.05 + self.chance.random() * 0.3)

    def leader_of(self, name: str, index_or_key: int | str) -> int:
        """By some broker's metadata, which may be stale."""
        machine = self.chance.choice(self.cluster.machines)
        topic = machine.agent and machine.processes[0].shard.state.topics.get(name)
        if not topic:
            return NO_NODE
        if isinstance(index_or_key, str):
            index_or_key = partition_for(index_or_key, len(topic.partitions))
        return topic.partitions[index_or_key].leader

    def exchange(self, node: int, requests: list, version: int):
        """Send them in a row. Returns the responses that came before the connection ended."""
        connection = self._connections.get(node)
        if connection is None or not connection.end.is_open:
            server = node != NO_NODE and self.cluster.machines[broker_of(node)].process_of(node)
            if not server:
                return []
            connection = self._connections[node] = _Connection(self, server)
        return (yield partial(connection.send, requests, version))
