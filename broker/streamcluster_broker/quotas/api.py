"""DescribeClientQuotas and AlterClientQuotas."""

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.proposals import (
    DEFAULT_TIMEOUT_MS,
    NAMED_TWICE,
    AdminApi,
    Step,
    repeated,
)
from streamcluster_broker.config.setting import quoted
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.quota_changes import MAX_RATE, RATES, AlterQuota
from streamcluster_broker.metadata.state import DEFAULT_ENTITY, Quota
from streamcluster_broker.metadata.user_changes import MAX_NAME_BYTES
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.quotas import (
    AlterClientQuotasRequest,
    AlterClientQuotasResponse,
    AlteredQuota,
    ComponentData,
    DescribeClientQuotasRequest,
    DescribeClientQuotasResponse,
    DescribedQuota,
    EntityData,
    QuotaAlteration,
    ValueData,
)

USER, CLIENT_ID, IP = "user", "client-id", "ip"
EXACT, DEFAULT, ANY = range(3)
# Kafka has these too. Removing one succeeds, since it is not set.
_NOT_HONOURED = ("request_percentage", "controller_mutation_rate")


class QuotaApi(AdminApi):
    def handlers(self) -> Handlers:
        return {DescribeClientQuotasRequest: self._describe, AlterClientQuotasRequest: self._alter}

    def _describe(self, call: Call, request: DescribeClientQuotasRequest) -> None:
        if refusal := _filter_fault(request.components):
            call.reply(
                DescribeClientQuotasResponse(
                    error_code=refusal.error, error_message=refusal.message, entries=None
                )
            )
            return
        found = [_described(each) for each in self._cluster.state.quotas if _matches(each, request)]
        call.reply(DescribeClientQuotasResponse(entries=found))

    def _alter(self, call: Call, request: AlterClientQuotasRequest) -> None:
        def answer(outcomes: list[Outcome]) -> None:
            results = [
                AlteredQuota(error_code=outcome.error, error_message=outcome.message, entity=entity)
                for entity, outcome in zip(entities, outcomes, strict=True)
            ]
            call.reply(AlterClientQuotasResponse(entries=results))

        keys = [
            frozenset((part.entity_type, part.entity_name) for part in entry.entity)
            for entry in request.entries
        ]
        twice, entries = repeated(keys), dict(zip(keys, request.entries, strict=True))
        entities = [entry.entity for entry in entries.values()]
        steps = [
            NAMED_TWICE if key in twice else _step(entry, request.validate_only)
            for key, entry in entries.items()
        ]
        self._proposals.settle(steps, DEFAULT_TIMEOUT_MS, answer)


def _parts(quota: Quota) -> dict[str, str]:
    parts = {USER: quota.user, CLIENT_ID: quota.client_id}
    return {kind: name for kind, name in parts.items() if name is not None}


def _described(quota: Quota) -> DescribedQuota:
    return DescribedQuota(
        entity=[
            EntityData(entity_type=kind, entity_name=None if name == DEFAULT_ENTITY else name)
            for kind, name in _parts(quota).items()
        ],
        values=[ValueData(key=key, value=rate) for key in RATES if (rate := getattr(quota, key))],
    )


def _matches(quota: Quota, request: DescribeClientQuotasRequest) -> bool:
    parts = _parts(quota)
    if request.strict and len(parts) != len(request.components):
        return False
    return all(
        each.entity_type in parts
        and (each.match_type == ANY or each.match == (parts[each.entity_type] or None))
        for each in request.components
    )


def _filter_fault(components: list[ComponentData]) -> Outcome | None:
    seen: set[str] = set()
    for each in components:
        kind = each.entity_type
        if not kind or kind in seen:
            return _invalid("Each part of a filter needs an entity type of its own.")
        if kind not in (USER, CLIENT_ID, IP):
            return Outcome(ErrorCode.UNSUPPORTED_VERSION, f"{quoted(kind)} is no entity type.")
        if each.match_type not in (EXACT, DEFAULT, ANY):
            return _invalid(f"{each.match_type} is no match type.")
        if (each.match_type == EXACT) != (each.match is not None):
            return _invalid("An exact match needs a name, and no other match may have one.")
        seen.add(kind)
    if IP in seen and len(seen) > 1:
        return _invalid("A filter by ip can have no other part.")
    return None


def _step(entry: QuotaAlteration, validate_only: bool) -> Step:
    names = {part.entity_type: part.entity_name for part in entry.entity}
    if not names or len(names) < len(entry.entity) or names.keys() - {USER, CLIENT_ID}:
        return _invalid("A quota of StreamCluster is for a user, a client-id, or one of each.")
    if any(n is not None and not 1 <= len(n.encode()) <= MAX_NAME_BYTES for n in names.values()):
        return _invalid(f"The name in a quota has 1 to {MAX_NAME_BYTES} bytes.")
    if repeated(op.key for op in entry.ops):
        return NAMED_TWICE
    rates: dict[str, int | None] = {}
    for op in entry.ops:
        if op.key not in RATES:
            if not (op.remove and op.key in _NOT_HONOURED):
                only = " and ".join(RATES)
                return _invalid(f"StreamCluster has no quota {quoted(op.key)}, only {only}.")
        elif op.remove:
            rates[op.key] = None
        elif 1 <= op.value <= float(MAX_RATE) and op.value.is_integer():
            rates[op.key] = min(int(op.value), MAX_RATE)
        else:
            return _invalid(f"{op.key} must be a whole number from 1 to {MAX_RATE}.")
    parts = {kind: name or DEFAULT_ENTITY for kind, name in names.items()}
    return AlterQuota(
        user=parts.get(USER),
        client_id=parts.get(CLIENT_ID),
        rates=rates,
        validate_only=validate_only,
    )


def _invalid(why: str) -> Outcome:
    return Outcome(ErrorCode.INVALID_REQUEST, why)
