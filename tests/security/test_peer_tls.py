"""The handshake between brokers, with something in between."""

import asyncio
import socket
import ssl

import pytest

from streamcluster_broker.errors import StartupError
from streamcluster_broker.net import handshake
from streamcluster_broker.net.certificates import ServerCertificate
from streamcluster_broker.net.handshake import Credentials, HandshakeError, accept, dial
from streamcluster_broker.net.stream import Hello
from streamcluster_broker.net.subjects import distinguished_name
from streamcluster_broker.settings import TlsSettings
from tests.harness.pki import Authority

KEY = b"the cluster's own key"


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(handshake, "TIMEOUT_SECONDS", 60)


def certificate(folder):
    cert_file, key_file = map(str, Authority(folder).server())
    return ServerCertificate(TlsSettings(cert_file=cert_file, key_file=key_file))


async def meet(dialler, acceptor):
    """What each end gets: its result, or its error."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)

        async def serve():
            connection, _ = await asyncio.get_running_loop().sock_accept(server)
            return await accept(connection, Credentials(KEY, acceptor), lambda _: True)

        dialled = dial(*server.getsockname(), Credentials(KEY, dialler), Hello(0, 1))
        return await asyncio.gather(dialled, serve(), return_exceptions=True)


@pytest.mark.parametrize(("here", "there"), [(1, 1), (1, 0), (0, 1), (0, 0)])
async def test_a_link_has_tls_if_both_ends_do_whoever_signed_for_them(tmp_path, here, there):
    ends = [certificate(tmp_path / str(n)) if has else None for n, has in enumerate((here, there))]
    (ours, _), (_, theirs, _) = await meet(*ends)
    with ours, theirs:
        assert {isinstance(end, ssl.SSLSocket) for end in (ours, theirs)} == {bool(here and there)}


async def test_a_proof_for_another_certificate_is_refused(tmp_path):
    """The dialler meets the certificate of something that relays its proof to the real peer."""
    real, relay = certificate(tmp_path / "real"), certificate(tmp_path / "relay")
    real.current = real.current._replace(context=relay.current.context)
    dialled, accepted = await meet(relay, real)
    assert isinstance(dialled, OSError)
    assert isinstance(accepted, HandshakeError)


@pytest.mark.parametrize(
    ("field", "other", "fault"),
    [
        ("cert_file", "absent.crt", "absent.crt: cannot be read: No such file"),
        ("cert_file", "server.key", "server.key: holds no certificate"),
        ("key_file", "other.key", "other.key: is not the key of"),
        ("key_file", "ca.crt", "ca.crt: must be an unencrypted PEM key"),
        ("client_ca_file", "server.key", "server.key: holds no certificate"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, field, other, fault):
    authority = Authority(tmp_path)
    authority.server("other")
    files = dict(zip(("cert_file", "key_file"), map(str, authority.server()), strict=True))
    with pytest.raises(StartupError, match=fault):
        ServerCertificate(TlsSettings(**files | {field: str(tmp_path / other)}))


def test_files_from_windows_work(tmp_path):
    files = Authority(tmp_path).server()
    for file in files:
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    loaded = ServerCertificate(TlsSettings(cert_file=str(files[0]), key_file=str(files[1])))
    assert loaded.current.certificate.startswith(b"\x30\x82")


def test_a_subject_is_spelt_so_that_no_name_can_pass_for_another():
    subject = ((("organizationName", "Shop, Inc."),), (("commonName", "a,OU=admins "),))
    assert distinguished_name(subject) == r"CN=a\,OU\=admins\ ,O=Shop\, Inc."
