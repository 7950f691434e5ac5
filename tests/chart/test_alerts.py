"""The alert rules, by promtool, on series with one sample a minute."""

import re

import pytest
import yaml

from tests.chart.helm import ROOT, alerts_in, rule_file, run

CLUSTER = 'namespace="shop", stream_cluster="demo"'
LEADER = {'streamcluster_operator_leader{namespace="ops"}': "1x300"}


def broker(name, labels="", pod=0):
    return f'streamcluster_{name}{{{CLUSTER}, pod="demo-{pod}", {labels}}}'


def condition(name, status, reason="Any"):
    labels = f'{CLUSTER}, condition="{name}", status="{status}", reason="{reason}"'
    return f"streamcluster_operator_cluster_condition{{{labels}}}"


def expiring(days):
    labels = f'{CLUSTER}, certificate="brokers"'
    name = f"streamcluster_operator_certificate_expiry_timestamp_seconds{{{labels}}}"
    return {name: f"{days * 86400}x300"}


def disk(free):
    return {
        broker("disk_free_bytes"): free,
        broker("disk_reserve_bytes"): "50x300",
        broker("disk_size_bytes"): "1000x300",
    }


def delays(prompt_per_minute):
    steps = {"0.1": prompt_per_minute, "0.25": 300, "+Inf": 300}
    return {
        broker("event_loop_delay_seconds_bucket", f'shard="0", le="{bound}"'): f"0+{step}x300"
        for bound, step in steps.items()
    }


def lag(values, pod=0):
    return {broker("consumer_lag_records", 'group="g", topic="t"', pod): values}


def errors(values):
    labels = 'namespace="ops", kind="StreamTopic", result="error"'
    return {f"streamcluster_operator_reconciles_total{{{labels}}}": values}


def long_roll():
    """Six brokers, each away for 14 minutes, with no pause between them."""
    series = {
        condition("UpToDate", "False"): "1x84 stale",
        condition("Ready", "False"): "1x84 stale",
        condition("ListenersReady", "False", "NotListening"): "1x84 stale",
    }
    for number in range(6):
        before, after = 14 * number, 14 * (6 - number)
        series[broker("ready", pod=number)] = f"1x{before} stale _x5 0x7 1x{after}"
        series[broker("cluster_out_of_sync_replicas", f'broker="{number}"')] = (
            f"0x{before} 9x13 0x{after}"
        )
    return series


# The alert without its prefix, the minute at which it first fires, and the series.
TROUBLES = [
    ("Down", 5, {f"up{{{CLUSTER}}}": "0x300"}),
    ("Down", 5, {condition("Ready", "False"): "1x300"}),
    ("PartitionsOffline", 2, {broker("cluster_offline_partitions"): "1x300"}),
    ("BelowMinISR", 2, {broker("cluster_under_min_isr_partitions"): "1x300"}),
    ("BrokerOutOfSync", 15, {broker("cluster_out_of_sync_replicas", 'broker="1"'): "4x300"}),
    ("DiskLow", 10, disk("190x300")),
    ("DiskFull", 1, disk("51x300")),
    ("RegisterUnusable", 5, {broker("register_usable"): "0x300"}),
    ("ShardOverloaded", 16, delays(200)),
    ("ConsumerFallingBehind", 21, lag("20000+1000x300")),
    ("ConsumerFallingBehind", 21, lag("20000+1000x14 stale") | lag("_x15 35000+1000x300", pod=1)),
    ("ChangeStuck", 120, {condition("UpToDate", "False"): "1x300"}),
    ("CertificateExpiring", 16, expiring(7)),
    ("ListenerTrouble", 15, {condition("CertificatesValid", "False"): "1x300"}),
    ("ListenerTrouble", 15, {condition("ListenersReady", "False"): "1x300"}),
    ("OperatorDown", 10, dict.fromkeys(LEADER, "0x300")),
    ("ReconcilesFailing", 16, errors("0+2x300")),
]
CALM = {
    "a long roll": long_roll(),
    "a paused cluster": {
        condition("UpToDate", "False"): "1x300",
        condition("Paused", "True"): "1x300",
    },
    "a busy consumer that keeps up": lag("900000 5000000 3000000 " * 50),
    "a stopped consumer of an idle topic": lag("5000000x300"),
    "a certificate that is about to be renewed": expiring(10),
    "a disk with room": disk("210x300"),
    "a few late timers": delays(285),
    "a short outage of the API server": errors("0x9 50x290")
    | {broker("register_usable"): "1x9 0x2 1x290"},
    "a restart of the operator": dict.fromkeys(LEADER, "1x9 stale _x2 0 1x290"),
}


@pytest.fixture(scope="module")
def rules():
    return rule_file()


@pytest.fixture
def promtool(rules, tmp_path):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))

    def check(series, *expectations):
        """Each expectation is a minute, an expression, and whether that then has a result."""
        test = {
            "input_series": [{"series": k, "values": v} for k, v in (LEADER | series).items()],
            "interval": "1m",
            "promql_expr_test": [
                {
                    "eval_time": f"{minute}m",
                    "expr": f"group({expression})",
                    "exp_samples": [{"labels": "{}", "value": 1}] if holds else [],
                }
                for minute, expression, holds in expectations
            ],
        }
        file = tmp_path / "test.yaml"
        file.write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [test]}))
        run("promtool", "test", "rules", file)

    return check


def test_the_rules_are_valid(rules, tmp_path):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    run("promtool", "check", "rules", "--lint-fatal", tmp_path / "rules.yaml")


@pytest.mark.parametrize(("name", "minute", "series"), TROUBLES)
def test_an_alert_fires_in_time(promtool, name, minute, series):
    firing = f'ALERTS{{alertname="StreamCluster{name}", alertstate="firing"}}'
    promtool(series, (minute - 1, firing, False), (minute, firing, True), (200, firing, True))


@pytest.mark.parametrize("situation", CALM)
def test_nothing_fires_for(promtool, situation):
    series = {broker("ready", pod=9): "1x300"} if situation != "a long roll" else {}
    ever_fired = 'count_over_time(ALERTS{alertstate="firing"}[3h])'
    promtool(series | CALM[situation], (90 if not series else 140, ever_fired, False))


def test_every_alert_is_tested_and_says_what_to_do(rules):
    alerts = alerts_in(rules)
    runbook = re.findall(
        r"^\| `(StreamCluster\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.M
    )
    assert set(alerts) == {f"StreamCluster{name}" for name, _, _ in TROUBLES} == set(runbook)
    for rule in alerts.values():
        assert rule["annotations"].keys() == {"summary", "description"}
        assert rule["labels"]["severity"] in ("warning", "critical")


def test_alerts_can_be_left_out_and_labelled(rules):
    chosen = alerts_in(rule_file(disabled=["StreamClusterDiskLow"], labels={"team": "data"}))
    assert alerts_in(rules).keys() - chosen.keys() == {"StreamClusterDiskLow"}
    assert chosen["StreamClusterDown"]["labels"] == {"team": "data", "severity": "critical"}
    assert chosen["StreamClusterChangeStuck"]["labels"]["severity"] == "warning"
    with pytest.raises(AssertionError, match="there is no alert DiskLow"):
        rule_file(disabled=["DiskLow"])
