"""The machine as the broker really finds it. These read files, so call them off the event loop."""

from streamcluster_broker.observe.cpus import inspect_cpus, pin_shard
from streamcluster_broker.observe.disk import inspect_disk

__all__ = ["inspect_cpus", "inspect_disk", "pin_shard"]
