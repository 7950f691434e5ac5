"""The requests of the table. Each takes the ids of topics, and the names that it is to concern."""

from streamcluster_wire.batch import stamp_transactional
from streamcluster_wire.messages import (
    cluster,
    commits,
    configs,
    consumer_groups,
    fetch,
    offsets,
    produce,
    producers,
    topics,
    transactions,
)
from tests.harness.requests import batch_of, fetch_request, list_offsets_request, produce_request

ORDERS, READERS, PAYMENTS = "orders", "readers", "payments"
# No such producer exists, so the requests that name it change nothing.
NOBODY = {"producer_id": 1 << 50, "producer_epoch": 0}


def write(ids, names, batch=None, **fields):
    batches = {0: batch or batch_of(b"v")}
    data = [produce_request(name, ids[name], batches).topic_data[0] for name in names]
    return produce.ProduceRequest(**{"acks": -1, "timeout_ms": 60_000} | fields, topic_data=data)


def write_in_transaction(ids, names):
    stamp_transactional(batch := bytearray(batch_of(b"v", base_sequence=0, **NOBODY)))
    return write(ids, names, bytes(batch), transactional_id=PAYMENTS)


def read(ids, names, offset=0, **fields):
    asked = [fetch_request(name, ids[name], {0: offset}).topics[0] for name in names]
    return fetch.FetchRequest(topics=asked, **fields)


def read_as_replica(ids, names):
    return read(ids, names, replica_id=7, replica_state=fetch.ReplicaState(replica_id=7))


def list_offsets(_, names, replica_id=-1):
    asked = [list_offsets_request(name, 0, -1).topics[0] for name in names]
    return offsets.ListOffsetsRequest(replica_id=replica_id, topics=asked, timeout_ms=60_000)


def ends_of_epochs(_, names):
    first = [offsets.OffsetForLeaderPartition()]
    asked = [offsets.OffsetForLeaderTopic(topic=name, partitions=first) for name in names]
    return offsets.OffsetForLeaderEpochRequest(topics=asked)


def delete_records(_, names):
    first = [offsets.DeleteRecordsPartition()]
    asked = [offsets.DeleteRecordsTopic(name=name, partitions=first) for name in names]
    return offsets.DeleteRecordsRequest(topics=asked, timeout_ms=60_000)


def describe_producers(_, names):
    asked = [producers.DescribeProducersTopic(name=name, partition_indexes=[0]) for name in names]
    return producers.DescribeProducersRequest(topics=asked)


def metadata(_, names, **fields):
    asked = [cluster.MetadataRequestTopic(name=name) for name in names]
    return cluster.MetadataRequest(topics=asked, **{"allow_auto_topic_creation": False} | fields)


def metadata_by_id(ids, names):
    asked = [cluster.MetadataRequestTopic(name=None, topic_id=ids[name]) for name in names]
    return cluster.MetadataRequest(topics=asked, allow_auto_topic_creation=False)


def describe_partitions(_, names, **fields):
    asked = [cluster.TopicRequest(name=name) for name in names]
    return cluster.DescribeTopicPartitionsRequest(topics=asked, **fields)


def create_topics(_, names, **fields):
    new = [topics.CreatableTopic(name=n, num_partitions=1, replication_factor=1) for n in names]
    return topics.CreateTopicsRequest(topics=new, **fields)


def delete_topics(_, names):
    asked = [topics.DeleteTopicState(name=name) for name in names]
    return topics.DeleteTopicsRequest(topics=asked, topic_names=list(names), timeout_ms=60_000)


def delete_topics_by_id(ids, names):
    asked = [topics.DeleteTopicState(topic_id=ids[name]) for name in names]
    return topics.DeleteTopicsRequest(topics=asked, timeout_ms=60_000)


def create_partitions(_, names):
    asked = [topics.CreatePartitionsTopic(name=n, count=2, assignments=None) for n in names]
    return topics.CreatePartitionsRequest(topics=asked, timeout_ms=60_000, validate_only=True)


def describe_configs(_, names, kind):
    asked = [
        configs.DescribeConfigsResource(resource_type=kind, resource_name=name) for name in names
    ]
    return configs.DescribeConfigsRequest(resources=asked)


def alter_configs(_, names, kind):
    asked = [configs.AlterConfigsResource(resource_type=kind, resource_name=n) for n in names]
    return configs.AlterConfigsRequest(resources=asked, validate_only=True)


def edit_configs(_, names, kind):
    asked = [
        configs.IncrementalAlterConfigsResource(resource_type=kind, resource_name=name)
        for name in names
    ]
    return configs.IncrementalAlterConfigsRequest(resources=asked, validate_only=True)


def find_coordinator(_, names, key_type=0):
    return cluster.FindCoordinatorRequest(
        key=names[0], key_type=key_type, coordinator_keys=list(names)
    )


def join(_, names, group="joiners", **fields):
    return consumer_groups.ConsumerGroupHeartbeatRequest(
        group_id=group,
        member_id="member",
        rebalance_timeout_ms=60_000,
        subscribed_topic_names=list(names),
        topic_partitions=[],
        **fields,
    )


def commit(ids, names, group=READERS):
    first = [commits.OffsetCommitRequestPartition(committed_offset=1)]
    asked = [
        commits.OffsetCommitRequestTopic(name=name, topic_id=ids[name], partitions=first)
        for name in names
    ]
    return commits.OffsetCommitRequest(group_id=group, topics=asked)


def commit_in_transaction(ids, names):
    first = [commits.TxnOffsetCommitRequestPartition(committed_offset=1)]
    asked = [
        commits.TxnOffsetCommitRequestTopic(name=name, topic_id=ids[name], partitions=first)
        for name in names
    ]
    return commits.TxnOffsetCommitRequest(
        transactional_id=PAYMENTS, group_id=READERS, topics=asked, **NOBODY
    )


def fetch_offsets(ids, names):
    """With no names, of every topic."""
    old = [commits.OffsetFetchRequestTopic(name=name, partition_indexes=[0]) for name in names]
    new = [
        commits.OffsetFetchRequestTopics(name=name, topic_id=ids[name], partition_indexes=[0])
        for name in names
    ]
    group = commits.OffsetFetchRequestGroup(group_id=READERS, topics=new or None)
    return commits.OffsetFetchRequest(group_id=READERS, topics=old or None, groups=[group])


def delete_offsets(_, names):
    first = [commits.OffsetDeleteRequestPartition()]
    asked = [commits.OffsetDeleteRequestTopic(name=name, partitions=first) for name in names]
    return commits.OffsetDeleteRequest(group_id="forgetful", topics=asked)


def add_partitions(_, names, producer=NOBODY):
    asked = [transactions.AddPartitionsToTxnTopic(name=name, partitions=[0]) for name in names]
    fields = {"transactional_id": PAYMENTS, "topics": asked, **producer}
    return transactions.AddPartitionsToTxnRequest(
        transactions=[transactions.AddPartitionsToTxnTransaction(**fields)],
        **{f"v3_and_below_{name}": value for name, value in fields.items()},
    )


def write_markers(_, names):
    asked = [transactions.WritableTxnMarkerTopic(name=n, partition_indexes=[0]) for n in names]
    marker = transactions.WritableTxnMarker(topics=asked, producer_id=1 << 51)
    return transactions.WriteTxnMarkersRequest(markers=[marker])
