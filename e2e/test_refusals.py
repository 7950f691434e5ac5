"""A wrong spec is refused at apply, with the field and the reason."""

import pytest

from e2e.kube import CommandError, Namespace, example, named

# With no such class the operator makes nothing, so these resources cost nothing.
IDLE = {"className": "absent"}


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({"brokers": 0}, r"spec\.brokers.*greater than or equal to 1"),
        ({"brokers": 2}, r"spec\.replicationFactor.*must not be more than brokers"),
        ({"cpus": 0.5}, r"spec\.cpus.*integer"),
        ({"memory": "512m"}, r"spec\.memory.*should match"),
        ({"memory": 1024}, r"spec\.memory.*at least 256Mi"),
        ({"cpus": 8}, r"spec\.memory.*at least 256Mi for each"),
        ({"storage": {"size": "10GB"}}, r"spec\.storage\.size.*should match"),
        ({"storage": {"size": 10}}, r"spec\.storage\.size.*at least 1Gi"),
        ({"storage": {"hostPath": "/data"}}, r'unknown field "spec\.storage\.hostPath"'),
        ({"isolation": "none"}, r'spec\.isolation.*"Required", "Preferred", "None"'),
        ({"config": {"log.retention.hour": 1}}, r'unknown field "spec.config.log.retention.hour"'),
        ({"config": {"num.partitions": "many"}}, r"num\.partitions.*should match"),
        ({"config": {"num.partitions": 0}}, r"num\.partitions.*greater than or equal to 1"),
        ({"config": {"delete.topic.enable": "sure"}}, r"delete\.topic\.enable.*supported values"),
        ({"config": {"log.cleanup.policy": "keep"}}, r"log\.cleanup\.policy.*should match"),
        ({"listeners": [{"name": "a"}, {"name": "a"}]}, r"spec\.listeners.*Duplicate value"),
        ({"listeners": [{"name": "operator"}]}, "the operator's own listener"),
        ({"listeners": [{"name": "a", "port": 9093}]}, "must be 9092, or a multiple of 100"),
        ({"listeners": [{"name": n, "port": 9400} for n in "ab"]}, "have the same port"),
        ({"listeners": [{"name": "a", "tls": False, "authentication": "tls"}]}, "need tls: true"),
        ({"listeners": [{"name": "a", "brokers": [{"id": 0, "nodePort": 1}]}]}, "for a NodePort"),
        ({"listeners": [{"name": "a", "sourceRanges": ["10.0.0.0/8"]}]}, "for a LoadBalancer"),
        ({"listeners": [{"name": "a", "allowFrom": [{}]}]}, "give either ipBlock"),
        ({"networkPolicy": {"enabled": False, "metricsFrom": [{"podSelector": {}}]}}, "need net"),
        ({"tls": {"secretName": "other/secret"}}, r"spec\.tls\.secretName.*should match"),
        ({"tls": {"authorityDays": 30}}, "must not be more than authorityDays"),
    ],
)
def test_a_wrong_cluster(shared: Namespace, spec: dict, says: str) -> None:
    with pytest.raises(CommandError, match=says):
        shared.apply(example("cluster", **spec), dry_run=True)


@pytest.mark.parametrize("name", ["a" * 53, "my.cluster", "1st"])
def test_a_name_that_its_children_cannot_bear(shared: Namespace, name: str) -> None:
    with pytest.raises(CommandError, match=r"metadata\.name must start with a letter.* 52 "):
        shared.apply(named(example("cluster"), name), dry_run=True)


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({"storage": IDLE | {"size": "5Gi"}}, r"storage\.size.*may grow, but not shrink"),
        ({"storage": {"className": "other"}}, r"storage\.className.*cannot be changed"),
        ({"storage": {}}, r"storage\.className.*cannot be changed"),
        ({"etcd": {"endpoints": ["http://etcd:2379"]}}, r"spec\.etcd.*cannot be added"),
    ],
)
def test_an_edit_that_cannot_be_carried_out(shared: Namespace, spec: dict, says: str) -> None:
    shared.apply(named(example("cluster", storage=IDLE), "edited"))
    with pytest.raises(CommandError, match=says):
        shared.apply(named(example("cluster", **{"storage": IDLE} | spec), "edited"))


def test_kubectl_scale_cannot_go_below_the_replication_factor(shared: Namespace) -> None:
    shared.apply(named(example("cluster", storage=IDLE), "scaled"))
    shared.kubectl("scale", "streamcluster/scaled", "--replicas=4")
    with pytest.raises(CommandError, match="must not be more than brokers"):
        shared.kubectl("scale", "streamcluster/scaled", "--replicas=2")
    assert shared.get("streamcluster/scaled")["spec"]["brokers"] == 4


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({"cluster": None}, "set either cluster or bootstrapServers"),
        ({"bootstrapServers": "kafka:9092"}, "set either cluster or bootstrapServers"),
        ({"preset": "slow"}, r"spec\.preset.*supported values"),
        ({"cluster": None, "bootstrapServers": "k", "fault": {}}, "so it needs cluster"),
        ({"storage": {}}, "storage is only for the disk"),
        ({"preset": "disk", "bootstrapServers": "k"}, "leave bootstrapServers out"),
        ({"driver": "kafka-perf"}, "needs Java"),
        ({"rate": "fast"}, r"spec\.rate.*should match"),
        ({"thresholds": [{"metric": "p99", "max": 1}]}, r"metric.*supported values"),
        ({"duration": "30"}, r"spec\.duration.*should match"),
        ({"rate": 0}, r"spec\.rate.*greater than or equal to 1"),
    ],
)
def test_a_wrong_benchmark(shared: Namespace, spec: dict, says: str) -> None:
    with pytest.raises(CommandError, match=says):
        shared.apply(example("benchmark", **spec), dry_run=True)


def test_a_benchmark_may_be_applied_again_but_not_edited(shared: Namespace) -> None:
    shared.apply(example("benchmark"))
    shared.apply(example("benchmark"))
    with pytest.raises(CommandError, match="a benchmark runs once"):
        shared.apply(example("benchmark", rate=10))


def test_a_cluster_needs_no_spec(shared: Namespace) -> None:
    bare = "{apiVersion: streamcluster.io/v1alpha1, kind: StreamCluster, metadata: {name: bare}}"
    fields = "{.spec.brokers} {.spec.replicationFactor} {.spec.storage.size}"
    options = ("--dry-run=server", f"--output=jsonpath={fields}")
    assert shared.kubectl("create", *options, "-f", "-", stdin=bare) == "3 3 10Gi"


def test_explain_describes_fields_and_settings(shared: Namespace) -> None:
    assert "WaitForFirstConsumer" in shared.kubectl("explain", "streamcluster.spec.storage")
    assert "log.retention.hours" in shared.kubectl("explain", "streamcluster.spec.config")
