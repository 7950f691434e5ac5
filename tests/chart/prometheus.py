"""A real Prometheus, which labels local processes as the chart's PodMonitors would their pods."""

import json
import re
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

import yaml

from streamcluster_cli.local.process import http_get
from tests.harness.cluster import wait_until
from tests.harness.tools import require


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def scrape_job(monitor, template, namespace, ports_by_pod):
    """What the Prometheus Operator makes of a PodMonitor, for pods of this template."""
    labels, (endpoint,) = template["metadata"]["labels"], monitor["spec"]["podMetricsEndpoints"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert endpoint["port"] in [port["name"] for port in template["spec"]["containers"][0]["ports"]]
    discovered = {
        "__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", name): value
        for name, value in labels.items()
    }
    return {
        "job_name": monitor["metadata"]["name"],
        "honor_labels": endpoint.get("honorLabels", False),
        "static_configs": [
            {
                "targets": [f"127.0.0.1:{port}"],
                "labels": discovered | {"namespace": namespace, "pod": pod},
            }
            for pod, port in ports_by_pod.items()
        ],
        "relabel_configs": [
            {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in step.items()}
            for step in endpoint.get("relabelings", ())
        ],
    }


class Prometheus:
    def __init__(self, port):
        self.port = port

    def query(self, expression):
        """The series that have a number, as pairs of labels and value."""
        status, body = http_get(self.port, "/api/v1/query?" + urlencode({"query": expression}))
        assert status == 200, (expression, body)
        found = json.loads(body)["data"]["result"]
        return [(s["metric"], float(s["value"][1])) for s in found if s["value"][1] != "NaN"]

    def await_data(self, expression):
        return wait_until(lambda: self.query(expression), f"a result of {expression}")


@contextmanager
def running_prometheus(folder, jobs):
    port, config = free_port(), folder / "prometheus.yaml"
    config.write_text(yaml.safe_dump({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
    command = [
        require("prometheus"),
        f"--config.file={config}",
        f"--storage.tsdb.path={folder}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--log.level=warn",
    ]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: http_get(port, "/-/ready")[0] == 200, "Prometheus to start")
            yield Prometheus(port)
        finally:
            process.kill()
