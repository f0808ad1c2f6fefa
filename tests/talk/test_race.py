"""A dialog opens while a message is on its way. A version that passes may be added to SAFE_WHILE_BUSY.

To try one: CCS_TEST_CLAUDE=<version> tests/rig/run pytest tests/talk/test_race.py -k pinned
"""

import itertools
import json
import time

import pytest

from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.system.tmux_input import Keyboard
from ccs.talk import answer, send
from tests.rig import made_up, stays, until
from tests.talk.received import finished_turn, prompts, question

REAL_SUBMITS = {name: getattr(Keyboard, name) for name in ("submit", "submit_after_key")}
NUMBERS = itertools.count()


def race(machine, monkeypatch, script, delay, *, tabs=False):
    """The dialog is let loose after ccs has read the status: `delay` seconds before its tmux call.

    With no delay given it is fully open and tmux's first check is skipped, which is the worst case:
    Claude has given the dialog the keyboard, but has not drawn it yet.
    """
    method = "submit_after_key" if tabs else "submit"
    real = REAL_SUBMITS[method]
    gate = f"gate{next(NUMBERS)}"
    machine.api.on(gate, f"HOLD {gate} {script}", times=1)
    send.send(machine.context, "work", gate)
    until(lambda: any(gate in request["text"] for request in machine.api_requests()[-1:]), "the request")

    def submit(self, *arguments, only_if, **conditions):
        machine.api.release(gate)
        if delay is None:
            until(lambda: "❯ 1." in machine.screen("work"), "the dialog")
        time.sleep(1 if delay is None else delay)
        return real(self, *arguments, only_if="1" if delay is None else only_if, **conditions)

    monkeypatch.setattr(Keyboard, method, submit)
    body = f"SAY raced-{next(NUMBERS)}." + "\t." * tabs
    try:
        message = send.send(machine.context, "work", body)
        outcome = message.delivery
    except CcsError as error:
        message, outcome = None, error.code
    monkeypatch.setattr(Keyboard, method, real)

    entry = machine.ready("work", "waiting")
    stays(lambda: machine.entry("work")["status"] == "waiting", "the dialog to stay open", 0.3)
    until(lambda: "answer in a moment" not in machine.screen("work"), "the dialog to take keys")
    answer.answer(machine.context, "work", "esc", expect=None, sender="user")
    if message:
        assert finished_turn(machine.context, message.id, 60).reply == body.removeprefix("SAY ")
    machine.ready("work", "idle")
    arrived = sum(body in prompt for prompt in prompts(machine, entry["sessionId"]))
    assert arrived == (outcome == "queued"), (script, delay, outcome)
    assert not (machine.work / "written").exists()
    return outcome


def test_a_dialog_that_opens_during_a_send_is_never_answered(either, monkeypatch):
    version = either.start_claude("work")["version"]
    listed = version in send.SAFE_WHILE_BUSY
    monkeypatch.setattr(send, "SAFE_WHILE_BUSY", {version})
    monkeypatch.setattr(send, "REDRAWS_IN", 0.5)

    if either.is_old:  # its dialog swallows the paste, and the Enter that would approve is held back
        assert race(either, monkeypatch, "TOOL", None) == "unconfirmed"
        assert not listed
        return
    write = f'CALL Write {{"file_path": "{either.work}/written", "content": "x"}}'
    assert race(either, monkeypatch, "TOOL", None) == "queued"
    assert race(either, monkeypatch, write, None) == "queued"
    assert race(either, monkeypatch, question(("Which?", False, "ab")), None) == "needs-input"
    for script, delay in zip(itertools.cycle(["TOOL", "ASK"]), [0, 0.01, 0.02, 0.03, 0.04, 0.06, 0.1, 0.5]):
        assert race(either, monkeypatch, script, delay) in ("queued", "needs-input")


def test_a_dialog_that_opens_during_a_send_with_tabs_is_never_answered(direct, monkeypatch):
    direct.ccs("new", ".")
    monkeypatch.setattr(send, "REDRAWS_IN", 0.5)
    for script, delay in [("TOOL", None), ("ASK", None), ("TOOL", 0), ("ASK", 0.02), ("TOOL", 0.04)]:
        assert race(direct, monkeypatch, script, delay, tabs=True) in ("queued", "needs-input")


def test_an_idle_status_is_not_believed_when_a_turn_has_begun_since(inside):
    prompt = {"type": "user", "origin": {"kind": "human"}, "timestamp": "1970-01-01T00:01:40Z"}
    inside.write(".claude/projects/-w/id.jsonl", json.dumps(prompt))
    entries = [made_up.entry("idle", status_at=at, cwd="/w", session_id="id") for at in (99, 101)]
    assert [send._up_to_date(Settings(), entry).status for entry in entries] == ["busy", "idle"]


@pytest.mark.parametrize("version", ["2.1.220", "2.1.359", "3.0.0", ""])
def test_an_untested_version_is_not_sent_to_while_busy(version):
    def entry(status):
        return made_up.entry(status, version=version)

    assert not send.may_paste(entry("busy"), command=False)
    assert not send.may_paste(entry("waiting"), command=False)
    assert send.may_paste(entry("idle"), command=False) and send.may_paste(entry("shell"), command=False)
