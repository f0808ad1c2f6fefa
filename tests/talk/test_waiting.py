"""wait, read and log around real sessions that ccs started, hooks included."""

import json
import os
import signal

from ccs.talk import answer, send
from tests.rig import stays, until
from tests.talk.received import finished_turn, heard, turn_now


def test_wait_read_and_log(machine):
    machine.allow("Bash")
    machine.ccs("new", machine.work, "--name", "a", "--", "SLOW 1 SAY opening")
    assert machine.ccs("wait", "a").out == "opening\n"  # not the idle moment before its first prompt
    machine.ccs("new", machine.work, "--name", "b")
    assert "not replied" in machine.ccs("read", "b").err
    following = machine.popen(["ccs", "log", "b", "-f", "--json"])

    # A session that sends is named as the sender, and cannot wait for itself.
    machine.api.on("dispatch", "TOOL ccs send b 'from a session' --wait; ccs wait a 2>&1")
    assert "cannot wait for itself" in machine.ccs("send", "a", "dispatch", "--wait").out
    assert "from a] from a session" in machine.ccs("read", "b").out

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

    long = "始" + "x" * 30_000 + "終"
    machine.api.on("at length", f"SAY {long}")
    sent = machine.ccs("send", "b", "at length", "--wait", "--json").json
    assert (sent["cut"], sent["reply"][0], sent["reply"][-1]) == (20_002, "始", "終")

    # SIGKILL leaves the registry's file behind, saying busy.
    machine.ccs("send", "b", "HOLD never", "--id", "cut")
    waiting = machine.popen(["ccs", "wait", "b"])
    stays(lambda: waiting.poll() is None)
    os.kill(machine.entry("b")["pid"], signal.SIGKILL)
    assert "ccs restore b" in waiting.finish(22).err
    machine.ccs("send", "b", "too late", expect=22)
    assert machine.ccs("peek", "b", "--json").json["status"] == "stopped"

    machine.tmux("kill-server")
    machine.ccs("wait", "b", expect=22)
    cut = machine.ccs("read", "b", "--max-chars", "100")
    assert len(cut.out) < 150 and "29902 characters were cut" in cut.err
    machine.ccs("read", "b", "--turns", "2", "--out", "replies.txt")
    assert (machine.work / "replies.txt").read_text() == f"from-b\n\n---\n\n{long}\n"

    rows = machine.ccs("log", "b", "--since", "8h", "--json").json
    assert rows == sorted(rows, key=lambda row: row["ts"]) and rows[0]["event"] == "started"
    said = [(row["from"], row["text"], row["delivery"], row["outcome"]) for row in rows if "messageId" in row]
    assert said == [
        ("a", "from a session", "accepted", "done"),
        ("user", "at length", "accepted", "done"),
        ("user", "HOLD never", "accepted", "cut-off"),
        ("user", "too late", "refused", "stopped"),
    ]
    followed = []
    while not followed or followed[-1].get("outcome") != "stopped" or followed[-1]["text"] != "too late":
        followed.append(json.loads(following.stdout.readline()))
    assert [row["outcome"] for row in followed if row.get("messageId") == "cut"][-1] == "cut-off"
    assert len({json.dumps(row) for row in followed}) == len(followed)


def test_the_users_hooks_and_background_work(either):
    once = 'test -e "$HOME/again" || exit 0; rm "$HOME/again"; echo go on >&2; exit 2'
    block = "grep -q forbidden || exit 0; echo not on my watch >&2; exit 2"
    with either.edit_json(".claude/settings.json") as settings:
        settings["permissions"]["allow"] = ["Bash(sleep:*)", "Agent"]
        settings["hooks"] = {
            event: [{"hooks": [{"type": "command", "command": command}]}]
            for event, command in (("Stop", once), ("UserPromptSubmit", block))
        }
    session_id = either.start_claude("work")["sessionId"]
    either.write("again", "")
    either.api.on("^$|Stop hook", "SLOW 1 SAY second thoughts", times=1)
    assert either.ccs("send", "work", "SAY first thoughts", "--wait").out == "second thoughts\n"
    assert "not on my watch" in either.ccs("send", "work", "forbidden", expect=23).err

    either.api.on(
        "background", 'CALL Bash {"command": "sleep 600", "run_in_background": true} THEN SAY begun'
    )
    assert either.ccs("send", "work", "background", "--wait").out == "begun\n"
    until(lambda: either.entry("work")["status"] == "shell")
    assert either.ccs("wait", "work").out == "begun\n"
    assert either.ccs("send", "work", "SAY meanwhile", "--wait").out == "meanwhile\n"
    assert "forbidden" not in heard(either)

    # A turn that has started a subagent lasts until that has reported.
    task = {"description": "d", "prompt": "subtask", "subagent_type": "general-purpose"}
    either.api.on(".*", "SAY all in")
    either.api.on("delegate", f"CALL Agent {json.dumps(task | {'run_in_background': True})} THEN SAY begun")
    either.api.on("^subtask", "HOLD sub SAY found")
    delegated = send.send(either.context, "work", "delegate")
    until(lambda: either.replies(session_id).count("begun") == 2)
    stays(lambda: not turn_now(either.context, delegated.id).over)
    either.api.release("sub")
    assert finished_turn(either.context, delegated.id, 60).reply == "all in"
    if not either.is_old:  # a subagent keeps the status busy, also after Esc
        either.api.on("^subtask", "HOLD again SAY found")
        either.api.on("second line", "HOLD never")
        delegated = send.send(either.context, "work", "delegate")
        until(lambda: either.replies(session_id).count("begun") == 3)
        send.send(either.context, "work", "first line\nsecond line")
        until(lambda: "second line" in either.api_requests()[-1]["text"])
        answer.interrupt(either.context, "work", sender="user")
        assert finished_turn(either.context, delegated.id, 60).reply == "begun"
        assert either.ccs("send", "work", "meanwhile", "--wait").out == "all in\n"
        assert either.entry("work")["status"] == "busy"
        either.api.release("again")
        until(lambda: either.entry("work")["status"] == "shell")
    either.api.forget_rules()
    assert "too long" in either.ccs("send", "work", "OVERFLOW", "--wait", expect=23).err
