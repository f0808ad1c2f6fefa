"""What a person picks from the list that `restore` offers."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ccs.core.errors import CcsError, UsageError
from ccs.sessions import restore

SPANS = st.tuples(st.integers(1, 30), st.integers(1, 30)).map(sorted)


@given(
    st.lists(SPANS, min_size=1), st.sampled_from([" ", ",", " , ", "\t", "、"]), st.sampled_from(["-", " - "])
)
def test_a_selection_is_the_union_of_its_ranges(spans, gap, dash):
    text = gap.join(str(first) if first == last else f"{first}{dash}{last}" for first, last in spans)
    expected = sorted({number for first, last in spans for number in range(first, last + 1)})
    assert restore.parse_selection(f" {text}\r\n", 30) == expected
    with pytest.raises(UsageError):
        restore.parse_selection(text, expected[-1] - 1)


@given(st.text() | st.text("0123456789-, alnoe٣²"), st.integers(1, 9))
@example("1-" + "9" * 5000, 3)
def test_any_other_answer_is_refused_or_in_range(text, count):
    try:
        chosen = restore.parse_selection(text, count)
    except CcsError as error:
        assert error.exit == 2
    else:
        assert all(1 <= number <= count for number in chosen)
        assert chosen or text.strip().lower() == "none"


def test_words_and_slips_in_a_selection():
    assert (
        restore.parse_selection("ALL", 2),
        restore.parse_selection("None", 2),
        restore.parse_selection("１〜２", 3),
    ) == (
        [1, 2],
        [],
        [1, 2],
    )
    for slip in ("0", "3-1", "1-", ",", "all 1", "yes"):
        with pytest.raises(UsageError):
            restore.parse_selection(slip, 3)
