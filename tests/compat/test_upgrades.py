"""Rolls between this build and the next, under load."""

import shutil

import pytest

from tests.harness.builds import MixedCluster, files_in, make_next_build
from tests.harness.load import Load

TOO_NEW = "a newer build raised it to format 2, and this build reads formats up to 1"


@pytest.mark.long
def test_forward_back_forward_and_then_no_way_back(tmp_path, tmp_path_factory):
    next_build = make_next_build(tmp_path_factory.mktemp("next-build"))
    with MixedCluster(tmp_path, next_build) as cluster:
        cluster.start_all().create_topic("t", 6)
        with Load(cluster.bootstrap, "t", 6, rate=500) as load:
            cluster.switch(0, load)
            assert "upgrade brokers 1, 2 first" in cluster.raise_format()
            assert cluster.intend(format=2)[0] == 409
            assert "peer version 2" not in cluster.log(0)
            for broker in (1, 2):
                cluster.switch(broker, load)
            for words in ("heartbeats in peer version 2", "replicates in peer version 2"):
                assert words in cluster.log(0)
            assert cluster.stored()["format"] == 1
            assert "writes" not in cluster.stored()

            for broker in (2, 1, 0, 0, 1, 2):
                cluster.switch(broker, load)
            assert "has format 2" in cluster.raise_format()
            assert (cluster.stored()["format"], cluster.stored()["writes"] > 0) == (2, True)

            assert cluster.stop(2) == 0
            cluster.upgraded.remove(2)
            data = tmp_path / "broker-2"
            before = files_in(data)
            assert TOO_NEW in cluster.last_words(2)
            assert files_in(data) == before
            # With an empty disk, only the register can tell it.
            data.rename(tmp_path / "kept")
            assert TOO_NEW in cluster.last_words(2)
            shutil.rmtree(data)
            (tmp_path / "kept").rename(data)
            cluster.upgraded.add(2)
            cluster.start_all().wait_in_sync()
            load.check()
        assert not any("passing over" in cluster.log(broker) for broker in range(3))
