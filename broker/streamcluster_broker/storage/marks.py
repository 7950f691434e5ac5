# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
"""The offsets that bound a log. They stand apart so that other kernels can read them directly."""

from streamcluster_broker.storage.transactions import TransactionTable


class Marks:
    def __init__(self) -> None:
        self.start_offset = self.high_watermark = self.flushed_offset = self.end_offset = 0
        self.transactions: TransactionTable

    @property
    def last_stable_offset(self) -> int:
        table, watermark = self.transactions, self.high_watermark
        if watermark > table.last_marker and not table.open:
            return watermark
        return max(table.stable_offset(watermark), self.start_offset)
