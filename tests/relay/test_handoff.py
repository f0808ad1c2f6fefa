"""Comparing a kick with its handoff."""

from ccs.relay import handoff


def test_a_difference_is_placed_in_both_files():
    kick = "Read HANDOFF.md.\nThen do step 4."
    assert handoff.difference(kick, f"Notes\n\n{kick}\n") == ""
    assert handoff.difference(kick, "Read it.\n\nRead HANDOFF.md.\nThen do step 5.").splitlines()[1:] == [
        "  kick line 2, column 14: 'Then do step 4.'",
        "  handoff line 4, column 14: 'Then do step 5.'",
    ]
    assert handoff.difference(kick, kick[:-3]).endswith("(its end)")
    assert "lacks its first line" in handoff.difference(kick, "Results")
