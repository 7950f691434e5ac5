"""The plugin's commands. Each imports what is heavy only when it runs."""

import io
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, NamedTuple, NoReturn

import typer
from typer import Argument, Context, Option

from streamcluster_cli.bench import Files

if TYPE_CHECKING:
    from streamcluster_bench.kube_api import KubeApi

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_COULD_NOT = 2
_PANEL = "As in kubectl"

Namespace = Annotated[
    str | None,
    Option(
        "--namespace", "-n", metavar="NAME", help="Default: the context's.", rich_help_panel=_PANEL
    ),
]
KubeContext = Annotated[
    str | None,
    Option("--context", metavar="NAME", help="Default: the current one.", rich_help_panel=_PANEL),
]
Kubeconfig = Annotated[
    str | None,
    Option(metavar="FILE", help="Default: $KUBECONFIG, or ~/.kube/config.", rich_help_panel=_PANEL),
]
ClusterName = Annotated[
    str | None, Argument(metavar="CLUSTER", help="May be left out if the namespace has only one.")
]
Wait = Annotated[bool, Option("--wait", help="Follow it until the brokers are back in sync.")]
Timeout = Annotated[
    str, Option(metavar="TIME", help="When to stop following. The work goes on regardless.")
]
Page = Annotated[
    str | None, Option(metavar="FILE", help="Write an HTML page; - is standard output.")
]


class _Where(NamedTuple):
    namespace: str | None
    context: str | None
    kubeconfig: str | None


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a message may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="kubectl streamcluster")


@app.callback()
def _options(
    ctx: Context,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Look at StreamClusters, restart and replace their brokers, and benchmark them."""
    ctx.obj = _Where(namespace, context, kubeconfig)


def _where(ctx: Context, *after_the_command: str | None) -> _Where:
    """kubectl's flags may stand before the command or after it."""
    return _Where(*(late or early for late, early in zip(after_the_command, ctx.obj, strict=True)))


def _exit_with(where: _Where, command: Callable[["KubeApi"], int | None]) -> NoReturn:
    from streamcluster_bench.errors import BenchmarkError
    from streamcluster_bench.report.words import plain
    from streamcluster_cli.plugin.clusters import connect

    try:
        raise typer.Exit(command(connect(*where)) or 0)
    except BenchmarkError as error:
        typer.echo(f"error: {plain(str(error))}", err=True)
        raise typer.Exit(_COULD_NOT) from None
    except KeyboardInterrupt:
        raise typer.Exit(128 + signal.SIGINT) from None


def _seconds(timeout: str) -> float:
    from streamcluster_bench import durations
    from streamcluster_bench.errors import BenchmarkError

    try:
        return durations.seconds(timeout)
    except ValueError as error:
        raise BenchmarkError(f"--timeout: {error}") from None


@app.command()
def status(
    ctx: Context,
    name: ClusterName = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="json", help="The same facts, for programs.")
    ] = None,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show the brokers, their leaders, lag, pinning and disks, and what is blocked."""
    from streamcluster_cli.plugin.screen import show_status

    _exit_with(
        _where(ctx, namespace, context, kubeconfig), lambda api: show_status(api, name, output)
    )


@app.command()
def restart(
    ctx: Context,
    name: ClusterName = None,
    broker: Annotated[int | None, Option(min=0, metavar="N", help="Only this broker.")] = None,
    wait: Wait = False,
    timeout: Timeout = "1h",
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Restart the brokers one at a time, each when the others can spare it."""
    from streamcluster_cli.plugin import requests

    _exit_with(
        _where(ctx, namespace, context, kubeconfig),
        lambda api: requests.restart(api, name, broker, _seconds(timeout) if wait else None),
    )


@app.command()
def replace(
    ctx: Context,
    broker: Annotated[int, Option(min=0, metavar="N", help="The broker.")],
    name: ClusterName = None,
    yes: Annotated[bool, Option("--yes", help="Go ahead without asking.")] = False,
    wait: Wait = False,
    timeout: Timeout = "4h",
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Give a broker a new, empty volume, which it refills from the others."""
    from streamcluster_cli.plugin import requests

    _exit_with(
        _where(ctx, namespace, context, kubeconfig),
        lambda api: requests.replace(api, name, broker, yes, _seconds(timeout) if wait else None),
    )


@app.command()
def bench(
    ctx: Context,
    preset: Annotated[
        str | None,
        Argument(metavar="PRESET", help="From streamcluster bench presets. Default: quick."),
    ] = None,
    files: Files = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="FIELD=VALUE", help="Any spec field, like rate=5000. Repeatable."),
    ] = None,
    cluster: Annotated[
        str | None,
        Option(metavar="NAME", help="The StreamCluster. Default: the file's, or the only one."),
    ] = None,
    listener: Annotated[
        str | None, Option(metavar="NAME", help="Which of the cluster's listeners to use.")
    ] = None,
    credentials_secret: Annotated[
        str | None, Option(metavar="NAME", help="A StreamUser's Secret, or one like it.")
    ] = None,
    out: Page = None,
    detach: Annotated[bool, Option("--detach", help="Start it, print its name and end.")] = False,
    timeout: Timeout = "4h",
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Run a benchmark. Exits 0 if it was sustained, 1 if not, and 2 if it could not run."""
    from streamcluster_cli.plugin.benchmarks import Request, run_benchmark

    where = _where(ctx, namespace, context, kubeconfig)
    access = {"listener": listener, "credentialsSecret": credentials_secret}
    assignments = [*(assignments or ()), *(f"{k}={v}" for k, v in access.items() if v)]
    request = Request(preset, files or [], assignments, cluster, where.namespace)
    _exit_with(
        where, lambda api: run_benchmark(api, request, out, None if detach else _seconds(timeout))
    )


@app.command()
def report(
    ctx: Context,
    name: Annotated[str, Argument(metavar="NAME", help="A StreamBenchmark that has ended.")],
    out: Page = None,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Print a benchmark's result, or write it as a page."""
    from streamcluster_cli.plugin.benchmarks import show_report

    _exit_with(_where(ctx, namespace, context, kubeconfig), lambda api: show_report(api, name, out))
