"""The one exception that the client raises for what a cluster does or fails to do."""

from streamcluster_wire.errors import ErrorCode

# These pass once leaders, replicas or coordinators have settled.
RETRIABLE = frozenset(
    {
        ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
        ErrorCode.LEADER_NOT_AVAILABLE,
        ErrorCode.NOT_LEADER_OR_FOLLOWER,
        ErrorCode.REQUEST_TIMED_OUT,
        ErrorCode.BROKER_NOT_AVAILABLE,
        ErrorCode.REPLICA_NOT_AVAILABLE,
        ErrorCode.NETWORK_EXCEPTION,
        ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
        ErrorCode.COORDINATOR_NOT_AVAILABLE,
        ErrorCode.NOT_COORDINATOR,
        ErrorCode.NOT_ENOUGH_REPLICAS,
        ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
        ErrorCode.KAFKA_STORAGE_ERROR,
        ErrorCode.FENCED_LEADER_EPOCH,
        ErrorCode.UNKNOWN_LEADER_EPOCH,
        ErrorCode.OFFSET_NOT_AVAILABLE,
        ErrorCode.UNSTABLE_OFFSET_COMMIT,
        ErrorCode.THROTTLING_QUOTA_EXCEEDED,
        ErrorCode.UNKNOWN_TOPIC_ID,
    }
)
_RETRIABLE_NAMES = frozenset({"Unreachable", "Disconnected", "RequestTimeout"})
# How long to wait before trying again.
BACKOFF = 0.05


class KafkaError(Exception):
    """`name` is a broker's error code, with `code` set, or one of the client's own.

    Those are Unreachable, TlsFailed, Disconnected, RequestTimeout, DeliveryTimeout, BufferFull
    and Closed.
    """

    def __init__(self, name: str, message: str, code: ErrorCode | None = None) -> None:
        super().__init__(name, message, code)
        self.name = name
        self.message = message
        self.code = code

    def __str__(self) -> str:
        return self.message

    @property
    def retriable(self) -> bool:
        return self.code in RETRIABLE or self.name in _RETRIABLE_NAMES


# For a batch that may go again at once: the one before it was refused, or its new leader is known.
SEND_AGAIN = KafkaError("Disconnected", "the broker ended its stream")


def refusal(number: int, subject: str, detail: str | None = None) -> KafkaError:
    """The error for a code in a broker's answer."""
    try:
        code = ErrorCode(number)
    except ValueError:
        code = None
    name = f"ERROR_{number}" if code is None else code.name
    return KafkaError(name, f"{subject}: {name}" + (f" ({detail})" if detail else ""), code)


def check(number: int, subject: str) -> None:
    if number:
        raise refusal(number, subject)


def require_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not value > 0:
            raise ValueError(f"{name} must be above 0, not {value!r}")
