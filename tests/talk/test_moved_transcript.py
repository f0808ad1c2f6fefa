"""Claude's EnterWorktree and ExitWorktree tools change its folder and move its transcript in mid-turn."""

import os

from tests.talk.cutting_off import die, on_disk, restore, row, state, waited, without_hooks

ENTER, EXIT = 'CALL EnterWorktree {"name":"side"}', 'CALL ExitWorktree {"action":"keep"}'


def start(machine):
    repo = machine.repo("app", trusted=True)
    machine.ccs("new", repo, "--name", "work")
    machine.talk("work", "SAY one")
    return repo


def test_send_follows_the_transcript_into_a_worktree_and_out(machine):
    repo = start(machine)
    for call, folder in ((ENTER, repo / ".claude/worktrees/side"), (EXIT, repo)):
        sent = machine.ccs("send", "work", f"{call} THEN SAY in {folder.name}", "--wait", "--json").json
        assert (sent["state"], sent["reply"]) == ("done", f"in {folder.name}")
        assert machine.ccs("read", "work").out == f"in {folder.name}\n"
        listed = row(machine)
        assert listed["path"] == str(folder) and os.path.isfile(listed["transcript"])
    assert [one["outcome"] for one in machine.ccs("log", "--json").json if "messageId" in one] == ["done"] * 2


def test_a_turn_that_fails_in_a_worktree_is_failed(machine):
    without_hooks(machine)
    start(machine)
    machine.ccs("send", "work", f"{ENTER} THEN CREDIT", "--wait", expect=23)
    machine.ready("work", "idle")
    assert state(machine) == ("failed", "billing error")


def test_a_death_in_a_worktree_is_restored_there_as_cut_off(machine):
    repo = start(machine)
    machine.type("work", f"{ENTER} THEN HOLD never")
    on_disk(machine, "Created worktree")
    die(machine)
    assert os.path.isfile(row(machine)["transcript"])
    restore(machine)
    assert row(machine)["path"] == str(repo / ".claude/worktrees/side")
    assert state(machine) == ("idle", "cut-off")
    assert waited(machine, 22) == "cut-off"


def test_a_turn_whose_transcript_is_gone_is_not_called_interrupted(machine):
    start(machine)
    machine.ccs("send", "work", "HOLD never")
    machine.ccs("interrupt", "work")
    machine.transcript_path(machine.entry("work")["sessionId"]).unlink()
    assert waited(machine, 24) == "unconfirmed"
