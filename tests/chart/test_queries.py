"""The dashboard's and the alerts' queries, on a Prometheus that scrapes real brokers."""

import asyncio
import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import confluent_kafka
import pytest

from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.settings import Setup
from streamcluster_operator.cluster.statefulset import Shape, stateful_set
from streamcluster_operator.kinds import CLUSTER, Owner
from streamcluster_operator.main import serving
from streamcluster_operator.metrics import Metrics
from streamcluster_operator.options import Defaults
from streamcluster_operator.resources.cluster import ClusterSpec
from tests.chart.helm import MONITORING, alerts_in, dashboard, objects, rule_file
from tests.chart.prometheus import free_port, running_prometheus, scrape_job
from tests.groups.consumers import ConfluentMember
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.requests import batch_of, produce_request

VARIABLES = {"$namespace": "shop", "$cluster": "demo", "$__rate_interval": "1m"}
HERE = {"namespace": "shop", "stream_cluster": "demo"}


def filled_in(query):
    return re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], query)


@contextmanager
def in_background(work):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work, stop)
        try:
            yield
        finally:
            stop.set()
        working.result()


async def operate(port, stop):
    metrics = Metrics(lambda: 0)
    metrics.leader.set(1)
    unpinned = {"type": "CPUsPinned", "status": "False", "reason": "NotPinned"}
    tls = {"certificateExpiry": "2999-01-01T00:00:00Z"}
    metrics.show_cluster("shop", "demo", {"status": {"conditions": [unpinned], "tls": tls}})
    async with serving(port, "/metrics", metrics.answer):
        while not stop.is_set():
            with metrics.timing(CLUSTER):
                await asyncio.sleep(0.05)


def jobs_for(brokers, operator_port):
    operator, of_brokers, of_operator = objects("Deployment", "PodMonitor", monitoring=MONITORING)
    owner = Owner(CLUSTER, "shop", "demo", "uid")
    shape = Shape(replicas=3, storage_class="local", size="10Gi", founders="3")
    named = Names("shop", "demo")
    made = stateful_set(owner, named, ClusterSpec(), Defaults("image"), shape, Setup())
    ports = {f"demo-{each.broker_id}": each.metrics_port for each in brokers.settings}
    return [
        scrape_job(of_brokers, made["spec"]["template"], "shop", ports),
        scrape_job(of_operator, operator["spec"]["template"], "ops", {"operator": operator_port}),
    ]


@pytest.fixture
def watched(tmp_path, tmp_path_factory):
    port = free_port()
    config = {"group.initial.rebalance.delay.ms": 0, "offsets.topic.num.partitions": 3}
    with (
        LocalCluster(tmp_path, config=config) as brokers,
        in_background(lambda stop: asyncio.run(operate(port, stop))),
        running_prometheus(tmp_path_factory.mktemp("tsdb"), jobs_for(brokers, port)) as prometheus,
    ):
        yield brokers.start_all(), prometheus


def test_panels_have_data_and_alerts_follow_the_brokers(watched):
    brokers, prometheus = watched
    topic_id = brokers.create_topic("orders", 6)
    brokers.create_topic("fragile", 3, rf=1)

    def produce(stop):
        producer = confluent_kafka.Producer({"bootstrap.servers": brokers.bootstrap})
        while not stop.wait(0.05):
            producer.produce("orders", b"order")
            brokers.call(produce_request("orders", topic_id, {99: batch_of(b"astray")}))
        assert producer.flush(60) == 0

    board, alerts = dashboard(), alerts_in(rule_file())
    often = {"auto.commit.interval.ms": 200}
    with in_background(produce), ConfluentMember(brokers.bootstrap, "orders", often):
        for panel in board["panels"]:
            for target in panel.get("targets", ()):
                legend = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
                for labels, _ in prometheus.await_data(filled_in(target["expr"])):
                    assert legend <= labels.keys(), panel["title"]
        for variable in board["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            choices = {labels[label] for labels, _ in prometheus.query(filled_in(series))}
            assert choices == {VARIABLES["$" + variable["name"]]}
        for rule in alerts.values():
            for name in re.findall(r"\bstreamcluster_\w+", rule["expr"]):
                prometheus.await_data(name)

    def await_alarm(name, **labels):
        def alarms():
            return [found for found, _ in prometheus.query(alerts[f"StreamCluster{name}"]["expr"])]

        wait_until(lambda: alarms() == [HERE | labels], f"the alert {name}")

    # The machine's own disk and load are not this test's to choose.
    beyond_us = ("DiskLow", "DiskFull", "ShardOverloaded")
    for name, rule in alerts.items():
        prometheus.query(rule["expr"])
        if not name.endswith(beyond_us):
            wait_until(lambda rule=rule: not prometheus.query(rule["expr"]), f"no {name}")

    brokers.kill(2)
    await_alarm("PartitionsOffline")
    await_alarm("BrokerOutOfSync", broker="2")
    brokers.kill(1)
    await_alarm("BelowMinISR")
    assert not prometheus.query(alerts["StreamClusterDown"]["expr"])
    brokers.kill(0)
    await_alarm("Down")


def test_panels_fill_the_grid_without_overlapping():
    panels = dashboard()["panels"]
    cells = [
        cell
        for x, y, w, h in (map(panel["gridPos"].get, "xywh") for panel in panels)
        for cell in itertools.product(range(x, x + w), range(y, y + h))
    ]
    assert sorted(cells) == list(itertools.product(range(24), range(len(cells) // 24)))
    assert len({panel["id"] for panel in panels}) == len(panels)


@pytest.mark.parametrize(
    ("served", "selector"), [([], {"any": True}), (["a", "b"], {"matchNames": ["a", "b"]})]
)
def test_brokers_are_scraped_in_the_namespaces_that_are_served(served, selector):
    monitoring = MONITORING | {"labels": {"release": "stack"}}
    found = objects("PodMonitor", "PrometheusRule", monitoring=monitoring, watchNamespaces=served)
    assert found[0]["spec"]["namespaceSelector"] == selector
    assert [each["metadata"]["labels"]["release"] for each in found] == ["stack"] * 3


def test_monitoring_is_off_by_default():
    assert objects("PodMonitor", "PrometheusRule", "ConfigMap") == []
