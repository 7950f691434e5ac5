"""Single writes to one chosen node, which no client library would keep sending there."""

from typing import Self

from streamcluster_wire.errors import ErrorCode
from tests.faults.rig import Rig
from tests.harness.requests import batch_of, produce_request

ACKS_ALL = -1


class Probe:
    """One connection to the node that leads the partition now."""

    def __init__(self, rig: Rig, topic: str, partition: int = 0) -> None:
        self.topic_id = rig.register().topics[topic].id
        self.node = rig.leader(topic, partition)
        self.message = ""
        self._topic = topic
        self._partition = partition
        self._client = rig.connect(self.node)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def send(self, value: bytes, acks: int = ACKS_ALL, **batch_fields: int) -> None:
        batches = {self._partition: batch_of(value, **batch_fields)}
        self._client.send(produce_request(self._topic, self.topic_id, batches, acks, 20_000))

    def answer(self) -> ErrorCode:
        """A broker that hangs up counts as NETWORK_EXCEPTION, as it does for Kafka's clients."""
        try:
            (result,) = self._client.receive().responses[0].partition_responses
        except ConnectionError:
            return ErrorCode.NETWORK_EXCEPTION
        self.message = result.error_message or ""
        return ErrorCode(result.error_code)

    def write(self, value: bytes, acks: int = ACKS_ALL, **batch_fields: int) -> ErrorCode:
        try:
            self.send(value, acks, **batch_fields)
        except ConnectionError:
            return ErrorCode.NETWORK_EXCEPTION
        return self.answer()
