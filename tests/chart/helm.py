"""The chart, as `helm template` renders it."""

import json
import subprocess
from pathlib import Path

import yaml

from tests.harness.tools import require

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts" / "streamcluster"
MONITORING = {part: {"enabled": True} for part in ("podMonitors", "alerts", "dashboard")}


def run(program, *arguments, stdin=None):
    done = subprocess.run(
        [require(program), *arguments], input=stdin, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def render(**values):
    return run("helm", "template", CHART, "--namespace=ops", "--values=-", stdin=json.dumps(values))


def objects(*kinds, **values):
    found = filter(None, yaml.load_all(render(**values), yaml.CSafeLoader))
    return [each for each in found if not kinds or each["kind"] in kinds]


def rule_file(**alerts):
    (rule,) = objects("PrometheusRule", monitoring={"alerts": {"enabled": True, **alerts}})
    return rule["spec"]


def alerts_in(rules):
    return {rule["alert"]: rule for group in rules["groups"] for rule in group["rules"]}


def dashboard():
    (holder,) = objects("ConfigMap", monitoring=MONITORING)
    return json.loads(holder["data"]["streamcluster.json"])
