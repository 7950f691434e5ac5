"""Bugs to plant in the broker, which show that the simulator's checks can fail."""

from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple

from tests.harness.uncompiled import FOLDER, pass_over_kernels


class Bug(NamedTuple):
    module: str
    right: str
    wrong: str


BUGS = {
    "ack-before-replication": Bug(
        "replication.leader",
        "if offset <= self.log.high_watermark:",
        "if offset <= self.log.end_offset:",
    ),
    "truncation-by-high-watermark": Bug(
        "replication.replica",
        "        elif will_lead:\n",
        "        elif not will_lead and log.high_watermark < log.end_offset:\n"
        "            self.cut(log.high_watermark, partial(log.truncate, log.high_watermark))\n"
        "        elif will_lead:\n",
    ),
    "no-epoch-check": Bug(
        "replication.leader",
        "(epoch != request.last_epoch or epoch_end < request.end_offset)",
        "log.end_offset < request.end_offset",
    ),
    "wiped-broker-left-in-isr": Bug(
        "metadata.broker_changes",
        "        if before:\n",
        "        if before and before.disk_id == broker.disk_id:\n",
    ),
    "no-deduplication": Bug("replication.leader", "if first_copy >= 0:", "if False:"),
    "commit-below-minimum-isr": Bug(
        "replication.leader",
        "if watermark <= log.high_watermark or not self.has_min_isr:",
        "if watermark <= log.high_watermark:",
    ),
    "move-ends-before-target-is-in-sync": Bug(
        "metadata.moves", "else len(partition.target))", "else 1)"
    ),
    "crash-taken-for-clean-stop": Bug("metadata.broker_changes", "Loss.UNFLUSHED", "Loss.NOTHING"),
}
# Only the seeds that have transactions can find these.
TRANSACTION_BUGS = {
    "no-verification": Bug(
        "replication.verifier",
        "error = _VERDICTS.get(code, ErrorCode.COORDINATOR_NOT_AVAILABLE)",
        "error = _VERDICTS.get(code * transaction.add, ErrorCode.COORDINATOR_NOT_AVAILABLE)",
    ),
    "markers-not-resent-after-failover": Bug(
        "transactions.ledger",
        "if transaction.is_prepared:",
        "if False:",
    ),
    "stable-offset-ignores-open-transactions": Bug(
        "storage.transactions", "if self.open else high_watermark", "if False else high_watermark"
    ),
    "aborted-offsets-count": Bug("groups.pending", "if commit and value is", "if value is"),
    "timeouts-abort-nothing": Bug("transactions.partition", "if self.ledger.open:", "if False:"),
}
# And only those with a compacted topic these.
COMPACTION_BUGS = {
    "follower-misses-a-tombstone": Bug(
        "replication.leader", "purged.strands(request.purged, shared_end)", "False"
    ),
    "aborted-record-supersedes": Bug(
        "storage.compaction", "if info.is_control or self._is_aborted(info):", "if info.is_control:"
    ),
    "marker-goes-before-its-records": Bug(
        "storage.compaction", "if info.producer_id in rules.unended:", "if False:"
    ),
}
BUGS |= TRANSACTION_BUGS | COMPACTION_BUGS


def plant(name: str) -> None:
    """Call this before the broker is imported. No file is changed."""
    bug = BUGS[name]
    path = FOLDER / f"{bug.module.replace('.', '/')}.py"
    source = path.read_text()
    assert source.count(bug.right) == 1, f"{name} no longer fits {path}"

    class Loader(SourceFileLoader):
        def get_code(self, module):
            if Path(self.path) != path:
                return super().get_code(module)
            return compile(source.replace(bug.right, bug.wrong), path, "exec")

    pass_over_kernels(Loader)
