"""What the chart lets the operator do, and where."""

from streamcluster_operator.resources.crds import generated_files
from tests.chart.helm import objects

NAMESPACES = ["a", "b"]


def rights(**values):
    """Each is a namespace (None for all), a resource and a verb."""
    made = objects(**values)
    roles = {(each["kind"], each["metadata"]["name"]): each for each in made}
    return {
        (each["metadata"].get("namespace"), resource, verb)
        for each in made
        if each["kind"].endswith("RoleBinding")
        for rule in roles[each["roleRef"]["kind"], each["roleRef"]["name"]]["rules"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def test_a_confined_operator_only_reads_outside_its_namespaces():
    found = rights(watchNamespaces=NAMESPACES)
    outside = {each for each in found if each[0] not in NAMESPACES}
    assert {verb for where, _, verb in outside if where is None} == {"get", "list"}
    assert {(where, resource) for where, resource, _ in outside} == {
        (None, "storageclasses"),
        (None, "nodes"),
        (None, "persistentvolumes"),
        (None, "namespaces"),
        (None, "customresourcedefinitions"),
        ("ops", "leases"),
    }
    for plural in {path.stem for path in generated_files()}:
        for where in NAMESPACES:
            assert {(where, plural, "watch"), (where, f"{plural}/status", "update")} <= found


def test_it_can_neither_list_secrets_nor_grant_more_than_it_has():
    found = rights()
    assert {verb for _, what, verb in found if what == "secrets"} == {"get", "create", "patch"}
    assert not {word for each in found for word in each} & {"*", "bind", "escalate", "impersonate"}
