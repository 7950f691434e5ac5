"""What a test needs from the machine."""

import os
import shutil
from typing import NoReturn

import pytest


def missing(reason: str) -> NoReturn:
    """Skip the test, or fail it in CI, where everything is meant to be installed."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require(*programs: str) -> str:
    """Go on only if all these programs are on PATH. Returns the first one's path."""
    paths = [shutil.which(name) or missing(f"{name} is not installed") for name in programs]
    return paths[0]
