from pathlib import Path

import pytest

from streamcluster_operator.resources.cluster import ClusterSpec, load_cluster_spec

EXAMPLE = (Path(__file__).parents[2] / "examples/cluster.yaml").read_text()
HEAD = "kind: StreamCluster\n"
LISTENERS = HEAD + "spec:\n  listeners: "


def test_the_production_example_is_valid() -> None:
    spec = load_cluster_spec((Path(__file__).parents[2] / "examples/production.yaml").read_text())
    assert (spec.isolation, spec.storage.class_name) == ("Required", "local-nvme")


@pytest.mark.parametrize(
    ("fields", "tls", "authentication"),
    [
        ("", False, "none"),
        ("authentication: tls", True, "tls"),
        ("authentication: scram-sha-256", False, "scram-sha-256"),
        ("type: NodePort", True, "scram-sha-512"),
        ("type: LoadBalancer, tls: , authentication: ", True, "scram-sha-512"),
        ("type: LoadBalancer, tls: false", False, "scram-sha-512"),
        ("type: NodePort, authentication: none", True, "none"),
    ],
)
def test_a_listener_to_the_outside_is_secure_unless_told_otherwise(fields, tls, authentication):
    (listener,) = load_cluster_spec(f"{LISTENERS}[{{name: a, {fields}}}]").listeners
    assert (listener.has_tls, listener.method) == (tls, authentication)


@pytest.mark.parametrize("rest", ["", "spec:", "spec: {}", "spec: {storage: , config: }"])
def test_an_empty_spec_gives_three_brokers_at_factor_three(rest: str) -> None:
    spec = load_cluster_spec(HEAD + rest)
    assert (spec.brokers, spec.cpus) == (3, 1)
    assert spec.broker_config() == {
        "default.replication.factor": 3,
        "offsets.topic.replication.factor": 3,
        "transaction.state.log.replication.factor": 3,
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + EXAMPLE,
        EXAMPLE.replace("\n", "\r\n"),
        EXAMPLE.replace("brokers: 3", 'brokers: "3"').replace("168", "'168'"),
        f"kind: Namespace\n---\n{EXAMPLE}\n---\n",
    ],
)
def test_ordinary_variations_of_a_file_mean_the_same(text: str) -> None:
    assert load_cluster_spec(text) == load_cluster_spec(EXAMPLE)


@pytest.mark.parametrize(
    ("name", "given", "written"),
    [
        ("log.retention.ms", 604800000, 604800000),
        ("log.retention.ms", 6.048e08, 604800000),
        ("log.retention.ms", "6.048e+08", 604800000),
        ("log.retention.bytes", "4.5097156608e+10", 45097156608),
        ("log.retention.bytes", "-1", -1),
        ("log.cleaner.min.cleanable.ratio", "0.5", 0.5),
        ("delete.topic.enable", True, True),
        ("delete.topic.enable", "true", True),
        ("log.cleanup.policy", "compact, delete", "compact,delete"),
        ("offsets.topic.replication.factor", 2, 2),
    ],
)
def test_a_setting_reaches_the_broker_in_its_plain_form(
    name: str, given: object, written: object
) -> None:
    assert repr(ClusterSpec(config={name: given}).broker_config()[name]) == repr(written)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "expected one document with kind: StreamCluster, but found 0"),
        (f"{HEAD}---\n{HEAD}", "but found 2"),
        (HEAD + "spec:\n\tbrokers: 3", "line 3: not valid YAML"),
        (HEAD + "brokers: 5", "'brokers' is not a top-level field"),
        (HEAD + "spec: {cpus: 1, cpus: 2}", "line 2: 'cpus' is set twice"),
        (HEAD + "spec: [1]", "spec: must be a mapping"),
        (HEAD + "spec: {broker: 3}", "spec.broker: no such field"),
        (HEAD + "spec: {cpus: yes}", "spec.cpus: must be a number"),
        (HEAD + "spec: {brokers: 1}", "replicationFactor (3) must not be more than brokers (1)"),
        (HEAD + "spec: {memory: 1GB}", "spec.memory: '1GB' is not a size"),
        (HEAD + "spec: {cpus: 8}", "memory (1Gi) must be at least 256Mi for each of cpus (8)"),
        (HEAD + "spec: {config: {num.partition: 1}}", "did you mean num.partitions?"),
        (HEAD + "spec: {config: {num.partitions: 1.5}}", "num.partitions: must be a whole number"),
        (HEAD + "spec: {config: {num.partitions: [1]}}", "num.partitions: needs a single value"),
        (LISTENERS + "[]", "spec.listeners: List should have at least 1 item"),
        (LISTENERS + "[{name: a}, {name: a}]", "spec.listeners: a is listed twice"),
        (LISTENERS + "[{name: a, tls: true, tls: false}]", "'tls' is set twice"),
        (LISTENERS + "[{name: operator}]", "the operator's own listener"),
        (LISTENERS + "[{name: a, port: 9093}]", "port must be 9092, or a multiple of 100"),
        (LISTENERS + "[{name: a, port: 9400}, {name: b, port: 9400}]", "the same port"),
        (LISTENERS + "[{name: a, tls: no, authentication: plain}]", "need tls: true"),
        (LISTENERS + "[{name: a, bootstrap: {nodePort: 30000}}]", "NodePort or LoadBalancer"),
        (LISTENERS + "[{name: a, sourceRanges: [10.0.0.0/8]}]", "is for a LoadBalancer"),
        (LISTENERS + "[{name: a, allowFrom: [{}]}]", "give either ipBlock"),
        (LISTENERS + "[{name: a, allowFrom: [ipBlock: {cidr: 10.0.0.1/8}]}]", "host bits set"),
        (LISTENERS + "[{name: a, host: kafka.example.com}]", "spec.listeners.0.host"),
        (
            LISTENERS + "[{name: a, type: NodePort, bootstrap: {nodePort: 30001}, "
            "brokers: [{id: 0, nodePort: 30000}]}]\n  cpus: 2",
            "nodePort 30001 is needed twice",
        ),
        (HEAD + "spec: {etcd: {endpoints: ['http://a:99999']}}", "is not like https://HOST:2379"),
    ],
)
def test_a_wrong_file_gets_one_line(text: str, says: str) -> None:
    with pytest.raises(ValueError, match=r"\A[^\n]+\Z") as refusal:
        load_cluster_spec(text)
    assert says in str(refusal.value)
