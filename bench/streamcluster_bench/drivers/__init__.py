"""The Kafka clients that can drive a run: one module each, imported only when chosen."""

import importlib

from streamcluster_bench.drivers.base import Driver


def load_driver(name: str) -> Driver:
    driver: Driver = importlib.import_module(f"{__name__}.{name}").DRIVER
    return driver
