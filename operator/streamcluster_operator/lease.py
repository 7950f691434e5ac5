"""The Lease that keeps two operator pods from both acting.

No two clocks are compared. A contender takes over once it has seen the Lease unchanged for its
duration, and a holder stops well before that, counted from when its last renewal began.
(`kubernetes.aio.leaderelection` has no timeout on a renewal, and never hands a Lease back.)
"""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime

from streamcluster_operator.kinds import LEASE
from streamcluster_operator.kube import Kube, RefusedError, UnreachableError
from streamcluster_operator.resources.model import Manifest

log = logging.getLogger(__name__)

_DURATION_SECONDS = 30
_RENEW_WITHIN_SECONDS = 20
_RENEW_EVERY_SECONDS = 5
_POLL_SECONDS = 1


class Lease:
    def __init__(self, kube: Kube, namespace: str, name: str, identity: str) -> None:
        self.held = False
        self._kube = kube
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._renewed_at = 0.0
        self._seen_version = ""
        self._seen_at = 0.0

    async def acquire(self) -> None:
        while not await self._try():  # noqa: ASYNC110 (another process holds it)
            await asyncio.sleep(_POLL_SECONDS)
        self.held = True

    async def keep(self) -> None:
        """Returns when the Lease may have been lost."""
        with suppress(TimeoutError):
            while True:
                async with asyncio.timeout_at(self._renewed_at + _RENEW_WITHIN_SECONDS):
                    await asyncio.sleep(_RENEW_EVERY_SECONDS)
                    await self.acquire()
        self.held = False

    async def release(self) -> None:
        """Spares the successor the wait."""
        with suppress(RefusedError, UnreachableError):
            lease = await self._kube.get(LEASE, self._namespace, self._name)
            if lease and _holder(lease) == self._identity:
                await self._kube.replace(lease | {"spec": {}})

    async def _try(self) -> bool:
        clock = asyncio.get_running_loop().time
        began = clock()
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": _DURATION_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        try:
            lease = await self._kube.get(LEASE, self._namespace, self._name)
            if lease is None:
                metadata = {"namespace": self._namespace, "name": self._name}
                await self._kube.create(
                    {"apiVersion": LEASE.api_version, "kind": LEASE.name}
                    | {"metadata": metadata, "spec": spec}
                )
            elif _holder(lease) in (None, self._identity) or self._has_lapsed(lease, clock()):
                await self._kube.replace(lease | {"spec": spec})
            else:
                return False
        except (RefusedError, UnreachableError) as error:
            log.warning("Lease %s/%s: %s", self._namespace, self._name, error)
            return False
        self._renewed_at = began
        return True

    def _has_lapsed(self, lease: Manifest, now: float) -> bool:
        if lease["metadata"]["resourceVersion"] != self._seen_version:
            self._seen_version, self._seen_at = lease["metadata"]["resourceVersion"], now
        return now - self._seen_at > _DURATION_SECONDS


def _holder(lease: Manifest) -> str | None:
    return lease.get("spec", {}).get("holderIdentity") or None
