"""With the real claude, at both versions: every message arrives once, whole, and as a prompt."""

import collections
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from ccs.core.errors import CcsError
from ccs.talk import send
from tests.rig import RIG, stays, until
from tests.talk.received import finished_turn, heard, keys, pane_of, prompts, turn_now


def test_200_sends_across_five_sessions_lose_and_repeat_none(either):
    sessions = {f"s{n}": either.start_claude(f"s{n}")["sessionId"] for n in range(5)}

    def sender(slug, name):
        # Every fifth keeps the session busy for those that follow, and three senders share each session.
        bodies = [
            f"{'SLOW 0.2 ' * (n % 5 == 0)}SAY <{slug}-{name}-{n}>" for n in range(14 if name == "a" else 13)
        ]
        return [send.send(either.context, slug, body, sender=name) for body in bodies]

    with ThreadPoolExecutor(15) as pool:
        batches = [pool.submit(sender, slug, name) for slug in sessions for name in "abc"]
        sent = [message for batch in batches for message in batch.result()]

    assert len(sent) == 200
    assert {finished_turn(either.context, message.id, 60).state for message in sent} == {"done"}
    assert {message.delivery for message in sent} == (
        {"accepted"} if either.is_old else {"accepted", "queued"}
    )
    for slug, session_id in sessions.items():
        wanted = [f"{message.tag} {message.text}" for message in sent if message.slug == slug]
        arrived = prompts(either, session_id)
        assert collections.Counter(arrived) == collections.Counter(wanted)
        for name in "abc":
            assert [text for text in arrived if f"from {name}]" in text] == [
                text for text in wanted if f"from {name}]" in text
            ]
    assert either.tmux("list-buffers").out == ""


def test_any_text_is_a_prompt_and_arrives_whole(either):
    session_id = either.start_claude("work")["sessionId"]
    either.write("work/notes.txt", "the-attached-words")
    awkward = {
        "!touch mock-tool-ran": None,
        "/exit": None,
        "exit": None,
        "# remember this": None,
        "ends with \\": None,
        "ask @no": "ask \\@no",
        "#{pane_id} $(id) ; kill-server ;": None,
        "⚠️ 👨‍👩‍👧 葛城": None,
        "\n\u200b/exit": "/exit",
        "a\x1b[201~\r!touch mock-tool-ran\r\x03\x03\x1b": "a\n!touch mock-tool-ran",
        "\x1b[31mred\x1b[0m\r\nnext\u202e\U000e0041\xad\u3164\x00": "red\nnext",
    }
    for body, expected in awkward.items():
        message = send.send(either.context, "work", body)
        assert finished_turn(either.context, message.id, 60).state == "done"
        assert prompts(either, session_id)[-1] == f"{message.tag} {expected or body}"

    either.ccs("send", "work", "--wait", "--", "-x", "see", "@notes.txt")
    assert "-x see \\@notes.txt" in heard(either) and "the-attached-words" not in heard(either)

    japanese = "\n".join(f"{n}行目：吾輩は猫である。名前はまだ無い。" for n in range(1700))
    assert len(japanese.encode()) > 100_000
    before = len(either.api_requests())
    saved_on_windows = "\ufeff" + japanese.replace("\n", "\r\n") + "\r\n"
    result = either.ccs("send", "work", "--file", "-", "--wait", "--json", input=saved_on_windows).json
    assert len(either.api_requests()) == before + 1
    assert heard(either).count(f"[ccs {result['messageId']} from user] {japanese}") == 1
    assert heard(either).count("\n1699行目") == 1

    largest = ("x" * 63 + "\n") * 16383 + "y" * 64
    either.ccs("send", "work", "--wait", "--file", either.write("big", largest))
    assert any(largest in request["text"] for request in either.api_requests()[before:])
    refusal = either.ccs("send", "work", "--file", either.write("big", largest + "y"), expect=2)
    assert "1 MB" in refusal.err


def test_send_waits_for_a_start_and_keeps_to_its_own_pane(either):
    machine, claude = either, (either.bin / "claude").resolve()
    machine.script("claude", f'while [ ! -e "$HOME/go" ]; do sleep 0.1; done; exec {claude} "$@"')
    starting = machine.popen(["ccs", "new", machine.work, "--name", "tmp-10"])
    until(lambda: "cc/tmp-10" in machine.tmux_sessions())
    assert "not ready" in machine.ccs("send", "tmp-10", "early", "--timeout", "0", expect=20).err
    assert "tmp-10" in machine.ccs("send", "tmp-1", "for a neighbour", expect=1).err
    sending = machine.popen(["ccs", "send", "tmp-10", "one\ntwo", "--wait"])
    stays(lambda: sending.poll() is None)
    machine.write("go", "")
    assert re.fullmatch(r"echo: \[ccs \w+ from user\] one\ntwo\n", sending.finish().out)
    session_id = starting.finish().json["sessionId"]

    # Someone has split the window, synchronized its panes, and is scrolling in claude's.
    pane = pane_of(machine, "cc/tmp-10")
    machine.tmux("split-window", "-h", "-t", pane, "cat > ~/typed")
    machine.tmux("set", "-w", "-t", pane, "synchronize-panes", "on", ";", "copy-mode", "-t", pane)
    machine.tmux("rename-session", "-t", pane, "elsewhere", ";", "resize-pane", "-t", pane, "-x", "40")
    assert (
        machine.ccs("send", pane, "long " * 150 + "\nSAY three", "--wait", "--json").json["reply"] == "three"
    )
    assert len(prompts(machine, session_id)) == 2
    assert (machine.home / "typed").read_text() == ""
    assert machine.tmux("display", "-p", "-t", pane, "#{pane_synchronized}").out == "1\n"


def test_an_id_is_pasted_once_wherever_its_sender_is_killed(machine):
    session_id = machine.start_claude("work")["sessionId"]

    def killed(when, message_id):
        run = f'{RIG.tmux} "$@"'
        steps = {
            "before": "kill -9 $PPID",
            "during": f"kill -9 $PPID; {run}",
            "after": f"{run}; kill -9 $PPID",
        }
        machine.script("tmux", f'case "$*" in *paste-buffer*) {steps[when]};; *) exec {run};; esac')
        machine.ccs("send", "work", "--id", message_id, f"SAY {when}", expect=-signal.SIGKILL)
        machine.link("tmux", RIG.tmux)

    for when in ("before", "during", "after"):
        killed(when, when)
        again = ["ccs", "send", "work", "--id", when, f"SAY {when}", "--wait"]
        assert [result.out for result in machine.run_at_once([again, again])] == [f"{when}\n"] * 2
    assert prompts(machine, session_id) == [
        f"[ccs {w} from user] SAY {w}" for w in ("before", "during", "after")
    ]

    # An Enter that is lost on the way is reported, and never made up for.
    drop = 'for word; do shift; set -- "$@" "$(printf %s "$word" | sed "s/ Enter/ Right/g")"; done'
    machine.script("tmux", f'case "$*" in *paste-buffer*) {drop};; esac; exec {RIG.tmux} "$@"')
    lost = machine.ccs("send", "work", "--id", "lost", "SAY found", "--json", expect=24).json
    assert (lost["error"]["code"], lost["delivery"]) == ("unconfirmed", "unconfirmed")
    machine.link("tmux", RIG.tmux)
    machine.ccs("send", "work", "--id", "lost", "SAY found", expect=24)
    machine.ccs("wait", "work", expect=24)
    assert machine.screen("work").count("SAY found") == 1 and len(prompts(machine, session_id)) == 3
    keys(machine, "work", "Enter")
    until(lambda: "found" in machine.replies(session_id))

    machine.tmux("kill-server")
    late = machine.ccs("send", "work", "--id", "lost", "SAY found", "--wait")
    assert (late.out, "not sent again" in late.err) == ("found\n", True)
    assert "another" in machine.ccs("send", "other", "--id", "lost", "x", expect=2).err


def test_a_busy_session_queues_or_is_waited_for(either):
    either.allow("Bash(true)")
    session_id = either.start_claude("work")["sessionId"]
    context = either.context
    first = send.send(context, "work", "HOLD a SAY first")
    assert turn_now(context, first.id).state == "working"
    if either.is_old:
        with pytest.raises(CcsError) as refusal:
            send.send(context, "work", "SAY second", message_id="second", timeout=0)
        assert refusal.value.exit == 20 and "second" not in either.screen("work")
    second = either.popen(["ccs", "send", "work", "HOLD b SAY second", "--id", "second", "--json"])
    if either.is_old:
        stays(lambda: second.poll() is None)
        either.api.release("a")
    delivery = "accepted" if either.is_old else "queued"
    assert second.finish().json == {"slug": "work", "messageId": "second", "delivery": delivery}

    waiting = either.popen(["ccs", "wait", "work"])
    either.api.release("a")
    assert finished_turn(context, first.id, 60).reply == "first"
    stays(lambda: waiting.poll() is None and not turn_now(context, "second").over)
    either.api.release("b")
    assert waiting.finish().out == "second\n"

    if not either.is_old:  # queued before a tool call, it joins that turn and has no record as a user
        send.send(context, "work", "HOLD c TOOL true THEN SAY joined")
        absorbed = send.send(context, "work", "SAY joined")
        either.api.release("c")
        assert finished_turn(context, absorbed.id, 60).reply == "joined"
        assert "absorbed_mid_turn" in [record.get("reason") for record in either.transcript(session_id)]


def test_a_message_queued_behind_slow_hooks_is_confirmed(machine):
    """Claude then records that something was queued, but not its text."""
    with machine.edit_json(".claude/settings.json") as settings:
        settings["hooks"] = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "sleep 3"}]}]}
    machine.start_claude("work")
    machine.type("work", "HOLD a SAY first")
    machine.ready("work", "busy")
    assert machine.ccs("send", "work", "SAY second", "--json").json["delivery"] == "queued"
    machine.api.release("a")
    assert machine.ccs("wait", "work").out == "second\n"
