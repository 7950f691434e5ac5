"""The requests to a partition that several sequences make."""

from tests.differential.sides import EARLIEST, eventually

FIRST_PRODUCE_VERSION = 3


def produce(run, topic, index, records, version=None, node=None, **body):
    """The partition's result, or None. What was appended is committed when this returns."""
    leader = topic.leaders[index % len(topic.leaders)]
    reply = run.ask(
        "Produce",
        leader if node is None else node,
        run.version("Produce", FIRST_PRODUCE_VERSION) if version is None else version,
        topic_data=[topic.named() | {"partition_data": [{"index": index, "records": records}]}],
        **{"acks": -1, "timeout_ms": 60_000} | body,
    )
    if not reply or "responses" not in reply:
        return None
    (result,) = reply.responses[0].partition_responses
    if not result.error_code:
        await_end(run, topic, index, result.base_offset + 1)
    return result


def await_end(run, topic, index, offset):
    where = topic.name, index, topic.leaders[index]
    eventually(lambda: run.side.offset(*where).offset >= offset, f"offset {offset} of {where}")


def bounds(run, topic, index):
    where = topic.name, index, topic.leaders[index]
    return run.side.offset(*where, EARLIEST).offset, run.side.offset(*where).offset


def fetched(topic, index, offset, **fields):
    """One partition of a fetch, as an item of its `topics`."""
    partition = {"partition": index, "fetch_offset": offset, "partition_max_bytes": 1 << 20}
    return topic.named("topic") | {"partitions": [partition | fields]}


def list_offset(run, node, name, partitions, version=None, isolation_level=0):
    run.ask(
        "ListOffsets",
        node,
        version,
        replica_id=-1,
        isolation_level=isolation_level,
        topics=[{"name": name, "partitions": partitions}],
        timeout_ms=60_000,
    )
