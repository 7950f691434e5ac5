"""The built-in workloads, one YAML file each, with the fields of a BenchmarkSpec."""

from importlib import resources
from typing import get_args

import yaml

from streamcluster_bench.layers import Fields, fields_of
from streamcluster_bench.spec import BenchmarkSpec, PresetName

NAMES: tuple[str, ...] = get_args(PresetName)
DEFAULTS = "defaults"
"""Not a workload, but what lies under all of them."""


def source(name: str) -> str:
    return (resources.files(__name__) / f"{name}.yaml").read_text(encoding="utf-8")


def purpose(name: str) -> str:
    return source(name).splitlines()[0].removeprefix("# ")


def fields(name: str) -> Fields:
    return fields_of(BenchmarkSpec.model_validate(yaml.safe_load(source(name))))
