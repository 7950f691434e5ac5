"""Random histories against a list of batches, with jobs interleaved and crashes inside them."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from streamcluster_broker.runtime import Lane
from streamcluster_wire.batch import read_header
from streamcluster_wire.records import build_batch, read_records
from tests.storage.disk import Crash, FaultyDisk
from tests.storage.rig import NOW_MS, Rig, append, batch, files_of, headers, stamped

PICK = st.integers(0, 10_000)
SHAPES = st.lists(
    st.tuples(
        st.integers(1, 3),  # records
        st.sampled_from([0, 50, 50, 900, 25_000]),  # bytes in each; 0 for a tombstone
        st.integers(-1, 1),  # producer
        st.integers(0, 50),  # time, and key
    ),
    min_size=1,
    max_size=14,
)


def end_of(data: bytes) -> int:
    return read_header(data).last_offset + 1


def latest_values(records) -> dict:
    latest = {record.key: (record.offset, record.value) for record in records}
    return {key: found for key, found in latest.items() if found[1] is not None}


class LogMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.path = Path(tempfile.mkdtemp())
        self.rig = Rig(
            self.path, FaultyDisk(), max_open_files=2, retention_check_interval=2, cleaner_backoff=2
        )
        self.model: list[bytes] = []
        self.base = 0  # where the log ends if the model is empty
        self.durable = 0
        self.epoch = 0

    def teardown(self):
        self.rig.disk.kill_process()
        shutil.rmtree(self.path)

    @initialize(segment_bytes=st.sampled_from([500, 60_000, 400_000]), compact=st.booleans())
    def open(self, segment_bytes, compact):
        self.compact = compact
        self.config = {
            "segment_bytes": segment_bytes,
            "segment_ms": 30_000,
            "compact": compact,
            "retention_bytes": -1 if compact else 500_000,
            "delete_retention_ms": 3000,
            "min_cleanable_dirty_ratio": 0.01,
        }
        self.log = self.rig.open(**self.config)

    @property
    def end(self) -> int:
        return end_of(self.model[-1]) if self.model else self.base

    def pick(self, pick: int, low: int, high: int) -> int:
        return high - pick % (high - low + 1)

    def batches_of(self, producer: int) -> list[bytes]:
        return [data for data in self.model if read_header(data).producer_id == producer]

    def build(self, count, size, producer, time) -> bytearray:
        sequence = sum(read_header(data).offset_span for data in self.batches_of(producer))
        options = {"producer_id": producer, "producer_epoch": 0, "base_sequence": sequence}
        records = [(b"%d" % ((time + n) % 6), b"v" * size or None) for n in range(count)]
        return build_batch(records, NOW_MS + time, **(options if producer >= 0 else {}))

    @rule(shapes=SHAPES, new_epoch=st.booleans(), commit=st.booleans())
    def lead(self, shapes, new_epoch, commit):
        self.epoch += new_epoch
        for shape in shapes:
            self.model.append(append(self.log, self.build(*shape), self.epoch))
        if commit:
            self.log.high_watermark = self.end

    @rule(shapes=SHAPES, gap=st.integers(0, 3))
    def follow(self, shapes, gap):
        for shape in shapes:
            self.model.append(stamped(self.build(*shape), self.end + gap, self.epoch))
        self.log.append_replicated(memoryview(b"".join(self.model[-len(shapes) :])))

    @rule(pick=PICK)
    def commit(self, pick):
        ends = [end_of(data) for data in self.model] or [self.base]
        self.log.high_watermark = max(self.log.high_watermark, ends[-1 - pick % len(ends)])

    @precondition(lambda self: not self.compact)
    @rule(pick=PICK)
    def advance_start(self, pick):
        offset = self.pick(pick, self.log.start_offset, self.end)
        self.log.advance_start(offset)
        assert self.log.start_offset == min(offset, self.log.high_watermark)

    @rule()
    def sync(self):
        self.rig.call(self.log.sync)
        assert self.log.flushed_offset == self.end

    @rule(seconds=st.sampled_from([0.5, 2, 21]), paused=st.sets(st.sampled_from(list(Lane)[:4])))
    def wait(self, seconds, paused):
        self.rig.runtime.paused = paused
        self.rig.runtime.advance(seconds)
        self.rig.runtime.paused = set()

    @rule(lanes=st.lists(st.sampled_from([Lane.FLUSH, Lane.FILES, Lane.CLEAN]), max_size=8))
    def run_some_jobs(self, lanes):
        for lane in lanes:
            self.rig.runtime.run_callbacks()
            self.rig.runtime.run_job(lane)

    def cut_model(self, offset):
        self.model = [data for data in self.model if end_of(data) <= offset]

    def truncation_point(self, pick):
        # Compaction is sound only because committed records are not taken back.
        floor = self.log.high_watermark if self.compact else self.log.start_offset
        floor = min([end_of(data) for data in self.model if end_of(data) >= floor] or [floor])
        return self.pick(pick, floor, self.end) if floor <= self.end else self.end

    @rule(pick=PICK)
    def truncate(self, pick):
        offset = self.truncation_point(pick)
        if self.compact or self.log.size < 500_000:
            self.log.high_watermark = min(self.log.high_watermark, offset)
        self.rig.call(self.log.truncate, offset)
        self.cut_model(offset)
        self.durable = min(self.durable, self.end)

    @rule(ahead=st.integers(0, 20))
    def restart_at(self, ahead):
        self.base = self.durable = max(self.end + ahead - 10, 0)
        self.rig.call(self.log.restart_at, self.base)
        self.model = []
        assert (self.log.start_offset, self.log.size) == (self.base, 0)

    @rule(power_off=st.booleans())
    def stop_and_start(self, power_off):
        self.rig.runtime.run_ready()
        before = self.log.start_offset, self.log.high_watermark
        self.rig.call(self.rig.manager.close)
        assert not self.rig.disk.open_files
        self.rig.cut_power() if power_off else self.rig.start()
        self.log = self.rig.open(**self.config)
        if power_off:  # every record stays, but the last routine checkpoint need not
            assert self.log.high_watermark <= before[1]
            self.log.high_watermark = before[1]
        else:
            assert (self.log.start_offset, self.log.high_watermark) == before

    @rule(changes=st.integers(0, 40), power=st.booleans(), seed=PICK, cut=st.none() | PICK)
    def crash(self, changes, power, seed, cut):
        least = self.durable if power else self.end
        self.rig.disk.changes_until_crash = changes
        results = []
        with suppress(Crash):
            if cut is not None:
                offset = self.truncation_point(cut)
                ends = [end_of(data) for data in self.model if end_of(data) <= offset]
                least = min(least, max(ends, default=self.base))
                self.log.truncate(offset, results.append)
                self.rig.runtime.run_ready()
            if changes % 3:
                self.rig.runtime.advance(21)
        if results:
            self.cut_model(offset)
        watermark = self.log.high_watermark
        if power and seed % 2:  # die again while recovering
            self.rig.kill()
            self.rig.disk.changes_until_crash = seed % 5
            with suppress(Crash):
                self.rig.open(**self.config)
        self.rig.cut_power(seed) if power else self.rig.kill()
        self.log = self.rig.open(**self.config)
        assert least <= self.log.end_offset <= self.end
        assert self.log.high_watermark <= watermark or (cut is not None and not self.compact)
        self.cut_model(self.log.end_offset)
        self.durable = self.end
        assert len(files_of(self.log)) == len(self.log.segments)
        if self.compact:
            self.log.high_watermark = min(watermark, self.end)
        self.holds_the_model()

    @precondition(lambda self: not self.compact)
    @rule(
        first=PICK,
        last=PICK,
        max_bytes=st.sampled_from([1, 2000, 70_000, 1 << 30]),
        cold=st.booleans(),
    )
    def read(self, first, last, max_bytes, cold):
        self.rig.disk.cold = cold
        offset = self.pick(first, self.log.start_offset, self.end)
        wanted = [data for data in self.model if end_of(data) > offset]
        wanted = wanted[: self.pick(last, 0, len(wanted))]
        data, after = self.rig.read(
            self.log, offset, end_of(wanted[-1]) if wanted else offset, max_bytes
        )
        count = len(headers(data))
        assert data == b"".join(wanted[:count])
        assert bool(count) == bool(wanted)
        assert after == (end_of(wanted[count - 1]) if count else offset)
        assert count <= 1 or len(data) <= max_bytes

    @rule(time=st.integers(0, 51))
    def find_by_time(self, time):
        limit = self.log.high_watermark
        self.rig.runtime.run_ready()
        stored = read_records(self.rig.read_all(self.log))
        found = [
            (record.offset, record.timestamp, self.log.epoch_at(record.offset))
            for record in stored
            if self.log.start_offset <= record.offset < limit
        ]
        first = next((each for each in found if each[1] >= NOW_MS + time), None)
        assert self.rig.call(self.log.find_timestamp, NOW_MS + time, limit) == first
        newest = max(found, key=lambda each: each[1], default=None)
        assert self.rig.call(self.log.find_max_timestamp, limit) == newest

    @rule()
    def holds_the_model(self):
        self.rig.runtime.run_ready()
        stored = self.rig.read_all(self.log)
        live = [data for data in self.model if end_of(data) > self.log.start_offset]
        if not self.compact:
            assert stored == b"".join(live)
            return
        kept, written = read_records(stored), read_records(b"".join(live))
        values = {record.offset: (record.key, record.value) for record in written}
        assert all(values[record.offset] == (record.key, record.value) for record in kept)
        for limit in (self.log.high_watermark, self.end):
            below = [
                [each for each in records if each.offset < limit] for records in (kept, written)
            ]
            assert latest_values(below[0]) == latest_values(below[1])

    @invariant()
    def agrees_on_offsets_and_epochs(self):
        log = self.log
        assert log.start_offset <= log.high_watermark <= log.end_offset == self.end
        assert log.flushed_offset <= self.end
        assert (log.damaged_at, log.lost_tail) == (None, False)
        self.durable = max(self.durable, log.flushed_offset)
        infos = [read_header(data) for data in self.model]
        for info in infos:
            if info.last_offset >= log.start_offset:
                assert log.epoch_at(info.last_offset) == info.leader_epoch
                later = (
                    each.base_offset for each in infos if each.leader_epoch > info.leader_epoch
                )
                end = next(later, self.end)
                assert log.end_of_epoch(info.leader_epoch) == (info.leader_epoch, end)
        if not infos or self.end > log.start_offset:
            assert log.last_epoch == (infos[-1].leader_epoch if infos else -1)

    @precondition(lambda self: not self.compact)
    @invariant()
    def knows_its_producers(self):
        for producer in (0, 1):
            infos = [read_header(data) for data in self.batches_of(producer)]
            for info in infos[-5:]:
                if info.base_offset >= self.log.start_offset:
                    assert self.log.producers.check(info) == info.base_offset
            sequence = sum(info.offset_span for info in infos)
            following = batch(producer_id=producer, producer_epoch=0, base_sequence=sequence)
            assert self.log.producers.check(read_header(following)) == -1


TestLog = LogMachine.TestCase
TestLog.settings = settings(
    max_examples=60,
    stateful_step_count=40,
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
