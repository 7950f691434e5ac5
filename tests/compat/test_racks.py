"""The Java client, which keeps fetch sessions, reads from the follower in its rack."""

import pytest

from tests.compat.programs import Programs
from tests.fetching.racks import VALUE, Copied, racked_cluster


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.usefixtures("streamcluster_only")
def test_the_java_client_reads_in_its_rack(tmp_path, topic, tool_host):
    with racked_cluster(tmp_path) as cluster:
        copied = Copied(cluster, topic)
        output = Programs(cluster.bootstrap, tool_host).tool(
            "kafka-console-consumer",
            *("--topic", topic, "--from-beginning", "--max-messages", "3"),
            *("--command-property", f"client.rack={copied.rack}"),
        )
        assert output.splitlines() == [VALUE.decode()] * 3
        copied.assert_read_from_the_follower()
