"""The timeouts and bounds that the drivers share, so that none gains by being more patient."""

from streamcluster_bench.plan import Plan

# A broker whose machine vanishes closes no connection, and only a request's timeout reveals it.
PRODUCE_TIMEOUT_MS = 5_000
DELIVERY_SECONDS = 120  # the Java producer's delivery.timeout.ms
METADATA_MAX_AGE_MS = 5_000
HEARTBEAT_MS = 1_000
SESSION_TIMEOUT_MS = 10_000
START_SECONDS = 10
STOP_SECONDS = 5

_MIB = 1 << 20


def fetch_timeout_ms(plan: Plan) -> int:
    return 10_000 + round(plan.fetch_wait * 1000)


def largest_batch(plan: Plan) -> int:
    """More than any batch of this plan with its keys and framing, so the broker judges size."""
    return 2 * (plan.batch_size + plan.record_size) + _MIB


def largest_fetch(plan: Plan) -> int:
    return max(50 * _MIB, plan.partition_fetch_size, plan.fetch_min_size, largest_batch(plan))


def records_per_read(plan: Plan) -> int:
    """For a client that makes an object of each record: a backlog must not hold up the loop."""
    return min(max(16 * _MIB // plan.record_size, 1), 2_000)
