"""Each workload from its warm-up to its last round."""

import signal
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from streamcluster_broker.config.broker import BrokerConfig
from tools.compare import faults, machine, names
from tools.compare.clusters import Clusters
from tools.compare.columnar import BULK, FLUSHED, LIVE, Columnar, Shape
from tools.compare.errors import CompareError
from tools.compare.keyed import Keyed
from tools.compare.options import Options
from tools.compare.perf_test import PerfTest
from tools.compare.report import Report, Sample
from tools.compare.rounds import Rounds, is_level, say
from tools.compare.search import highest_rate
from tools.compare.sides import KAFKA, OURS, TITLES, Side
from tools.compare.topics import create_topic, wait_until_serving
from tools.compare.workload import RATE_MISSED, Measurement, Workload

_COLD_PASS_SECONDS, _WARM_PASS_SECONDS = 8.0, 4.0
_PASSES_ONCE_WARM = 3
_KEYED_WARM_RATE = 10_000
_TRIALS, _TRIAL_SECONDS = 5, 4
# A short trial forgives a backlog that a whole round does not.
_SHARE_OF_TRIAL = 0.9
_EASINGS, _EASED_SHARE = 2, 0.75
_DISK_PROBE_SECONDS = 2
_TIMEOUTS = ["broker.session.timeout.ms", "broker.heartbeat.interval.ms", "replica.lag.time.max.ms"]
# In this order, since a frozen broker can come back and a killed one is left dead.
_FAULTS = {names.FROZEN: signal.SIGSTOP, names.KILLED: signal.SIGKILL}


@dataclass
class Comparison:
    options: Options
    clusters: Clusters
    report: Report
    scratch: Path
    disk_bytes: int

    def keyed(self) -> None:
        fixed = self.options.rate
        with Keyed(fixed or _KEYED_WARM_RATE, self.scratch / "generator.log") as load:
            self._warm(load)
            if fixed or self.options.quick:
                self._measure(load, self.options.seconds)
                return
            rate = highest_rate(partial(self._all_hold, load), 2 * _KEYED_WARM_RATE, _TRIALS)
            if rate is None:
                raise CompareError("no keyed rate that was tried was held by both sides")
            load.rate = int(round(rate * _SHARE_OF_TRIAL, -2))
            for _ in range(_EASINGS):
                if self._measure_while_held(load):
                    return
                self.report.notes.append(f"A side did not hold {load.rate:,} keyed records/s.")
                load.rate = int(round(load.rate * _EASED_SHARE, -2))
            self._measure(load, self.options.seconds)

    def perf_test(self, acks: str) -> None:
        load = PerfTest(acks, self.disk_bytes)
        self._warm(load)
        self._measure(load, self.options.seconds)
        self._note_if_cut_short(load.was_cut_short, names.PRODUCE[acks])

    def columnar(self) -> None:
        load = Columnar(names.COLUMNAR, BULK, self.disk_bytes)
        self._warm(load)
        self._measure(load, self.options.seconds)
        self._note_if_cut_short(load.was_cut_short, names.COLUMNAR)
        if not self.options.quick:
            disk = machine.disk_bytes_per_second(self.scratch, _DISK_PROBE_SECONDS) / 1e6
            for side in self.options.sides:
                self.report.samples.append(Sample(names.COLUMNAR, names.DISK, side, disk))

    def latency(self) -> None:
        rate = self.options.paced_rate
        if not rate:
            flat_out = Columnar(names.HIGHEST, LIVE, self.disk_bytes)
            passes = self._warm(flat_out, least_passes=1)[self._pacemaker]
            rate = round(max(done.records_per_second for (done,) in passes) / 2)
        self._paced(names.LATENCY, LIVE, rate, self.options.seconds)

    def flush(self) -> None:
        """Each round's time is shared between the two loads."""
        seconds = self.options.seconds / 2
        load = Columnar(names.FLUSH, FLUSHED, self.disk_bytes)
        self._warm(load)
        self._measure(load, seconds)
        self._note_if_cut_short(load.was_cut_short, names.FLUSH)
        if not (rates := self.report.rows()[names.FLUSH, names.RATE][self._pacemaker]):
            raise CompareError(f"{self._pacemaker} has no valid round to take half the rate of")
        rate = self.options.paced_rate or round(statistics.median(rates) / 2)
        self._paced(names.FLUSH_LATENCY, FLUSHED, rate, seconds)

    def start(self) -> None:
        if any(sample.phase == names.START for sample in self.report.samples):
            return  # the failover rounds have timed their clusters' starts
        self.clusters.close()
        for _ in range(self.options.rounds):
            for name in self.options.sides:
                with self.clusters.new(name) as side:
                    self._time_start(side)

    def failover(self) -> None:
        self.clusters.close()
        defaults = BrokerConfig()
        our_timeouts = {name: getattr(defaults, name.replace(".", "_")) for name in _TIMEOUTS}
        for number in range(self.options.rounds):
            # As for a broker that fails by chance: one time in three it is the controller.
            of_controller = number % 3 == 0
            for name in self.options.sides:
                self._fail_leaders(name, None, of_controller)
            if KAFKA in self.options.sides:
                self._fail_leaders(KAFKA, our_timeouts, of_controller)

    def _time_start(self, side: Side) -> None:
        seconds = faults.seconds_to_first_write(side)
        self._record(Sample(names.START, names.FIRST_WRITE, side.name, seconds))

    def _fail_leaders(
        self, name: str, kafka_config: dict[str, object] | None, of_controller: bool
    ) -> None:
        with self.clusters.new(name, kafka_config) as side:
            if not kafka_config:
                self._time_start(side)
            wait_until_serving(side)
            for phase, fault in _FAULTS.items():
                topic = create_topic(side, faults.PARTITIONS)
                gaps = faults.gaps_around(side, topic, fault, of_controller=of_controller)
                tuned = names.WITH_OUR_TIMEOUTS[phase]
                shown_in = tuned if kafka_config else phase
                self._record(Sample(shown_in, names.GAP, name, gaps.after))
                self.report.samples.append(Sample(shown_in, names.CALM_GAP, name, gaps.before))
                if name == OURS and KAFKA in self.options.sides:
                    self.report.samples.append(Sample(tuned, names.GAP, name, gaps.after))

    @property
    def _pacemaker(self) -> str:
        """The side whose highest rate is halved."""
        return KAFKA if KAFKA in self.options.sides else OURS

    def _paced(self, phase: str, shape: Shape, rate: int, seconds: float) -> None:
        load = Columnar(phase, shape, self.disk_bytes, max(rate, 1))
        if self.options.warm_passes:
            # Small requests take other paths through the JVM than the flat-out load did.
            for side in self.clusters.shared():
                if side.is_jvm:
                    self._rounds(load).warm(side, 1, min(seconds, _WARM_PASS_SECONDS))
        self._measure(load, seconds)
        self.report.notes += [
            f"{phase}: the generator ran or waited for a CPU 90% of the time, on {TITLES[side]}."
            for side in sorted(load.generator_bound)
        ]

    def _rounds(self, load: Workload) -> Rounds:
        return Rounds(load, self.clusters.shared())

    def _warm(self, load: Workload, least_passes: int = 0) -> dict[str, list[list[Measurement]]]:
        most, seconds = self.options.warm_passes, _COLD_PASS_SECONDS
        if self.clusters.is_warm or self.options.quick:
            most, seconds = min(most, _PASSES_ONCE_WARM), _WARM_PASS_SECONDS
        most, seconds = max(most, least_passes), min(seconds, self.options.seconds)
        passes = {}
        for side in self.clusters.shared():
            # A columnar pass begins with a second of its own, which is all that we need.
            if isinstance(load, Columnar) and side.name != self._pacemaker:
                continue
            done = passes[side.name] = self._rounds(load).warm(side, most, seconds)
            if side.is_jvm and done and not is_level(done):
                self.report.notes.append(
                    f"{done[0][0].phase}: {TITLES[side.name]} was not seen to level off."
                )
        self.clusters.is_warm = True
        return passes

    def _measure(self, load: Workload, seconds: float) -> None:
        self.report.entries.extend(self._rounds(load).measure(self.options.rounds, seconds))

    def _all_hold(self, load: Keyed, rate: int) -> bool:
        load.rate = rate
        seconds = min(self.options.seconds, _TRIAL_SECONDS)
        return not any(
            self._rounds(load).run(side, f"{rate:,}?", seconds)[0].void
            for side in reversed(self.clusters.shared())
        )

    def _measure_while_held(self, load: Keyed) -> bool:
        """Keeps nothing if a side misses the rate twice in a round."""
        entries, missed = [], set()
        for entry in self._rounds(load).measure(self.options.rounds, self.options.seconds):
            entries.append(entry)
            if entry.measurement.fault == RATE_MISSED:
                if (entry.side, entry.round) in missed:
                    return False
                missed.add((entry.side, entry.round))
        self.report.entries += entries
        return True

    def _note_if_cut_short(self, was_cut_short: bool, phase: str) -> None:
        if was_cut_short:
            self.report.notes.append(
                f"{phase}: a pass ended early, at {self.disk_bytes / 1e9:.3g} GB."
            )

    def _record(self, sample: Sample) -> None:
        self.report.samples.append(sample)
        say(f"{sample.side:<13} {sample.phase}: {sample.figure}: {sample.value:.3f}")


# The keyed load is first, because its many small requests warm the JVM far sooner than large ones.
LOADS: dict[str, Callable[[Comparison], None]] = {
    "omb-keyed": Comparison.keyed,
    "perf-test": partial(Comparison.perf_test, acks="1"),
    "perf-test-all": partial(Comparison.perf_test, acks="all"),
    "latency": Comparison.latency,
    "flush": Comparison.flush,
    "columnar": Comparison.columnar,
}
WORKLOADS = LOADS | {"failover": Comparison.failover, "start": Comparison.start}
