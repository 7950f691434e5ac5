"""One direction's quotas at one shard: which applies to a client, and how much of it is left.

An allowance is a token bucket that may go into debt. Like Kafka's window of samples, it lets a
client that has been quiet take ten seconds' worth at once.
"""

from collections.abc import Callable
from math import ceil

from streamcluster_broker.metadata.quota_changes import Entity
from streamcluster_broker.metadata.state import DEFAULT_ENTITY

BURST_SECONDS = 10
MAX_ALLOWANCES = 10_000
# Longer client ids share an allowance if they begin alike. No quota can name one.
KEPT_OF_CLIENT_ID = 256
PRUNE_SECONDS = 1.0
_INT32_MAX = 2**31 - 1

# How an entity gives each of its two parts. Kafka's precedence is their order, the user's first.
_NAMED, _DEFAULT, _ABSENT = range(3)


class Allowance:
    __slots__ = ("_at", "balance", "rate")

    def __init__(self, rate: int, now: float) -> None:
        self._at = now
        self.rate = rate
        self.balance = float(rate * BURST_SECONDS)

    def refill(self, now: float) -> None:
        earned = (now - self._at) * self.rate
        self._at, self.balance = now, min(self.balance + earned, self.rate * BURST_SECONDS)

    def debt_ms(self) -> int:
        return min(ceil(-1000 * self.balance / self.rate), _INT32_MAX) if self.balance < 0 else 0


class Meter:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._rates: dict[Entity, int] = {}
        self._forms: list[tuple[int, int]] = []
        self._allowances: dict[Entity, Allowance] = {}
        # While that table is full, all newcomers under one quota share an allowance.
        self._shared: dict[Entity, Allowance] = {}
        self._pruned_at = float("-inf")

    def set_rates(self, rates: dict[Entity, int]) -> None:
        self._rates = rates
        self._forms = sorted({(_form(user), _form(client_id)) for user, client_id in rates})
        self._shared.clear()
        if not rates:
            self._allowances.clear()

    def allowance(self, user: str, client_id: str) -> Allowance | None:
        """Brought up to date. None if no quota applies."""
        users, clients = (user, DEFAULT_ENTITY, None), (client_id, DEFAULT_ENTITY, None)
        for user_form, client_form in self._forms:
            entity = users[user_form], clients[client_form]
            # An empty client id is not a name, and must not be taken for the default.
            if (rate := self._rates.get(entity)) and (client_id or client_form != _NAMED):
                break
        else:
            return None
        owner = (
            None if user_form == _ABSENT else user,
            None if client_form == _ABSENT else client_id[:KEPT_OF_CLIENT_ID],
        )
        now = self._now()
        allowance = self._allowances.get(owner) or self._open(owner, entity, rate, now)
        allowance.refill(now)
        if allowance.rate != rate:
            allowance.rate = rate
            allowance.refill(now)
        return allowance

    def _open(self, owner: Entity, entity: Entity, rate: int, now: float) -> Allowance:
        if len(self._allowances) >= MAX_ALLOWANCES and now - self._pruned_at >= PRUNE_SECONDS:
            self._prune(now)
        if len(self._allowances) >= MAX_ALLOWANCES:
            return self._shared.setdefault(entity, Allowance(rate, now))
        return self._allowances.setdefault(owner, Allowance(rate, now))

    def _prune(self, now: float) -> None:
        """One that is full is the same as a new one."""
        self._pruned_at = now
        for owner, allowance in list(self._allowances.items()):
            allowance.refill(now)
            if allowance.balance >= allowance.rate * BURST_SECONDS:
                del self._allowances[owner]


def _form(name: str | None) -> int:
    return _ABSENT if name is None else _DEFAULT if name == DEFAULT_ENTITY else _NAMED
