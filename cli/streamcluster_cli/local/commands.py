"""`streamcluster local`."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from streamcluster_broker.errors import StartupError
from streamcluster_cli.local.folder import DEFAULT_PORT, ClusterFolder, Shape, read_shape, shape_of
from streamcluster_cli.local.ports import reserved_ports
from streamcluster_cli.local.process import COMMAND
from streamcluster_cli.local.supervisor import Supervisor, say

app = typer.Typer(help="Run a cluster on this machine, without Kubernetes.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="Holds settings, data and logs.")]
ResourceFile = Annotated[
    Path | None,
    typer.Option(
        "--file",
        "-f",
        metavar="CLUSTER.yaml",
        help="A StreamCluster, as for kubectl apply. Default: three brokers.",
    ),
]
Port = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=65535,
        metavar="N",
        help=f"The first port of the cluster's block; 0 finds a free one. Default: {DEFAULT_PORT}.",
    ),
]

_INTERRUPTED = 130


@contextmanager
def _command() -> Iterator[ExitStack]:
    """Cleans up what the command holds, and gives its failure as one line."""
    try:
        with ExitStack() as held:
            yield held
    except StartupError as error:
        say(f"streamcluster local: {error}")
        raise typer.Exit(1) from None


def _create(held: ExitStack, folder: ClusterFolder, file: Path | None, port: int | None) -> None:
    shape = read_shape(file) if file else Shape()
    if port == 0:
        port = held.enter_context(reserved_ports(shape.port_count))
    folder.create(shape, port or DEFAULT_PORT)


def _check_unchanged(folder: ClusterFolder, file: Path | None, port: int | None) -> None:
    first = folder.load()[0]
    if port and port != first.port:
        difference = f"at port {first.port}, not {port}"
    elif file and read_shape(file) != shape_of(first):
        difference = f"that differs from {file}"
    else:
        return
    raise StartupError(
        f"{folder.path} already holds a cluster {difference}; leave the option out, "
        "edit its broker-N.yaml files, or choose another folder"
    )


@app.command()
def init(directory: Folder, file: ResourceFile = None, port: Port = None) -> None:
    """Write a cluster's key and settings files, and start nothing."""
    folder = ClusterFolder(directory)
    with _command() as held:
        _create(held, folder, file, port)
        say(f"Wrote the settings of {len(folder.load())} broker(s) to {directory}")


@app.command()
def up(directory: Folder, file: ResourceFile = None, port: Port = None) -> None:
    """Run all brokers until Ctrl-C, after init if that is needed."""
    folder = ClusterFolder(directory)
    with _command() as held:
        if folder.holds_cluster():
            _check_unchanged(folder, file, port)
        else:
            _create(held, folder, file, port)
        supervisor = held.enter_context(Supervisor(folder))
        if supervisor.start():
            supervisor.describe()
            typer.echo(f"Ready. Bootstrap servers: {supervisor.bootstrap}")
            supervisor.watch()


def _written_at(path: Path | None) -> int | None:
    with suppress(OSError):
        return path.stat().st_mtime_ns if path else None
    return None


@app.command(context_settings={"ignore_unknown_options": True})
def demo(
    options: Annotated[
        list[str] | None, typer.Argument(help="Passed on to bench run, such as --duration 5s.")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="Write the result here as a page."),
    ] = None,
) -> None:
    """Start three brokers in a temporary folder, run the quick benchmark, and clean up."""
    with _command() as held:
        scratch = held.enter_context(tempfile.TemporaryDirectory(prefix="streamcluster-"))
        folder = ClusterFolder(Path(scratch))
        _create(held, folder, None, 0)
        supervisor = held.enter_context(Supervisor(folder))
        if not supervisor.start():
            raise typer.Exit(_INTERRUPTED)
        say(f"Three brokers are ready at {supervisor.bootstrap}")
        command = [*COMMAND, "bench", "run", "quick", "--bootstrap", supervisor.bootstrap]
        if report:
            command.append(f"--report={report}")
        earlier = _written_at(report)
        with subprocess.Popen([*command, *(options or ())]) as benchmark:
            while not supervisor.interrupted:
                with suppress(subprocess.TimeoutExpired):
                    code = benchmark.wait(0.2)
                    if report and _written_at(report) != earlier:
                        typer.echo(f"\nThe report, with charts: {report.resolve().as_uri()}")
                    raise typer.Exit(code)
            benchmark.terminate()
        raise typer.Exit(_INTERRUPTED)
