"""The checker must be able to fail."""

import pytest

from tests.harness.history import History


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
