"""Credentials from a client's properties, by Java's names or librdkafka's.

An error names a property, and never shows a value.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from streamcluster_bench.credentials import Credentials
from streamcluster_bench.errors import BenchmarkError

Properties = dict[str, str]

PROTOCOL, MECHANISM, JAAS = "security.protocol", "sasl.mechanism", "sasl.jaas.config"
USERNAME, PASSWORD = "sasl.username", "sasl.password"
CA, CERTIFICATE, KEY = "ssl.ca.pem", "ssl.certificate.pem", "ssl.key.pem"
_KEY_PASSWORD, _NAME_CHECK = "ssl.key.password", "ssl.endpoint.identification.algorithm"
_ALIASES = {
    "sasl.mechanisms": MECHANISM,
    "ssl.truststore.certificates": CA,
    "ssl.keystore.certificate.chain": CERTIFICATE,
    "ssl.keystore.key": KEY,
}
# The properties that name a file with the same.
_FILES = {
    CA: ("ssl.truststore.location", "ssl.ca.location"),
    CERTIFICATE: ("ssl.keystore.location", "ssl.certificate.location"),
    KEY: ("ssl.keystore.location", "ssl.key.location"),
}
_CONVERT_TRUST = "export it with keytool -list -rfc -keystore STORE > ca.crt, and give --ca ca.crt"
_CONVERT_KEY = "convert it to PEM, from PKCS #12 with openssl pkcs12 -nodes"
SECURITY_PROPERTIES = frozenset(
    {PROTOCOL, MECHANISM, JAAS, USERNAME, PASSWORD, _KEY_PASSWORD, _NAME_CHECK, *_ALIASES, *_FILES}
    | {name for names in _FILES.values() for name in names}
    | {"ssl.truststore.type", "ssl.keystore.type"}
)
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MODULES = {
    "PlainLoginModule": "PLAIN",
    "OAuthBearerLoginModule": "OAUTHBEARER",
    "Krb5LoginModule": "GSSAPI",
    "IAMLoginModule": "AWS_MSK_IAM",
}
_USUAL_MECHANISM = "SCRAM-SHA-512"
_OPTION = r"""\s*([\w.]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s"';]+)"""
_ENTRY = re.compile(rf"\s*[\w.$]+\s+\w+\b((?:{_OPTION})*+)\s*;?\s*")
_JAAS_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_PEM_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----([\sA-Za-z0-9+/=]*)-----END \1-----")
_LARGEST_FILE = 1 << 20


def read_file(path: Path) -> bytes:
    """Raises OSError."""
    with path.open("rb") as file:
        if len(content := file.read(_LARGEST_FILE + 1)) > _LARGEST_FILE:
            raise OSError(0, "It is larger than 1 MiB")
    return content


def anchored(properties: Mapping[str, str], folder: Path) -> Properties:
    """With one name for each setting. A file that is not where they say is sought beside them."""
    found = {_ALIASES.get(name, name): value for name, value in properties.items()}
    for name in found.keys() & {name for names in _FILES.values() for name in names}:
        if path := found[name]:
            places = (folder / path, Path(path), folder / Path(path).name)
            found[name] = str(next(filter(_exists, places), places[0]))
    return found


def _exists(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def asks_for_security(properties: Properties) -> bool:
    return _protocol(properties) != "PLAINTEXT"


def credentials_from(properties: Properties) -> Credentials:
    protocol = _protocol(properties)
    login = _login(properties) if protocol.startswith("SASL") else {}
    tls = _tls(properties) if protocol.endswith("SSL") else {}
    has_check = not tls or properties.get(_NAME_CHECK, "https").lower() not in ("", "none")
    credentials = Credentials(tls=bool(tls), check_hostname=has_check, **tls, **login)
    try:
        if protocol != "PLAINTEXT":
            credentials.for_columnar()
    except ValueError as error:
        raise BenchmarkError(str(error)) from None
    return credentials


def _protocol(properties: Properties) -> str:
    """If it is not given, a password is never sent without TLS."""
    if protocol := properties.get(PROTOCOL, "").upper():
        if protocol not in _PROTOCOLS:
            raise BenchmarkError(f"{PROTOCOL} must be one of {', '.join(_PROTOCOLS)}")
        return protocol
    kinds = {name.partition(".")[0] for name, value in properties.items() if value}
    return "SASL_SSL" if "sasl" in kinds else "SSL" if "ssl" in kinds else "PLAINTEXT"


def _login(properties: Properties) -> dict[str, str | None]:
    from streamcluster_client.security import check_mechanism

    jaas = properties.get(JAAS, "")
    implied = next((each for module, each in _MODULES.items() if module in jaas), _USUAL_MECHANISM)
    try:
        mechanism = check_mechanism(properties.get(MECHANISM) or implied)
        check_mechanism(implied)
    except ValueError as error:
        raise BenchmarkError(str(error)) from None
    options = _jaas_options(jaas) if jaas else {}
    if options.get("tokenauth", "").lower() == "true":
        raise BenchmarkError(f"{JAAS}: delegation tokens are not supported")
    name = properties.get(USERNAME) or options.get("username")
    password = properties.get(PASSWORD) or options.get("password")
    if not (name and password):
        raise BenchmarkError(
            f"{mechanism} needs a user name and a password: the files username and password, "
            f"or {JAAS}"
        )
    return {"mechanism": mechanism, "username": name, "password": password}


def _jaas_options(text: str) -> dict[str, str]:
    if not (entry := _ENTRY.fullmatch(text)):
        raise BenchmarkError(f'{JAAS} is not like MODULE required username="..." password="...";')

    def unquoted(value: str) -> str:
        if value[0] not in "\"'":
            return value
        return re.sub(r"\\(.)", lambda each: _JAAS_ESCAPES.get(each[1], each[1]), value[1:-1])

    return {name: unquoted(value) for name, value in re.findall(_OPTION, entry[1])}


def _tls(properties: Properties) -> dict[str, str | None]:
    ca, certificate, key = (_pem(properties, name) for name in (CA, CERTIFICATE, KEY))
    if bool(certificate) != bool(key):
        raise BenchmarkError("a client certificate and its key go together")
    return {
        "ca": ca and _certificates(ca, "the CA bundle"),
        "certificate": certificate and _certificates(certificate, "the client's certificate"),
        "key": key and _plain_key(key, properties.get(_KEY_PASSWORD)),
    }


def _pem(properties: Properties, inline: str) -> str | None:
    if text := properties.get(inline):
        return text
    if (name := next(filter(properties.get, _FILES[inline]), None)) is None:
        return None
    try:
        text = read_file(Path(properties[name])).decode("ascii", "ignore")
    except (OSError, ValueError) as error:
        cause = str(getattr(error, "strerror", error)).lower()
        text, fault = "", f"cannot be read ({cause}), and must be PEM"
    else:
        fault = "is not PEM"
    if "-----BEGIN " not in text:
        advice = _CONVERT_TRUST if inline == CA else _CONVERT_KEY
        raise BenchmarkError(f"{name} {fault}. A JKS or PKCS #12 store cannot be used: {advice}")
    return text


def _rewrapped(block: re.Match[str]) -> str:
    """A property's continued lines lose their line breaks, which OpenSSL needs."""
    lines = re.findall(".{1,64}", "".join(block[2].split()))
    return "\n".join([f"-----BEGIN {block[1]}-----", *lines, f"-----END {block[1]}-----\n"])


def _certificates(text: str, what: str) -> str:
    blocks = [each for each in _PEM_BLOCK.finditer(text) if each[1] == "CERTIFICATE"]
    if not blocks or len(blocks) != text.count("-----BEGIN CERTIFICATE"):
        raise BenchmarkError(f"{what} is damaged, or is not PEM")
    return "".join(map(_rewrapped, blocks))


def _plain_key(text: str, password: str | None) -> str:
    """In the one form that every driver reads."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization as formats

    is_encrypted = "ENCRYPTED" in text
    try:
        key = formats.load_pem_private_key(
            _PEM_BLOCK.sub(_rewrapped, text).encode(),
            password.encode() if password and is_encrypted else None,
        )
    except (ValueError, TypeError, UnsupportedAlgorithm):
        fault = f"needs the right {_KEY_PASSWORD}" if is_encrypted else "is damaged, or is not PEM"
        raise BenchmarkError(f"the client's key {fault}") from None
    form = formats.Encoding.PEM, formats.PrivateFormat.PKCS8, formats.NoEncryption()
    return key.private_bytes(*form).decode()
