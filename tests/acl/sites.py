"""One broker, ours or Kafka's, with SCRAM on one port and a super user on another."""

from contextlib import closing, contextmanager

from streamcluster_cli.local.ports import reserved_ports
from streamcluster_wire.messages import acls, cluster, sasl, topics
from streamcluster_wire.scram import MIN_ITERATIONS, SHA_256, salt_password
from tests.acl.grants import creating, matching
from tests.harness.cluster import wait_until
from tests.harness.raw import RawClient
from tests.harness.secure import SecureCluster
from tests.security.rig import PASSWORD, log_in
from tools.kafka import QUICK_START, KafkaCluster

_SALT = b"the same for all"
_CONFIG = {
    "auto.create.topics.enable": "true",
    "broker.session.timeout.ms": 60_000,
    "group.consumer.assignment.interval.ms": 0,
    "group.consumer.heartbeat.interval.ms": 100,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.max.session.timeout.ms": 900_000,
    "group.consumer.session.timeout.ms": 900_000,
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
}


class Site:
    def __init__(self, open_address, guarded_address, brokers=None):
        self.open_address = open_address
        self.guarded_address = guarded_address
        self.brokers = brokers
        self.admin = RawClient(open_address, timeout=120)

    def close(self):
        self.admin.close()

    def stranger(self):
        return RawClient(self.guarded_address, timeout=120)

    def user(self, name):
        client = self.stranger()
        assert not log_in(client.call, SHA_256, name).error_code
        return client

    def client_settings(self, name):
        """For librdkafka."""
        return {
            "bootstrap.servers": self.guarded_address,
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": SHA_256,
            "sasl.username": name,
            "sasl.password": PASSWORD,
        }

    def add_users(self, acls_by_name):
        salted = salt_password(SHA_256, PASSWORD.encode(), _SALT, MIN_ITERATIONS)
        upsertions = [
            sasl.ScramCredentialUpsertion(
                name=name,
                mechanism=1,
                iterations=MIN_ITERATIONS,
                salt=_SALT,
                salted_password=salted,
            )
            for name in acls_by_name
        ]
        added = self.admin.call(sasl.AlterUserScramCredentialsRequest(upsertions=upsertions))
        assert not any(result.error_code for result in added.results), added
        self.grant(acls_by_name)

    def grant(self, acls_by_name):
        created = self.admin.call(creating(acls_by_name))
        assert not any(result.error_code for result in created.results), created
        self.settle()

    def revoke(self, name):
        request = acls.DeleteAclsRequest(filters=[matching(principal_filter=f"User:{name}")])
        assert self.admin.call(request).filter_results[0].matching_acls
        self.settle()

    def add_topics(self, *names):
        """Their ids."""
        new = [topics.CreatableTopic(name=n, num_partitions=1, replication_factor=1) for n in names]
        made = self.admin.call(topics.CreateTopicsRequest(topics=new)).topics
        assert not any(topic.error_code for topic in made), made
        self.settle()
        return {topic.name: topic.topic_id for topic in made}

    def settle(self):
        """Wait until the broker has acted on all changes so far. Ours has, when it answers."""


class KafkaSite(Site):
    _beacons = 0

    def settle(self):
        # Kafka shows a change before it has acted on it, but not before it acted on the last.
        for _ in range(2):
            self._beacons += 1
            name = f"beacon-{self._beacons}"
            beacon = topics.CreatableTopic(name=name, num_partitions=1, replication_factor=1)
            self.admin.call(topics.CreateTopicsRequest(topics=[beacon]))
            asked = cluster.MetadataRequest(
                topics=[cluster.MetadataRequestTopic(name=name)], allow_auto_topic_creation=False
            )
            wait_until(lambda asked=asked: self.admin.call(asked).topics[0].partitions, name)


@contextmanager
def our_site(folder, brokers=1, shards=1):
    listeners = {"users": {"tls": False, "authentication": "scram-sha-256"}}
    with SecureCluster(folder, listeners, brokers=brokers, shards=shards, config=_CONFIG) as ours:
        for broker in range(brokers):
            ours.reconfigure(broker, authorization="acl", super_users=("User:ANONYMOUS",))
        ours.start_all()
        with closing(Site(ours.bootstrap, ours.bootstrap_of("users"), ours)) as site:
            yield site


class _GuardedKafka(KafkaCluster):
    def __init__(self, folder, port):
        super().__init__(folder, nodes=1, config=_CONFIG, flags=QUICK_START)
        self.guarded_address = f"127.0.0.1:{port}"

    def _properties(self, node):
        usual, listener = super()._properties(node), f"SASL_PLAINTEXT://{self.guarded_address}"
        return usual | {
            **{key: f"{usual[key]},{listener}" for key in ("listeners", "advertised.listeners")},
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT"
            ),
            "sasl.enabled.mechanisms": SHA_256,
            "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "connection.failed.authentication.delay.ms": 0,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }


@contextmanager
def kafka_site(folder):
    with (
        reserved_ports(1) as port,
        _GuardedKafka(folder, port) as kafka,
        closing(KafkaSite(kafka.bootstrap, kafka.guarded_address)) as site,
    ):
        yield site
