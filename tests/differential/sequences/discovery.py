"""What a cluster speaks, who is in it, and who coordinates."""

from tests.differential.sides import GROUP, TRANSACTION


class Discovery:
    def __init__(self, run):
        self.run = run

    def play(self):
        self.run.play(90, {self.api_versions: 2, self.describe: 1, self.find_coordinator: 2})

    def api_versions(self):
        run, node = self.run, self.run.any_node()
        body = {"client_software_name": "a-client", "client_software_version": "1.0"}
        expected = {"cluster_id": run.side.cluster_id, "node_id": node}
        twists = {
            "no software name": {"client_software_name": ""},
            "bad software version": {"client_software_version": "1.0 beta"},
            "expected node": expected,
            "another cluster": expected | {"cluster_id": "another"},
            "another node": expected | {"node_id": 77},
            "only a cluster id": {"cluster_id": run.side.cluster_id},
            "only a node id": {"node_id": node},
        }
        twist = run.twist(*twists)
        low = 0 if not twist else 3 if "software" in twist else 5
        run.ask(
            "ApiVersions", node, run.version("ApiVersions", low), **body | twists.get(twist, {})
        )

    def describe(self):
        run = self.run
        endpoints = {"controllers": 2, "unknown endpoint type": 9}
        run.ask(
            "DescribeCluster",
            run.any_node(),
            endpoint_type=endpoints.get(run.twist(*endpoints, plain=2), 1),
            include_cluster_authorized_operations=run.chance.random() < 0.5,
            include_fenced_brokers=run.chance.random() < 0.5,
        )

    def find_coordinator(self):
        run = self.run
        keys = [f"{run.prefix}{n}" for n in range(run.chance.randint(1, 3))]
        kind = run.chance.choice([GROUP, TRANSACTION])
        match run.twist("empty key", "no keys", "key twice", "unknown key type", plain=3):
            case "empty key":
                keys = [""]
            case "no keys":
                keys = []
            case "key twice":
                keys *= 2
            case "unknown key type":
                kind = 9
        key = keys[0] if keys else "any"
        run.ask("FindCoordinator", run.any_node(), key=key, key_type=kind, coordinator_keys=keys)
