"""The clients that can drive a run: one module each, imported only when chosen."""

from importlib import import_module
from importlib.metadata import entry_points

from streamcluster_bench.drivers.base import Driver


def load_driver(name: str) -> Driver:
    plugged_in = entry_points(group="streamcluster.drivers", name=name)
    module = f"{__name__}.{name.replace('-', '_')}"
    driver: Driver = plugged_in[name].load() if plugged_in else import_module(module).DRIVER
    return driver
