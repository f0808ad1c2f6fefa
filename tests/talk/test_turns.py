"""How a turn stands, judged from made-up transcripts."""

import json

from hypothesis import given
from hypothesis import strategies as st

from ccs.claude import steps, transcript
from ccs.claude.steps import Step
from ccs.talk import turns
from ccs.talk.turns import Progress, Turn
from tests.rig import made_up

TAG = "[ccs 1 from user]"


def progress(*taken):
    state = Progress(TAG)
    for step in taken:
        state = state.after(step)
    return state


def claude(status, since=100.0, prompted_at=0.0):
    return made_up.entry(status, status_at=since, prompted_at=prompted_at)


def said(words, response="r"):
    return Step("said", words, response=response, final=True)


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
