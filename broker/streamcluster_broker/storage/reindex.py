"""Makes the index of transactions again from the log. It blocks, and works on copies."""

import logging
from collections.abc import Callable

from streamcluster_broker.storage.checker import Checker
from streamcluster_broker.storage.outcomes import Outcomes
from streamcluster_broker.storage.scan import BadBlockError
from streamcluster_broker.storage.segment import Segment
from streamcluster_broker.storage.transactions import TransactionTable

logger = logging.getLogger(__name__)


def replay_transactions(
    checker: Checker,
    segments: list[Segment],
    on_damage: Callable[[BadBlockError], None],
    goes_on: Callable[[int], bool] = lambda _offset: True,
) -> TransactionTable:
    """Read the log from its start, for as long as `goes_on` says so of each batch's offset."""
    logger.warning("%s: the index of transactions is damaged, and is made again", checker.folder)
    table = TransactionTable([], Outcomes())
    for segment in segments:
        checker.load_index(segment)
        start = 0
        while start < segment.size:
            try:
                for info, _ in checker.batches(segment, start, segment.size):
                    if not goes_on(info.base_offset):
                        return table
                    if info.is_transactional:
                        table.record(info, info.base_offset)
                        table.spill_if_crowded(checker.files, checker.folder)
                break
            except BadBlockError as found:
                on_damage(found)
                start = found.positions[1]
    return table
