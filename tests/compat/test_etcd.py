"""The etcd store, on a real etcd that wants TLS."""

import pytest

from streamcluster_broker.errors import StartupError
from streamcluster_broker.store.base import StoreUnavailableError
from streamcluster_broker.store.etcd import EtcdStore
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.etcd import Etcd
from tests.harness.pki import Authority
from tests.harness.replicas import start_load
from tests.harness.store_contract import StoreContract

PATIENT = 30.0


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with Etcd(tmp_path_factory.mktemp("etcd")) as server:
        yield server


class TestEtcdStore(StoreContract):
    @pytest.fixture
    def connect(self, etcd, topic):
        return lambda: EtcdStore(etcd.settings(topic), PATIENT)


def test_both_ends_must_be_trusted(etcd, topic, tmp_path):
    stranger = Authority(tmp_path)
    with pytest.raises(StoreUnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
        EtcdStore(etcd.settings(topic, ca_file=str(stranger.ca_file)), PATIENT).read()
    with pytest.raises(StoreUnavailableError, match=f"etcd at {etcd.urls[0]}"):
        EtcdStore(etcd.settings(topic, cert_file=None, key_file=None), PATIENT).read()


def test_a_missing_file_stops_the_start_and_is_named(etcd, topic):
    with pytest.raises(StartupError, match=r"store: cannot use absent\.crt: No such file"):
        EtcdStore(etcd.settings(topic, ca_file="absent.crt"))


def test_a_revision_that_comes_again_is_another_version(etcd, topic):
    """As after a restore from a snapshot."""
    store = EtcdStore(etcd.settings(topic), PATIENT)
    version = store.swap(store.read().version, b"kept")
    revision, _, token = version.partition(":")
    assert store.swap(f"{revision}:{'0' * len(token)}", b"late") is None
    assert store.read() == (b"kept", version)


def test_a_deleted_register_is_empty_and_can_be_written(etcd, topic):
    store = EtcdStore(etcd.settings(topic), PATIENT)
    old = store.swap(store.read().version, b"old")
    etcd.ctl("del", f"{topic}/register")
    assert store.swap(old, b"late") is None
    assert store.read().value == b""
    assert store.swap(store.read().version, b"new")


def test_a_user_logs_in_and_does_so_again_after_a_restart(tmp_path):
    password = tmp_path / "password"
    password.write_text("\ufeffopen sesame\r\n")
    with Etcd(tmp_path, client_certificates=False) as etcd:
        for command in (
            "user add root:root",
            "user grant-role root root",
            "role add brokers",
            "role grant-permission brokers --prefix readwrite /ours/",
        ):
            etcd.ctl(*command.split())
        etcd.ctl("user", "add", "broker:open sesame")
        etcd.ctl("user", "grant-role", "broker", "brokers")
        etcd.ctl("auth", "enable")
        login = {"username": "broker", "password_file": str(password)}
        store = EtcdStore(etcd.settings("/ours", **login), PATIENT)
        version = store.swap(store.read().version, b"value")
        etcd.kill(0)
        etcd.start(0)
        etcd.wait_healthy("--user=root:root")
        assert store.read() == (b"value", version)

        with pytest.raises(StoreUnavailableError, match="permission denied"):
            EtcdStore(etcd.settings("/theirs", **login), PATIENT).read()
        password.write_text("a wrong guess")
        with pytest.raises(StoreUnavailableError, match="authentication failed") as refusal:
            EtcdStore(etcd.settings("/ours", **login), PATIENT).read()
        assert "guess" not in str(refusal.value)


def test_brokers_fail_over_while_the_member_that_they_use_is_dead(tmp_path):
    with Etcd(tmp_path / "etcd", members=3) as etcd, LocalCluster(tmp_path / "brokers") as cluster:
        for broker in range(3):
            cluster.reconfigure(broker, store=etcd.settings("/demo"))
        with start_load(cluster.start_all()) as load:
            load.wait_for_progress()
            etcd.kill(0)
            cluster.kill(0)
            wait_until(lambda: 0 not in cluster.status(1).live_brokers, "a failover")
            load.wait_for_progress()
            cluster.start_all().wait_in_sync()
            load.check()
        assert not cluster.store_file.exists()
