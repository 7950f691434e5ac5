"""Runs the broker from its source, where a bug can be planted and a fuzzer can see the branches."""

import sys
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path

import streamcluster_broker

FOLDER = Path(streamcluster_broker.__file__).parent


def pass_over_kernels(loader=SourceFileLoader):
    """For all of them or none, since a compiled class can only build on a compiled one."""
    assert not any(name.startswith("streamcluster_broker.") for name in sys.modules)

    def find(path):
        if not Path(path).is_relative_to(FOLDER):
            raise ImportError
        return FileFinder(path, (loader, [".py"]))

    sys.path_hooks.insert(0, find)
    sys.path_importer_cache.clear()
