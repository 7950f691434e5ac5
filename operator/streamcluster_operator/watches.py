"""kopf's part: it watches, and its handlers only say which resource needs a pass.

Timers, daemons and change handlers are not used. They add finalizers or annotations, and a
finalizer hangs the deletion of a namespace once the operator is gone.
"""

import asyncio
import os
import socket
from collections.abc import Callable
from typing import Any

import kopf

from streamcluster_operator.cluster.names import Names
from streamcluster_operator.controller import Key
from streamcluster_operator.kinds import (
    BENCHMARK,
    CLUSTER,
    MANAGED_BY_LABEL,
    MANAGER,
    OF_A_CLUSTER,
    OWNER_LABELS,
    USER,
    WATCHED_CHILDREN,
    Kind,
)
from streamcluster_operator.kube import in_cluster

_OWNERS = (CLUSTER, BENCHMARK)


async def watch(
    enqueue: Callable[[Key], None], namespaces: tuple[str, ...], stop: asyncio.Event
) -> None:
    # Without it kopf looks up the user's name, and a container's user may have none.
    os.environ.setdefault("POD_ID", socket.gethostname())
    registry = kopf.OperatorRegistry()
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    # Scanning would need the right to watch CRDs and namespaces.
    settings.scanning.disabled = True
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.watching.connect_timeout = 10
    settings.networking.request_timeout = 30

    login = kopf.login_with_service_account if in_cluster() else kopf.login_via_client
    kopf.on.login(registry=registry)(login)
    for kind in _OWNERS:
        kopf.on.event(kind.api_version, kind.plural, registry=registry)(_on_owner(kind, enqueue))
    for kind in OF_A_CLUSTER:
        kopf.on.event(kind.api_version, kind.plural, registry=registry)(_on_part(kind, enqueue))

    async def on_child(
        namespace: str | None, name: str | None, labels: kopf.Labels, **_: Any
    ) -> None:
        for kind in _OWNERS:
            if namespace and (owner := labels.get(OWNER_LABELS[kind])):
                enqueue(Key(kind, namespace, owner))
                if name == Names(namespace, owner).bundle:  # users' Secrets hold a copy
                    enqueue(Key(USER, namespace, owner))

    for kind in WATCHED_CHILDREN:
        kopf.on.event(kind.api_version, kind.plural, registry=registry)(on_child)
        settings.watching.label_selectors[kind.api_version, kind.plural] = (
            f"{MANAGED_BY_LABEL}={MANAGER}"
        )
    await kopf.operator(
        registry=registry,
        settings=settings,
        standalone=True,
        clusterwide=not namespaces,
        namespaces=namespaces,
        stop_flag=stop,
    )


def _on_owner(kind: Kind, enqueue: Callable[[Key], None]) -> Callable[..., Any]:
    async def on_owner(namespace: str, name: str, **_: Any) -> None:
        enqueue(Key(kind, namespace, name))
        if kind == CLUSTER:
            for part in OF_A_CLUSTER:
                enqueue(Key(part, namespace, name))

    return on_owner


def _on_part(kind: Kind, enqueue: Callable[[Key], None]) -> Callable[..., Any]:
    async def on_part(namespace: str, spec: kopf.Spec, **_: Any) -> None:
        enqueue(Key(kind, namespace, spec["cluster"]))

    return on_part
