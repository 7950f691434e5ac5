"""The clients that can drive a run: one module each, imported only when chosen."""

import importlib
from importlib.metadata import entry_points

from streamcluster_bench.drivers.base import Driver


def load_driver(name: str) -> Driver:
    driver: Driver
    if plugged_in := entry_points(group="streamcluster.drivers", name=name):
        driver = plugged_in[name].load()
    else:
        driver = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").DRIVER
    return driver
