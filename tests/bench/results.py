"""Results for the tests of reports, with real histograms behind their percentiles."""

import numpy as np
from hdrh.histogram import HdrHistogram

from streamcluster_bench.result import Latency, Result, Step

SETTINGS = {
    "preset": "quick",
    "driver": "columnar",
    "rate": 5000,
    "topics": 1,
    "partitions": 12,
    "replicationFactor": 3,
    "topicConfig": {"min.insync.replicas": "2"},
    "recordSize": 1024,
    "producers": 2,
    "consumers": 3,
    "acks": "all",
}


def latency(p50, p99=None):
    p99 = p99 or p50 * 2
    return Latency(
        mean=p50 * 1.1,
        p25=p50 * 0.8,
        p50=p50,
        p75=p50 * 1.2,
        p90=p50 * 1.4,
        p95=p50 * 1.5,
        p99=p99,
        p999=p99 * 2,
        p9999=p99 * 3,
        max=p99 * 4,
    )


def histogram(micros):
    recorded = HdrHistogram(1, (1 << 37) - 1, 3)
    for value, count in zip(*np.unique(micros, return_counts=True), strict=True):
        recorded.record_value(int(value), int(count))
    return recorded.encode().decode()


def _flow(rate):
    return {
        "records_per_second": rate,
        "megabytes_per_second": rate * 1024 / 1e6,
        "peak_records_per_second": rate * 1.01,
    }


def _load(rate, p99):
    return {
        "produce": _flow(rate) | {"latency_ms": latency(2, 4)},
        "consume": _flow(rate),
        "end_to_end": {"latency_ms": latency(min(3, p99 / 2), p99)},
    }


def step(target, p99=6.0, rate=None, **changes):
    values = {"target_records_per_second": target, "verdict": "sustained", "reason": "Held."}
    return Step(**values | _load(rate or target, p99) | changes)


def point(seconds, rate=5000, **changes):
    return {
        "seconds": seconds,
        "produce_records_per_second": rate,
        "consume_records_per_second": rate,
        "produce_latency_ms": latency(2, 4),
        "end_to_end_latency_ms": latency(3, 6),
        "backlog": 12,
        "generator_cpu_cores": 0.25,
    } | changes


def result(rates=(5000,), p99s=(6.0,), **changes):
    """A round for each of `rates`, or of `p99s` if there are more of those."""
    count = max(len(rates), len(p99s))
    rates, p99s = (list(each) * (count // len(each)) for each in (rates, p99s))

    def spread(values):
        return {"median": float(np.median(values)), "min": min(values), "max": max(values)}

    values = _load(float(np.mean(rates)), max(p99s)) | {
        "name": "quick",
        "verdict": "sustained",
        "reason": "The rate was held and every record arrived.",
        "target_records_per_second": 5000,
        "measured_seconds": 5,
        "records": {"sent": 25_000, "acknowledged": 25_000, "received": 25_000}
        | dict.fromkeys(["failed", "lost", "duplicated", "reordered", "redelivered"], 0),
        "generator": {"cpu_seconds": 1.25, "cpu_cores": 0.25},
        "started_at": "2026-01-02T03:04:05Z",
        "settings": SETTINGS,
        "errors": {},
        "series": [point(second) for second in range(1, 6)],
        "rounds": [
            {
                "produce_records_per_second": rate,
                "consume_records_per_second": rate,
                "produce_latency_ms": latency(2, 4),
                "end_to_end_latency_ms": latency(min(3, p99 / 2), p99),
            }
            for rate, p99 in zip(rates, p99s, strict=True)
        ],
        "across_rounds": {
            "produce_records_per_second": spread(rates),
            "consume_records_per_second": spread(rates),
            "end_to_end_p99_ms": spread(p99s),
        },
        "histograms": {},
        "environment": {
            "versions": {"streamcluster": "0.1.0"},
            "system": "Linux",
            "cpu_model": "Model A",
            "kernel_settings": {"vm.dirty_ratio": "20"},
        },
        "notes": [],
    }
    return Result(**values | changes)


HOSTILE = [
    "<script>alert(1)</script><img src=x onerror='a'>\"&amp;",
    "a | b \\| [c](http://d.test) ![e](f) `g` **h** _i_ ~~j~~",
    "[bold red]x[/] [/nothing] :smile: {{ 7 * 7 }} {0}",
    "1. # x",
    "\x1b[2J\x1b]0;title\x07\x9b1m\r\n# x\u202e\udc80",
]


def hostile_result(text):
    """Has `text` wherever a user or a broker can put words."""
    made = result(
        verdict="threshold missed",
        settings=SETTINGS | {"driver": text, "topic": text, "topicConfig": {text: text}},
        thresholds=[{"metric": "", "max": 1, "passed": False}],
    )
    made.thresholds[0].metric = made.environment.cpu_model = text
    return made.model_copy(
        update={
            "name": text,
            "reason": text,
            "started_at": text,
            "notes": [text],
            "scaled_down": [text],
            "errors": {text: 1},
        }
    )
