"""What a cluster speaks, who is in it, and who coordinates."""

from collections import Counter

from tests.differential.sides import GROUP, TRANSACTION


class Discovery:
    def __init__(self, run):
        self.run = run

    def play(self):
        others = (self.describe, self.update_features, self.describe_quorum, self.access_rules)
        self.run.play(160, {self.api_versions: 2, self.find_coordinator: 2} | Counter(others))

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

    def update_features(self):
        run = self.run
        twists = {
            "too high": {"max_version_level": 9},
            "a downgrade that is not allowed": {"max_version_level": 1},
            "unknown feature": {"feature": "no.such"},
        }
        update = {"feature": "transaction.version", "max_version_level": 2}
        update |= twists.get(run.twist(*twists), {})
        run.ask("UpdateFeatures", run.any_node(), feature_updates=[update])

    def describe_quorum(self):
        run = self.run
        twist = run.twist("unknown topic", "unknown partition")
        name = "other" if twist == "unknown topic" else "__cluster_metadata"
        partitions = [{"partition_index": int(twist == "unknown partition")}]
        topics = [{"topic_name": name, "partitions": partitions}]
        run.ask("DescribeQuorum", run.any_node(), topics=topics)

    def access_rules(self):
        """Neither side has an authorizer."""
        run = self.run
        rule = {"resource_type": 2, "resource_name": "t", "resource_pattern_type": 3}
        rule |= {"principal": "User:a", "host": "*", "operation": 3, "permission_type": 3}
        wanted = {"resource_type_filter": 1, "pattern_type_filter": 1}
        wanted |= {"operation": 1, "permission_type": 1}
        run.ask("CreateAcls", run.any_node(), creations=[rule])
        run.ask("DescribeAcls", run.any_node(), **wanted)
        run.ask("DeleteAcls", run.any_node(), filters=[wanted])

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
