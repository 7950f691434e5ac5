"""Changing the levels of a cluster's features."""

from typing import Annotated

from streamcluster_wire.message import Int8, Int16, Int32, Message, Since, Until


class FeatureUpdateKey(Message):
    feature: str = ""
    max_version_level: Int16 = 0
    allow_downgrade: Annotated[bool, Until(0)] = False
    upgrade_type: Annotated[Int8, Since(1)] = 1


class UpdateFeaturesRequest(Message):
    timeout_ms: Int32 = 60000
    feature_updates: list[FeatureUpdateKey] = []
    validate_only: Annotated[bool, Since(1)] = False


class UpdatableFeatureResult(Message):
    feature: str = ""
    error_code: Int16 = 0
    error_message: str | None = ""


class UpdateFeaturesResponse(Message):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = ""
    results: Annotated[list[UpdatableFeatureResult], Until(1)] = []
