"""Compacted partitions whose followers are away, or copy them, while records and markers go."""

import pytest

from streamcluster_broker.metadata.dynamic_config import AlterBrokerConfig
from streamcluster_broker.metadata.state import TRANSACTIONS_TOPIC
from streamcluster_broker.metadata.topic_changes import ConfigEdit, Operation
from streamcluster_wire.messages.producers import InitProducerIdRequest
from tests.harness.tables import batches_in
from tests.simulation.caller import Caller
from tests.simulation.invariants import stored_bytes
from tests.simulation.keyed_load import TOPIC, KeyedLoad
from tests.simulation.scene import A, B, C


@pytest.mark.parametrize("commit", [True, False])
@pytest.mark.parametrize("wiped", [False, True])
def test_a_follower_that_missed_a_marker_for_good_has_no_transaction_open(scene, commit, wiped):
    layout = {"assignments": ((A, B, C),)}
    scene.create_topic(TRANSACTIONS_TOPIC, {"cleanup.policy": "compact"}, **layout)
    load = KeyedLoad(scene, {"min.cleanable.dirty.ratio": 0}, **layout)
    writer = load.writer("atomic", transactional=True)
    writer.run(writer.initialize())
    for value in (b"first", b"missed", b"third", b"last"):
        writer.run(writer.put({b"key": value}))
        if value == b"missed":
            scene.machines[C].wipe() if wiped else scene.machines[C].kill()
        writer.run(writer.end(commit or value != b"missed"))
    leaders_log = scene.replica(TOPIC, 0, A).log
    scene.run_until(lambda: leaders_log.cleaning.purged.offset > 3, "the missed marker to go")
    scene.recover()
    load.check_end()
    assert scene.replica(TOPIC, 0, C).log.last_stable_offset == 8


def test_a_nodes_dynamic_setting_reaches_its_running_leaders(scene):
    edit = ConfigEdit("compression.type", Operation.SET, "zstd")
    assert not scene.commit(AlterBrokerConfig(node=A, edits=(edit,))).error
    scene.write()
    stored = stored_bytes(scene.machines[C].disk, scene.log(C))
    assert [info.compression for info, _ in batches_in(stored)] == [0, 4]


def test_a_codec_of_the_brokers_puts_no_limit_on_a_coordinators_batches(stage):
    scene = stage(config={"compression.type": "lz4", "message.max.bytes": 1000})
    scene.create_topic(TRANSACTIONS_TOPIC, {"cleanup.policy": "compact"}, assignments=((A, B, C),))
    caller, name = Caller(scene), scene.chance.randbytes(1000).hex()
    request = InitProducerIdRequest(transactional_id=name, transaction_timeout_ms=1000)
    scene.run(0.5)
    [response] = caller.run(caller.exchange(A, [request], 5))
    assert response.error_code == 0
