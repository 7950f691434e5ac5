import pytest

from streamcluster_broker.config.file import dump_settings, load_settings, read_key
from streamcluster_broker.errors import StartupError

PLAIN = """\
brokerId: 1
dataDir: data
store: {type: sqlite, path: register.db}
keyFile: /etc/key
seeds: [a:9192, "[::1]:9192"]
shards: 2
config:
  log.retention.ms: 604800000
"""


def on_etcd(endpoints):
    return PLAIN.replace("sqlite, path: register.db", f"etcd, endpoints: {endpoints}")


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "broker.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(path)

    return load


def test_paths_are_relative_to_the_file(load, tmp_path):
    settings = load(PLAIN)
    assert settings.data_dir == str(tmp_path / "data")
    assert settings.store.path == str(tmp_path / "register.db")
    assert settings.key_file == "/etc/key"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace("\n", "\r\n"),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("shards: 2", 'shards: "2"'),
        PLAIN.replace("604800000", "6.048e+08"),
        "---\n" + PLAIN + "rack:\n",
    ],
    ids=["crlf", "byte-order mark", "utf-16", "quoted number", "exponent", "blank field"],
)
def test_ordinary_files_just_work(load, content):
    assert load(content) == load(PLAIN)


@pytest.mark.parametrize("rack", ["no", "010", "1.10", "2024-01-01", "zürich"])
def test_text_stays_text(load, rack):
    settings = load(f"{PLAIN}rack: {rack}\n")
    assert settings.rack == rack
    assert load(dump_settings(settings)) == settings


def test_the_environment_overrides_the_peer_host(load, monkeypatch):
    monkeypatch.setenv("STREAMCLUSTER_PEER_HOST", "fd00::7")
    assert load(PLAIN).peer_host == "fd00::7"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "expected a YAML mapping"),
        ("a: [", "line 1: not valid YAML"),
        (b"\xff\x00\x01", "not YAML text"),
        (PLAIN + "---\na: 1\n", "expected a single document"),
        (PLAIN + "shards: 3\n", "line 9: shards is set twice"),
        (PLAIN + "  log.retention.ms: 1\n", "line 9: log.retention.ms is set twice"),
        (PLAIN + "peer_port: 1\n", "unknown field 'peer_port'; did you mean peerPort?"),
        (PLAIN + "rack: &loop [*loop]\n", "rack.0.0.0: needs a single value"),
        (PLAIN + "port: many\n", "port: expected `int`, not 'many'"),
        (PLAIN + "port: 70000\n", "port: expected `int` <= 65535"),
        (PLAIN + "port: 65535\n", "port: 2 shards need ports beyond 65535"),
        (PLAIN + "peerPort: 9093\n", "peerPort: 9093 is taken by port (9092 to 9093"),
        (PLAIN + "adminPort: 9293\n", "metricsPort: 9293 is taken by adminPort"),
        (PLAIN + "advertisedHost: 0.0.0.0\n", "advertisedHost: others cannot dial 0.0.0.0"),
        (PLAIN + "peerHost: a:9192\n", "peerHost: 'a:9192' is not a host name"),
        (PLAIN + "  log: {roll: 1}\n", "config.log: needs a single value"),
        (PLAIN + "  num.partitions: none\n", "config: num.partitions: must be a whole number"),
        (PLAIN + "  default.replication.factor: 3\n", "3 is more than the 2 broker(s)"),
        (PLAIN.replace("dataDir: data\n", ""), "missing required field `dataDir`"),
        (PLAIN.replace("dataDir: data", "dataDir: ''"), "dataDir: '' is not a path"),
        (PLAIN.replace("sqlite", "consul"), "store.type: Invalid value 'consul'"),
        (on_etcd("[etcd:2379]"), "store: endpoints: 'etcd:2379' is not like https://HOST:2379"),
        (on_etcd("['http://e:2379'], caFile: ca.crt"), "http://e:2379 has no TLS"),
        (on_etcd("['https://e:2379'], certFile: a.crt"), "certFile and keyFile go together"),
        (on_etcd("['https://e:2379'], username: me"), "username and passwordFile go together"),
        (PLAIN.replace("a:9192", "a"), "seeds: 'a' is not host:port"),
        (PLAIN.replace("[::1]", "a"), "seeds: a:9192 is listed twice"),
        (PLAIN.replace("brokerId: 1", "brokerId: 2"), "brokerId: 2 has no place"),
    ],
    ids=lambda value: value if len(value) < 60 else "file",
)
def test_a_fault_is_one_line_with_file_field_and_cause(load, tmp_path, content, message):
    with pytest.raises(StartupError) as caught:
        load(content)
    (line,) = str(caught.value).splitlines()
    assert line.startswith(f"{tmp_path / 'broker.yaml'}: ")
    assert message in line


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(StartupError, match="absent: cannot read the settings file: No such"):
        load_settings(tmp_path / "absent")


def test_a_key_is_stripped_and_must_be_long_enough(tmp_path):
    path = tmp_path / "key"
    path.write_bytes(b"0123456789abcdef\r\n")
    assert read_key(path) == b"0123456789abcdef"
    path.write_bytes(b"secret\n")
    with pytest.raises(StartupError, match="has 6 bytes and needs at least 16"):
        read_key(path)
