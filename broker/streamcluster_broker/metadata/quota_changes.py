"""The changes that admin clients make to quotas."""

from collections.abc import Iterable

from msgspec import Struct, structs

from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.state import Quota
from streamcluster_broker.metadata.user_changes import IS_DECLARED, stored_size
from streamcluster_wire.errors import ErrorCode

MAX_QUOTA_BYTES = 64 * 1024
MAX_RATE = 2**63 - 1
RATES = ("producer_byte_rate", "consumer_byte_rate")
NO_ROOM = f"All quotas together may take {MAX_QUOTA_BYTES} bytes."

Entity = tuple[str | None, str | None]


def by_entity(quotas: Iterable[Quota]) -> dict[Entity, Quota]:
    return {(quota.user, quota.client_id): quota for quota in quotas}


def in_force(quotas: dict[Entity, Quota]) -> tuple[Quota, ...]:
    return tuple(quota for quota in quotas.values() if quota.is_set)


class AlterQuota(Struct, tag=True, frozen=True, kw_only=True):
    """Its author has checked the names and the rates."""

    user: str | None
    client_id: str | None
    # None removes a rate.
    rates: dict[str, int | None]
    validate_only: bool = False

    def apply(self, draft: Draft) -> Outcome:
        before, entity = draft.state.quotas, (self.user, self.client_id)
        owner = draft.state.users.get(self.user or "")
        if owner and owner.is_declared and self.client_id is None:
            return IS_DECLARED
        quotas = by_entity(before)
        quotas[entity] = structs.replace(quotas.get(entity) or Quota(*entity), **self.rates)
        edited = in_force(quotas)
        if (size := stored_size(edited)) > MAX_QUOTA_BYTES and size > stored_size(before):
            return Outcome(ErrorCode.POLICY_VIOLATION, NO_ROOM)
        if not self.validate_only:
            draft.set(quotas=edited)
        return DONE
