"""`python -m tools.scale`. Exits with 1 if a target is missed. Needs Linux."""

import argparse
import asyncio
import resource
import signal
import sys
from pathlib import Path

from tools.kafka import KafkaError
from tools.scale.brokers import started_brokers
from tools.scale.client import GONE
from tools.scale.failover import bring_back, measure_failover
from tools.scale.report import Report, ScaleError
from tools.scale.restart import measure_restarts
from tools.scale.roll import measure_roll
from tools.scale.service import SERVICE_HOST
from tools.scale.width import create, measure_width

PARTS = ("width", "kill", "freeze", "restart", "roll")
CLIENTS = ("java", "librdkafka")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tools.scale",
        description="Measure local brokers at scale, and exit with 1 if a target is missed.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to measure")
    add("--partitions", type=positive, default=3000, help="at replication factor 3")
    add("--connections", type=positive, default=1000, help="to each broker")
    add("--open-files", type=positive, default=4096, help="hard limit of every process")
    add("--idle-seconds", type=positive, default=10, help="how long idle CPU is measured")
    add("--log-gb", type=float, nargs="+", default=(1, 10), help="log sizes to restart with")
    add("--tail-mb", type=positive, default=64, help="written after the last checkpoint")
    add("--clients", nargs="+", choices=CLIENTS, default=CLIENTS, help="that a roll is timed with")
    add("--roll-partitions", type=positive, default=30, help="that they write and read")
    add("--service-delay", type=float, default=4, help="seconds until a new broker can be dialled")
    add("--folder", type=Path, help="where the data goes, if not the temporary folder")
    return parser.parse_args()


async def measure(options: argparse.Namespace, report: Report) -> None:
    parts = set(options.parts)
    if parts - {"restart", "roll"}:
        with started_brokers(3, options.folder) as brokers:
            await create(brokers, options.partitions, report)
            if "width" in parts:
                await measure_width(brokers, options.connections, options.idle_seconds, report)
            if "kill" in parts:
                victim = await measure_failover(brokers, "kill -9", brokers.kill, report)
                await bring_back(brokers, victim, report)
            if "freeze" in parts:
                await measure_failover(brokers, "SIGSTOP", brokers.freeze, report)
    if "restart" in parts:
        with started_brokers(1, options.folder) as brokers:
            await measure_restarts(brokers, options.log_gb, options.tail_mb, report)
    if "roll" in parts:
        with started_brokers(3, options.folder, SERVICE_HOST) as brokers:
            partitions, delay = options.roll_partitions, options.service_delay
            await measure_roll(brokers, options.clients, partitions, delay, report)


def main() -> int | str:
    options, report = parse_arguments(), Report()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (options.open_files, options.open_files))
    except ValueError:
        return f"error: this system does not allow {options.open_files} open files"
    report.note("Hard limit on open files", str(options.open_files))
    try:
        asyncio.run(measure(options, report))
    except (ScaleError, KafkaError, *GONE) as error:
        return f"error: {error}"
    except KeyboardInterrupt:
        return "error: interrupted"
    return f"missed: {'; '.join(report.missed)}" if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
