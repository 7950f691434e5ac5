"""One shard's logic, put together: its replicas, its coordinators and its request handlers."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count

from msgspec.structs import replace

from streamcluster_broker.acl.authorizer import Authorizer
from streamcluster_broker.acl.guards import guarded
from streamcluster_broker.api.acls import AclApi
from streamcluster_broker.api.alter_configs import AlterConfigApi
from streamcluster_broker.api.cluster import ClusterApi
from streamcluster_broker.api.configs import ConfigApi
from streamcluster_broker.api.delete_records import DeleteRecordsApi
from streamcluster_broker.api.dispatch import Dispatcher
from streamcluster_broker.api.fetch import FetchApi
from streamcluster_broker.api.log_dirs import LogDirApi
from streamcluster_broker.api.markers import MarkerApi
from streamcluster_broker.api.moves import MoveApi
from streamcluster_broker.api.offsets import OffsetApi
from streamcluster_broker.api.produce import ProduceApi
from streamcluster_broker.api.producers import ProducersApi
from streamcluster_broker.api.quorum import QuorumApi
from streamcluster_broker.api.topic_pages import TopicPageApi
from streamcluster_broker.api.topics import TopicApi
from streamcluster_broker.api.versions import VersionApi
from streamcluster_broker.auth.credential_api import CredentialApi
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.config.live import LiveConfig
from streamcluster_broker.control import messages
from streamcluster_broker.groups.coordinator import GroupCoordinator
from streamcluster_broker.metadata.draft import Change, Outcome
from streamcluster_broker.metadata.state import (
    OFFSETS_TOPIC,
    TRANSACTIONS_TOPIC,
    ClusterState,
    shard_of,
)
from streamcluster_broker.metadata.topic_changes import CreateTopic, GrowTopic
from streamcluster_broker.native.api import NativeApi
from streamcluster_broker.observe.histogram import Histogram
from streamcluster_broker.observe.metrics import ShardStats
from streamcluster_broker.observe.readings import Readings
from streamcluster_broker.quotas.api import QuotaApi
from streamcluster_broker.replication.calls import Calls
from streamcluster_broker.replication.census import Census
from streamcluster_broker.replication.journal import PartitionJournal
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.manager import ReplicaManager
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.settings import Authorization
from streamcluster_broker.storage.manager import LogManager
from streamcluster_broker.transactions.coordinator import TransactionCoordinator
from streamcluster_wire.errors import ErrorCode

STALL_SECONDS = 1.0
IDLE_SWEEP_SECONDS = 5.0


class Shard:
    """Implements `Cluster` for the handlers and `ReplicaEvents` for the replicas."""

    def __init__(
        self,
        runtime: Runtime,
        config: BrokerConfig,
        node_id: int,
        logs: LogManager,
        to_agent: Callable[[messages.FromShard], None],
        on_state: Callable[[ClusterState], None],
        fail: Callable[[str], None],
        authorization: Authorization = "none",
        super_users: Iterable[str] = (),
        cluster_key: bytes = b"",
    ) -> None:
        self._runtime = runtime
        self._live = LiveConfig(config, node_id)
        self.config = config = self._live.config
        self._interval = config.broker_heartbeat_interval_ms / 1000
        self._logs = logs
        self._to_agent = to_agent
        self._on_state = on_state
        self._numbers = count()
        self._proposals: dict[int, tuple[float, Callable[[Outcome], None]]] = {}
        self._ticked_at = self._swept_at = runtime.now()
        self._stopped = False
        self._loop_delays = Histogram()
        self.node_id = node_id
        self.state = ClusterState()
        self.fail = fail

        authorizer = Authorizer(runtime, config, super_users) if authorization == "acl" else None
        self._authorizer = authorizer
        self.dispatcher = Dispatcher(runtime, config, cluster_key)
        self.calls = Calls(runtime, self, self.dispatcher)
        self.replicas = ReplicaManager(runtime, config, node_id, logs, self)
        self._census = Census(self.replicas)
        self.native = NativeApi(self.replicas, self.dispatcher, authorizer)
        self.dispatcher.open_native = self.native.open
        self._groups = GroupCoordinator(runtime, self, config, authorizer)
        self._transactions = TransactionCoordinator(runtime, self, config, self.calls)
        for api in (
            VersionApi(self, self.dispatcher.handlers),
            ProduceApi(self.replicas, self.dispatcher.traffic),
            FetchApi(self.replicas, self.dispatcher.traffic),
            OffsetApi(self.replicas),
            MarkerApi(self.replicas),
            ProducersApi(self.replicas),
            DeleteRecordsApi(self.replicas),
            LogDirApi(self.replicas),
            ClusterApi(runtime, self, config, self.replicas.unreached),
            TopicPageApi(self),
            TopicApi(runtime, self, config),
            ConfigApi(runtime, self, config),
            AlterConfigApi(runtime, self, config),
            MoveApi(runtime, self, config),
            QuorumApi(self),
            AclApi(runtime, self, is_enabled=authorizer is not None),
            self.dispatcher.authenticator,
            CredentialApi(runtime, self, config),
            QuotaApi(runtime, self, config),
            self._groups,
            self._transactions,
        ):
            handlers = api.handlers()
            self.dispatcher.add(guarded(handlers, authorizer) if authorizer else handlers)
        runtime.call_later(self._interval, self._tick)

    def from_agent(self, message: messages.ToShard) -> None:
        if self._stopped:
            return
        match message:
            case messages.Lease(until):
                self.dispatcher.lease_until = until
            case messages.StepDown(state):
                self.replicas.step_down(state)
            case messages.Apply(state):
                self._apply(state)
            case messages.Released(revision):
                self.replicas.handoff.all_released(revision)
            case messages.Answer(proposal, outcome):
                self._proposals.pop(proposal)[1](outcome)
            case messages.Survey(number, in_full):
                self._to_agent(messages.Surveyed(number, self._readings(in_full)))
            case messages.Drain():
                self.replicas.drain(partial(self._to_agent, messages.Drained()))
            case messages.Stop():
                self._stopped = True
                self.dispatcher.close()
                self.replicas.close()
                self._logs.close(self._logs_closed)

    def propose(self, change: Change, done: Callable[[Outcome], None]) -> None:
        assert isinstance(change, messages.ShardChange)
        if isinstance(change, CreateTopic | GrowTopic):
            change = replace(change, unreached=tuple(self.replicas.unreached))
        number = next(self._numbers)
        self._proposals[number] = self._runtime.now(), done
        self._to_agent(messages.Propose(number, change))

    def oldest_proposal_age(self) -> float:
        now = self._runtime.now()
        return now - next((made_at for made_at, _ in self._proposals.values()), now)

    def released(self, revision: int) -> None:
        self._to_agent(messages.Released(revision))

    def leadership_changed(self, topic: str, index: int, leader: Leader | None) -> None:
        if topic == OFFSETS_TOPIC:
            if leader:
                self._groups.lead(index, PartitionJournal(self._runtime, leader))
            else:
                self._groups.resign(index)
        elif topic == TRANSACTIONS_TOPIC:
            if leader:
                journal = PartitionJournal(self._runtime, leader)
                self._transactions.lead(index, leader.epoch, journal)
            else:
                self._transactions.resign(index)

    def _apply(self, state: ClusterState) -> None:
        self.state = state
        if self._authorizer:
            self._authorizer.follow(state)
            self.native.review()
        self.dispatcher.authenticator.follow(state.users)
        self.dispatcher.throttler.follow(state.quotas)
        if reconfigured := self._live.follow(state):
            check_seconds = self.config.log_retention_check_interval_ms / 1000
            self._logs.reconfigure(self.config.log_dir_min_free_bytes, check_seconds)
            backoff = self.config.log_cleaner_backoff_ms / 1000
            self._logs.cleaner.reconfigure(backoff, self.config.log_cleaner_dedupe_buffer_size)
        self.replicas.apply(state, reconfigured=reconfigured)
        self._groups.state_changed()
        self._transactions.state_changed()
        self._on_state(state)

    def _logs_closed(self, error: Exception | None) -> None:
        self._to_agent(messages.Stopped(not error and self.replicas.may_stop_cleanly()))

    def _tick(self) -> None:
        self._runtime.call_later(self._interval, self._tick)
        now = self._runtime.now()
        delay = max(now - self._ticked_at - self._interval, 0)
        self._ticked_at = now
        self._loop_delays.observe(delay)
        self.replicas.tick(now, was_stalled=delay > STALL_SECONDS)
        if now - self._swept_at >= IDLE_SWEEP_SECONDS:
            self._swept_at = now
            self.dispatcher.close_idle()
        self._census.tick()
        unopened, log_ends = self._census.unopened, self.replicas.log_ends()
        self._to_agent(messages.Report(self.state.revision, unopened, log_ends, self._stats()))

    def _readings(self, in_full: bool) -> Readings:
        readings = Readings(shard=shard_of(self.node_id))
        for (topic_id, index), replica in self.replicas.replicas.items():
            if leader := replica.leader:
                readings.watermarks.setdefault(topic_id, {})[index] = leader.log.high_watermark
                if in_full:
                    leader.add_follower_lags(readings.replica_lag)
        if in_full:
            readings.commits, readings.groups_over_limit = self._groups.commits()
            readings.latencies = self.dispatcher.latencies_by_api()
            readings.loop_delays = self._loop_delays.copy()
            readings.disk_reserve = self._logs.reserve()
        return readings

    def _stats(self) -> ShardStats:
        traffic, census, tally = self.dispatcher.traffic, self._census, self._transactions.tally
        authenticator, throttler = self.dispatcher.authenticator, self.dispatcher.throttler
        return ShardStats(
            shard=shard_of(self.node_id),
            connections=len(self.dispatcher.connections),
            requests=self.dispatcher.calls_by_api(),
            bytes_in=traffic.bytes_in,
            bytes_out=traffic.bytes_out,
            records_in=traffic.records_in,
            replicated_bytes=self.replicas.replicated_bytes(),
            errors={ErrorCode(code).name: count for code, count in traffic.errors.items()},
            denials=dict(self._authorizer.denials) if self._authorizer else {},
            log_bytes=census.log_bytes,
            partitions=len(self.replicas.replicas),
            leaders=census.leaders,
            under_replicated=census.under_replicated,
            groups=self._groups.group_count,
            transactional_ids=tally.ids,
            open_transactions=self._transactions.open_count,
            transactions={"commit": tally.commits, "abort": tally.aborts},
            transaction_timeouts=tally.timeouts,
            authentication_failures=dict(authenticator.failures),
            logins_ended=dict(authenticator.endings),
            throttled=dict(throttler.throttled),
            throttled_seconds={api: ms / 1000 for api, ms in throttler.throttled_ms.items()},
        )
