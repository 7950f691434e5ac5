"""What every store must do. Subclass this, and give the subclass a `connect` fixture.

`connect()` returns a new client of one register, which nobody has written when the test starts.
"""

import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from streamcluster_broker.store.base import Store

Connect = Callable[[], Store]


class StoreContract:
    def test_a_new_register_is_empty_and_has_a_version(self, connect: Connect) -> None:
        stored = connect().read()
        assert stored.value == b""
        assert stored.version

    def test_a_swap_is_seen_by_another_client(self, connect: Connect) -> None:
        store = connect()
        value = bytes(range(256))
        version = store.swap(store.read().version, value)
        assert connect().read() == (value, version)

    def test_a_stale_version_changes_nothing(self, connect: Connect) -> None:
        store = connect()
        unwritten = store.read().version
        first = store.swap(unwritten, b"first")
        assert first
        second = store.swap(first, b"second")
        assert store.swap(unwritten, b"late") is None
        assert store.swap(first, b"late") is None
        assert store.read() == (b"second", second)

    def test_an_empty_version_never_overwrites(self, connect: Connect) -> None:
        store = connect()
        version = store.swap(store.read().version, b"kept")
        assert store.swap("", b"blind") is None
        assert store.swap("0", b"blind") is None
        assert store.read() == (b"kept", version)

    def test_writing_the_same_bytes_still_fences(self, connect: Connect) -> None:
        store = connect()
        first = store.swap(store.read().version, b"same")
        assert first
        assert store.swap(first, b"same") not in (None, first)
        assert store.swap(first, b"late") is None

    def test_a_large_value_comes_back_whole(self, connect: Connect) -> None:
        store = connect()
        value = random.Random(1).randbytes(900 * 1024)
        assert store.swap(store.read().version, value)
        assert store.read().value == value

    def test_each_race_has_one_winner(self, connect: Connect) -> None:
        stores = [connect() for _ in range(4)]
        start = Barrier(len(stores))

        def race(racer: int, version: str) -> str | None:
            start.wait()
            return stores[racer].swap(version, b"racer %d" % racer)

        with ThreadPoolExecutor(len(stores)) as pool:
            for _ in range(5):
                versions = [stores[0].read().version] * len(stores)
                results = list(pool.map(race, range(len(stores)), versions))
                winners = [(b"racer %d" % racer, won) for racer, won in enumerate(results) if won]
                assert winners == [stores[0].read()]
