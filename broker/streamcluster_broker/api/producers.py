"""DescribeProducers: what a replica remembers of its partition's producers."""

from collections.abc import Iterator

from streamcluster_broker.api.call import Call, Handlers, UnfinishedError
from streamcluster_broker.metadata.topic_rules import name_fault
from streamcluster_broker.replication.manager import ReplicaManager
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.producers import (
    ActiveProducer,
    DescribeProducersRequest,
    DescribeProducersResponse,
    PartitionProducers,
    TopicProducers,
)

# A reply takes no further partition once it lists this many.
MAX_LISTED = 100_000


class ProducersApi:
    def __init__(self, replicas: ReplicaManager) -> None:
        self._replicas = replicas

    def handlers(self) -> Handlers:
        return {DescribeProducersRequest: self._describe}

    def _describe(self, call: Call, request: DescribeProducersRequest) -> None:
        raise UnfinishedError(self._steps(call, request))

    def _steps(self, call: Call, request: DescribeProducersRequest) -> Iterator[None]:
        response, listed = DescribeProducersResponse(), 0
        for topic in request.topics:
            partitions = []
            for index in topic.partition_indexes:
                yield
                partitions.append(self._partition(topic.name, index, listed))
                listed += len(partitions[-1].active_producers)
            response.topics.append(TopicProducers(name=topic.name, partitions=partitions))
        call.reply(response)

    def _partition(self, name: str, index: int, listed: int) -> PartitionProducers:
        """As in Kafka, a follower answers too, so that replicas can be compared."""
        result = PartitionProducers(partition_index=index)
        topic = self._replicas.find_topic(name)
        replica = self._replicas.replicas.get((topic.id, index)) if topic else None
        if topic is None and (fault := name_fault(name)):
            result.error_code, result.error_message = ErrorCode.INVALID_TOPIC_EXCEPTION, fault
        elif replica is None or replica.log is None:
            result.error_code = self._replicas.why_not_leader(name, index)
        elif listed >= MAX_LISTED:
            result.error_code = ErrorCode.INVALID_REQUEST
            result.error_message = f"a reply lists {MAX_LISTED} producers: ask for fewer partitions"
        else:
            result.active_producers = [
                ActiveProducer(
                    producer_id=each.producer_id,
                    producer_epoch=each.epoch,
                    last_sequence=each.last_sequence,
                    last_timestamp=each.last_timestamp,
                    coordinator_epoch=each.coordinator_epoch,
                    current_txn_start_offset=each.open_from,
                )
                for each in replica.log.producers.describe()
            ]
        return result
