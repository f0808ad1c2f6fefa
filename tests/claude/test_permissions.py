"""What Claude's permission rules allow."""

import pytest

from ccs.claude import permissions
from ccs.relay import start


@pytest.mark.parametrize(
    ("mode", "rules", "may"),
    [
        ("default", {}, False),
        ("dontAsk", {}, False),
        ("", {}, False),  # not every version starts in auto
        ("auto", {}, True),
        ("default", {"allow": ["Bash"]}, True),
        ("default", {"allow": ["Bash(ccs:*)"]}, True),
        ("default", {"allow": ["Bash(ccs reply *)"]}, True),
        ("default", {"allow": ["Bash(ccs re:*)", "Bash(ccs reply)", "Read", 7]}, False),
        ("auto", {"allow": ["Bash"], "ask": ["Bash(ccs *)"]}, False),
        ("bypassPermissions", {"deny": ["Bash(ccs reply:*)"], "allow": None}, False),
    ],
)
def test_whether_a_commander_may_reply(mode, rules, may):
    assert permissions.may_run(start.COMMANDS["reply"], mode, [rules]) is may
