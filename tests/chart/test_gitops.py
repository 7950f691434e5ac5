"""What a tool that renders the chart itself, and applies it again and again, relies on."""

import json
import re

import pytest

from tests.chart.helm import CHART, MONITORING, objects, render

EVERYTHING = {
    "monitoring": MONITORING,
    "watchNamespaces": ["a", "b"],
    "localVolumes": [{"node": node, "path": "/mnt/nvme", "size": "1Ti"} for node in "abc"],
    "labels": dict.fromkeys("abcdefgh", "x"),
}
# What asks the cluster, the clock, chance or the release's history.
UNREPEATABLE = re.compile(
    r"\b(lookup|getHostByName|now|ago|rand[A-Z]\w*|shuffle|uuidv4|gen[A-Z]\w*|htpasswd|bcrypt"
    r"|encryptAES|Capabilities|Release\.(Revision|IsInstall|IsUpgrade))\b"
)


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_the_chart_renders_the_same_every_time(values):
    assert len({render(**values) for _ in range(3)}) == 1


def test_no_template_depends_on_where_or_when_it_is_rendered():
    files = [file for file in (CHART / "templates").rglob("*") if file.is_file()]
    actions = [each for file in files for each in re.findall(r"{{.*?}}", file.read_text(), re.S)]
    assert actions
    assert [action for action in actions if UNREPEATABLE.search(action)] == []


def test_the_only_hook_is_the_optional_test():
    annotations = [each["metadata"].get("annotations", {}) for each in objects(**EVERYTHING)]
    assert {each["helm.sh/hook"] for each in annotations if "helm.sh/hook" in each} == {"test"}


def test_every_object_fits_the_annotation_of_a_client_side_apply():
    assert max(len(json.dumps(each)) for each in objects(**EVERYTHING)) < 256 * 1024


def test_the_operator_may_write_no_spec():
    """Nor can it grant itself that: RBAC lets it hand on only the rights that it holds."""
    writable = set()
    for role in objects("Role", "ClusterRole", **EVERYTHING):
        for rule in role["rules"]:
            assert not {"*", "escalate", "bind", "impersonate"} & {
                *rule["verbs"],
                *rule["apiGroups"],
            }
            if "streamcluster.io" in rule["apiGroups"] and {*rule["verbs"]} - {
                "get",
                "list",
                "watch",
            }:
                writable.update(rule["resources"])
    crds = [each["spec"] for each in objects("CustomResourceDefinition")]
    assert writable == {f"{crd['names']['plural']}/status" for crd in crds}
    # With the subresource, the API server ignores all else in a write of the status.
    assert all("status" in version["subresources"] for crd in crds for version in crd["versions"])
