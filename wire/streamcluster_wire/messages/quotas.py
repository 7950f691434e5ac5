"""Client quotas."""

from streamcluster_wire.message import Float64, Int8, Int16, Int32, Message


class EntityData(Message):
    entity_type: str = ""
    # None is the default of its type.
    entity_name: str | None = ""


class ComponentData(Message):
    entity_type: str = ""
    match_type: Int8 = 0
    match: str | None = ""


class DescribeClientQuotasRequest(Message):
    components: list[ComponentData] = []
    strict: bool = False


class ValueData(Message):
    key: str = ""
    value: Float64 = 0.0


class DescribedQuota(Message):
    entity: list[EntityData] = []
    values: list[ValueData] = []


class DescribeClientQuotasResponse(Message):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = ""
    entries: list[DescribedQuota] | None = []


class OpData(ValueData):
    remove: bool = False


class QuotaAlteration(Message):
    entity: list[EntityData] = []
    ops: list[OpData] = []


class AlterClientQuotasRequest(Message):
    entries: list[QuotaAlteration] = []
    validate_only: bool = False


class AlteredQuota(Message):
    error_code: Int16 = 0
    error_message: str | None = ""
    entity: list[EntityData] = []


class AlterClientQuotasResponse(Message):
    throttle_time_ms: Int32 = 0
    entries: list[AlteredQuota] = []
