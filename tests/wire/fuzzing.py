"""Shared settings and strategies for the property tests."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

fuzz = settings(
    max_examples=400, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)

_AWKWARD = st.sampled_from([b"\0", b"\1", b"\x7f", b"\x80", b"\xff", b"\xff\xff\xff\xff\x0f"])


@st.composite
def damaged(draw, whole, start=0):
    """`whole` with a few runs of bytes after `start` overwritten, put in or taken out."""
    data = bytearray(whole)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(min(start, len(data)), len(data)))
        new = draw(_AWKWARD | st.binary(max_size=4))
        data[at : at + draw(st.sampled_from([len(new), 0, 1]))] = new
    return data
