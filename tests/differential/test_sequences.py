"""Kafka and StreamCluster answer the same seeded sequences alike.

SEEDS=7 replays a seed, and SEEDS=100-199 tries many.
"""

import os

import pytest

from streamcluster_wire.apis import API_BY_KEY
from tests.differential.compare import Comparison
from tests.differential.differences import DIFFERENCES
from tests.differential.sequences import SEQUENCES

USUAL_SEEDS = {1: "1", 3: "1-3"}
# No cluster that is set up as these are can answer them without an error.
ALWAYS_REFUSED = {
    (api, version)
    for api, versions in {
        "Produce": (0, 1, 2),
        "SaslHandshake": (0, 1),
        "SaslAuthenticate": (0, 1, 2),
        **dict.fromkeys(("CreateAcls", "DescribeAcls", "DeleteAcls"), (1, 2, 3)),
    }.items()
    for version in versions
}


@pytest.fixture(scope="session")
def comparison(sides):
    return Comparison(*sides)


def seeds(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def usual_seeds(comparison):
    return USUAL_SEEDS[len(comparison.ours.nodes)]


@pytest.fixture
def played(comparison):
    """After all the usual runs, whichever tests were chosen."""
    for name in SEQUENCES:
        for seed in seeds(usual_seeds(comparison)):
            comparison.check(name, seed)
    return comparison


@pytest.mark.parametrize("name", SEQUENCES)
def test_replies_agree(comparison, name):
    for seed in seeds(os.environ.get("SEEDS", usual_seeds(comparison))):
        if mismatches := comparison.check(name, seed):
            first = "\n".join(map(str, mismatches[:5]))
            replay = f"SEEDS={seed} make compat ARGS=\"-k 'replies_agree and {name}'\""
            pytest.fail(
                f"{len(mismatches)} mismatches. To replay: {replay}\n{first}", pytrace=False
            )


def test_every_advertised_version_was_reached(played):
    advertised = {
        (API_BY_KEY[key].name, version)
        for key, versions in played.ours.offers.items()
        for version in versions
    }
    assert advertised - played.reached == set()
    if len(played.ours.nodes) > 1:  # One broker holds no election, and is given fewer seeds.
        assert advertised - played.succeeded == ALWAYS_REFUSED


def test_every_listed_difference_still_occurs(played):
    has_followers = len(played.ours.nodes) > 1
    expected = {each for each in DIFFERENCES if has_followers or not each.needs_followers}
    assert [each.name for each in expected - played.occurred] == []


def test_we_advertise_kafkas_ranges(sides):
    kafka, ours = sides
    assert ours.offers.keys() == API_BY_KEY.keys(), "docs/compatibility.md lists all of these"
    assert ours.offers == {key: kafka.offers.get(key) for key in ours.offers}
