"""The checker must be able to fail."""

import pytest

from tests.harness.history import History
from tests.harness.transaction_history import Transaction, TransactionHistory


def history(final, live=(), failed=()):
    result = History(acknowledged={b"a": (0, 0), b"b": (0, 1)}, failed=set(failed), unknown={b"u"})
    for reader, records in (("final", final), ("live", live)):
        for offset, value in records:
            result.read(reader, 0, offset, value)
    return result


WHOLE = [(0, b"a"), (1, b"b")]


@pytest.mark.parametrize("final", [WHOLE, [*WHOLE, (2, b"u")]])
def test_a_sound_history_passes(final):
    assert history(final, live=WHOLE[:1]).anomalies("final") == []


def test_order_is_judged_within_a_partition_only():
    apart = History(acknowledged={b"b": (0, 0), b"a": (1, 0)})
    apart.read("final", 0, 0, b"b")
    apart.read("final", 1, 0, b"a")
    assert apart.anomalies("final") == []


@pytest.mark.parametrize(
    ("case", "anomaly"),
    [
        (history(WHOLE[:1]), "lost: b'b'"),
        (history(WHOLE, live=[*WHOLE, (2, b"u")]), "lost: b'u'"),
        (history([*WHOLE, (2, b"b")]), "duplicate: b'b'"),
        (history(WHOLE, live=[(0, b"u")]), "two values at (0, 0)"),
        (history([*WHOLE, (2, b"f")], failed=[b"f"]), "a failed send was read"),
        (history([*WHOLE, (2, b"?")]), "nobody sent"),
        (history([*WHOLE, (2, b"u")], live=[(0, b"a"), (2, b"u")]), "live skipped"),
        (history(WHOLE, live=WHOLE[1:]), "live skipped"),
        (history(WHOLE, live=[*WHOLE, (0, b"a")]), "live went backwards"),
        (History(acknowledged={b"a": (0, 1), b"b": (0, 0)}), "reordered: b'a'"),
    ],
)
def test_each_anomaly_is_found(case, anomaly):
    assert any(anomaly in found for found in case.anomalies("final"))


def test_a_send_acknowledged_without_an_offset_must_survive_too():
    history = History(implied={b"a"})
    assert history.anomalies("final") == ["lost: b'a'"]
    history.read("final", 0, 0, b"a")
    assert history.anomalies("final") == []


def transactions(final: bytes, position: int, live: bytes = b""):
    """One that committed, one that was aborted and one of unknown fate. A letter is a value."""
    sent = [
        Transaction(1, [b"a", b"b"], committed=True),
        Transaction(2, [b"c"], committed=False),
        Transaction(2, [b"d", b"e"], committed=None),
    ]
    result = TransactionHistory(acknowledged={b"a": (0, 97)}, transactions=sent, position=position)
    for reader, letters in (("final", final), ("live", live)):
        for letter in letters:
            result.read(reader, 0, letter, bytes([letter]).lower())
    return result


@pytest.mark.parametrize(("final", "position"), [(b"ab", 1), (b"abde", 2)])
def test_a_transaction_of_unknown_fate_may_end_either_way(final, position):
    assert transactions(final, position, live=b"a").anomalies("final") == []


@pytest.mark.parametrize(
    ("case", "anomaly"),
    [
        (transactions(b"", 0), "lost: the transaction of b'a'"),
        (transactions(b"abc", 1), "an aborted record was read"),
        (transactions(b"abd", 2), "torn"),
        (transactions(b"ab", 2), "offsets and records part at 2"),
        (transactions(b"abde", 1), "offsets and records part at 2"),
        (transactions(b"abb", 1), "duplicate or reordered"),
        (transactions(b"Ab", 1), "acknowledged elsewhere"),
        (transactions(b"abz", 1), "nobody sent"),
        (transactions(b"ab", 1, live=b"b"), "differently"),
        (transactions(b"ab", 1, live=b"abd"), "differently"),
    ],
)
def test_each_anomaly_of_transactions_is_found(case, anomaly):
    assert any(anomaly in found for found in case.anomalies("final"))
