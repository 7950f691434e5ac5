"""tests/compat/test_upgrades.py rolls between the two builds."""

import pytest

from tests.harness.builds import MixedCluster, copy_of_the_broker, files_in, make_next_build, patch


@pytest.mark.parametrize(("upgraded", "expected"), [({0}, 1), ({0, 1}, 2)])
def test_a_new_cluster_has_the_newest_format_of_all_founders(
    tmp_path, tmp_path_factory, upgraded, expected
):
    next_build = make_next_build(tmp_path_factory.mktemp("next-build"))
    with MixedCluster(tmp_path, next_build, upgraded, brokers=2) as cluster:
        assert cluster.start_all().view().format == expected


def test_the_script_fails_on_a_source_that_has_drifted_and_changes_nothing(tmp_path):
    package = copy_of_the_broker(tmp_path)
    agent = package / "control" / "agent.py"
    agent.write_text(agent.read_text().replace("def peer_connected", "def connected"))
    before = files_in(package)
    result = patch(package)
    assert (result.returncode, files_in(package)) == (1, before)
    assert "agent.py has 'def peer_connected" in result.stderr
