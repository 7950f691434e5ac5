"""What one shard's coordinator holds and has done, for its limits and its metrics."""

from dataclasses import dataclass, field

from streamcluster_broker.groups.budget import Budget
from streamcluster_broker.transactions.transaction import Transaction

SHARD_BYTES = 128 * 1024 * 1024
# Requests that wait for a load, a write or markers.
MAX_HELD = 20_000
_ID_OVERHEAD = 400
_PLACE_OVERHEAD = 150


@dataclass(slots=True)
class Tally:
    memory: Budget = field(default_factory=lambda: Budget(SHARD_BYTES))
    # Ids whose first record is on its way count too.
    ids: int = 0
    held: int = 0
    commits: int = 0
    aborts: int = 0
    timeouts: int = 0


def weigh(transactional_id: str, transaction: Transaction | None) -> int:
    if transaction is None:
        return 0
    return _ID_OVERHEAD + len(transactional_id.encode()) + _PLACE_OVERHEAD * len(transaction.places)
