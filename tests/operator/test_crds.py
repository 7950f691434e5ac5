import re
from pathlib import Path

import pytest

from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_bench.specfile import KUBERNETES_FIELDS
from streamcluster_operator.resources.crds import (
    benchmark_crd,
    cluster_crd,
    generated_files,
    topic_crd,
    user_crd,
)

ROOT = Path(__file__).parents[2]
CRDS = pytest.mark.parametrize(
    "crd",
    [cluster_crd(), benchmark_crd(), topic_crd(), user_crd()],
    ids=["cluster", "benchmark", "topic", "user"],
)


def fields(crd: dict) -> dict:
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]


def test_the_committed_crds_match_the_models() -> None:
    stale = [path for path, text in generated_files().items() if (ROOT / path).read_text() != text]
    assert not stale, "run `make crds`"


@CRDS
def test_every_field_is_explained(crd: dict) -> None:
    def unexplained(path: str, node: dict) -> list[str]:
        children = node.get("items", node).get("properties", {})
        below = [
            each for name in children for each in unexplained(f"{path}.{name}", children[name])
        ]
        return below if node.get("description") else [path, *below]

    assert unexplained("spec", fields(crd)["spec"]) == []
    assert unexplained("status", fields(crd)["status"]) == []


@CRDS
def test_every_column_shows_a_field_that_exists(crd: dict) -> None:
    for column in crd["spec"]["versions"][0]["additionalPrinterColumns"]:
        top, *names = re.sub(r"\[.*\]", "", column["jsonPath"]).split(".")[1:]
        if top != "metadata":
            node = fields(crd)[top]
            for name in names:
                node = node.get("items", node)["properties"][name]
            assert node["type"] == column["type"]


def test_the_command_line_takes_every_manifest_that_kubectl_takes() -> None:
    workload = {field.alias for field in BenchmarkSpec.model_fields.values()}
    assert set(fields(benchmark_crd())["spec"]["properties"]) == workload | KUBERNETES_FIELDS
