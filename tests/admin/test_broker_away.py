from streamcluster_broker.metadata.state import broker_of
from tests.harness.cluster import LocalCluster


def test_a_topic_made_while_a_broker_is_down_gains_it_on_its_return(tmp_path):
    with LocalCluster(tmp_path, shards=2) as cluster:
        cluster.start_all()
        assert cluster.stop(2) == 0
        cluster.create_topic("orders", partitions=6, rf=3)
        assert {broker_of(cluster.leader("orders", index)) for index in range(6)} == {0, 1}

        cluster.start_all()
        cluster.wait_in_sync()
        for partition in cluster.metadata("orders", node=1002).topics[0].partitions:
            assert sorted(map(broker_of, partition.isr_nodes)) == [0, 1, 2]
