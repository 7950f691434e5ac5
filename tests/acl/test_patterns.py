"""A consumer's pattern matches only the topics that its own principal may describe."""

import pytest
from msgspec.structs import replace

from streamcluster_broker.acl.authorizer import Authorizer
from streamcluster_broker.config.broker import BrokerConfig
from tests.acl.grants import TOPIC, allow
from tests.groups.models import Consumer, describe, settle
from tests.groups.rig import Rig
from tests.harness.fake_runtime import FakeRuntime


class Watcher(Consumer):
    def __init__(self, rig, name, **options):
        super().__init__(rig, (), subscribed_topic_regex="orders|refunds|later", **options)
        self._principal = f"User:{name}"

    def beat(self, version=None, **fields):
        self._rig.principal = self._principal
        return super().beat(version, **fields)

    def reads(self):
        return [name for name in ("orders", "refunds") if self.indexes(name)]


def let(rig, **topics_by_user):
    acls = {
        f"User:{user}": tuple(allow("read", TOPIC, name) for name in names)
        for user, names in topics_by_user.items()
    }
    rig.authorizer.follow(replace(rig.cluster.state, acls=acls))


@pytest.fixture
def rig():
    rig = Rig(
        Authorizer(FakeRuntime(), BrokerConfig(), ()), group_consumer_assignment_interval_ms=0
    )
    let(rig, ann=["orders"], bob=["refunds"])
    return rig


def test_each_member_gets_what_it_may_see_as_the_acls_change(rig):
    ann, bob = Watcher(rig, "ann").join(), Watcher(rig, "bob").join()
    settle(rig, ann, bob)
    assert (ann.reads(), bob.reads()) == (["orders"], ["refunds"])
    let(rig, ann=["refunds"], bob=["orders"])
    settle(rig, ann, bob)
    assert (ann.reads(), bob.reads()) == (["refunds"], ["orders"])
    let(rig, bob=["*"])
    settle(rig, ann, bob)
    assert (ann.reads(), bob.reads()) == ([], ["orders", "refunds"])


def test_no_rebalance_comes_of_a_failover_a_hidden_topic_or_another_user(rig):
    ann, bob = Watcher(rig, "ann").join(), Watcher(rig, "bob").join()
    settle(rig, ann, bob)
    epoch = describe(rig).group_epoch
    rig.fail_over()
    settle(rig, ann, bob)
    rig.make_topic("later")
    let(rig, ann=["orders"], bob=["refunds"], eve=["*"])
    settle(rig, ann, bob)
    assert (describe(rig).group_epoch, ann.reads(), bob.reads()) == (
        epoch,
        ["orders"],
        ["refunds"],
    )


def test_a_static_members_successor_inherits_no_hidden_topic(rig):
    Watcher(rig, "ann", instance="one").join().leave()
    bob = Watcher(rig, "bob", instance="one").join()
    assert bob.reads() != ["orders"]
    settle(rig, bob)
    assert bob.reads() == ["refunds"]
