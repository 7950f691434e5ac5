"""StreamUsers, as their clients see them, under an operator that is confined to one namespace."""

import base64
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from confluent_kafka import KafkaError, Producer

from e2e.extended.test_operator_life import install
from e2e.extended.test_topics import stopped
from e2e.kube import CommandError, Manifest, Namespace, eventually, example, named
from e2e.nodes import ON_KIND, ON_PLAIN_NODE, PLAIN_NODE, new_disk, offer
from streamcluster_bench.credentials.layout import FILES
from tools.kafka import tool_command

pytestmark = pytest.mark.skipif(ON_KIND, reason="kind's Services cannot be reached from outside")

LISTENERS = [
    {"name": "apps", "tls": True, "authentication": "scram-sha-512"},
    {"name": "mutual", "authentication": "tls"},
    {"name": "simple", "authentication": "plain"},
]
WRITES = [{"resource": "Topic", "name": "orders", "operations": ["Write"]}]
AWKWARD = ' a"b\\n; ${c}=#é€𝄞 '


@pytest.fixture(scope="module")
def demo(operator: Namespace, chart_values: dict, shared: Namespace) -> Iterator[Namespace]:
    install(operator, chart_values | {"watchNamespaces": [shared.name]})
    shared.apply(example("user"), example("topic", partitions=1, replicationFactor=2))
    shared.await_condition("stu/orders-app", "Ready", "False", "ClusterNotFound")
    storage = offer(shared, [new_disk(PLAIN_NODE) for _ in range(2)])
    small = {"brokers": 2, "replicationFactor": 2, "authorization": "acl", **ON_PLAIN_NODE}
    shared.apply(example("laptop", listeners=LISTENERS, storage=storage, **small))
    for what in ("stc/demo", "stu/orders-app", "stt/orders"):
        shared.await_condition(what, "Ready")
    yield shared
    install(operator, chart_values)


def user(name: str, **spec: object) -> Manifest:
    return named(example("user"), name) | {"spec": {"cluster": "demo", "acls": WRITES, **spec}}


def declare(demo: Namespace, name: str, **spec: object) -> None:
    demo.apply(user(name, **spec))
    demo.await_condition(f"stu/{name}", "Ready")


def secret(demo: Namespace, name: str) -> dict[str, str]:
    data = demo.get(f"secret/{name}")["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def java(demo: Namespace, name: str, folder: Path, tool: str, *args: str, stdin: str = "") -> str:
    fields = secret(demo, name)
    (file := folder / "client.properties").write_text(fields["client.properties"])
    where = ("--bootstrap-server", fields["bootstrap.servers"], "--command-config", str(file))
    command = tool_command(tool, *where, "--topic=orders", *args)
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Writer:
    """One producer, which keeps its connections."""

    def __init__(self, demo: Namespace, name: str) -> None:
        fields = secret(demo, name)
        settings = {FILES[key]: fields[key] for key in fields.keys() & FILES}
        self.errors: list[int] = []
        self.throttled: list[float] = []
        self._producer = Producer(
            settings,
            log_level=0,
            error_cb=lambda error: self.errors.append(error.code()),
            throttle_cb=lambda event: self.throttled.append(event.throttle_time),
        )

    def send(self, topic: str = "orders", size: int = 1, seconds: int = 60) -> int | str:
        outcomes: list[int | str] = []

        def note(error: KafkaError | None, _: object) -> None:
            outcomes.append(error.code() if error else "written")

        self._producer.produce(topic, b"x" * size, on_delivery=note)
        self._producer.flush(seconds)
        return outcomes[0] if outcomes else "pending"

    def is_shut_out(self) -> bool:
        return self.send(seconds=2) != "written" and bool(self.errors)


def test_java_uses_every_kind_of_secret_as_it_is(demo: Namespace, tmp_path: Path) -> None:
    own = {"apiVersion": "v1", "kind": "Secret", "stringData": {"password": f"{AWKWARD}\n"}}
    demo.apply(named(own, "chosen"))
    declare(demo, "by-certificate", credential="Certificate")
    declare(demo, "by-plain", listener="simple", passwordFrom={"name": "chosen"})
    assert secret(demo, "by-plain")["password"] == AWKWARD
    writers = ["by-certificate", "by-plain"]
    for name in writers:
        java(demo, name, tmp_path, "kafka-console-producer", "--sync", stdin=f"{name}\n")
    reading = ("--group=orders-java", "--from-beginning", "--max-messages=2", "--timeout-ms=90000")
    assert java(demo, "orders-app", tmp_path, "kafka-console-consumer", *reading).split() == writers


def test_acls_and_a_quota_are_in_force(demo: Namespace) -> None:
    declare(demo, "limited", quotas={"producerByteRate": "20Ki"})
    writer = Writer(demo, "limited")
    assert writer.send() == "written"
    assert writer.send("payments") == KafkaError.TOPIC_AUTHORIZATION_FAILED
    assert writer.throttled == []
    assert writer.send(size=300_000) == "written"
    eventually(lambda: writer.send() == "written" and any(writer.throttled))
    declare(demo, "limited", acls=[])
    eventually(lambda: writer.send() == KafkaError.TOPIC_AUTHORIZATION_FAILED)


def test_rotation_shuts_out_the_old_password(demo: Namespace) -> None:
    declare(demo, "rotated")
    old = Writer(demo, "rotated")
    assert old.send() == "written"
    demo.kubectl("annotate", "stu/rotated", "streamcluster.io/rotate=today")
    demo.kubectl("wait", "stu/rotated", "--for=jsonpath={.status.rotatedFor}=today", "--timeout=2m")
    assert Writer(demo, "rotated").send() == "written"
    eventually(old.is_shut_out)


def test_deletion_ends_open_connections(demo: Namespace, operator: Namespace) -> None:
    declare(demo, "first")
    declare(demo, "second", credential="Certificate")
    first, second, other = (Writer(demo, name) for name in ("first", "second", "orders-app"))
    assert [each.send() for each in (first, second, other)] == ["written"] * 3
    demo.kubectl("delete", "stu/first")
    eventually(first.is_shut_out)
    eventually(lambda: first.is_shut_out() and KafkaError._AUTHENTICATION in first.errors)
    with stopped(operator):
        demo.kubectl("delete", "--timeout=30s", "stu/second")
        assert second.send() == "written"
    eventually(second.is_shut_out)
    assert (other.send(), other.errors) == ("written", [])
    eventually(lambda: not {"secret/first", "secret/second"} & set(demo.names("secrets")))


def test_a_benchmark_takes_a_users_secret(demo: Namespace) -> None:
    own = {"name": "streamcluster-bench", "pattern": "Prefixed"}
    needs = [
        {"resource": "Topic", "operations": ["Create", "Write", "Read", "Delete"], **own},
        {"resource": "Group", "operations": ["Read", "Delete"], **own},
        {"resource": "Cluster", "operations": ["Describe", "DescribeConfigs"]},
    ]
    declare(demo, "bench", acls=needs)
    short = {"rate": 200, "duration": "5s", "warmup": "1s", "replicationFactor": 2, **ON_PLAIN_NODE}
    demo.apply(example("benchmark", credentialsSecret="bench", listener="apps", **short))
    eventually(lambda: "completionTime" in demo.get("stb/quick").get("status", {}))
    status = demo.get("stb/quick")["status"]
    assert "result" in status, status
    records = status["result"]["records"]
    assert records["received"] == records["acknowledged"] == records["sent"] > 0
    shown = demo.kubectl("logs", "job/quick") + json.dumps(demo.get("stb,job,configmaps"))
    assert secret(demo, "bench")["password"] not in shown


def test_someone_elses_secrets_are_left_alone(demo: Namespace) -> None:
    for name in ("theirs", "api-key"):
        demo.kubectl("create", "secret", "generic", name, "--from-literal=key=precious")
    before = demo.get("secrets", "theirs", "api-key")
    storage = demo.get("stc/demo")["spec"]["storage"]
    api = example("laptop", storage=storage, deletionPolicy="Delete")
    demo.apply(user("theirs"), named(api, "api"))
    demo.await_condition("stu/theirs", "Ready", "False", "NameTaken")
    demo.await_condition("stc/api", "UpToDate", "False", saying="Secret api-key exists")
    demo.kubectl("delete", "stu/theirs", "stc/api")
    eventually(lambda: "secret/api-register" not in demo.names("secrets"))
    assert demo.get("secrets", "theirs", "api-key") == before


def acl(**fields: object) -> Manifest:
    return {"acls": [WRITES[0] | fields]}


@pytest.mark.parametrize(
    ("name", "spec", "says"),
    [
        ("streamcluster-operator", {}, "the operator's own user"),
        ("other-key", {}, "kept for the Secrets of StreamClusters"),
        ("a" * 64, {}, "at most 63 characters"),
        ("orders-app", {"cluster": "other"}, r"spec\.cluster.*cannot be changed"),
        ("a", {"passwordFrom": {"name": "a"}}, "the Secret that the operator makes"),
        ("a", {"passwordFrom": {"name": "other/b"}}, r"passwordFrom\.name.*should match"),
        ("a", {"passwordFrom": {"name": "b"}, "credential": "Certificate"}, "has no password"),
        ("a", {"quotas": {"producerByteRate": 0}}, "at least 1"),
        ("a", acl(resource="Cluster", operations=["Alter"]), "Cluster takes none"),
        ("a", acl(resource="Group"), "a Group takes only"),
        ("a", acl(name="orders*"), "use pattern: Prefixed"),
        ("a", acl(host="example.com"), r"host.*should match"),
    ],
)
def test_a_wrong_user_is_refused(demo: Namespace, name: str, spec: dict, says: str) -> None:
    with pytest.raises(CommandError, match=says):
        demo.apply(user(name, **spec), dry_run=True)


def test_the_confined_operator_has_no_say_elsewhere(
    demo: Namespace, operator: Namespace, namespace: Namespace
) -> None:
    namespace.apply(example("user"))
    declare(demo, "later")
    assert "status" not in namespace.get("stu/orders-app")
    account = f"--as=system:serviceaccount:{operator.name}:streamcluster-operator"
    assert demo.get("secret/later", account)
    for where, what in ((namespace, "secret/any"), (operator, "secret/any"), (demo, "secrets")):
        with pytest.raises(CommandError, match="Forbidden"):
            where.get(what, account)


def test_no_secret_is_shown(demo: Namespace, operator: Namespace) -> None:
    log = operator.kubectl("logs", "deployment/streamcluster-operator")
    assert "ERROR" not in log
    shown = log + demo.kubectl("logs", "demo-0") + json.dumps(demo.get("streams,events,configmaps"))
    assert secret(demo, "orders-app")["password"] not in shown
    assert "PRIVATE KEY" not in shown
