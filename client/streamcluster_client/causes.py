"""Words for why a connection failed. A broker that wants other security mostly just hangs up."""

import errno
import os
import socket
import ssl

MAY_NEED_TLS = (
    "it accepts connections, but does not answer as a plaintext Kafka broker, and may need TLS"
)
NEEDS_TLS = "it speaks TLS, and this client was given none"
NO_HANDSHAKE = "it accepts connections, but completes no TLS handshake, and may have no TLS"
MAY_NEED_CERTIFICATE = (
    "it speaks TLS, but does not answer as a Kafka broker, and may need a client certificate that"
    " it knows"
)
MAY_NEED_SASL = "it hung up at the first request, and may need SASL"


def is_tls_alert(frame_size: int) -> bool:
    """Whether what was read as a frame's length is the start of a TLS alert."""
    return frame_size >> 16 == 0x1503


def tls_refusal(error: Exception | None) -> str | None:
    """What either side refused, if trying again would meet the same."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted: {error.verify_message}"
    reason = (error.reason or "") if isinstance(error, ssl.SSLError) else ""
    if reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return "it does not speak TLS"
    if "_ALERT_" not in reason or reason.endswith(("INTERNAL_ERROR", "USER_CANCELLED")):
        return None
    alert = reason.partition("_ALERT_")[2].replace("_", " ").lower()
    if alert == "certificate required":
        return "it needs a client certificate"
    subject = "the client's certificate" if "certificate" in alert or "ca" in alert.split() else ""
    return f"it refuses {subject or 'the TLS handshake'}: {alert}"


def cause_of(error: Exception) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return "no such host"
    if isinstance(error, OSError) and error.errno and not isinstance(error, ssl.SSLError):
        return os.strerror(error.errno).lower()
    # For a name with several addresses, the loop joins their errors into one text.
    return "connection refused" if f"Errno {errno.ECONNREFUSED}" in str(error) else str(error)
