"""Kubernetes Events about a resource."""

import logging
from datetime import UTC, datetime

from streamcluster_operator.kinds import EVENT, MANAGER, Owner
from streamcluster_operator.kube import Kube, RefusedError, UnreachableError
from streamcluster_operator.resources.conditions import timestamp

log = logging.getLogger(__name__)

_MAX_MESSAGE = 1024


async def announce(
    kube: Kube, owner: Owner, reason: str, message: str, *, warning: bool = False
) -> None:
    """Also logs it. An Event that cannot be written holds nothing up."""
    log.info("%s/%s: %s: %s", owner.namespace, owner.name, reason, message)
    now = timestamp(datetime.now(UTC))
    event = {
        "apiVersion": EVENT.api_version,
        "kind": EVENT.name,
        "metadata": {"generateName": f"{owner.name}-", "namespace": owner.namespace},
        "involvedObject": owner.reference() | {"namespace": owner.namespace},
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message[:_MAX_MESSAGE],
        "source": {"component": MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        await kube.create(event)
    except (RefusedError, UnreachableError) as error:
        log.warning("%s/%s: cannot write an Event: %s", owner.namespace, owner.name, error)
