"""Reading Claude's prompt box and dialogs from its screen."""

import pytest

from ccs.claude import screen
from ccs.claude.screen import Option
from ccs.system.tmux_input import View

RULE = "─" * 20


@pytest.mark.parametrize(
    ("box", "column", "draft"),
    [
        ("\x1b[7mT\x1b[0;2mry this\x1b[0m", 2, ""),
        ("\x1b[38;5;2mgreen is not dim", 2, "green is not dim"),
        ("\x1b[38;2;2;2;2mnor is this", 2, "nor is this"),
        ("x", 2, "x"),
        ("", 4, " "),
    ],
)
def test_a_draft_is_told_from_a_suggestion(box, column, draft):
    seen = screen.read(View(["❯ an earlier prompt", RULE, f"❯\xa0{box}", RULE], column, 2))
    assert (seen.draft, seen.takes_prompt) == (draft, not draft)


def test_a_list_in_a_dialog_is_not_taken_for_its_options():
    rows = ["❯ 1. earlier", RULE, " 1. step", " 2. step", " 3. step", " Go?", " ❯ 1. Yes", "   2. No", RULE]
    dialog = screen.dialog_on(screen.read(View(rows, 1, 6)))
    assert dialog.options == [Option(1, "Yes", True), Option(2, "No", False)]
    assert "earlier" not in dialog.text and dialog.question.endswith("Go?")
