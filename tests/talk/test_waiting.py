"""wait, read and log around real sessions that ccs started, hooks included."""

import json
import os
import signal

import pytest

from ccs.talk import answer, send
from tests.rig import Machine, stays, until
from tests.rig.patrol import start
from tests.talk.received import finished_turn, heard, turn_now

LONG = "始" + "x" * 30_000 + "終"


def test_wait_is_not_fooled_by_the_idle_moment_before_a_first_prompt(machine):
    machine.ccs("new", machine.work, "--name", "a", "--", "SLOW 1 SAY opening")
    assert machine.ccs("wait", "a").out == "opening\n"


def test_read_says_when_there_is_no_reply_yet(machine):
    start(machine, "b")
    assert "not replied" in machine.ccs("read", "b").err


def test_a_session_that_sends_is_named_as_the_sender_and_cannot_wait_for_itself(machine):
    machine.allow("Bash")
    start(machine, "a")
    start(machine, "b")
    machine.api.on("dispatch", "TOOL ccs send b 'from a session' --wait; ccs wait a 2>&1")
    assert "cannot wait for itself" in machine.ccs("send", "a", "dispatch", "--wait").out
    assert "from a] from a session" in machine.ccs("read", "b").out
    assert messages_in_log(machine) == [("a", "from a session", "accepted", "done")]


def test_wait_for_any_or_all_of_two_sessions(machine):
    for slug in "ab":
        start(machine, slug)
        machine.talk(slug, "SAY an earlier reply")
    machine.ccs("send", "a", "HOLD a SAY from-a")
    machine.type("b", "HOLD b SAY from-b")
    machine.ready("b", "busy")
    late = machine.ccs("wait", "a", "b", "--timeout", "0.2", "--json", expect=20).json
    assert [result["state"] for result in late["results"]] == ["working", "working"]
    first, both = (machine.popen(["ccs", "wait", "a", "b", "--json", *flag]) for flag in (["--any"], []))
    machine.api.release("b")
    assert [(r["slug"], r["reply"]) for r in first.finish().json["results"]] == [("b", "from-b")]
    assert both.poll() is None
    machine.api.release("a")
    assert [result["reply"] for result in both.finish().json["results"]] == ["from-a", "from-b"]


def messages_in_log(machine):
    rows = machine.ccs("log", "b", "--since", "8h", "--json").json
    assert rows == sorted(rows, key=lambda row: row["ts"]) and rows[0]["event"] == "started"
    return [(row["from"], row["text"], row["delivery"], row["outcome"]) for row in rows if "messageId" in row]


@pytest.fixture(scope="module")
def fallen():
    """`b` gave a long reply and was killed in its next turn, and then tmux ended. Its tests only look."""
    with Machine() as machine:
        start(machine, "b")
        machine.following = machine.popen(["ccs", "log", "b", "-f", "--json"])
        machine.talk("b", "SAY from-b")
        machine.api.on("at length", f"SAY {LONG}")
        machine.long_reply = machine.ccs("send", "b", "at length", "--wait", "--json").json

        # SIGKILL leaves the registry's file behind, saying busy.
        machine.ccs("send", "b", "HOLD never", "--id", "cut")
        waiting = machine.popen(["ccs", "wait", "b"])
        stays(lambda: waiting.poll() is None)
        os.kill(machine.entry("b")["pid"], signal.SIGKILL)
        machine.waited = waiting.finish(22)
        machine.ccs("send", "b", "too late", expect=22)
        machine.peeked = machine.ccs("peek", "b", "--json").json
        machine.tmux("kill-server")
        yield machine


def test_a_long_reply_is_cut_in_its_middle(fallen):
    sent = fallen.long_reply
    assert (sent["cut"], sent["reply"][0], sent["reply"][-1]) == (20_002, "始", "終")


def test_a_death_ends_a_wait_and_shows_as_stopped(fallen):
    assert "ccs restore b" in fallen.waited.err
    assert fallen.peeked["status"] == "stopped"
    fallen.ccs("wait", "b", expect=22)


def test_read_needs_no_tmux_and_cuts_only_what_it_prints(fallen):
    cut = fallen.ccs("read", "b", "--max-chars", "100")
    assert len(cut.out) < 150 and "29902 characters were cut" in cut.err
    fallen.ccs("read", "b", "--turns", "2", "--out", "replies.txt")
    assert (fallen.work / "replies.txt").read_text() == f"from-b\n\n---\n\n{LONG}\n"


def test_the_log_has_each_message_with_its_outcome(fallen):
    assert messages_in_log(fallen) == [
        ("user", "at length", "accepted", "done"),
        ("user", "HOLD never", "accepted", "cut-off"),
        ("user", "too late", "refused", "stopped"),
    ]


def test_following_the_log_shows_each_change_once(fallen):
    followed = []
    while not followed or followed[-1].get("outcome") != "stopped" or followed[-1]["text"] != "too late":
        followed.append(json.loads(fallen.following.stdout.readline()))
    assert [row["outcome"] for row in followed if row.get("messageId") == "cut"][-1] == "cut-off"
    assert len({json.dumps(row) for row in followed}) == len(followed)


@pytest.fixture
def hooked(either):
    """A session whose user has a hook that prolongs a turn once, and one that blocks a word."""
    once = 'test -e "$HOME/again" || exit 0; rm "$HOME/again"; echo go on >&2; exit 2'
    block = "grep -q forbidden || exit 0; echo not on my watch >&2; exit 2"
    with either.edit_json(".claude/settings.json") as settings:
        settings["permissions"]["allow"] = ["Bash(sleep:*)", "Agent"]
        settings["hooks"] = {
            event: [{"hooks": [{"type": "command", "command": command}]}]
            for event, command in (("Stop", once), ("UserPromptSubmit", block))
        }
    either.start_claude("work")

    return either


def test_a_turn_lasts_while_the_users_stop_hook_prolongs_it(hooked):
    hooked.write("again", "")
    hooked.api.on("^$|Stop hook", "SLOW 1 SAY second thoughts", times=1)
    assert hooked.ccs("send", "work", "SAY first thoughts", "--wait").out == "second thoughts\n"


def test_a_message_that_the_users_hook_blocks_fails_and_is_never_heard(hooked):
    assert "not on my watch" in hooked.ccs("send", "work", "forbidden", expect=23).err
    assert hooked.ccs("send", "work", "SAY next", "--wait").out == "next\n"
    assert "forbidden" not in heard(hooked)


def leave_a_command_running(machine):
    machine.api.on(
        "background", 'CALL Bash {"command": "sleep 600", "run_in_background": true} THEN SAY begun'
    )
    assert machine.ccs("send", "work", "background", "--wait").out == "begun\n"
    until(lambda: machine.entry("work")["status"] == "shell")


def test_a_background_command_does_not_prolong_a_turn(hooked):
    leave_a_command_running(hooked)
    assert hooked.ccs("wait", "work").out == "begun\n"
    assert hooked.ccs("send", "work", "SAY meanwhile", "--wait").out == "meanwhile\n"


def test_a_turn_lasts_until_its_subagent_has_reported(hooked):
    session_id = hooked.entry("work")["sessionId"]
    leave_a_command_running(hooked)
    task = {"description": "d", "prompt": "subtask", "subagent_type": "general-purpose"}
    hooked.api.on(".*", "SAY all in")
    hooked.api.on("delegate", f"CALL Agent {json.dumps(task | {'run_in_background': True})} THEN SAY begun")
    hooked.api.on("^subtask", "HOLD sub SAY found")
    delegated = send.send(hooked.context, "work", "delegate")
    until(lambda: hooked.replies(session_id).count("begun") == 2)
    stays(lambda: not turn_now(hooked.context, delegated.id).over)
    hooked.api.release("sub")
    assert finished_turn(hooked.context, delegated.id, 60).reply == "all in"
    if not hooked.is_old:  # a subagent keeps the status busy, also after Esc
        hooked.api.on("^subtask", "HOLD again SAY found")
        hooked.api.on("second line", "HOLD never")
        delegated = send.send(hooked.context, "work", "delegate")
        until(lambda: hooked.replies(session_id).count("begun") == 3)
        send.send(hooked.context, "work", "first line\nsecond line")
        until(lambda: "second line" in hooked.api_requests()[-1]["text"])
        answer.interrupt(hooked.context, "work", sender="user")
        assert finished_turn(hooked.context, delegated.id, 60).reply == "begun"
        assert hooked.ccs("send", "work", "meanwhile", "--wait").out == "all in\n"
        assert hooked.entry("work")["status"] == "busy"
        hooked.api.release("again")
        until(lambda: hooked.entry("work")["status"] == "shell")


def test_an_overflow_fails_the_message(hooked):
    hooked.talk("work", "hello")
    assert "too long" in hooked.ccs("send", "work", "OVERFLOW", "--wait", expect=23).err
