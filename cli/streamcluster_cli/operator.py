"""`streamcluster operator`."""

from typing import Annotated

import typer


def run(
    image: Annotated[
        str, typer.Option(help="The image of brokers and benchmarks that name none.")
    ] = "streamcluster:dev",
    image_pull_policy: Annotated[
        str, typer.Option(help="Its pull policy: Always, IfNotPresent or Never.")
    ] = "IfNotPresent",
    image_pull_secret: Annotated[
        list[str] | None, typer.Option(help="A pull secret for pods that name none; repeatable.")
    ] = None,
    storage_class: Annotated[
        str | None, typer.Option(help="The StorageClass of clusters that name none.")
    ] = None,
    benchmark_start_seconds: Annotated[
        int, typer.Option(min=1, help="How long a benchmark waits for its cluster, then its pod.")
    ] = 600,
    namespace: Annotated[
        list[str] | None, typer.Option(help="A namespace to watch; repeatable. Default: all.")
    ] = None,
    lease_namespace: Annotated[
        str, typer.Option(help="Where the Lease that elects the acting operator lives.")
    ] = "default",
    lease_name: Annotated[str, typer.Option(help="That Lease's name.")] = "streamcluster-operator",
    health_port: Annotated[int, typer.Option(min=1, max=65535, help="Serves /healthz.")] = 8080,
    metrics_port: Annotated[int, typer.Option(min=1, max=65535, help="Serves /metrics.")] = 8081,
) -> None:
    """Run the Kubernetes operator."""
    from streamcluster_broker.errors import StartupError
    from streamcluster_operator.main import serve
    from streamcluster_operator.options import Defaults, Options

    if image_pull_policy not in ("Always", "IfNotPresent", "Never"):
        raise typer.BadParameter(
            "must be Always, IfNotPresent or Never", param_hint="--image-pull-policy"
        )
    defaults = Defaults(
        image,
        image_pull_policy,
        tuple(image_pull_secret or ()),
        storage_class,
        benchmark_start_seconds,
    )
    try:
        namespaces = tuple(namespace or ())
        serve(Options(defaults, namespaces, lease_namespace, lease_name, health_port, metrics_port))
    except StartupError as error:
        typer.echo(f"streamcluster operator: {error}", err=True)
        raise typer.Exit(1) from None
