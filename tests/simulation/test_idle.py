"""A leader with nothing to do is passed over by the tick, and must notice when that ends."""

from streamcluster_broker.replication.hand_back import HandBack
from tests.simulation.scene import A, B, C

LONG_REST_SECONDS = 10


def test_an_idle_partition_costs_a_tick_no_look_at_its_followers(scene, monkeypatch):
    # Each look at the followers ends with this call.
    looks, consider = [], HandBack.consider
    monkeypatch.setattr(HandBack, "consider", lambda *call: (looks.append(call), consider(*call)))
    scene.run(5)
    assert not looks
    scene.write()
    scene.run(1)
    assert looks
    assert {scene.log(node).high_watermark for node in (A, B, C)} == {scene.log(A).end_offset}


def test_a_long_rest_does_not_count_as_lag(scene):
    scene.run(LONG_REST_SECONDS)
    version = scene.state.version
    scene.machines[B].pause()
    scene.writer.send()
    scene.run(0.5)
    scene.machines[B].resume()
    scene.run(2)
    assert (scene.state.isr, scene.state.version) == ((A, B, C), version)


def test_a_follower_that_only_the_idle_leader_cannot_reach_leaves_and_returns(scene):
    scene.run(LONG_REST_SECONDS)
    scene.cut([A], [B])
    scene.writer.send()
    scene.wait_for_isr(A, C)
    scene.run(LONG_REST_SECONDS)
    scene.heal()
    scene.wait_for_isr(A, B, C)
