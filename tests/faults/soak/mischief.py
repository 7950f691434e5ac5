"""The kinds of fault that a soak mixes. Each leaves only dead brokers to be started again."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from streamcluster_broker.metadata.state import broker_of
from streamcluster_wire.batch import check_crc
from tests.faults import damage
from tests.faults.rig import BROKERS, Rig, others
from tests.harness.cluster import wait_until
from tests.harness.load import Load
from tests.harness.replicas import PARTITIONS, segments, stored_log
from tests.harness.requests import fetch_request


class Mischief:
    def __init__(
        self, rig: Rig, loads: list[Load], chance: random.Random, store_away_seconds: float
    ) -> None:
        self._rig = rig
        self._loads = loads
        self._chance = chance
        self._store_away_seconds = store_away_seconds

    def kill(self, victim: int) -> None:
        self._rig.kill(victim)
        self._linger()

    def kill_all(self, _victim: int) -> None:
        self._rig.pause(*BROKERS)
        for broker in BROKERS:
            self._rig.kill(broker)

    def sigterm(self, victim: int) -> None:
        assert self._rig.stop(victim) == 0, f"broker {victim} did not stop cleanly"
        self._linger()

    def pause(self, victim: int) -> None:
        self._rig.pause(victim)
        self._linger()
        self._rig.resume(victim)

    def partition(self, victim: int) -> None:
        self._rig.network.cut(victim, self._one_or_both_peers(victim))
        self._linger()
        self._rig.network.heal()

    def one_way_partition(self, victim: int) -> None:
        peers = self._one_or_both_peers(victim)
        if self._chance.random() < 0.5:
            self._rig.network.deafen(victim, peers)
        else:
            for peer in peers:
                self._rig.network.deafen(peer, [victim])
        self._linger()
        self._rig.network.heal()

    def power_cut(self, victim: int) -> None:
        self._rig.cut_power(victim)
        self._linger()

    def wipe(self, victim: int) -> None:
        self._rig.wipe(victim)
        self._linger()

    def flipped_bit(self, victim: int) -> None:
        self._damage(victim, damage.flip_bit_in_a_value)

    def cut_file(self, victim: int) -> None:
        self._damage(victim, damage.cut_file)

    def full_disk(self, victim: int) -> None:
        with self._rig.disks[victim].filled():
            self._linger()

    def store_away(self, _victim: int) -> None:
        """The first time for long. Traffic must go on throughout."""
        until = time.monotonic() + self._store_away_seconds
        self._store_away_seconds = self._chance.uniform(3, 12)
        with self._rig.store_locked():
            while time.monotonic() < until:
                for load in self._loads:
                    load.wait_for_progress(PARTITIONS)

    def kill_without_store(self, victim: int) -> None:
        with self._rig.store_locked():
            self._rig.kill(victim)
            self._linger()

    def _linger(self) -> None:
        """Less than the session timeout, more, or more than a follower may lag."""
        shortest, longest = self._chance.choices([(0, 1.5), (2, 5), (8, 13)], [3, 6, 1])[0]
        time.sleep(self._chance.uniform(shortest, longest))

    def _one_or_both_peers(self, victim: int) -> list[int]:
        return self._chance.sample(others(victim), self._chance.randint(1, 2))

    def _damage(self, victim: int, harm: Callable[..., None]) -> None:
        """In a log that the victim leads once it is back, so that a reader comes upon it."""
        rig, topic = self._rig, self._chance.choice(self._loads).topic
        known = rig.register().topics[topic]
        preferred = [
            i for i, p in enumerate(known.partitions) if broker_of(p.replicas[0]) == victim
        ]
        partition = self._chance.choice(preferred)
        self.sigterm(victim)
        sound = stored_log(rig, victim, known.id, partition)
        files = [f for f in segments(rig, victim, known.id, partition) if f.stat().st_size > 2000]
        # One draw however many there are, so that the seed alone decides the later faults.
        file = files[int(self._chance.random() * len(files))]
        harm(file, int(file.stat().st_size * self._chance.uniform(0.1, 0.8)))
        assert stored_log(rig, victim, known.id, partition) != sound
        rig.start(victim)

        def is_mended() -> bool:
            with suppress(ConnectionError):
                self._read_through(topic, known.id, partition)
            return stored_log(rig, victim, known.id, partition).startswith(sound)

        wait_until(is_mended, f"broker {victim} to mend {topic}-{partition}")

    def _read_through(self, topic: str, topic_id: bytes, partition: int) -> None:
        """As a new consumer would. Reading a batch checks its CRC."""
        offset = 0
        with self._rig.connect(self._rig.leader(topic, partition)) as client:
            while True:
                reply = client.call(fetch_request(topic, topic_id, {partition: offset}))
                data = reply.responses[0].partitions[0]
                if data.error_code or not data.records:
                    return
                position = 0
                while position < len(data.records):
                    batch = check_crc(data.records, position)
                    offset, position = batch.last_offset + 1, position + batch.size
                if offset >= data.high_watermark:
                    return


class Kind(NamedTuple):
    inflict: Callable[[Mischief, int], None]
    # Given the victim, the brokers whose processes it ends.
    ends: Callable[[int], set[int]]


def _none(_victim: int) -> set[int]:
    return set()


def _victim(victim: int) -> set[int]:
    return {victim}


def _all(_victim: int) -> set[int]:
    return set(BROKERS)


KINDS = {
    "kill": Kind(Mischief.kill, _victim),
    "kill-all": Kind(Mischief.kill_all, _all),
    "sigterm": Kind(Mischief.sigterm, _victim),
    "pause": Kind(Mischief.pause, _none),
    "partition": Kind(Mischief.partition, _none),
    "one-way-partition": Kind(Mischief.one_way_partition, _none),
    "power-cut": Kind(Mischief.power_cut, _victim),
    "wipe": Kind(Mischief.wipe, _victim),
    "flipped-bit": Kind(Mischief.flipped_bit, _victim),
    "cut-file": Kind(Mischief.cut_file, _victim),
    "full-disk": Kind(Mischief.full_disk, _none),
    "store-away": Kind(Mischief.store_away, _none),
    "kill-without-store": Kind(Mischief.kill_without_store, _victim),
}
