"""What the tables call the loads and their figures. A row in the docs is found by its name."""

PRODUCE = {acks: f"`perf-test`, produce, acks={acks}" for acks in ("1", "all")}
CONSUME = {acks: f"`perf-test`, consume, acks={acks}" for acks in ("1", "all")}
FIRST_READ = {acks: f"`perf-test`, first read, acks={acks}" for acks in ("1", "all")}
KEYED = "`omb-100k` with keys"
COLUMNAR = "Columnar, flat out"
HIGHEST = "acks=all, flat out"
LATENCY = "acks=all, half load"
FLUSH = "`flush.messages=1`, flat out"
FLUSH_LATENCY = "`flush.messages=1`, half load"
START = "Start"
KILLED = "Leader killed"
FROZEN = "Leader frozen"
WITH_OUR_TIMEOUTS = {fault: f"{fault}, Kafka with our timeouts" for fault in (KILLED, FROZEN)}

PER_CPU = "records per broker CPU-second"
RATE = "records/s"
BATCH = "records per batch"
STORED = "MB/s flushed, all replicas"
DISK = "MB/s of a plain write and flush"
P50, P99, P999 = (f"end-to-end {each}, ms" for each in ("p50", "p99", "p99.9"))
COMPILER = "JIT compiler, % of process CPU (not counted)"
MEMORY = "largest broker, MiB"
FIRST_WRITE = "seconds to the first acknowledged write"
GAP = "gap in writes, s"
CALM_GAP = "gap before the fault, s"
