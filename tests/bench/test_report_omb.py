import json

from streamcluster_bench.report.omb import omb_json
from streamcluster_bench.result import Interval
from tests.bench.results import histogram, latency, point, result

SUFFIXES = ["Avg", "50pct", "75pct", "95pct", "99pct", "999pct", "9999pct", "Max"]
FAMILIES = ["PublishLatency", "PublishDelayLatency", "EndToEndLatency"]


def timed(seconds, send):
    return point(seconds, send_latency_ms=latency(send), send_delay_ms=latency(0.05))


def exported(**changes):
    histograms = {
        "produce": histogram([9000]),
        "sendLatency": histogram(range(1, 1001)),
        "sendDelay": histogram([50, 70]),
        "endToEnd": histogram([2000]),
    }
    run = result(**{"series": [timed(10, 1)], "histograms": histograms} | changes)
    return json.loads(omb_json(run))


def test_the_keys_are_exactly_ombs():
    shape = "workload driver messageSize topics partitions producersPerTopic consumersPerTopic"
    keys = {*shape.split(), "publishRate", "publishErrorRate", "consumeRate", "backlog"}
    for family in FAMILIES:
        keys |= {family[0].lower() + family[1:] + suffix for suffix in SUFFIXES}
        keys |= {f"aggregated{family}{suffix}" for suffix in [*SUFFIXES, "Quantiles"]}
    omb = exported()
    assert set(omb) == keys
    assert [omb[key] for key in shape.split()] == ["quick", "columnar", 1024, 1, 12, 2, 3]


def test_publish_latency_runs_from_the_send_and_the_delay_is_in_whole_microseconds():
    omb = exported()
    assert omb["publishLatency99pct"] == [2.0]
    assert omb["aggregatedPublishLatency999pct"] == 0.999
    assert omb["aggregatedPublishLatencyAvg"] == 0.5005
    assert json.dumps(omb["publishDelayLatency99pct"]) == "[100]"
    assert json.dumps(omb["aggregatedPublishDelayLatencyMax"]) == "70"


def test_quantiles_rise_from_the_fastest_record_to_the_slowest():
    quantiles = exported()["aggregatedPublishLatencyQuantiles"]
    assert (quantiles["0.0"], quantiles["50.0"], quantiles["100.0"]) == (0.001, 0.5, 1.0)
    assert list(quantiles) == sorted(quantiles, key=float)
    assert list(quantiles.values()) == sorted(quantiles.values())


def test_the_arrays_are_the_merged_ten_second_points():
    tens = [Interval(**timed(10, 7)), Interval(**point(20, 0))]
    omb = exported(series=[timed(second, 1) for second in range(20)], ten_second_series=tens)
    assert omb["publishRate"] == [5000, 0]
    assert omb["publishLatency50pct"] == [7, 0]


def test_what_was_never_timed_has_no_figures():
    omb = exported(series=[point(10)], histograms={})
    assert (omb["publishLatency99pct"], omb["aggregatedPublishLatencyQuantiles"]) == ([], {})
    assert "aggregatedPublishLatency99pct" not in omb
