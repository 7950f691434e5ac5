"""A format of the register holds a fixed set of fields, whichever build writes it."""

import cramjam
import msgspec
import pytest
from msgspec.structs import replace

from streamcluster_broker.metadata import encoding
from streamcluster_broker.metadata.encoding import UnreadableStateError, decode_state, encode_state
from streamcluster_broker.metadata.state import (
    FORMAT,
    Acl,
    Advertised,
    Broker,
    ClusterState,
    Partition,
    Quota,
    Span,
    Topic,
    User,
    Verifier,
)
from tests.admin.states import create, draft_of

FIRST_FORMAT = {
    Broker: (
        "id incarnation disk_id shards rack host port peer_host peer_port metrics_port "
        "max_format first_producer_id fenced retired listeners"
    ),
    Partition: (
        "replicas leader isr leader_epoch version eligible suspects target adding automatic "
        "handing_back"
    ),
    Topic: "id name partitions config min_isr",
    Advertised: "host port protocol",
    Verifier: "salt iterations stored_key server_key",
    User: "verifiers certificates stamp",
    Quota: "user client_id producer_byte_rate consumer_byte_rate",
    Acl: "resource name pattern operation permission host",
    Span: "writer first_revision",
    ClusterState: (
        "format cluster_id revision lineage founders controller controller_epoch brokers topics "
        "next_producer_id notices wanted_brokers racks settings dynamic_config group_config "
        "unfilled forgotten addresses acls users quotas"
    ),
}


@pytest.fixture
def state():
    create(draft := draft_of())
    return draft.state


def unpacked(value):
    return msgspec.msgpack.decode(bytes(cramjam.zstd.decompress(value)))


@pytest.mark.parametrize("kind", FIRST_FORMAT)
def test_a_new_field_needs_a_new_format(kind):
    added = [name for fields in encoding.ADDED_FIELDS.values() for name in fields.get(kind, ())]
    expected = FIRST_FORMAT[kind].split() + added
    assert list(kind.__struct_fields__) == expected, "see Adding a format in docs/development.md"


def test_an_unknown_field_is_never_passed_over(state):
    in_cluster, in_partition = unpacked(encode_state(state)), unpacked(encode_state(state))
    in_cluster["newer"] = 1
    in_partition["topics"]["t"]["partitions"][0].append(1)
    for document in (in_cluster, in_partition):
        with pytest.raises(UnreadableStateError):
            decode_state(bytes(cramjam.zstd.compress(msgspec.msgpack.encode(document))))


def test_a_newer_field_is_left_out_and_may_not_be_set(state, monkeypatch):
    monkeypatch.setattr(encoding, "FORMAT", FORMAT + 1)
    monkeypatch.setattr(encoding, "ADDED_FIELDS", {FORMAT + 1: {ClusterState: ("racks",)}})
    value = encode_state(state)
    assert ("racks" in unpacked(value), decode_state(value)) == (False, state)
    with pytest.raises(ValueError, match="cannot hold racks"):
        encode_state(replace(state, racks={0: "a"}))
