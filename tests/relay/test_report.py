"""The timeline of the report."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from ccs.relay import report


def test_a_row_of_the_timeline():
    changes = [
        (-50, "working"),
        (20, "idle"),
        (50, "limited"),
        (53, "working"),
        (70, "stopped"),
        (90, "failed"),
    ]
    row = report.spans_of(changes, [(10, 30)], 0, 100)
    assert row == [
        *(("working", 0, 20), ("waiting", 20, 30), ("idle", 30, 50)),
        *(("limited", 50, 53), ("working", 53, 70), ("waiting", 90, 100)),
    ]
    assert "".join(state[:2] or "--" for state in report.cells_of(row, 0, 100, 10)) == "wowowaididliwo----wa"


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(-20, 120), st.sampled_from(["working", "idle", "stopped"]))))
def test_spans_never_overlap_whatever_the_clock_did(changes):
    row = report.spans_of(changes, [(30, 60)], 0, 100)
    assert all(0 <= span.start < span.end <= 100 for span in row)
    assert all(before.end <= after.start for before, after in pairwise(row))
