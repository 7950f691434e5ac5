"""The random histories of `test_model`, with transactions, lost checkpoints and a lost index."""

from typing import NamedTuple

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from streamcluster_broker.storage.layout import CHECKPOINT
from streamcluster_broker.storage.outcomes import OutcomesDamagedError
from streamcluster_wire.batch import read_header
from streamcluster_wire.records import read_records
from tests.storage import test_model
from tests.storage.rig import batch, files_of
from tests.storage.test_model import PICK, LogMachine
from tests.storage.transactions import abort, commit, data, read_committed, shrink_index

PRODUCERS = (0, 1, 2)
OPEN = 1 << 62


class Transaction(NamedTuple):
    batches: list
    marker: int = OPEN
    committed: bool = False


class TransactionMachine(LogMachine):
    # As in Kafka, a search by time finds markers too, which that rule does not expect.
    find_by_time = None

    def __init__(self):
        super().__init__()
        self.patch = pytest.MonkeyPatch()
        shrink_index(self.patch)
        # Below this offset the log may have forgotten what retention took.
        self.rescanned_from = 0

    def teardown(self):
        self.patch.undo()
        super().teardown()

    @initialize(segment_bytes=st.sampled_from([500, 60_000]), compact=st.booleans())
    def open(self, segment_bytes, compact):
        super().open(segment_bytes, compact)

    def infos_of(self, producer):
        return [read_header(each) for each in self.batches_of(producer)]

    def state_of(self, producer) -> tuple[int, int, int]:
        """Its epoch, its next sequence and its coordinator's epoch."""
        infos = self.infos_of(producer)
        epoch = infos[-1].producer_epoch if infos else 0
        spans = [i.offset_span for i in infos if i.producer_epoch == epoch and not i.is_control]
        return epoch, sum(spans), max((info.coordinator_epoch for info in infos), default=-1)

    def build(self, count, size, producer, time):
        if time % 11 == 10:
            return batch(count, size, key=b"%d" % (time % 3))
        producer += 1
        epoch, sequence, coordinator = self.state_of(producer)
        if time % 2:
            marker = commit if time % 3 else abort
            return marker(producer, epoch + (count == 2), max(coordinator, 0) + (count == 3))
        return data(producer, sequence, epoch, count, size, key=b"%d" % (time % 3))

    def transactions(self) -> list[Transaction]:
        found, running = [], {}
        for info in map(read_header, self.model):
            if not info.is_transactional:
                found.append(Transaction([info], info.base_offset, committed=True))
            elif not info.is_control:
                running.setdefault(info.producer_id, []).append(info)
            elif info.producer_id in running:
                batches = running.pop(info.producer_id)
                found.append(Transaction(batches, info.base_offset, info.is_commit))
        return found + [Transaction(batches) for batches in running.values()]

    @rule(seed=PICK, count=st.integers(4, 16))
    def run_short_transactions(self, seed, count):
        shapes = [(1, 1, 1, 0)]  # a long one around them
        for number in range(seed, seed + count):
            producer = number % 2 - 1
            shapes += [(1, 1, producer, 0), (1 + number % 3, 1, producer, 1 + 2 * (number % 4))]
        shapes += [(1, 1, 1, 3)] * (seed % 2)
        self.lead(shapes, new_epoch=False, commit=True)
        self.log.request_checkpoint()
        self.rig.runtime.run_ready()

    @precondition(lambda self: not self.compact)
    @rule()
    def lose_the_checkpoint(self):
        self.rig.runtime.run_ready()
        self.rig.stop()
        self.rig.disk.sync_folder(self.log.folder)
        if self.log.size and files_of(self.log, CHECKPOINT):
            self.rig.disk.remove(f"{self.log.folder}/{CHECKPOINT}")
            self.rescanned_from = self.log.segments[0].base_offset
        self.log = self.rig.open(**self.config)

    @rule(pick=PICK)
    def lose_part_of_the_index(self, pick):
        if paths := files_of(self.log, ".txn"):
            self.rig.disk.remove(str(paths[pick % len(paths)]))
            self.rescanned_from = OPEN

    @rule(first=PICK, max_bytes=st.sampled_from([1, 400, 1 << 20]))
    def read_what_is_committed(self, first, max_bytes):
        self.rig.runtime.run_ready()
        log = self.log
        offset = self.pick(first, log.start_offset, self.end) if first % 2 else log.start_offset
        try:
            seen = read_committed(self.rig, log, offset, max_bytes)
        except OutcomesDamagedError:
            assert self.rescanned_from == OPEN
            seen = read_committed(self.rig, log, offset, max_bytes)
        committed = [i for each in self.transactions() if each.committed for i in each.batches]
        wanted = [i for i in committed if offset <= i.last_offset < log.last_stable_offset]
        if self.compact:
            assert set(seen) <= {info.base_offset for info in wanted}
            assert self.last_of_each_key(seen) == self.last_of_each_key(
                i.base_offset for i in wanted
            )
        else:
            assert seen == sorted(info.base_offset for info in wanted)

    def last_of_each_key(self, offsets) -> dict:
        keys = {each.offset: each.key for each in read_records(b"".join(self.model))}
        return {keys[offset]: offset for offset in sorted(offsets)}

    @precondition(lambda self: self.compact)
    @rule(seconds=st.sampled_from([0, 4, 40]))
    def copy_to_a_new_follower(self, seconds):
        rig, log = self.rig, self.log
        rig.runtime.advance(seconds)
        self.holds_the_model()
        follower = rig.open(1, compact=True)
        rig.call(follower.restart_at, log.start_offset)
        follower.append_replicated(memoryview(rig.read_all(log)))
        follower.high_watermark = log.high_watermark
        assert follower.transactions.open == log.transactions.open
        assert sorted(follower.producers.describe()) == sorted(log.producers.describe())
        stable = log.last_stable_offset
        copied = [offset for offset in read_committed(rig, follower, 0) if offset < stable]
        assert copied == read_committed(rig, log, 0)
        rig.manager.delete(follower)
        rig.runtime.run_ready()

    @rule()
    def holds_the_model(self):
        if not self.compact:
            super().holds_the_model()
        self.read_what_is_committed(0, 1 << 20)

    @invariant()
    def knows_how_far_it_is_stable(self):
        log = self.log
        watermark, start, stable = log.high_watermark, log.start_offset, log.last_stable_offset
        unsettled = [each.batches for each in self.transactions() if each.marker >= watermark]
        exact = max(min([watermark, *(batches[0].base_offset for batches in unsettled)]), start)
        kept = [i.base_offset for batches in unsettled for i in batches if i.last_offset >= start]
        assert start <= stable <= max(min([watermark, *kept]), start)
        files = log.transactions.files
        if not files or files[-1].last_marker < watermark:
            assert stable == exact or (stable > exact and self.rescanned_from)

    @invariant()
    def knows_its_producers(self):
        known = {state.producer_id: state for state in self.log.producers.describe()}
        first_kept = self.log.segments[0].base_offset
        for producer in PRODUCERS:
            infos = self.infos_of(producer)
            if not infos:
                assert producer not in known
            elif infos[0].base_offset >= first_kept:
                epoch, sequence, coordinator = self.state_of(producer)
                running = (each.batches[0] for each in self.transactions() if each.marker == OPEN)
                first = next((i.base_offset for i in running if i.producer_id == producer), -1)
                last = infos[-1].max_timestamp
                assert known[producer] == (producer, epoch, sequence - 1, last, coordinator, first)
                sent = [i for i in infos if i.producer_epoch == epoch and not i.is_control]
                for info in sent[-5:]:
                    assert self.log.producers.check(info) == info.base_offset
                assert self.log.producers.check(read_header(data(producer, sequence, epoch))) == -1


TestTransactions = TransactionMachine.TestCase
# Shrinking a failure would take minutes.
TestTransactions.settings = settings(
    test_model.TestLog.settings, max_examples=20, phases=[Phase.generate]
)
