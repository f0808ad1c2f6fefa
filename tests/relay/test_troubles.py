"""What comes between a relay and its worker, with the real claude."""

import json
import os
import signal

from tests.relay import scripted
from tests.relay.scripted import CUT, DONE, IDLE, Requests, script
from tests.rig import until


def test_each_answer_is_read_once_although_the_worker_dies(machine):
    requests = Requests(machine)
    scripted.prepare(machine, 1)
    asks = 'TOOL ccs ask "--force or not?" THEN TOOL ccs ask Second? THEN HOLD go TOOL ccs ask Third?'
    script(machine, 1, f"{asks} THEN HOLD never SAY unreachable")
    machine.api.on("Answer to question 1", "HOLD never SAY unreachable")
    machine.api.on(f"{CUT}|Answer to question 2", "SAY noted")
    machine.ccs("hub", "down")
    (machine.bin / "ccs").rename(ccs := machine.root / "ccs")  # not on PATH
    machine.run([ccs, "relay", "start", ".", "--name", "n", "--prompt-file", "k1"])
    ccs.rename(machine.bin / "ccs")

    requests.wait("Question 2", results=True)
    assert machine.ccs("reply", "1", "-1 from me").out == "Delivered to n-1.\n"
    machine.api.release("go")
    victim = scripted.on_disk(machine, "n-1", "queued_command")
    assert machine.ccs("reply", "2", os.fsdecode(b"caf\xe9")).out == "Delivered to n-1.\n"
    os.kill(victim["pid"], signal.SIGKILL)
    until(lambda: not machine.entry("n-1"))
    scripted.tick(machine)
    scripted.on_disk(machine, "n-1", CUT)
    read = [one for one in machine.transcript(victim["sessionId"]) if one["type"] in ("user", "attachment")]
    for answer in ("from the person: -1 from me", "from the person: caf?"):
        assert sum(answer in json.dumps(one) for one in read) == 1

    # The name is used again, and its new n-1 is a stranger to question 3.
    machine.ccs("relay", "stop", "n")
    scripted.start(machine)
    assert machine.ccs("reply", "3", "Late.", "--json").json["delivery"] == "recorded"
    scripted.assert_no_faults(machine)


def test_a_blocking_hook_a_draft_new_settings_and_an_overflow(machine):
    requests, repo = Requests(machine), machine.repo("src/app")
    machine.configure(REPO_ROOTS=machine.home / "src")
    with machine.edit_json(".claude/settings.json") as settings:
        blocker = {"type": "command", "command": "! grep -q forbidden || exit 2"}
        settings["hooks"] = {"UserPromptSubmit": [{"hooks": [blocker]}]}
    scripted.prepare(machine, 2)
    machine.write(repo / "k2", "job 2.")
    script(machine, 1, "TOOL ccs ask First? THEN TOOL ccs ask Second?")
    script(machine, 2, "OVERFLOW")
    machine.api.on("Answer to question 2", "TOOL ccs relay next --kick k2")
    machine.ccs("hub", "down")
    machine.ccs("relay", "start", repo, "--name", "n", "--prompt-file", "k1")
    requests.wait("Question 2", results=True)
    machine.ready("n-1", "idle")

    machine.type("n-1", "half typed", enter=False)
    until(lambda: "half typed" in machine.screen("n-1"))
    replying = machine.popen(["ccs", "reply", "1", "forbidden"])
    until(lambda: scripted.sql(machine, "SELECT 1 FROM messages WHERE outcome = 'needs-input'"), "a refusal")
    scripted.sql(machine, "UPDATE letters SET tries = 2")  # its last
    machine.tmux("send-keys", "-t", "=cc/n-1:", "C-u")
    scripted.tick(machine)
    until(
        lambda: scripted.sql(machine, "SELECT 1 FROM alerts WHERE reason LIKE '%did not reach%'"), "the alert"
    )

    machine.write(repo / ".claude/settings.json", '{"permissions": {"allow": ["Bash(make:*)"]}}')
    machine.ccs("reply", "2", "Go on.")
    held = scripted.reaches(machine, "held")
    replying.finish()
    assert held["reason"] == "n-2 cannot be started" and "widen permissions" in held["detail"]

    scripted.sql(machine, "DELETE FROM letters")  # or resuming would try the blocked answer again
    assert "--trust" in machine.ccs("relay", "resume", "n", expect=1).err
    machine.ccs("relay", "resume", "n", "--trust")
    assert scripted.reaches(machine, "held")["reason"] == "the conversation of n-2 is too long"
    assert not requests.having("half typed|forbidden") and not requests.having(IDLE)
    scripted.assert_no_faults(machine)


def test_a_lost_login(machine):
    requests = Requests(machine)
    scripted.prepare(machine, 1)
    machine.api.on("new login", DONE)
    machine.log_out()
    machine.ccs("hub", "down")
    scripted.start(machine)
    until(lambda: scripted.sql(machine, "SELECT 1 FROM notes WHERE login_stamp != ''"), "the lost login")
    assert "for a login" in scripted.status(machine)["detail"]

    login = {"accessToken": "made-up", "expiresAt": 4 * 10**12, "scopes": ["user:inference"]}
    machine.write(".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    scripted.tick(machine)
    scripted.reaches(machine, "done")
    assert len(requests.having("")) == 1, "one nudge, the patrol's"
    scripted.assert_no_faults(machine)
