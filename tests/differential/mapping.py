"""Rewrites what is a cluster's own in a reply, so that two clusters' replies can be equal.

A value is replaced only when it is recognised: an id that the cluster gave out, an address that
it listens on, a time during the run. A wrong value stays as it is, and so shows as a difference.
"""

import re
import time

from tests.differential.batches import read_batches

NO_UUID = bytes(16)
_TIMES = {
    "last_timestamp", "log_append_time_ms", "max_timestamp", "timestamp",
    "transaction_start_time_ms",
}  # fmt: skip
_RANDOM_PART = re.compile(r"[0-9a-f-]{36}$|^[\w-]{22}$")
_NAMES = ("name", "topic", "topic_name", "group_id", "transactional_id", "resource_name")
# What tells an item from the others in its list.
_IDENTITY = (
    *_NAMES, "resource_type", "key", "feature", "member_id", "api_key", "partition_index", "index",
    "partition", "partition_id", "node_id", "broker_id", "producer_id", "first_offset",
    "batch_index", "user", "mechanism", "entity_type", "entity_name",
)  # fmt: skip
_SETS = {"isr_nodes", "partitions", "subscribed_topic_names", "unknown_state_filters"}


def _among_the_records(partition):
    """A broker may also list aborted transactions that begin after the last record it sent."""
    last = max((batch["base_offset"] for batch in read_batches(partition["records"])), default=-1)
    return [each for each in partition["aborted_transactions"] if each.first_offset <= last]


class Mapping:
    """For one run of a sequence on one side."""

    def __init__(self, side, prefix):
        self._side = side
        self._prefix = prefix
        self._began_ms = 1000 * time.time() - 1000
        self._topic_ids = {}
        self._labels = {"producer": {}, "member": {}, "session": {}}
        # The topics whose replicas the sequence chose.
        self.assigned = set()

    def note_topic(self, name, topic_id):
        if topic_id != NO_UUID and topic_id not in self._topic_ids:
            label = f"the id of {name.replace(self._prefix, '')}"
            for other, known in self._topic_ids.items():
                if known.endswith(label):
                    self._topic_ids[other] = f"once {known}"
            self._topic_ids[topic_id] = label

    def reply(self, api, request, reply):
        self._api, self._request_text = api, repr(request)
        if api in ("InitProducerId", "EndTxn") and reply.get("producer_id", -1) >= 0:
            self._label("producer", reply.producer_id)
        return self._structure(reply)

    def _label(self, kind, value):
        labels = self._labels[kind]
        return labels.setdefault(value, f"{kind} {len(labels)}")

    def _structure(self, fields):
        fields = dict(fields)
        if fields.get("name") and "topic_id" in fields:
            self.note_topic(fields["name"], fields["topic_id"])
        if fields.get("aborted_transactions"):
            fields["aborted_transactions"] = _among_the_records(fields)
        if "host" in fields:
            self._map_address(fields)
        is_topic = self._api in ("Metadata", "DescribeTopicPartitions") and "partitions" in fields
        if is_topic and fields["name"] not in self.assigned:
            fields["partitions"] = [self._by_role(each) for each in fields["partitions"]]
        if "error_message" in fields and (
            fields["error_code"] or fields["error_message"] in ("", "NONE")
        ):
            # Whether and how an error is explained is wording. A success explains nothing.
            fields["error_message"] = None
        return {name: self._value(name, value) for name, value in fields.items()}

    def _map_address(self, fields):
        node = fields.get("node_id", fields.get("broker_id"))
        address = f"{fields['host']}:{fields['port']}"
        if node in self._side.nodes and address == self._side.addresses[node]:
            fields["host"] = fields["port"] = "that node's"
            if self._api == "FindCoordinator":
                fields["node_id"] = "a node"

    def _by_role(self, partition):
        """Where the cluster placed the replicas, a node is known by its rank among them."""
        replicas = [node for node in partition["replica_nodes"] if node in self._side.nodes]
        roles = {node: f"replica {rank}" for rank, node in enumerate(replicas)}
        return {
            **partition,
            "leader_id": roles.get(partition["leader_id"], partition["leader_id"]),
            "replica_nodes": [roles.get(node, node) for node in partition["replica_nodes"]],
            "isr_nodes": [roles.get(node, node) for node in partition["isr_nodes"]],
        }

    def _value(self, name, value):
        if value is None:
            return None
        if name == "records":
            return [self._structure(batch) for batch in read_batches(value)]
        if isinstance(value, dict):
            return self._structure(value)
        if isinstance(value, list):
            return self._list(name, value)
        value = self._scalar(name, value)
        return value.replace(self._prefix, "") if isinstance(value, str) else value

    def _scalar(self, name, value):
        match name:
            case "topic_id":
                return self._topic_ids.get(value, value.hex())
            case "producer_id":
                return self._labels["producer"].get(value, value)
            case "session_id" if value > 0:
                return self._label("session", value)
            case "member_id" | "leader":
                return _RANDOM_PART.sub(lambda _: self._label("member", value), value)
            case "cluster_id" if value == self._side.cluster_id:
                return "the cluster's id"
            case "controller_id" if value in self._side.nodes:
                return "a node"
            case "log_dir" if value.startswith("/"):
                return "a path"
            case "total_bytes" | "usable_bytes" | "finalized_features_epoch" if value >= 0:
                return "known"
            case "documentation" | "batch_index_error_message" if value:
                return "some text"
            case _ if name in _TIMES and self._began_ms <= value <= 1000 * time.time() + 1000:
                return "during the run"
        return value

    def _list(self, name, items):
        if name == "partitions" and self._api.startswith("ConsumerGroup"):
            # Which ones is the assignor's choice. The sequence checks that each has one owner.
            return f"{len(set(items))} of them"
        mapped = [
            self._value(name, item) for item in items if not self._is_another_runs(name, item)
        ]
        if not all(isinstance(item, dict) for item in mapped):
            return tuple(sorted(mapped) if name in _SETS else mapped)
        if name == "synonyms":
            return tuple(mapped)
        if name == "contents" or self._api == "DescribeTopicPartitions":
            return mapped
        # Kafka answers most lists in the order of a hash table.
        keyed = {}
        for item in mapped:
            parts = [str(item[key]) for key in _IDENTITY if item.get(key) is not None]
            parts += sorted(item.get("entity", ()))
            key = " ".join(parts) if parts else item.get("topic_id", "")
            while f"[{key}]" in keyed:
                key += " again"
            keyed[f"[{key}]"] = item
        return keyed

    def _is_another_runs(self, name, item):
        """Runs share the clusters, so a list of everything is cut down to this run's part."""
        if name not in ("topics", "groups", "transaction_states", "config_resources"):
            return False
        own = next((item[key] for key in _NAMES if item.get(key)), self._prefix)
        return not (
            own.startswith(self._prefix) or own.isdigit() or repr(own) in self._request_text
        )
