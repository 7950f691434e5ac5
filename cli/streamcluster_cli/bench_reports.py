"""`streamcluster bench report` and `bench compare`. The reports are imported only when they run."""

from collections.abc import Callable
from typing import Annotated, NoReturn

import typer
from typer import Argument, Option

app = typer.Typer()


def _exit_with(command: Callable[[], int]) -> NoReturn:
    from streamcluster_bench.errors import BenchmarkError
    from streamcluster_bench.report.commands import COULD_NOT_RUN
    from streamcluster_bench.report.words import plain

    try:
        raise typer.Exit(command())
    except BenchmarkError as error:
        typer.echo(f"error: {plain(str(error))}", err=True)
        raise typer.Exit(COULD_NOT_RUN) from None


@app.command()
def report(
    result: Annotated[
        str, Argument(help="What bench run --out wrote, gzipped or not; - is standard input.")
    ],
    out: Annotated[
        str | None,
        Option(metavar="FILE", help="The page; - is standard output. Default: beside the result."),
    ] = None,
) -> None:
    """Write a result as one self-contained HTML page."""
    from streamcluster_bench.report.commands import write_report

    _exit_with(lambda: write_report(result, out))


@app.command()
def compare(
    results: Annotated[
        list[str], Argument(metavar="BASELINE RESULT...", help="What bench run --out wrote.")
    ],
    form: Annotated[
        str | None,
        Option(
            "--format",
            metavar="NAME",
            help="terminal, html, markdown or csv. Default: by the name of --out, else terminal.",
        ),
    ] = None,
    out: Annotated[str | None, Option(metavar="FILE", help="Write the comparison here.")] = None,
    tolerance: Annotated[
        str | None, Option(metavar="N%", help="How far a rate may fall. Default: 10%.")
    ] = None,
    latency_tolerance: Annotated[
        str | None, Option(metavar="N%", help="How far p50 and p99 may rise. Default: 25%.")
    ] = None,
    latency_floor: Annotated[
        str | None, Option(metavar="TIME", help="A rise that never counts. Default: 0.5ms.")
    ] = None,
) -> None:
    """Hold runs against the first. Exits 0 on a pass, 1 on a regression, 2 if it could not run."""
    from streamcluster_bench.report.commands import parse_tolerances, write_comparison

    _exit_with(
        lambda: write_comparison(
            results, form, out, parse_tolerances(tolerance, latency_tolerance, latency_floor)
        )
    )
