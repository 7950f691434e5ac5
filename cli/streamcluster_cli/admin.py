"""`streamcluster admin`: the choices that only a person may make, on a broker's admin port."""

import http.client
import ssl
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, NoReturn
from urllib.parse import urlencode

import msgspec
import typer

from streamcluster_broker.config.file import load_settings, read_key
from streamcluster_broker.errors import StartupError
from streamcluster_broker.settings import BrokerSettings
from streamcluster_broker.status import (
    ClusterView,
    GiveUpPlan,
    Intent,
    OfflinePartition,
    RestorePlan,
    admin_token,
)

app = typer.Typer(help="Look at, upgrade or recover a running cluster.", no_args_is_help=True)

TIMEOUT_SECONDS = 15
_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}

Config = Annotated[Path, typer.Option(metavar="FILE", help="The settings file of a broker here.")]
Yes = Annotated[bool, typer.Option("--yes", help="Go ahead without asking.")]


@app.command()
def status(config: Config) -> None:
    """Print what the broker says about itself, as JSON."""
    typer.echo(msgspec.json.format(_call(config, "GET", "/status")))


@app.command()
def cluster(config: Config) -> None:
    """Print the whole cluster as JSON: its brokers, moves, and what keeps each from stopping."""
    typer.echo(msgspec.json.format(_call(config, "GET", "/cluster")))


@app.command()
def raise_format(config: Config, yes: Yes = False) -> None:
    """Finish an upgrade: use the newest metadata format that every broker supports."""
    view = msgspec.json.decode(_call(config, "GET", "/cluster"), type=ClusterView)
    supported = {broker.id: broker.max_format for broker in view.brokers}
    newest = min(supported.values())
    if newest < max(supported.values()):
        older = _brokers(tuple(broker for broker in supported if supported[broker] == newest))
        if newest == view.format:
            _fail(f"the format stays {newest}: upgrade {older} first")
    elif newest == view.format:
        typer.echo(f"The cluster has format {newest}, the newest that its brokers support.")
        return
    _confirm(f"Raise the format from {view.format} to {newest}? Older builds cannot return.", yes)
    _call(config, "PUT", "/intent", msgspec.json.encode(Intent(format=newest)))
    typer.echo(f"The cluster has format {newest}.")


@app.command()
def give_up_data(
    config: Config,
    topic: Annotated[str | None, typer.Option(help="Only this topic's partitions.")] = None,
    yes: Yes = False,
) -> None:
    """Bring offline partitions back without the brokers that they wait for."""
    scope = {"topic": topic} if topic else {}
    plan = msgspec.json.decode(_call(config, "GET", "/give-up-data", **scope), type=GiveUpPlan)
    if not plan.partitions:
        typer.echo("No partition is waiting for a broker that is down.")
        return
    for partition in plan.partitions:
        typer.echo(_describe(partition))
    if all(partition.survivor is None for partition in plan.partitions):
        _fail("no live broker holds any of these partitions")
    _confirm("Give up those records for good?", yes)
    _call(config, "POST", "/give-up-data", digest=plan.digest, **scope)
    typer.echo("Done. When those brokers return, they drop what the others lack.")


@app.command()
def restore_register(config: Config, yes: Yes = False) -> None:
    """Write this broker's copy of the metadata over a lost or forked register."""
    plan = msgspec.json.decode(_call(config, "GET", "/restore-register"), type=RestorePlan)
    typer.echo(f"The problem: {plan.problem}.")
    typer.echo(f"This broker's copy, revision {plan.revision}, would become the register.")
    if plan.discards_fork:
        typer.echo("Every change made in the register since it forked would be lost.")
    if plan.absent_brokers:
        typer.echo(
            f"Not heard from, or ahead of this copy: {_brokers(plan.absent_brokers)}. Topics and "
            "records known only there would be lost, and a broker whose copy is ahead must then "
            "start again with an empty disk."
        )
    _confirm("Restore the register?", yes)
    _call(config, "POST", "/restore-register", digest=plan.digest)
    typer.echo("Done.")


def _describe(partition: OfflinePartition) -> str:
    name, awaited = f"{partition.topic}-{partition.partition}", _brokers(partition.awaited_brokers)
    if partition.survivor is None:
        return f"{name}: stays offline, with no live replica; start {awaited}, if need be empty"
    return (
        f"{name}: broker {partition.survivor} would lead; any record from offset "
        f"{partition.end_offset} on, and any other held only by {awaited}, would be lost"
    )


def _brokers(ids: tuple[int, ...]) -> str:
    return f"broker{'s' * (len(ids) > 1)} {', '.join(map(str, ids))}"


def _confirm(question: str, yes: bool) -> None:
    if not yes and not (sys.stdin.isatty() and typer.confirm(question)):
        _fail("nothing was changed; add --yes to go ahead")


def connect_admin(settings: BrokerSettings, host: str) -> http.client.HTTPConnection:
    """With TLS it trusts the very certificate that the settings name."""
    port = settings.admin_port
    if settings.tls is None:
        return http.client.HTTPConnection(host, port, timeout=TIMEOUT_SECONDS)
    context = ssl.create_default_context(cafile=settings.tls.cert_file)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return http.client.HTTPSConnection(host, port, timeout=TIMEOUT_SECONDS, context=context)


def _call(
    config: Path, method: str, path: str, sent: bytes | None = None, /, **query: str
) -> bytes:
    try:
        settings = load_settings(config)
        token = admin_token(read_key(settings.key_file))
    except StartupError as error:
        _fail(str(error))
    host, port = _OWN_ADDRESS.get(settings.listen_host, settings.listen_host), settings.admin_port
    try:
        with closing(connect_admin(settings, host)) as connection:
            headers = {"Authorization": f"Bearer {token}"}
            connection.request(method, f"{path}?{urlencode(query)}", sent, headers)
            response = connection.getresponse()
            body = response.read()
    except (OSError, http.client.HTTPException) as error:
        _fail(f"broker {settings.broker_id} does not answer at {host}:{port}: {error}")
    if response.status != http.client.OK:
        _fail(body.decode(errors="replace").strip())
    return body


def _fail(problem: str) -> NoReturn:
    typer.echo(f"streamcluster admin: {problem}", err=True)
    raise typer.Exit(1)
