"""InitProducerId: ids come from the block that this incarnation got when it registered."""

from streamcluster_broker.api.call import Call, Cluster, Handlers
from streamcluster_broker.metadata.state import PRODUCER_IDS_PER_SHARD, broker_of, shard_of
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.producers import InitProducerIdRequest, InitProducerIdResponse


class ProducerIdApi:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._issued = 0

    def handlers(self) -> Handlers:
        return {InitProducerIdRequest: self._init_producer_id}

    def _init_producer_id(self, call: Call, request: InitProducerIdRequest) -> None:
        if request.transactional_id is not None:
            response = InitProducerIdResponse(error_code=ErrorCode.INVALID_REQUEST)
        elif self._issued == PRODUCER_IDS_PER_SHARD:
            response = InitProducerIdResponse(error_code=ErrorCode.COORDINATOR_NOT_AVAILABLE)
        else:
            node = self._cluster.node_id
            block = self._cluster.state.brokers[broker_of(node)].first_producer_id
            first = block + shard_of(node) * PRODUCER_IDS_PER_SHARD
            response = InitProducerIdResponse(producer_id=first + self._issued)
            self._issued += 1
        call.reply(response)
