"""Each target passes on its seeds, and on every input that once made it fail."""

import importlib
from pathlib import Path

import pytest

from tests.fuzz.__main__ import TARGETS

FOUND = sorted(Path(__file__).parent.glob("found/*/*"))


@pytest.mark.parametrize("name", TARGETS)
def test_seeds(name):
    target = importlib.import_module(f"tests.fuzz.{name}")
    assert target.seeds()
    for seed in target.seeds():
        target.check(seed)


@pytest.mark.parametrize("path", FOUND, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_found(path):
    importlib.import_module(f"tests.fuzz.{path.parent.name}").check(path.read_bytes())
