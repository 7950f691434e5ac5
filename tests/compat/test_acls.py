"""The expectations of `tests/acl` on Apache Kafka with its StandardAuthorizer, and kafka-acls."""

import random
import re

import pytest
from msgspec import structs

pytest.register_assert_rewrite("tests.acl.sites", "tests.acl.trial", "tests.acl.scenarios")

from streamcluster_wire.messages import acls, cluster, producers  # noqa: E402
from tests.acl import requests as r  # noqa: E402
from tests.acl.grants import CLUSTER, GROUP, TOPIC, allow, creation, deny, matching  # noqa: E402
from tests.acl.scenarios import SCENARIOS  # noqa: E402
from tests.acl.sites import kafka_site, our_site  # noqa: E402
from tests.acl.table import TABLE  # noqa: E402
from tests.acl.trial import Trial  # noqa: E402
from tests.compat.programs import Programs  # noqa: E402
from tests.harness.tools import require  # noqa: E402

pytestmark = pytest.mark.long

OPERATIONS = ["all", "read", "write", "create", "delete", "alter", "describe", "alter_configs"]
NAMES = ["*", "*...", "x", "x...", "xy", "xy...", "xyz", "y..."]
HOSTS = ["*", "*", "*", "127.0.0.1", "127.0.0.2", "127.0.0.9/8", "10.0.0.0/8", "::1/128", "name"]


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    require("java", "mvn")
    with (
        kafka_site(tmp_path_factory.mktemp("kafka")) as theirs,
        our_site(tmp_path_factory.mktemp("ours")) as ours,
    ):
        yield theirs, ours


@pytest.fixture(scope="module")
def trials(sites):
    return [Trial(site) for site in sites]


def alike(sites, ask):
    theirs, ours = map(ask, sites)
    assert ours == theirs
    return ours


@pytest.mark.parametrize("name", TABLE)
def test_a_row_holds_on_kafka_and_the_refusals_are_the_same(trials, name):
    alike(trials, lambda trial: trial.run(TABLE[name]))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_holds_on_kafka(sites, scenario):
    scenario(sites[0])


def random_acls(chance, count):
    def one():
        resource = chance.choice([TOPIC, TOPIC, TOPIC, GROUP, CLUSTER])
        where = (resource,) if resource == CLUSTER else (resource, chance.choice(NAMES))
        make = chance.choice([allow, allow, deny])
        return make(chance.choice(OPERATIONS), *where, host=chance.choice(HOSTS))

    return [one() for _ in range(count)]


def test_random_acls_allow_the_same(sites):
    chance = random.Random(1)
    users = {f"random-{n}": random_acls(chance, chance.randrange(1, 10)) for n in range(150)}
    names = ["x", "xy", "xyz", "xyzw", "y", "z"]
    asked = r.metadata(None, names, include_topic_authorized_operations=True)

    def rights(site):
        site.add_users(users)
        site.grant({"*": [allow("describe", TOPIC, "z"), deny("read", TOPIC, "xyz...")]})
        found = {}
        for name, given in users.items():
            with site.user(name) as client:
                topics = client.call(asked).topics
                described = client.call(cluster.DescribeClusterRequest(True))
                idempotent = client.call(producers.InitProducerIdRequest(transactional_id=None))
            found[name] = (
                {topic.name: topic.topic_authorized_operations for topic in topics},
                described.cluster_authorized_operations,
                idempotent.error_code == 31,
                given,
            )
        site.revoke("*")
        return found

    assert len({repr(each[:3]) for each in alike(sites, rights).values()}) > 30


def test_filters_find_and_delete_the_same(sites):
    chance = random.Random(2)
    principals = ["User:filtered", "Team:filtered"]
    creations = [creation(chance.choice(principals), acl) for acl in random_acls(chance, 300)]
    filters = [
        {
            "principal_filter": chance.choice(principals),
            "resource_type_filter": chance.choice([1, 1, 2, 3, 4]),
            "resource_name_filter": chance.choice([None, "*", "x", "xy", "xyzw"]),
            "pattern_type_filter": chance.choice([1, 2, 2, 3, 4]),
            "host_filter": chance.choice([None, None, "*", "127.0.0.1"]),
            "operation": chance.choice([1, 1, 1, 2, 3, 8]),
            "permission_type": chance.choice([1, 1, 2, 3]),
        }
        for _ in range(200)
    ]

    def describe(site, fields):
        reply = site.admin.call(matching(acls.DescribeAclsRequest, **fields))
        return sorted(
            (*structs.astuple(each)[:3], *structs.astuple(acl))
            for each in reply.resources
            for acl in each.acls
        )

    def find_and_delete(site):
        site.admin.call(acls.CreateAclsRequest(creations))
        site.settle()
        found = [describe(site, fields) for fields in filters]
        deleted = site.admin.call(acls.DeleteAclsRequest([matching(**f) for f in filters[:30]]))
        site.settle()
        return (
            found,
            [
                sorted(structs.astuple(acl)[2:] for acl in result.matching_acls)
                for result in deleted.filter_results
            ],
            [describe(site, {"principal_filter": principal}) for principal in principals],
        )

    assert all(map(any, alike(sites, find_and_delete)))


def test_the_same_acls_are_invalid(sites):
    sound = creation("User:valid", allow("read", TOPIC, "t"))
    changes = [
        {},
        {"resource_name": ""},
        {"resource_type": CLUSTER},
        {"resource_type": 6},
        {"resource_type": 7, "operation": 13},
        {"principal": "valid"},
        {"host": ""},
        {"host": "10.0.0.0/33"},
    ]
    request = acls.CreateAclsRequest([structs.replace(sound, **change) for change in changes])
    codes = alike(sites, lambda site: [r.error_code for r in site.admin.call(request).results])
    assert codes == [0, 42, 42, 0, 0, 42, 42, 42]


def test_kafka_acls(sites, tool_host):
    def session(site):
        def run(*args):
            said = Programs(site.open_address, tool_host).tool("kafka-acls", *args)
            site.settle()
            return sorted(re.findall(r"ResourcePattern\(.*?\)|\(principal=.*?\)", said))

        who, prefixed = ("--allow-principal", "User:shop"), ("--resource-pattern-type", "prefixed")
        run("--add", *who, "--producer", "--topic", "shop-", "--transactional-id", "s", *prefixed)
        run("--add", *who, "--consumer", "--topic", "shop-eu", "--group", "shop")
        run("--add", "--deny-principal", "User:shop", "--deny-host", "10.0.0.0/8", "--cluster")
        listed = run("--list", "--principal", "User:shop")
        covering = run("--list", "--topic", "shop-eu", "--resource-pattern-type", "match",
            "--principal", "User:shop")  # fmt: skip
        run("--remove", "--force", *who, "--operation", "Read", "--topic", "shop-eu")
        run("--remove", "--force", "--topic", "shop-", *prefixed)
        return listed, covering, run("--list", "--principal", "User:shop")

    listed, covering, left = alike(sites, session)
    assert (len(listed), len(covering), len(left)) == (14, 7, 9)
