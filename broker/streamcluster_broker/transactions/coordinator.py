"""One shard's transaction coordinator. It serves the ids of the partitions that it leads."""

from streamcluster_broker.api.call import Cluster, Handlers
from streamcluster_broker.api.producer_ids import ProducerIds
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.journal import Journal
from streamcluster_broker.groups.writer import Writer
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.transactions.admin_api import AdminApi
from streamcluster_broker.transactions.directory import Directory
from streamcluster_broker.transactions.ledger import Ledger
from streamcluster_broker.transactions.markers import Caller, Markers
from streamcluster_broker.transactions.partition import TransactionPartition
from streamcluster_broker.transactions.producer_api import ProducerApi
from streamcluster_broker.transactions.tally import Tally
from streamcluster_wire.messages import transactions
from streamcluster_wire.messages.producers import InitProducerIdRequest


class TransactionCoordinator:
    def __init__(
        self, runtime: Runtime, cluster: Cluster, config: BrokerConfig, calls: Caller
    ) -> None:
        self._runtime = runtime
        self._config = config
        self._new_id = ProducerIds(cluster).take
        self._directory = Directory(cluster)
        self._markers = Markers(runtime, cluster, calls)
        self._producers = ProducerApi(runtime, cluster, config, self._directory, self._new_id)
        self.tally = Tally()

    @property
    def open_count(self) -> int:
        return sum(len(ledger.open) for ledger in self._directory.ledgers())

    def handlers(self) -> Handlers:
        admin = AdminApi(self._runtime, self._directory)
        return {
            InitProducerIdRequest: self._producers.initialise,
            transactions.AddPartitionsToTxnRequest: self._producers.add_partitions,
            transactions.AddOffsetsToTxnRequest: self._producers.add_offsets,
            transactions.EndTxnRequest: self._producers.end,
            transactions.DescribeTransactionsRequest: admin.describe,
            transactions.ListTransactionsRequest: admin.list,
        }

    def lead(self, index: int, leader_epoch: int, journal: Journal) -> None:
        """Load a partition afresh. Its leader epoch is the coordinator epoch.

        `cluster.state` must already be the one that made this shard its leader: an older one might
        lack a topic that is owed a marker.
        """
        self.resign(index)
        runtime, config, tally = self._runtime, self._config, self.tally
        writer = Writer(runtime, journal)
        ledger = Ledger(runtime, config, writer, self._markers, tally, leader_epoch)
        led = TransactionPartition(index, runtime, config, journal, ledger, tally, self._new_id)
        self._directory.partitions[index] = led
        led.load()

    def resign(self, index: int) -> None:
        if led := self._directory.partitions.pop(index, None):
            led.close()

    def state_changed(self) -> None:
        self._markers.state_changed()
