"""With every limit reached at once, by content that hardly compresses, a Secret holds it all."""

import random
import string

import msgspec

from streamcluster_broker.metadata import dynamic_config, intent, topic_rules
from streamcluster_broker.metadata.acl_changes import MAX_ACL_BYTES
from streamcluster_broker.metadata.encoding import encode_state
from streamcluster_broker.metadata.quota_changes import MAX_QUOTA_BYTES
from streamcluster_broker.metadata.state import Acl, Partition, Quota, Topic, User, Verifier
from streamcluster_broker.metadata.user_changes import MAX_USER_BYTES
from tests.admin.states import draft_of

SECRET_BYTES = 1 << 20


def test_the_fullest_register_fits_a_secret():
    chance, draft = random.Random(1), draft_of()
    nodes = [broker + 1000 * shard for broker in range(30) for shard in range(16)]

    def text(length):
        return "".join(chance.choices(string.ascii_letters + string.digits + "._-", k=length))

    def filling(limit, make):
        return [make() for _ in range(limit // len(msgspec.msgpack.encode(make())))]

    def numbered(value):
        return chance.randrange(1 << 30), value

    def partition():
        replicas = tuple(chance.sample(nodes, 3))
        return Partition(replicas, replicas[0], replicas, *chance.sample(range(60_000), 2))

    def user():
        keys = (chance.randbytes(64), chance.randbytes(64))
        return text(8), User({"SCRAM-SHA-512": Verifier(chance.randbytes(128), 4096, *keys)})

    width = topic_rules.MAX_TEXT_BYTES // topic_rules.MAX_TOPICS // 2
    for number in range(topic_rules.MAX_TOPICS):
        count = len(range(number, topic_rules.MAX_PARTITIONS, topic_rules.MAX_TOPICS))
        name, partitions = text(width), tuple(partition() for _ in range(count))
        draft.state.topics[name] = Topic(id=chance.randbytes(16), name=name, partitions=partitions)
    draft.set(
        dynamic_config={0: {"setting": text(dynamic_config.MAX_TEXT_BYTES)}},
        group_config={text(dynamic_config.MAX_TEXT_BYTES): {}},
        acls={"User:a": tuple(filling(MAX_ACL_BYTES, lambda: Acl(2, text(249), 3, 3, 3)))},
        users=dict(filling(MAX_USER_BYTES, user)),
        quotas=tuple(filling(MAX_QUOTA_BYTES, lambda: Quota(text(249), None, 1))),
        addresses={"a": dict(filling(intent.MAX_ADDRESS_BYTES, lambda: numbered((text(253), 1))))},
        racks=dict(filling(intent.MAX_RACK_BYTES, lambda: numbered(text(255)))),
    )
    assert len(encode_state(draft.state)) < SECRET_BYTES * 0.85
