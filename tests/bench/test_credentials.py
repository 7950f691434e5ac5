"""Credentials as users give them, and the places where a password must not turn up."""

import asyncio

import msgspec
import pytest
import yaml
from cryptography.hazmat.primitives import serialization

from streamcluster_bench.command import Options, run_command
from streamcluster_bench.credentials import Credentials
from streamcluster_bench.credentials.files import folder_contents
from streamcluster_bench.crew.crew import Crew
from streamcluster_bench.crew.orders import Share
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.outputs import Outputs
from streamcluster_bench.request import requested_plan
from tests.harness.pki import Authority

MARK = "marked7f3a"
AWKWARD = f' {MARK} "q" \\ \\: =;#é'
MODULE = "org.apache.kafka.common.security.scram.ScramLoginModule required"
JAAS = f'sasl.jaas.config={MODULE} username="ada" password="{MARK}";'


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("pki"))
    certificate, key = (each.read_text() for each in authority.client("ada"))
    ca = authority.pair.certificate
    return Credentials(True, ca, True, certificate, key, "SCRAM-SHA-256", "a=d,a", AWKWARD)


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def read(*paths, **options):
    return requested_plan(credentials=paths, **options).credentials


def driver_file(*lines):
    return yaml.safe_dump({"driverClass": "Kafka", "commonConfig": "\n".join(lines)})


def test_a_folder_and_its_properties_say_the_same(tmp_path, everything):
    files = folder_contents(everything, "kafka:9093")
    plan = requested_plan(credentials=[write(tmp_path, files)])
    assert (plan.credentials, plan.bootstrap) == (everything, "kafka:9093")
    assert read(tmp_path / "client.properties") == everything
    assert requested_plan([], {"bootstrapServers": "b:1"}, [], [tmp_path]).bootstrap == "b:1"
    for name in files.keys() - {"client.properties"}:
        (tmp_path / name).unlink()
    assert read(tmp_path) == everything


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_an_editor_and_no_password_in_clear_unasked(tmp_path, encoding):
    files = {"username": "ada\r\n".encode(encoding), "password": f"{MARK} \r\n".encode(encoding)}
    assert read(write(tmp_path, files)) == Credentials(
        tls=True, mechanism="SCRAM-SHA-512", username="ada", password=f"{MARK} "
    )


def test_java_properties_as_people_write_them(tmp_path, everything):
    key = serialization.load_pem_private_key(everything.key.encode(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.BestAvailableEncryption(b"sesame"),
    )
    lines = [
        "security.protocol = sasl_ssl",
        "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\",
        f"  username='ada' \\\n  password={MARK};",
        "ssl.truststore.certificates=" + everything.ca.strip().replace("\n", " \\\n  "),
        "ssl.keystore.location=/mounted/elsewhere/both.pem",
        "ssl.key.password=sesame",
        "ssl.endpoint.identification.algorithm=",
    ]
    write(tmp_path, {"c": "\n".join(lines), "both.pem": key + everything.certificate.encode()})
    assert read(tmp_path / "c") == Credentials(
        True, everything.ca, False, everything.certificate, everything.key, "PLAIN", "ada", MARK
    )


def test_an_omb_driver_with_a_java_store_needs_only_a_bundle(tmp_path, everything):
    lines = ("security.protocol=SASL_SSL", JAAS, "ssl.truststore.location=trust.jks")
    text = driver_file(*lines, f"ssl.truststore.password={MARK}")
    write(tmp_path, {"omb.yaml": text, "trust.jks": b"\xfe\xed\xfe\xed", "ca": everything.ca})
    with pytest.raises(BenchmarkError, match=r"ssl.truststore.location is not PEM. A JKS.*--ca"):
        requested_plan([tmp_path / "omb.yaml"])
    plan = requested_plan([tmp_path / "omb.yaml"], ca=tmp_path / "ca")
    assert (plan.credentials.password, plan.credentials.ca) == (MARK, everything.ca)
    assert MARK not in repr(plan)


def test_no_order_holds_a_credential(tmp_path, everything):
    sent = []

    class Listener:
        async def obey(self, order):
            sent.append(msgspec.msgpack.encode(order))

    plan = requested_plan(credentials=[write(tmp_path, folder_contents(everything, "k:1"))])
    asyncio.run(Crew([Listener()]).connect(plan, [Share([], 1, 1, (0, 1))], None))
    (order,) = sent
    assert b"quick" in order
    assert MARK.encode() not in order
    assert b"PRIVATE" not in order


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (driver_file(JAAS), "Security    SASL_SSL, SCRAM-SHA-512"),
        (driver_file(JAAS, f"ssl.keystore.password={MARK}", MARK), "ssl.keystore.password, a line"),
        (driver_file(JAAS, "sasl.mechanism=OAUTHBEARER"), "OAUTHBEARER is not supported"),
        (driver_file("sasl.jaas.config=a.IAMLoginModule required;"), "AWS_MSK_IAM is not"),
        (driver_file(JAAS, "sasl.mechanism=GSSAPI"), "GSSAPI is not supported"),
        (driver_file(JAAS[:-2]), "sasl.jaas.config is not like"),
        (driver_file(JAAS, f"security.protocol={MARK}"), "must be one of"),
        (driver_file(JAAS, "sasl.mechanism=PLAIN", "security.protocol=SASL_PLAINTEXT"), "in clear"),
        (driver_file(f"ssl.key.pem={MARK}", f"ssl.certificate.pem={MARK}"), "is damaged"),
        (driver_file(JAAS) + "producerConfig: sasl.jaas.config=other\n", "another section's"),
        (f"driverClass: Kafka\ncommonConfig: |\n  acks=1\n{JAAS}\nname: a\n", "line 5"),
        (f"topicConfig: {{sasl.jaas.config: {MARK}}}", "is no setting of a topic"),
        (f"topicConfig: {{password={MARK}: a}}", "topicConfig.password is no setting"),
        (f"password: {MARK}", "unknown field password"),
        (f"password: *{MARK}", "needs quotes"),
        (f"password: !{MARK} a", "needs quotes"),
        (f"bootstrapServers: ada:{MARK},x@kafka:9092", "'...@kafka:9092' is not"),
    ],
)
def test_a_password_in_a_file_is_never_shown(tmp_path, capsys, text, said):
    files, summary = [write(tmp_path, {"f.yaml": text}) / "f.yaml"], tmp_path / "summary.json"
    if run_command(Options(files, dry_run=True, verbose=True)):
        run_command(Options(files, outputs=Outputs(summary=summary), verbose=True))
        assert MARK not in summary.read_text()
    shown = "".join(capsys.readouterr())
    assert said in shown
    assert MARK not in shown


def test_a_folder_without_credentials_is_refused(tmp_path):
    with pytest.raises(BenchmarkError, match="holds no credentials; expected files such as"):
        read(tmp_path)
    with pytest.raises(BenchmarkError, match=r"cannot read .*absent: no such file"):
        read(tmp_path / "absent")
