"""`streamcluster bench nightly`. What is heavy is imported only when it runs."""

import traceback
from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def nightly(
    file: Annotated[
        Path,
        Option("--file", "-f", readable=False, help="A StreamBenchmark; its name names the runs."),
    ],
    baseline: Annotated[
        str | None,
        Option(metavar="CONFIGMAP", help="Where the baseline is kept. By default NAME-baseline."),
    ] = None,
    keep: Annotated[int, Option(min=1, metavar="N", help="How many runs to keep.")] = 14,
    timeout: Annotated[
        str, Option(metavar="TIME", help="When to give up on the run and delete it.")
    ] = "4h",
    namespace: Annotated[
        str | None, Option("--namespace", "-n", help="By default the manifest's, or your own.")
    ] = None,
) -> None:
    """Run a StreamBenchmark on Kubernetes and compare it with a stored baseline.

    Exits 0 for a pass, 1 for a regression or a failed verdict, and 2 if it could not run.
    """
    from streamcluster_bench import durations
    from streamcluster_bench.errors import BenchmarkError
    from streamcluster_bench.kube_api import KubeApi
    from streamcluster_cli.nightly_series import Series
    from streamcluster_cli.stream_benchmarks import manifest_from

    try:
        try:
            seconds = durations.seconds(timeout)
        except ValueError as error:
            raise BenchmarkError(f"--timeout: {error}") from None
        manifest = manifest_from(file)
        api = KubeApi.like_kubectl(namespace or manifest["metadata"].get("namespace"))
        passed = Series(api, manifest, baseline, typer.echo).run(keep, seconds)
    except BenchmarkError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2) from None
    except Exception:  # Python's own exit code would read as a regression
        traceback.print_exc()
        raise typer.Exit(2) from None
    raise typer.Exit(0 if passed else 1)
