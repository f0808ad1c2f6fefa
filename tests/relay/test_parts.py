"""The pure parts: comparing a kick, reading rules, counting tokens, and drawing."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from ccs.claude import conversation, permissions
from ccs.cli import report_pages
from ccs.relay import handoff, report, start

T0 = 1_800_000_000


def test_a_difference_is_placed_in_both_files():
    kick = "Read HANDOFF.md.\nThen do step 4."
    assert handoff.difference(kick, f"Notes\n\n{kick}\n") == ""
    assert handoff.difference(kick, "Read it.\n\nRead HANDOFF.md.\nThen do step 5.").splitlines()[1:] == [
        "  kick line 2, column 14: 'Then do step 4.'",
        "  handoff line 4, column 14: 'Then do step 5.'",
    ]
    assert handoff.difference(kick, kick[:-3]).endswith("(its end)")
    assert "lacks its first line" in handoff.difference(kick, "Results")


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


def test_a_reply_counts_once_and_subagents_count(tmp_path):
    def reply(name, out):
        usage = {"input_tokens": 5, "output_tokens": out, "cache_read_input_tokens": 100}
        return json.dumps({"type": "assistant", "message": {"id": name, "usage": usage}}) + "\n"

    (tmp_path / "c/subagents").mkdir(parents=True)
    (tmp_path / "c.jsonl").write_text(reply("a", 1) + reply("a", 7) + '{"usage": torn\n' + reply("b", 3))
    (tmp_path / "c/subagents/agent-1.jsonl").write_text(reply("s", 10))
    assert conversation.tokens_used([tmp_path / "c.jsonl"]) == {
        "input": 15,
        "output": 20,
        "cacheWrite": 0,
        "cacheRead": 300,
        "total": 335,
    }
    assert conversation.tokens_used([]) is None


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


def test_other_peoples_text_stays_text_and_fits():
    text = "\x1b[2J[bold]日本語の質問 ![x](http://h/) <b>|\n# heading " * 3
    span = {"state": "working", "from": T0 * 1000, "to": (T0 + 36000) * 1000}
    asked = {"id": 1, "slug": "夜-1", "text": text, "file": None, "askedAt": T0 * 1000, "state": "held"}
    facts = {"since": span["from"], "until": span["to"], "questions": [asked], "relays": []}
    facts |= {"restarts": [], "alerts": [], "decisions": [], "cutOff": []}
    facts["sessions"] = [
        {"slug": slug, "seconds": {"working": 36000}, "spans": [span]} for slug in ("夜" * 30, "a")
    ]
    for width in (40, 64, 120):
        lines = [line.plain.rstrip() for line in report_pages._page(facts, Console(width=width))]
        assert max(map(cell_len, lines)) <= width
        assert "\x1b" not in "".join(lines) and "[bold]" in "".join(lines)
        assert len({cell_len(line) for line in lines if "██" in line}) == 1
    markdown = report_pages.markdown(facts)
    assert r"!\[x\](http://h/) \<b\>\|" in markdown and "\n# heading" not in markdown
