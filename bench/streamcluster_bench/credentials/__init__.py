"""What a run needs to get into a secured cluster. No worker is sent it, and no result holds it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamcluster_client import Security

_LOGIN_MODULES = "org.apache.kafka.common.security"
_JAAS_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


@dataclass(frozen=True, repr=False)
class Credentials:
    """Certificates are PEM text, and the key is PKCS #8 without a password."""

    tls: bool = False
    ca: str | None = None
    check_hostname: bool = True
    certificate: str | None = None
    key: str | None = None
    mechanism: str | None = None
    username: str | None = None
    password: str | None = None

    def __repr__(self) -> str:
        return f"Credentials({self.protocol})"

    @property
    def protocol(self) -> str:
        return "SASL_" * bool(self.mechanism) + ("SSL" if self.tls else "PLAINTEXT")

    def for_columnar(self) -> "Security":
        """One for the process, so that all its clients share a TLS context and derived keys."""
        return _security(self)

    def for_aiokafka(self) -> dict[str, object]:
        return _given(
            {
                "security_protocol": self.protocol,
                "ssl_context": self.for_columnar().context(),
                "sasl_mechanism": self.mechanism,
                "sasl_plain_username": self.username,
                "sasl_plain_password": self.password,
            }
        )

    def for_librdkafka(self) -> dict[str, object]:
        return _given(
            {
                "security.protocol": self.protocol,
                "ssl.ca.pem": self.ca,
                "ssl.certificate.pem": self.certificate,
                "ssl.key.pem": self.key,
                "ssl.endpoint.identification.algorithm": "https" if self.check_hostname else "none",
                "sasl.mechanism": self.mechanism,
                "sasl.username": self.username,
                "sasl.password": self.password,
            }
        )

    def for_java(self) -> dict[str, object]:
        return _given(
            {
                "security.protocol": self.protocol,
                "ssl.truststore.type": self.ca and "PEM",
                "ssl.truststore.certificates": self.ca,
                "ssl.keystore.type": self.key and "PEM",
                "ssl.keystore.certificate.chain": self.certificate,
                "ssl.keystore.key": self.key,
                "ssl.endpoint.identification.algorithm": None if self.check_hostname else "",
                "sasl.mechanism": self.mechanism,
                "sasl.jaas.config": self.mechanism and self._jaas(),
            }
        )

    def _jaas(self) -> str:
        kind = "plain.Plain" if self.mechanism == "PLAIN" else "scram.Scram"
        name, password = (
            str(each).translate(_JAAS_ESCAPES) for each in (self.username, self.password)
        )
        module = f"{_LOGIN_MODULES}.{kind}LoginModule"
        return f'{module} required username="{name}" password="{password}";'


def _given(settings: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in settings.items() if value is not None}


@lru_cache(maxsize=4)
def _security(credentials: Credentials) -> "Security":
    from streamcluster_client import Security  # it brings NumPy, which a dry run does without

    return Security(**vars(credentials))
