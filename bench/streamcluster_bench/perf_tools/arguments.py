"""A plan as the tools' arguments, in the spelling of whichever Kafka is installed."""

import math
from dataclasses import dataclass
from pathlib import Path

from streamcluster_bench.credentials.files import java_file
from streamcluster_bench.drivers import patience
from streamcluster_bench.drivers.base import BUFFER_BYTES, CLIENT_ID
from streamcluster_bench.plan import Plan

_NO_LIMIT = (1 << 31) - 1
_LEAST_READ_TIMEOUT_SECONDS = 20  # it covers the group's join too


@dataclass(frozen=True)
class Arguments:
    plan: Plan
    topic: str
    group: str
    usage: str
    """What the producer prints for --help. Both tools renamed their options in one release."""
    folder: Path

    @property
    def _is_renamed(self) -> bool:
        return "--command-property" in self.usage

    @property
    def _has_keys(self) -> bool:
        return "--record-key-range" in self.usage

    def unused(self) -> list[str]:
        plan = self.plan
        found = {
            "randomShare": True,
            "producers": plan.producers != 1,
            "consumers": plan.consumers != 1,
            "subscriptions": plan.subscriptions != 1,
            "keys": plan.keys and not self._has_keys,
            "payloadFile": plan.sample_value is not None,
        }
        return [name for name, is_unused in found.items() if is_unused]

    def producer(self, count: int) -> list[str]:
        plan = self.plan
        settings = {
            "bootstrap.servers": plan.bootstrap,
            "acks": plan.acks,
            "enable.idempotence": str(plan.idempotent).lower(),
            "linger.ms": math.ceil(round(plan.linger * 1000, 6)),
            "batch.size": plan.batch_size,
            "max.in.flight.requests.per.connection": plan.in_flight,
            "compression.type": plan.compression,
            "max.request.size": patience.largest_batch(plan),
            "buffer.memory": max(BUFFER_BYTES, patience.largest_batch(plan)),
        }
        arguments = ["--topic", self.topic, "--num-records", str(count), "--print-metrics"]
        arguments += ["--record-size", str(plan.record_size)]
        arguments += ["--throughput", str(plan.rates[0] if plan.pace == "fixed" else -1)]
        if plan.keys and self._has_keys:
            arguments += ["--key-distribution", "range", "--record-key-range", str(plan.keys)]
        if "--reporting-interval" in self.usage:
            arguments += ["--reporting-interval", "1000"]
        return arguments + self._settings("producer", settings)

    def consumer(self, count: int) -> list[str]:
        plan = self.plan
        settings = {
            "allow.auto.create.topics": "false",
            "enable.auto.commit": str(bool(plan.commit_interval)).lower(),
            "auto.commit.interval.ms": round(plan.commit_interval * 1000),
            "fetch.min.bytes": plan.fetch_min_size,
            "fetch.max.wait.ms": round(plan.fetch_wait * 1000),
            "max.poll.records": plan.poll_records or _NO_LIMIT,
        }
        timeout = max(plan.drain_timeout, _LEAST_READ_TIMEOUT_SECONDS)
        arguments = ["--bootstrap-server", plan.bootstrap, "--topic", self.topic]
        arguments += ["--group", self.group, "--timeout", str(round(timeout * 1000))]
        arguments += ["--num-records" if self._is_renamed else "--messages", str(count)]
        arguments += ["--fetch-size", str(plan.partition_fetch_size)]
        return arguments + self._settings("consumer", settings)

    def _settings(self, role: str, settings: dict[str, object]) -> list[str]:
        file = self.folder / f"{role}.properties"
        file.touch(0o600)
        settings = settings | self.plan.credentials.for_java() | {"client.id": CLIENT_ID}
        file.write_text(java_file(settings))
        return ["--command-config" if self._is_renamed else f"--{role}.config", str(file)]
