"""`streamcluster bench`. The benchmark is imported only when it runs, to keep the rest lean."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from streamcluster_cli import bench_reports, nightly

app = typer.Typer(no_args_is_help=True)
app.add_typer(bench_reports.app)
app.command()(nightly.nightly)

Files = Annotated[
    list[Path] | None,
    Option(
        "--file",
        "-f",
        metavar="FILE",
        readable=False,
        help="A StreamBenchmark, a bare spec, or an OMB workload or driver file. "
        "Repeatable: later files win, and flags win over files.",
    ),
]


@app.callback()
def bench() -> None:
    """Measure any Kafka-protocol cluster."""


def _workload(*names: str, metavar: str | None = None, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Workload")


def _output(help: str) -> Any:
    return Option(metavar="FILE", readable=False, help=help, rich_help_panel="Output")


def _in_a_job(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="In a Job")


# The spec checks the values, not typer, so that a wrong one reaches the summary file too.
@app.command()
def run(
    preset: Annotated[
        str | None,
        Argument(metavar="[PRESET]", help="A workload from bench presets. Default: quick."),
    ] = None,
    files: Files = None,
    bootstrap: Annotated[
        str | None, Option(metavar="ADDRS", help="Comma-separated host:port addresses.")
    ] = None,
    credentials: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            readable=False,
            help="A folder like a StreamUser's Secret, or a client.properties. Repeatable.",
        ),
    ] = None,
    ca: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Use TLS, and trust this PEM bundle."),
    ] = None,
    driver: Annotated[
        str | None,
        _workload(
            metavar="NAME",
            help="columnar, native, aiokafka, aiokafka-batch, librdkafka, kafka-perf or disk; "
            "or a peer: aeron-ipc, aeron-archive or chronicle-queue.",
        ),
    ] = None,
    polling: Annotated[
        str | None, _workload(metavar="HOW", help="events, or busy to spin on the sockets.")
    ] = None,
    unix_socket: Annotated[
        bool, _workload("--unix-socket", help="With native, prefer a broker's Unix socket.")
    ] = False,
    rate: Annotated[
        str | None, _workload(metavar="N", help="Records per second in all, or max, or search.")
    ] = None,
    warmup: Annotated[
        str | None, _workload(metavar="TIME", help="Load before measuring, like 5s.")
    ] = None,
    duration: Annotated[
        str | None, _workload(metavar="TIME", help="The length of each round, like 30s.")
    ] = None,
    workers: Annotated[
        str | None, _workload(metavar="N", help="Processes that share the load.")
    ] = None,
    topic: Annotated[
        str | None, _workload(metavar="NAME", help="Use this existing topic, and create nothing.")
    ] = None,
    max_bytes: Annotated[
        str | None, _workload(metavar="SIZE", help="The most that the run may send, like 10Gi.")
    ] = None,
    scale_down: Annotated[
        bool, _workload("--scale-down", help="Reduce a workload that is too large.")
    ] = False,
    assignments: Annotated[
        list[str] | None,
        _workload(
            "--set",
            metavar="FIELD=VALUE",
            help="Any spec field, like partitions=6 or topicConfig.retention.ms=60000. Repeatable.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the plan and its totals. Needs no cluster.")
    ] = False,
    folder: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            readable=False,
            help="Where the disk driver or a peer writes. "
            "Default: a temporary folder in the current one.",
        ),
    ] = None,
    fault_command: Annotated[
        str | None,
        Option(
            metavar="CMD",
            help="Restarts the broker for the spec's fault. {broker} stands for its number. "
            "It runs without a shell.",
        ),
    ] = None,
    wait: Annotated[
        str, Option(metavar="TIME", help="How long to keep trying a cluster that does not answer.")
    ] = "2s",
    verbose: Annotated[bool, Option("--verbose", help="Show the client's own warnings.")] = False,
    out: Annotated[Path | None, _output("The full result, as JSON.")] = None,
    summary: Annotated[Path | None, _output("The main figures, or the error, as JSON.")] = None,
    omb_out: Annotated[Path | None, _output("The result as OMB's JSON.")] = None,
    report: Annotated[Path | None, _output("A self-contained HTML page.")] = None,
    leader: Annotated[
        str | None,
        _in_a_job(
            "HOST:PORT",
            "Where the workers meet. Each needs JOB_COMPLETION_INDEX and STREAMCLUSTER_RUN_TOKEN.",
        ),
    ] = None,
    fault_pod: Annotated[
        str | None, _in_a_job("NAME", "The pod to delete for the spec's fault.")
    ] = None,
    result_config_map: Annotated[
        str | None, _in_a_job("NAME", "An existing ConfigMap for the full result.")
    ] = None,
) -> None:
    """Run one benchmark. Exits 0 if it was sustained, 1 if not, and 2 if it could not run."""
    from streamcluster_bench.command import Options, run_command
    from streamcluster_bench.outputs import Outputs

    options = Options(
        files=files or [],
        overrides={
            "preset": preset,
            "bootstrapServers": bootstrap,
            "driver": driver,
            "polling": polling,
            "unixSocket": unix_socket or None,
            "rate": rate,
            "warmup": warmup,
            "duration": duration,
            "workers": workers,
            "topic": topic,
            "maxBytes": max_bytes,
            "scaleDown": scale_down or None,
        },
        assignments=assignments or [],
        credentials=credentials or [],
        ca=ca,
        outputs=Outputs(out, summary, omb_out, report),
        wait=wait,
        folder=folder,
        fault_command=fault_command,
        dry_run=dry_run,
        verbose=verbose,
        leader=leader,
        fault_pod=fault_pod,
        result_config_map=result_config_map,
    )
    raise typer.Exit(run_command(options))


@app.command("presets")
def list_presets(
    name: Annotated[
        str | None,
        Argument(metavar="[NAME]", help="A preset, or defaults for what lies under all."),
    ] = None,
) -> None:
    """List the built-in workloads, or print one as a file to edit and give to run -f."""
    from streamcluster_bench import presets
    from streamcluster_bench.hints import hint

    known = [*presets.NAMES, presets.DEFAULTS]
    if name is None:
        for each in presets.NAMES:
            typer.echo(f"{each:<11}{presets.purpose(each)}")
    elif name in known:
        typer.echo(presets.source(name), nl=False)
    else:
        advice = hint(name, known) or f"; there are {', '.join(known)}"
        typer.echo(f"error: no preset is called {name}{advice}", err=True)
        raise typer.Exit(2)
