import subprocess
import sys

import pytest

from streamcluster_broker.store.base import StoreUnavailableError
from streamcluster_broker.store.sqlite import SqliteStore
from tests.harness.store_contract import StoreContract

COUNT_TO_TWENTY = """
import sys
from streamcluster_broker.store.base import StoreUnavailableError
from streamcluster_broker.store.sqlite import SqliteStore

store, mark = SqliteStore(sys.argv[1]), sys.argv[2].encode()
while True:
    try:
        value, version = store.read()
        if value.count(mark) == 20:
            break
        store.swap(version, value + mark)
    except StoreUnavailableError:
        pass
"""


class TestSqliteStore(StoreContract):
    @pytest.fixture
    def connect(self, tmp_path):
        return lambda: SqliteStore(tmp_path / "new folder" / "register.db")


def test_processes_lose_no_update(tmp_path):
    path = tmp_path / "register.db"
    writers = [subprocess.Popen([sys.executable, "-c", COUNT_TO_TWENTY, path, m]) for m in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert bytes(sorted(SqliteStore(path).read().value)) == b"a" * 20 + b"b" * 20 + b"c" * 20


def test_a_replaced_file_never_repeats_a_version(tmp_path):
    store = SqliteStore(tmp_path / "register.db")
    old = store.swap(store.read().version, b"old")
    (tmp_path / "register.db").unlink()
    assert store.swap(old, b"late") is None
    assert store.swap(store.read().version, b"new") not in (None, old)


def test_a_damaged_file_is_unavailable_and_left_alone(tmp_path):
    path = tmp_path / "register.db"
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(StoreUnavailableError, match=r"register\.db: file is not a database"):
        SqliteStore(path).swap("0", b"value")
    assert path.read_bytes() == b"not a database" * 100
