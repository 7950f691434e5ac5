"""Our own client on the native protocol."""

from streamcluster_bench.drivers.base import Driver
from streamcluster_bench.drivers.columnar import Columnar

DRIVER: Driver = Columnar("native")
