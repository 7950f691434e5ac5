"""All of a run's workers, as one."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from streamcluster_bench.credentials import Credentials
from streamcluster_bench.crew.orders import Answer, Connect, Disconnect, Order, Share
from streamcluster_bench.plan import Address, Plan

_DISCONNECT_SECONDS = 7


class Member(Protocol):
    async def obey(self, order: Order) -> Answer:
        """Raises `BenchmarkError`."""


class Crew:
    def __init__(self, members: Sequence[Member]) -> None:
        self._members = members

    async def connect(self, plan: Plan, shares: list[Share], broker: Address | None) -> None:
        public = replace(plan, credentials=Credentials())
        await self._give([Connect(public, share, broker) for share in shares])

    async def tell(self, order: Order) -> list[Answer]:
        """Every worker gets the order before any is waited for: that is their common start."""
        return await self._give([order] * len(self._members))

    async def disconnect(self) -> None:
        """Waits for all who can answer, or a last commit could bring a removed group back."""
        orders = (member.obey(Disconnect()) for member in self._members)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DISCONNECT_SECONDS):
                await asyncio.gather(*orders, return_exceptions=True)

    async def _give(self, orders: Sequence[Order]) -> list[Answer]:
        pairs = zip(self._members, orders, strict=True)
        return await asyncio.gather(*(member.obey(order) for member, order in pairs))
