"""Java, confluent-kafka and aiokafka by each method; kafka-configs; throttling and revocation."""

import asyncio
import re
from functools import partial

import aiokafka
import confluent_kafka
import kafka
import pytest
from confluent_kafka import KafkaError

from streamcluster_wire.scram import SHA_256, SHA_512
from tests.compat.programs import Programs
from tests.compat.target import CONFIG
from tests.harness.cluster import PATIENCE_SECONDS, wait_until
from tests.harness.secure import SecureCluster
from tests.security.rig import PLAIN, change_users, declared

# By listener: the SASL mechanism, or None for a client certificate.
METHODS = {"sha256": SHA_256, "sha512": SHA_512, "password": PLAIN, "certs": None}
LISTENERS = {name: {"authentication": (how or "tls").lower()} for name, how in METHODS.items()}
NAME, PASSWORD = "zoë=水,1", "Ⅸ pa\u00adß"
SIZE = 1000
each_method = pytest.mark.parametrize("listener", METHODS)


class Secured:
    """One broker, and each client's settings for each of its listeners."""

    def __init__(self, cluster, folder):
        self.cluster, self._folder = cluster, folder
        self._certificate = cluster.authority.client("orders")
        self._ca_file = str(cluster.authority.ca_file)

    def librdkafka(self, listener, name=NAME, password=PASSWORD):
        common = {
            "bootstrap.servers": self.cluster.bootstrap_of(listener),
            "ssl.ca.location": self._ca_file,
            "security.protocol": "SASL_SSL" if METHODS[listener] else "SSL",
        }
        if mechanism := METHODS[listener]:
            keys, values = ("mechanism", "username", "password"), (mechanism, name, password)
            return common | {f"sasl.{key}": value for key, value in zip(keys, values, strict=True)}
        certificate, key = map(str, self._certificate)
        return common | {"ssl.certificate.location": certificate, "ssl.key.location": key}

    def aiokafka(self, listener):
        mechanism = METHODS[listener]
        return {
            "bootstrap_servers": self.cluster.bootstrap_of(listener),
            "ssl_context": self.cluster.client_context(None if mechanism else self._certificate),
            "security_protocol": "SASL_SSL" if mechanism else "SSL",
            "sasl_mechanism": mechanism or PLAIN,
            "sasl_plain_username": NAME,
            "sasl_plain_password": PASSWORD,
        }

    def java(self, tool_host, listener, name=NAME, password=PASSWORD):
        """Runs a tool, with the options that follow its name."""
        settings = {"ssl.truststore.type": "PEM", "ssl.truststore.location": self._ca_file}
        if mechanism := METHODS[listener]:
            module = "plain.PlainLoginModule" if mechanism == PLAIN else "scram.ScramLoginModule"
            settings |= {
                "security.protocol": "SASL_SSL",
                "sasl.mechanism": mechanism,
                "sasl.jaas.config": f"org.apache.kafka.common.security.{module} required "
                f'username="{name}" password="{password}";',
            }
        else:
            store = self._folder / "orders.pem"
            store.write_text("".join(file.read_text() for file in self._certificate))
            settings |= {"security.protocol": "SSL", "ssl.keystore.type": "PEM"}
            settings |= {"ssl.keystore.location": store}
        text = "".join(f"{key}={value}\n" for key, value in settings.items())
        file = self._folder / "client.properties"
        file.write_text(re.sub(r"[^\0-~]", lambda found: f"\\u{ord(found[0]):04x}", text))
        programs = Programs(self.cluster.bootstrap_of(listener), tool_host)
        return lambda tool, *args, **how: programs.tool(
            tool, "--command-config", file, *args, **how
        )

    def count(self, metric):
        return self.cluster.metrics(0)[f"streamcluster_{metric}_total"]

    def declare(self, name):
        change_users(self.cluster, put={name: declared(PASSWORD)})
        # It retries until the shard knows the user.
        producer = confluent_kafka.Producer(self.librdkafka("sha512", name))
        assert producer.list_topics(timeout=PATIENCE_SECONDS).brokers


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder, config = (
        tmp_path_factory.mktemp("secured"),
        CONFIG | {"offsets.topic.num.partitions": 1},
    )
    with SecureCluster(folder, LISTENERS, brokers=1, config=config) as cluster:
        made = Secured(cluster.start_all(), folder)
        made.declare(NAME)
        yield made


@pytest.fixture
def own_topic(secured, topic):
    secured.cluster.create_topic(topic, 1)
    return topic


@pytest.fixture
def configs(secured, tool_host):
    return partial(Programs(secured.cluster.bootstrap, tool_host).tool, "kafka-configs")


def java_writes(java, topic, count, *options, rate=-1):
    sizes = "--num-records", count, "--record-size", SIZE, "--throughput", rate
    output = java("kafka-producer-perf-test", "--topic", topic, *sizes, *options)
    assert f"{count} records sent" in output
    return output


def java_reads(java, topic, count, *options):
    wanted = "--topic", topic, "--num-records", count, "--timeout", 1000 * int(PATIENCE_SECONDS)
    output = java("kafka-consumer-perf-test", *wanted, *options)
    assert int(output.splitlines()[1].split(", ")[4]) >= count
    return output


def metric(output, name):
    return float(re.search(rf":{name}:{{client-id=[\w-]+}}\s+: (\S+)", output)[1])


@each_method
def test_java(secured, tool_host, own_topic, listener):
    java = secured.java(tool_host, listener)
    java_writes(java, own_topic, 3)
    java_reads(java, own_topic, 3)


@each_method
def test_confluent_kafka(secured, own_topic, listener):
    producer = confluent_kafka.Producer(secured.librdkafka(listener))
    producer.produce(own_topic, b"value")
    assert producer.flush(PATIENCE_SECONDS) == 0
    group = {"group.id": own_topic, "auto.offset.reset": "earliest", "fetch.wait.max.ms": 10}
    consumer = confluent_kafka.Consumer(secured.librdkafka(listener) | group)
    consumer.subscribe([own_topic])
    assert consumer.poll(PATIENCE_SECONDS).value() == b"value"
    consumer.close()


@each_method
def test_aiokafka(secured, own_topic, listener):
    async def round_trip():
        settings = secured.aiokafka(listener)
        async with aiokafka.AIOKafkaProducer(**settings) as producer:
            await producer.send_and_wait(own_topic, b"value")
        group = {"group_id": own_topic, "auto_offset_reset": "earliest", "fetch_max_wait_ms": 10}
        async with aiokafka.AIOKafkaConsumer(own_topic, **settings, **group) as consumer:
            return (await consumer.getone()).value

    assert asyncio.run(asyncio.wait_for(round_trip(), PATIENCE_SECONDS)) == b"value"


def test_kcat_with_its_older_librdkafka(secured, own_topic):
    settings = secured.librdkafka("sha512")
    kcat = Programs(settings.pop("bootstrap.servers"), None).kcat
    options = [f"-X{key}={value}" for key, value in settings.items()]
    kcat(*options, "-P", "-t", own_topic, lines=["value"])
    assert kcat(*options, "-C", "-t", own_topic, "-c", "1") == ["value"]


@pytest.mark.parametrize("listener", ["sha256", "password"])
def test_kafka_python_with_the_bare_tokens_of_old_clients(secured, own_topic, listener):
    secured.declare("elder")  # It does not escape the = and , in a name.
    settings = secured.aiokafka(listener) | {"sasl_plain_username": "elder"}
    producer = kafka.KafkaProducer(**settings, api_version=(0, 11))
    assert producer.send(own_topic, b"value").get(PATIENCE_SECONDS).offset == 0
    producer.close()


def test_kafka_configs_sets_describes_and_deletes_credentials(secured, tool_host, configs):
    carol = partial(configs, "--user", "carol")
    both = "SCRAM-SHA-256=[iterations=8192,password=one],SCRAM-SHA-512=[password=two]"
    carol("--alter", "--add-config", both)
    assert "SCRAM-SHA-256=iterations=8192, SCRAM-SHA-512=iterations=4096" in carol("--describe")
    secured.java(tool_host, "sha256", "carol", "one")("kafka-topics", "--list")
    carol("--alter", "--delete-config", "SCRAM-SHA-256")
    java = secured.java(tool_host, "sha256", "carol", "one")
    assert "invalid credentials" in java("kafka-topics", "--list", succeeds=False)


def test_kafka_configs_sets_describes_and_deletes_quotas(configs):
    entity = partial(configs, "--user", "dave", "--client-defaults")
    entity("--alter", "--add-config", "producer_byte_rate=1024,consumer_byte_rate=2048")
    assert "consumer_byte_rate=2048.0, producer_byte_rate=1024.0" in entity("--describe")
    refusal = entity("--alter", "--add-config", "request_percentage=50", succeeds=False)
    assert "no quota 'request_percentage'" in refusal
    entity("--alter", "--delete-config", "producer_byte_rate,consumer_byte_rate")
    assert "byte_rate" not in entity("--describe")


def test_java_is_throttled_and_loses_nothing(secured, tool_host, configs, own_topic):
    rates = "producer_byte_rate=1000,consumer_byte_rate=1000"
    configs("--client", "slow", "--alter", "--add-config", rates)
    java = secured.java(tool_host, "sha512")
    options = "--print-metrics", "--command-property", "client.id=slow"
    # Each batch holds one record, and ten seconds' worth are nine of them.
    write = partial(java_writes, java, own_topic, 11, *options, "batch.size=1")
    read = partial(java_reads, java, own_topic, 11, *options, "--fetch-size", 10 * SIZE)
    # On a busy machine one run may be too slow to pass the quota.
    wait_until(lambda: metric(write(), "produce-throttle-time-max") > 0, "a throttled write")
    wait_until(lambda: metric(read(), "fetch-throttle-time-max") > 0, "a throttled fetch")


def test_java_renews_its_session_while_it_writes(secured, tool_host, own_topic):
    def set_lifetime(milliseconds):
        settings = {"offsets.topic.num.partitions": "1", "connections.max.reauth.ms": milliseconds}
        settings |= {name: str(value) for name, value in CONFIG.items() if "group" in name}
        assert secured.cluster.intend(settings=settings)[0] == 200

    set_lifetime("1500")
    try:
        write = partial(java_writes, secured.java(tool_host, "sha512"), own_topic, 40, rate=20)
        renewals = "successful-reauthentication-total"
        wait_until(lambda: metric(write("--print-metrics"), renewals), "a renewal")
    finally:
        set_lifetime("0")


def test_revocation_ends_a_consumers_open_connections(secured, own_topic):
    secured.declare("leaver")
    errors = []
    settings = secured.librdkafka("sha512", "leaver") | {"error_cb": errors.append}
    producer = confluent_kafka.Producer(secured.librdkafka("sha512"))
    consumer = confluent_kafka.Consumer(settings | {"group.id": "g", "enable.auto.commit": False})
    consumer.assign([confluent_kafka.TopicPartition(own_topic, 0, 0)])
    producer.produce(own_topic, b"before")
    assert consumer.poll(PATIENCE_SECONDS).value() == b"before"
    ended = secured.count("logins_ended")
    change_users(secured.cluster, delete=("leaver",))
    wait_until(lambda: secured.count("logins_ended") > ended, "the revocation")
    producer.produce(own_topic, b"after")
    assert producer.flush(PATIENCE_SECONDS) == 0

    def is_refused():
        assert consumer.poll(0.05) is None
        return any(error.code() == KafkaError._AUTHENTICATION for error in errors)

    wait_until(is_refused, "a refusal")
    consumer.close()
