"""ApiVersions and UpdateFeatures: what this broker speaks."""

from collections.abc import Collection

from streamcluster_broker.api.call import Call, Cluster, Handlers
from streamcluster_broker.config.setting import quoted
from streamcluster_wire import native
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import Message
from streamcluster_wire.messages.cluster import (
    ApiVersion,
    ApiVersionsRequest,
    ApiVersionsResponse,
    FinalizedFeatureKey,
    SupportedFeatureKey,
)
from streamcluster_wire.messages.features import (
    UpdatableFeatureResult,
    UpdateFeaturesRequest,
    UpdateFeaturesResponse,
)

# Clients choose a protocol by these levels, which cannot be changed. Raise the epoch with any.
FEATURES = {"group.version": 1, "transaction.version": 2}
FEATURES_EPOCH = 1
_SUPPORTED = [
    SupportedFeatureKey(name=name, min_version=level, max_version=level)
    for name, level in (FEATURES | {native.FEATURE: native.VERSION}).items()
]
_FINALIZED = [
    FinalizedFeatureKey(name=name, min_version_level=level, max_version_level=level)
    for name, level in FEATURES.items()
]


class VersionApi:
    def __init__(self, cluster: Cluster, handled: Collection[type[Message]]) -> None:
        self._cluster = cluster
        self._handled = handled

    def handlers(self) -> Handlers:
        return {ApiVersionsRequest: self._api_versions, UpdateFeaturesRequest: _update_features}

    def _api_versions(self, call: Call, request: ApiVersionsRequest | None) -> None:
        """With no request, the client's version was too new: it gets our range in version 0."""
        if request is None:
            response = ApiVersionsResponse(
                error_code=ErrorCode.UNSUPPORTED_VERSION, api_keys=_ranges([ApiVersionsRequest])
            )
        elif error := self._why_misrouted(request):
            response = ApiVersionsResponse(error_code=error)
        else:
            response = ApiVersionsResponse(
                api_keys=_ranges(self._handled),
                supported_features=_SUPPORTED,
                finalized_features_epoch=FEATURES_EPOCH,
                finalized_features=_FINALIZED,
            )
        call.reply(response)

    def _why_misrouted(self, request: ApiVersionsRequest) -> ErrorCode:
        """A client may name the node that it expects at this address (KIP-1242)."""
        expected = request.cluster_id, request.node_id
        if expected in ((None, -1), (self._cluster.state.cluster_id, self._cluster.node_id)):
            return ErrorCode.NONE
        if request.cluster_id is None or request.node_id == -1:
            return ErrorCode.INVALID_REQUEST
        return ErrorCode.REBOOTSTRAP_REQUIRED


def _ranges(requests: Collection[type[Message]]) -> list[ApiVersion]:
    return [
        ApiVersion(api_key=api.key, min_version=api.min_version, max_version=api.max_version)
        for api in sorted((API_BY_REQUEST[kind] for kind in requests), key=lambda api: api.key)
    ]


def _update_features(call: Call, request: UpdateFeaturesRequest) -> None:
    """Succeeds only if it asks for the levels that are in force."""
    for update in request.feature_updates:
        level = FEATURES.get(update.feature)
        if update.max_version_level != level:
            fault = f"is fixed at level {level}" if level else "is not a feature of StreamCluster"
            call.reply(
                UpdateFeaturesResponse(
                    error_code=ErrorCode.INVALID_UPDATE_VERSION,
                    error_message=f"{quoted(update.feature)} {fault}.",
                )
            )
            return
    results = [
        UpdatableFeatureResult(feature=update.feature, error_message=None)
        for update in request.feature_updates
    ]
    call.reply(UpdateFeaturesResponse(error_message=None, results=results))
