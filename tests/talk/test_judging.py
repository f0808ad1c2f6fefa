"""The pure parts, and what needs no claude."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.claude import screen, steps, transcript
from ccs.claude.screen import Dialog, Option
from ccs.claude.steps import Step
from ccs.core.errors import CcsError, UsageError
from ccs.store import events, messages
from ccs.store.ledger import Ledger
from ccs.store.messages import Message, Trace
from ccs.system.tmux_input import View
from ccs.talk import answer, other_agents, text, turns
from ccs.talk.turns import Progress, Turn
from tests.rig import made_up

TAG = "[ccs 1 from user]"
RULE = "─" * 20


def progress(*taken):
    state = Progress(TAG)
    for step in taken:
        state = state.after(step)
    return state


def claude(status, since=100.0, prompted_at=0.0):
    return made_up.entry(status, status_at=since, prompted_at=prompted_at)


def said(words, response="r"):
    return Step("said", words, response=response, final=True)


def message(**fields):
    return Message(
        **{"id": "1", "slug": "a", "sender": "user", "kind": "prompt", "text": "", "length": 0} | fields
    )


@given(st.text(st.sampled_from("a/!\\ \t\r\n\x00\x03\x1b\x7f\x9b[201~\u200b\u2028日")) | st.text())
def test_prepared_text_holds_no_key_but_tab_and_newline(raw):
    try:
        clean = text.prepared(raw)
    except UsageError:
        return
    assert not [char for char in clean if (char < " " or "\x7f" <= char < "\xa0") and char not in "\n\t"]
    assert text.prepared(clean) == clean


@given(st.text("ab", max_size=60), st.integers(0, 70))
def test_a_cut_is_counted_exactly(reply, most):
    shown, cut = text.bounded(reply, most)
    assert shown.count("b") <= reply.count("b") and cut == (max(len(reply) - most, 0) if most else 0)
    assert len(shown.replace(f"\n[… {cut} characters cut …]\n", "")) == len(reply) - cut


@given(st.lists(st.sampled_from([Step("end"), said("old"), Step("prompt", "other"), Step("error", "x")])))
def test_nothing_before_its_prompt_ends_a_messages_turn(before):
    queued = progress(Step("queued", TAG), *before)
    assert turns.of_message(queued, claude("idle"), 99, now=100.5).state == "working"
    done = progress(*before, Step("prompt", TAG), said("a", "1"), said("b", "2"), said("c", "2"), Step("end"))
    assert turns.of_message(done, None, 99, now=500) == Turn("done", "b\nc")


def test_turns_that_leave_no_record_of_their_end():
    begun = progress(Step("prompt", TAG))
    assert turns.of_message(begun, claude("idle"), 99, now=9999).state == "working"
    assert turns.of_message(begun, claude("idle"), 99, now=109, settled=True).state == "interrupted"
    assert turns.of_message(begun, claude("idle", since=50), 99, now=9999, settled=True).state == "working"
    answered = next(turns.newest_first([said("all of it"), Step("prompt")]))
    assert turns.of_session(answered, claude("idle"), now=109, settled=True).state == "done"
    assert turns.of_message(begun, None, 99, now=100).state == "cut-off"
    assert begun.after(Step("prompt", "typed after Esc")).ending.state == "interrupted"
    assert begun.after(Step("prompt", "queued with it", from_queue=True)).ending is None


def test_a_reply_that_is_written_above_its_prompt(tmp_path):
    """As 2.1.220 does with a quick first turn."""

    def record(second, kind, content="", **fields):
        message = {"content": content, "stop_reason": "end_turn"}
        return {"type": kind, "timestamp": f"2026-01-01T00:00:0{second}.000Z", "message": message} | fields

    path = tmp_path / "id.jsonl"
    for failure, state in (({}, "done"), ({"isApiErrorMessage": True}, "failed")):
        records = [
            record(0, "system", subtype="turn_duration"),
            record(2, "assistant", "reply", **failure),
            record(3, "system", subtype="turn_duration"),
            record(1, "user", TAG, origin={"kind": "human"}),
        ]
        path.write_text("\n".join(map(json.dumps, records)))
        forwards = progress(*map(steps.step_of, records)).ending
        backwards = next(turns.newest_first(steps.backwards(str(path))))
        assert (forwards.state, forwards.reply) == (backwards.state, backwards.reply) == (state, "reply")
        assert bool(transcript.last_failure(str(path))) == bool(failure)


def test_idle_does_not_mean_that_the_reply_is_on_disk():
    earlier, this = Turn("done", "earlier", at=90), Turn("done", "this", at=99.99)
    assert turns.of_session(earlier, claude("idle"), now=100.05).state == "working"
    assert turns.of_session(this, claude("idle", prompted_at=99.995), now=100.05).state == "working"
    assert turns.of_session(this, claude("idle", prompted_at=95), now=100.1) == this
    assert turns.of_session(this, claude("busy"), now=200).state == "working"


def test_turns_read_backwards():
    prompt, end = Step("prompt", "p"), Step("end")
    forwards = [prompt, said("aside", "1"), said("a", "2"), said("b", "2"), end]
    forwards += [prompt, Step("error", "401"), end, prompt, said("half", "3"), Step("interrupted"), end]
    forwards += [prompt, said("so far", "4"), said("", "5")]
    found = [(turn.state, turn.reply) for turn in turns.newest_first(reversed(forwards))]
    assert found == [("working", "so far"), ("interrupted", "half"), ("failed", "401"), ("done", "a\nb")]


def test_following_waits_for_whole_lines_and_passes_over_the_rest(tmp_path):
    follower = steps.Follower(str(tmp_path), "/w", "id")
    assert not [*follower.new_steps()]
    (tmp_path / "-w").mkdir()
    line = json.dumps({"type": "user", "origin": {"kind": "human"}, "message": {"content": "hi"}})
    aside = line.replace("{", '{"isSidechain": true, ', 1)
    with open(tmp_path / "-w/id.jsonl", "w", buffering=1) as file:
        file.write(
            f'torn\n[]\n{{"type": "new"}}\n{{"type": "assistant", "message": 1}}\n{aside}\n{line[:20]}'
        )
        assert not [*follower.new_steps()]
        file.write(line[20:] + "\n")
        assert [step.text for step in follower.new_steps()] == ["hi"]
        assert not [*follower.new_steps()]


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


def test_an_answer_never_falls_to_a_choice_that_was_not_named():
    labels = ["Yes, and always allow", "Yes, and switch mode", "No, and say why"]
    dialog = Dialog("", "", [Option(n, label, n == 1) for n, label in enumerate(labels, 1)])
    assert [answer.choose(dialog, given).option.number for given in ("NO", "2", "yes, and always")] == [
        3,
        2,
        1,
    ]
    for vague in ("yes", "y", "ok", "0", "4", "not now"):
        with pytest.raises(CcsError):
            answer.choose(dialog, vague)


@given(st.integers(8, 100))
def test_the_echo_of_a_request_is_neither_marker_nor_reply(width):
    instruction, marker = other_agents.end_marker("0a1b2c3d")
    request = f"{TAG} do it {instruction}"
    sent = message(trace=Trace(marker=marker, ending=other_agents.ending_of(request), screen_before="banner"))
    echo = "\n".join(f"│{request[at : at + width]}│" for at in range(0, len(request), width))
    assert not other_agents.has_marker(marker, echo)
    assert other_agents.reply_to(sent, f"banner\n{echo}\nthe reply\n**{marker}**\n> ") == ("the reply", True)


def test_the_log_shows_any_event_as_text_and_forgets_old_messages(machine):
    ledger, now = Ledger(str(machine.home / ".local/state/ccs")), time.time()
    events.add(ledger, "a", "never-heard-of", "\x1b]0;title\x07one\ntwo", key=1)
    for number, age in enumerate([31 * 86400, 9 * 3600, 60]):
        fields = {"id": str(number), "sent_at": now - age, "delivery": "accepted", "outcome": "done"}
        messages.save(ledger, message(**fields, text="x" * 100_000, length=100_000))
    assert [row["messageId"] for row in machine.ccs("log", "--since", "99d", "--json").json[:2]] == ["1", "2"]
    shown = machine.ccs("log", "--since", "8h").out.splitlines()
    assert len(shown) == 2 and len(shown[0]) < 300 and shown[1].endswith("never-heard-of  ]0;titleone two")
    machine.ccs("log", "--since", "soon", expect=2)
    machine.ccs("send", "a", "--file", "-", input=b"\xff\xfe", expect=2)
    machine.ccs("send", "a", " \n", expect=2)
