"""This build reads what every earlier format holds, and refuses a later one."""

import json
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from streamcluster_broker.metadata.encoding import decode_state, encode_state
from streamcluster_broker.metadata.state import FORMAT
from streamcluster_broker.storage.files import OsFileSystem
from streamcluster_broker.storage.folder import FORMAT_VERSION, DataFolder
from streamcluster_broker.store.sqlite import SqliteStore
from streamcluster_wire.batch import read_header
from streamcluster_wire.records import build_batch
from tests.formats.contents import (
    CURRENT,
    FIXTURES,
    MANIFEST,
    Contents,
    list_offset,
    new_producer_id,
    produce,
    read_commits,
    read_topic,
)
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.fake_runtime import FakeRuntime

# However old a fixture is, nothing expires: records and producers do so only at a retention check.
AGELESS = {
    "log.cleaner.backoff.ms": 10**12,
    "log.retention.check.interval.ms": 10**12,
    "offsets.retention.minutes": 2**31 - 1,
}


@contextmanager
def unpacked(fixture: Path, path: Path) -> Iterator[tuple[LocalCluster, Contents]]:
    with tarfile.open(fixture) as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    contents = msgspec.json.decode(files.pop(MANIFEST), type=Contents)
    with LocalCluster(path, shards=contents.shards, config=AGELESS) as cluster:
        for name, data in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
        yield cluster, contents


@pytest.fixture
def stopped(tmp_path):
    with unpacked(CURRENT, tmp_path) as (cluster, _):
        yield cluster


def test_the_current_formats_have_a_fixture_with_something_of_everything(tmp_path):
    assert CURRENT.exists(), "run: python -m tests.formats.write_fixture"
    with unpacked(CURRENT, tmp_path) as (_, contents):
        for name in ("plain", "compacted"):
            topic = contents.topics[name]
            folder = tmp_path / "broker-0" / "logs" / f"{topic.id.hex()}-0"
            assert len(list(folder.glob("*.log"))) > 1
            assert len({record.leader_epoch for record in topic.partitions[0].records}) > 1
        compacted = contents.topics["compacted"].partitions[0]
        assert len(compacted.records) < compacted.end_offset
        assert None in [record.value for record in compacted.records]
        assert {read_header(sent.batch).compression for sent in contents.sent} == {0, 1, 2, 3, 4}
        folders = [open_folder(tmp_path / f"broker-{broker}") for broker in range(3)]
        for broker, folder in enumerate(folders):
            incarnation = decode_state(folder.load_metadata()).brokers[broker].incarnation
            assert (folder.clean_incarnation == incarnation) == (broker != 1)
            folder.close()


@pytest.mark.parametrize("fixture", sorted(FIXTURES.iterdir()), ids=lambda path: path.name)
def test_brokers_serve_all_that_a_fixture_holds(fixture, tmp_path):
    with unpacked(fixture, tmp_path) as (cluster, contents):
        cluster.start_all().wait_in_sync()
        assert cluster.metadata().cluster_id == contents.cluster_id
        for sent in contents.sent:
            assert produce(cluster, sent.topic, sent.partition, sent.batch) == sent.offset
        assert {name: read_topic(cluster, name) for name in contents.topics} == contents.topics
        assert {name: read_commits(cluster, name) for name in contents.groups} == contents.groups
        records = contents.topics["plain"].partitions[0].records
        last = records[-1]
        first = next(record for record in records if record.timestamp == last.timestamp)
        assert list_offset(cluster, "plain", 0, last.timestamp) == first.offset

        old_ids = {read_header(sent.batch).producer_id for sent in contents.sent}
        assert new_producer_id(cluster) not in old_ids
        batch = bytes(build_batch([(b"key", b"new")], last.timestamp))
        for name, topic in contents.topics.items():
            assert produce(cluster, name, 0, batch) == topic.partitions[0].end_offset
        # A replica that misread its files would be mended from a peer, and hide the fault.
        for broker in range(cluster.brokers):
            log = cluster.log(broker)
            assert not [sign for sign in ("damaged", "rebuilt", "cut at", "missing") if sign in log]


def open_folder(path: Path) -> DataFolder:
    return DataFolder.open(OsFileSystem(), path, FakeRuntime())


def newer(value: bytes) -> bytes:
    return encode_state(replace(decode_state(value), format=FORMAT + 1))


def files_in(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refusal(cluster: LocalCluster) -> str:
    """All that broker 0 says before it ends. It must leave its data as it is."""
    data = cluster.folder.path / "broker-0"
    before = files_in(data)
    cluster.start(0)
    wait_until(lambda: not cluster.running(), "the broker to end")
    assert files_in(data) == before
    [line] = cluster.log(0).splitlines()
    return line


def test_a_newer_data_folder_is_refused(stopped, tmp_path):
    identity = tmp_path / "broker-0" / "identity.json"
    identity.write_text(json.dumps({"format": FORMAT_VERSION + 1, "unheardOf": True}))
    assert refusal(stopped).endswith(
        f"has format {FORMAT_VERSION + 1}, but this broker reads only format {FORMAT_VERSION}"
    )


def test_a_newer_copy_of_the_metadata_is_refused(stopped, tmp_path):
    folder = open_folder(tmp_path / "broker-0")
    folder.save_metadata(newer(folder.load_metadata()))
    folder.close()
    line = refusal(stopped)
    assert "cannot read the metadata in" in line
    assert line.endswith(f"format {FORMAT + 1}, and this build reads formats up to {FORMAT}")


def test_a_newer_register_is_refused_and_left_alone(stopped):
    store = SqliteStore(stopped.store_file)
    assert store.swap(store.read().version, newer(store.read().value))
    before = store.read()
    for broker in range(stopped.brokers):
        stopped.start(broker)
    message = f"raised it to format {FORMAT + 1}, and this build reads formats up to {FORMAT}"
    wait_until(lambda: not stopped.running(), "the brokers to end")
    [line] = [line for line in stopped.log(0).splitlines() if message in line]
    assert "the register cannot be read" in line
    assert store.read() == before
