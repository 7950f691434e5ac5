import numpy as np

from streamcluster_bench.measure.ledger import Ledger


def acknowledged(count: int, producers: int = 1) -> Ledger:
    ledger = Ledger(producers)
    ledger.send(np.arange(count))
    ledger.acknowledge(np.arange(count))
    return ledger


def read(ledger: Ledger, numbers, first_offset=0, partition="a", unread_from=0) -> list[int]:
    """Returns those that were new."""
    offsets, due = np.arange(first_offset, first_offset + len(numbers)), np.array(numbers)
    return due[: ledger.receive(partition, offsets, unread_from, np.array(numbers), due)].tolist()


def faults(ledger: Ledger) -> dict[str, int]:
    counts = {name: getattr(ledger, name) for name in ("duplicated", "reordered", "redelivered")}
    counts |= {"lost": ledger.missing, "failed": ledger.sent - ledger.acknowledged}
    return {name: count for name, count in counts.items() if count}


def test_a_clean_run_has_no_faults():
    ledger = acknowledged(5)
    read(ledger, [0, 2, 4])
    read(ledger, [1, 3], partition="b")
    assert faults(ledger) == {}
    assert ledger.received == 5


def test_a_duplicate_does_not_hide_a_loss():
    ledger = acknowledged(3)
    assert read(ledger, [0, 0, 2]) == [0, 2]
    assert faults(ledger) == {"lost": 1, "duplicated": 1}


def test_a_copy_in_a_later_read_or_another_partition_is_a_duplicate():
    ledger = acknowledged(2)
    read(ledger, [0, 1])
    read(ledger, [0, 1], first_offset=2)
    read(ledger, [1], partition="b")
    assert faults(ledger) == {"duplicated": 3}


def test_reading_the_same_offsets_again_is_no_duplicate():
    ledger = acknowledged(5)
    read(ledger, [0, 1, 2])
    assert read(ledger, [1, 2, 3, 4], first_offset=1, unread_from=3) == [3, 4]
    assert faults(ledger) == {"redelivered": 2}


def test_a_duplicate_that_is_read_again_counts_once():
    ledger = acknowledged(1)
    read(ledger, [0, 0])
    read(ledger, [0, 0], unread_from=2)
    assert faults(ledger) == {"duplicated": 1, "redelivered": 2}


def test_records_behind_a_later_one_are_reordered():
    ledger = acknowledged(5)
    read(ledger, [0, 4, 1])
    read(ledger, [2, 3], first_offset=3)
    assert faults(ledger) == {"reordered": 3}


def test_order_between_producers_does_not_matter():
    ledger = acknowledged(4, producers=2)
    read(ledger, [1, 3, 0, 2])
    assert faults(ledger) == {}


def test_an_unconfirmed_send_is_failed_and_not_lost():
    ledger = Ledger(1)
    ledger.send(np.arange(3))
    ledger.acknowledge(np.array([0]))
    read(ledger, [0, 1])
    assert faults(ledger) == {"failed": 2}


def test_a_receipt_may_come_before_its_acknowledgement():
    ledger = Ledger(1)
    ledger.send(np.arange(2))
    read(ledger, [0, 1])
    ledger.acknowledge(np.arange(2))
    assert faults(ledger) == {}


def test_a_record_that_was_never_sent_is_foreign():
    ledger = acknowledged(1)
    assert read(ledger, [-1, 0, 1, 2**47]) == [0]
    assert (ledger.foreign, faults(ledger)) == (3, {})


def test_a_long_run_remembers_an_old_loss_and_recognises_an_old_record():
    ledger, lost = Ledger(1), 350_000
    for start in range(0, 1_000_000, 50_000):
        numbers = np.arange(start, start + 50_000)
        ledger.send(numbers)
        ledger.acknowledge(numbers)
        read(ledger, numbers[numbers != lost], first_offset=start)
    read(ledger, [7], first_offset=1_000_000)
    assert faults(ledger) == {"lost": 1, "duplicated": 1}
