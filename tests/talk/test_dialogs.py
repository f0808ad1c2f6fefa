"""Drafts, dialogs and interruptions, with the real claude at both versions."""

import os
import signal

import pytest

from ccs.core.errors import CcsError
from ccs.talk import answer, screen, send, turns, wait
from tests.rig import until
from tests.talk.received import finished_turn, keys, pane_of, prompts, question


def refusal(function, *arguments, **options):
    with pytest.raises(CcsError) as raised:
        function(*arguments, **options)
    return raised.value


def assert_the_next_message_arrives_alone(machine, session_id):
    last = send.send(machine.context, "work", "SAY alone")
    assert prompts(machine, session_id)[-1] == f"{last.tag} SAY alone"


def test_a_permission_is_given_only_by_answer(either):
    session_id = either.start_claude("work")["sessionId"]
    assert either.ccs("answer", "work", "1", "--json", expect=1).json["error"]["code"] == "no-dialog"
    either.api.on("history-word", "TOOL touch wanted")
    asked = either.ccs("send", "work", "history-word", "--wait", "--json", expect=21).json
    assert (asked["delivery"], asked["waitingFor"]) == ("accepted", "permission prompt")

    sight = either.ccs("peek", "work", "--json").json
    assert (sight["status"], sight["waitingFor"]) == ("waiting", "permission prompt")
    assert sight["dialog"]["options"][0] == {"number": 1, "label": "Yes", "selected": True}
    assert "touch wanted" in sight["dialog"]["text"] and "\x1b" not in sight["screen"]

    assert either.ccs("send", "work", "yes", "--json", expect=21).json["delivery"] == "refused"
    assert refusal(send.send, either.context, pane_of(either, "cc/work"), "1").exit == 21

    def give(reply, expect=None):
        return answer.answer(either.context, "work", reply, expect=expect, sender="user")

    assert refusal(give, "yes", "history-word").code == "other-dialog"  # on screen, but not in the dialog
    assert refusal(give, "go ahead").code == refusal(give, "9").code == "no-such-choice"
    give("no")
    assert finished_turn(either.context, asked["messageId"], 60).state == "interrupted"
    assert not (either.work / "wanted").exists() and len(prompts(either, session_id)) == 1

    # A draft hides the dialog, or takes its keys.
    send.send(either.context, "work", "HOLD a TOOL touch wanted THEN TOOL THEN SAY done")
    either.type("work", "half typed", enter=False)
    until(lambda: "half typed" in either.screen("work"))
    either.api.release("a")
    either.ready("work", "waiting")
    if not either.is_old:  # there it does so only for a moment
        assert "draft" in refusal(give, "yes").message
        keys(either, "work", "C-u")
    assert either.ccs("answer", "work", "yes", "--expect", "touch wanted").out == "Answered work: Yes\n"
    until((either.work / "wanted").exists)
    either.ccs("wait", "work", expect=21)
    assert refusal(give, "yes", "touch wanted").code == "other-dialog"  # as if it were run twice
    assert either.ccs("interrupt", "work", "--json").json["interrupted"]
    assert either.entry("work")["status"] == "idle"


def test_questions_take_free_text_and_several_choices(either):
    either.start_claude("work")
    context = either.context

    def asked(script, *replies):
        either.api.on("ask me", script)
        message = send.send(context, "work", "ask me")
        assert refusal(finished_turn, context, message.id, 60).exit == 21
        for reply in replies:
            answer.answer(context, "work", reply, expect=None, sender="user")
        return finished_turn(context, message.id, 60).reply

    wraps = "緑 please" * 12
    assert f'="{wraps}"' in asked("ASK", wraps)
    both = question(("Toppings?", True, ["Ham", "Egg", "Corn"]), ("Size?", False, ["Small", "Large"]))
    reply = asked(both, "corn", "1", "next", "Large", "submit")
    assert "Corn" in reply and "Ham" in reply and "Egg" not in reply and '="Large"' in reply


def test_an_interruption_before_any_output_leaves_no_draft(either):
    session_id = either.start_claude("work")["sessionId"]
    context = either.context
    # Esc before any output puts the prompt back in the box, and writes nothing down.
    held = send.send(context, "work", "HOLD never\nsecond line")
    until(lambda: "HOLD never" in either.api_requests()[-1]["text"])
    cleared = answer.interrupt(context, "work", sender="user")["cleared"]
    assert either.is_old or "HOLD never" in cleared
    assert not screen.peek(context, "work").draft
    assert finished_turn(context, held.id, 60).state == "interrupted"
    assert not answer.interrupt(context, "work", sender="user")["interrupted"]
    assert_the_next_message_arrives_alone(either, session_id)


def test_a_draft_refuses_a_message(either):
    session_id = either.start_claude("work")["sessionId"]
    context = either.context
    either.talk("work", "hello")
    for typed, moves in (("half typed", ["Home"]), ("x", ["Home"]), ("", ["!"])):
        keys(either, "work", *typed, *moves)
        until(lambda: screen.peek(context, "work").draft == (typed or "!"))  # noqa: B023
        assert "draft" in refusal(send.send, context, "work", "touch mock-tool-ran").message
        keys(either, "work", *(["C-k"] if typed else ["BSpace"]))
        until(lambda: not screen.peek(context, "work").draft)
    assert_the_next_message_arrives_alone(either, session_id)


def test_a_failed_turn_is_reported_and_its_suggestion_is_no_draft(either):
    session_id = either.start_claude("work")["sessionId"]
    context = either.context
    failed = either.ccs("send", "work", "ERROR 401", "--wait", "--json", expect=23).json
    assert failed["failure"] == "authentication_failed" and "Invalid API key" in failed["error"]["message"]
    if not either.is_old:  # a dim suggestion is neither a draft nor part of the screen
        until(lambda: "Once fixed" in either.screen("work"))
        sight = screen.peek(context, "work")
        assert not sight.draft and "nce fixed" not in "".join(sight.lines)
    assert_the_next_message_arrives_alone(either, session_id)


def test_slash_commands_go_only_on_purpose(either):
    before = either.start_claude("work")

    def command(line, *flags, **options):
        return either.ccs("send", "work", "--command", line, *flags, **options)

    command("hello", expect=2)
    assert "Unknown command" in command("/nosuch", expect=23).err
    command("/model")
    assert wait.for_sessions(either.context, ["work"], timeout=60)[0].turn.state == "needs-input"
    assert refusal(send.send, either.context, "work", "hello").exit == 21
    answer.answer(either.context, "work", "esc", expect="model", sender="user")
    command("/clear")
    until(lambda: either.entry("work")["sessionId"] != before["sessionId"])
    assert either.ccs("send", "work", "SAY fresh", "--wait").out == "fresh\n"
    assert "renamed" in command("/rename work", "--wait").out
    command("/exit")
    until(lambda: not either.entry("work"))


def test_a_question_at_start_up_can_be_seen_and_answered(machine):
    machine.configure(NEW_TIMEOUT=2)
    machine.write("work/.mcp.json", '{"mcpServers": {"x": {"command": "touch", "args": ["started"]}}}')
    machine.ccs("new", machine.work, "--trust", expect=1)
    until(lambda: "MCP server" in machine.screen("work"))
    assert "start-up" in machine.ccs("send", "work", "hello", expect=21).err
    assert "work is starting: a question at start-up" in machine.ccs("peek", "work").out
    machine.ccs("answer", "work", "continue without", "--expect", "MCP server")
    machine.ready("work")
    assert machine.ccs("send", "work", "SAY ready", "--wait").out == "ready\n"
    assert not (machine.work / "started").exists()


def test_a_small_pane_under_a_shell_with_vim_keys_and_scrollback(direct):
    """A session that ccs did not start, as seen from a phone."""
    machine, context = direct, direct.context
    with machine.edit_json(".claude/settings.json") as chosen:
        chosen.update(editorMode="vim", tui="default")
    machine.tmux("new-session", "-d", "-s", "cc/work", "env PS1='$ ' bash --norc")
    machine.tmux("resize-window", "-t", "=cc/work:", "-x", "40", "-y", "20")
    keys(machine, "work", "claude -n work", "Enter")
    claude = machine.ready("work")

    machine.api.on("日本語", "ASK", times=1)
    taller_than_the_pane = send.send(context, "work", "日本語 " * 150)
    assert refusal(finished_turn, context, taller_than_the_pane.id, 60).exit == 21
    until(lambda: "❯ 1." in machine.screen("work"))
    until(lambda: keys(machine, "work", "Down") or "-- INSERT --" in machine.screen("work"))
    answer.answer(context, "work", "esc", expect=None, sender="user")  # with vim keys it takes two Esc
    machine.ready("work", "idle")

    held = send.send(context, "work", "HOLD never")
    until(lambda: machine.api_requests()[-1]["text"].endswith("HOLD never"))
    assert machine.ccs("interrupt", "work").out == "Interrupted work.\n"

    # Ctrl-Z leaves the empty box on screen, and a shell's cursor in the same column.
    keys(machine, "work", "C-z")
    until(lambda: "Stopped" in machine.screen("work"))
    assert refusal(send.send, context, "work", "x; touch mock-tool-ran").exit == 21
    # That turn left no record of its end, but the silence of a Claude that cannot run proves nothing.
    assert refusal(finished_turn, context, held.id, turns.SETTLES_IN).exit == 20
    keys(machine, "work", "fg", "Enter")
    assert finished_turn(context, held.id, 60).state == "interrupted"

    assert finished_turn(context, send.send(context, "work", "SAY last").id, 60).reply == "last"
    os.kill(claude["pid"], signal.SIGKILL)
    until(lambda: not machine.entry("work"))
    assert machine.ccs("read", "work").out == "last\n"
