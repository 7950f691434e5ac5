"""Runs on a secured broker, as a user who has just the ACLs that the docs give."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from streamcluster_bench.credentials import Credentials
from streamcluster_bench.credentials.files import folder_contents
from streamcluster_broker.status import AclRule
from streamcluster_cli.local.process import COMMAND
from tests.client.secured import PASSWORD
from tests.client.secured_site import change_users, secured_site

SMALL = ["--set=replicationFactor=1", "--set=partitions=2", "--warmup=0s", "--rate=500"]
SMALL += ["--set=records=100", "--set=rounds=1", "--verbose"]


def documented_rules():
    text = (Path(__file__).parents[2] / "docs/credentials.md").read_text()
    user = next(yaml.safe_load_all(re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1]))
    return [
        AclRule(
            resource_type=acl["resource"],
            name=acl.get("name", "kafka-cluster"),
            pattern=acl.get("pattern", "Literal"),
            operation=operation,
        )
        for acl in user["spec"]["acls"]
        for operation in acl["operations"]
    ]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with secured_site(tmp_path_factory.mktemp("secured")) as (cluster, site):
        rules = documented_rules()
        change_users(cluster, ["bench"], rules=rules)
        change_users(cluster, ["loner"], rules=[r for r in rules if r.resource_type != "Group"])
        yield site


def bench(site, folder, listener, *flags, environment=None, **changes):
    """The exit code, and all that it printed and wrote."""
    settings = site.settings(listener) | {"ca": site.authority.pair.certificate}
    credentials = Credentials(tls=True, **settings | changes)
    for name, text in folder_contents(credentials, site.bootstraps[listener]).items():
        (folder / name).write_text(text)
    outputs = {flag: folder / f"{flag}.out" for flag in ("out", "summary", "omb-out", "report")}
    command = [*COMMAND, "bench", "run", f"--credentials={folder}", *SMALL, *flags]
    command += [f"--{flag}={path}" for flag, path in outputs.items()]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    shown = done.stdout + done.stderr + "".join(each.read_text() for each in folder.glob("*.out"))
    assert PASSWORD not in shown
    assert "PRIVATE KEY" not in shown
    return done.returncode, shown


def check_run(site, folder, listener, driver, environment=None):
    user = {} if listener == "mutual" else {"username": "bench"}
    _, shown = bench(site, folder, listener, f"--driver={driver}", environment=environment, **user)
    assert (folder / "out.out").exists(), shown
    result = json.loads((folder / "out.out").read_text())
    assert result["records"]["received"] == result["records"]["acknowledged"] >= 100
    assert result["errors"] == {}
    assert "could not remove" not in shown
    sasl = site.settings(listener).get("mechanism")
    assert result["security"] == {"tls": True, "clientCertificate": not sasl} | (
        {"sasl": sasl} if sasl else {}
    )


def test_a_run(site, tmp_path):
    check_run(site, tmp_path, "sha512", "columnar")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"password": PASSWORD * 2}, "the user name or the password is wrong"),
        ({"username": "loner"}, "GROUP_AUTHORIZATION_FAILED"),
    ],
)
def test_a_refusal_is_not_waited_out(site, tmp_path, changes, message):
    code, shown = bench(site, tmp_path, "sha512", "--wait=1h", **changes)
    assert (code, message in shown) == (2, True), shown
