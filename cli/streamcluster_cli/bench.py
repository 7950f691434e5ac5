"""`streamcluster bench`. The benchmark is imported only when it runs, to keep the rest lean."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(no_args_is_help=True)


@app.callback()
def bench() -> None:
    """Measure any Kafka-protocol cluster."""


# The spec checks the values, not typer, so that a wrong one reaches the summary file too.
@app.command()
def run(
    preset: Annotated[
        str | None, Argument(metavar="[PRESET]", help="A built-in workload: quick, the default.")
    ] = None,
    file: Annotated[
        Path | None,
        Option("--file", "-f", readable=False, help="A StreamBenchmark manifest."),
    ] = None,
    bootstrap: Annotated[
        str | None, Option(metavar="ADDRS", help="Comma-separated host:port addresses.")
    ] = None,
    driver: Annotated[str | None, Option(metavar="NAME", help="The client: aiokafka.")] = None,
    rate: Annotated[str | None, Option(metavar="N", help="Records per second in all.")] = None,
    warmup: Annotated[
        str | None, Option(metavar="TIME", help="Load before measuring, like 5s.")
    ] = None,
    duration: Annotated[
        str | None, Option(metavar="TIME", help="The length of each round, like 30s.")
    ] = None,
    wait: Annotated[
        str, Option(metavar="TIME", help="How long to keep trying a cluster that does not answer.")
    ] = "2s",
    out: Annotated[
        Path | None, Option(readable=False, help="Write the full result here, as JSON.")
    ] = None,
    summary: Annotated[
        Path | None,
        Option(readable=False, help="Write the main figures, or the error, here as JSON."),
    ] = None,
    verbose: Annotated[bool, Option("--verbose", help="Show the client's own warnings.")] = False,
) -> None:
    """Run one benchmark. Exits 0 if it was sustained, 1 if not, and 2 if it could not run."""
    from streamcluster_bench.command import Options, run_command

    overrides = {
        "preset": preset,
        "bootstrapServers": bootstrap,
        "driver": driver,
        "rate": rate,
        "warmup": warmup,
        "duration": duration,
    }
    raise typer.Exit(run_command(Options(file, overrides, wait, out, summary, verbose)))
