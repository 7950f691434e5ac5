"""The `kafka-perf` driver: Kafka's own perf tools make the load, and take the measurements."""

from streamcluster_bench.perf_tools.passes import measure
from streamcluster_bench.perf_tools.programs import check_available

__all__ = ["check_available", "measure"]
