"""The tree of commands. Each imports what is heavy only when it runs."""

from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from streamcluster_cli import admin, bench, operator
from streamcluster_cli.local import commands as local

app = typer.Typer(
    help="Replicating Kafka-protocol brokers, their Kubernetes operator and a benchmark.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"streamcluster {version('streamcluster')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


@app.command()
def broker(
    config: Annotated[Path, typer.Option(metavar="FILE", help="The broker's settings file.")],
) -> None:
    """Run one broker."""
    from streamcluster_cli.broker import serve

    raise typer.Exit(serve(config))


app.command("operator")(operator.run)
app.add_typer(local.app, name="local")
app.add_typer(bench.app, name="bench")
app.add_typer(admin.app, name="admin")
