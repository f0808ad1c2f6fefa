"""What the real claude cannot be made to do here, and bad input. Nothing of it may stop a rescue."""

import json
import os
import signal
import sqlite3

import pytest

from tests.rig import until
from tests.rig.patrol import hub_events


@pytest.fixture
def machine(machine):
    machine.use_fake_claude()
    return machine


def kill_hub(machine):
    hub = machine.ready("hub")
    os.kill(hub["pid"], signal.SIGKILL)
    until(lambda: (machine.entry("hub") or {}).get("pid") != hub["pid"], "the hub to die")


def test_a_claude_that_exits_at_once_trips_the_brake(machine):
    machine.configure(HUB_BACKOFF_WINDOW=1)  # also the longest wait between starts
    machine.use_fake_claude(exit_after=0, screen="out of memory")
    assert "claude exited" in machine.ccs("hub", "up", expect=(11, 15)).err
    until(lambda: machine.ccs("hub", "status", expect=None).code == 15, "the brake, with no further tick")
    starts = len(machine.fake_launches())
    assert starts == 1 + 3

    machine.use_fake_claude()
    assert "hub up -f" in machine.ccs("hub", "up", expect=15).err
    assert (len(machine.fake_launches()), hub_events(machine).count("backoff")) == (starts, 1)
    assert machine.ccs("hub", "up", "-f").json["state"] == "healthy"


def test_a_start_counts_what_could_be_restored_and_restores_nothing(machine):
    machine.ccs("new", machine.work)
    machine.reboot()
    assert "1 session could be restored" in machine.ccs("hub", "up").err
    assert machine.tmux_sessions() == ["cc/hub"]


def test_a_conversation_that_will_not_resume_is_replaced(machine):
    first = machine.ccs("hub", "up").json["sessionId"]
    machine.use_fake_claude(fail_resume=True)
    kill_hub(machine)
    fresh = machine.ccs("hub", "up").json
    assert fresh["previousSessionId"] == first != fresh["sessionId"]


def test_remote_control_is_retried_only_while_idle(machine):
    machine.configure(HUB_RC_TIMEOUT=0)
    machine.use_fake_claude(bridge=False)
    first = machine.ccs("hub", "up", expect=10).json
    assert "--remote-control" in machine.fake_launches()[0]["argv"]

    machine.use_fake_claude(bridge=False, status="busy")
    hub = machine.ready("hub", "busy")
    for _ in range(3):
        machine.ccs("hub", "up", expect=10)
    assert machine.entry("hub")["pid"] == hub["pid"]

    machine.use_fake_claude(bridge=False)
    machine.ready("hub", "idle")
    assert machine.ccs("hub", "up", expect=10).json["sessionId"] == first["sessionId"]
    for _ in range(3):
        machine.ccs("hub", "up", expect=10)
    assert len(machine.fake_launches()) == 2, "the second retry waits"

    machine.use_fake_claude()
    until(lambda: machine.entry("hub").get("bridgeSessionId"), "the bridge")
    assert "has registered" in machine.ccs("hub", "status").out
    assert machine.ccs("hub", "up").json["bridge"].startswith("session_")


@pytest.mark.parametrize("program", ["tmux", "claude"])
def test_a_missing_program_is_named(machine, program):
    machine.uninstall(program)
    refusal = machine.ccs("hub", "up", expect=4).err
    assert refusal.startswith(f"ccs: {program} is not on PATH") and refusal.count("\n") == 1
    if program == "tmux":
        assert machine.ccs("ls", "--json", expect=4).json["error"]["exit"] == 4, "never an empty list"


def test_a_bad_setting_stops_other_commands_but_no_rescue(machine):
    machine.write(".config/ccs/config", "# mine\nCCS_NEW_TIMEOUT=soon\nCCS_HUB_SLUGG=x\n")
    assert "line 2" in machine.ccs("ls", expect=2).err
    rescued = machine.ccs("hub", "up")
    assert "line 2" in rescued.err and "CCS_HUB_SLUG" in rescued.err
    machine.ccs("hub", "up", "--quiet", "--service")
    assert hub_events(machine) == ["start", "failed"]


def test_invalid_claude_json_is_left_alone(machine):
    broken = machine.write(".claude.json", '{"projects": {')
    refusal = machine.ccs("hub", "up", expect=1).err
    assert str(broken) in refusal and refusal.count("\n") == 1
    assert (broken.read_text(), machine.fake_launches()) == ('{"projects": {', [])


def test_a_refused_restart_is_not_carried_out_later(machine):
    conversation = machine.ccs("hub", "up").json["sessionId"]
    valid = (machine.home / ".claude.json").read_text()
    machine.write(".claude.json", "{torn")
    machine.ccs("hub", "restart", expect=1)
    machine.write(".claude.json", valid)
    assert machine.ccs("hub", "up").json["sessionId"] == conversation


def test_only_a_service_has_a_new_hub_looked_at_again(machine):
    job = machine.home / ".local/state/ccs/jobs/hub-up.json"
    machine.ccs("hub", "up")
    assert not job.exists(), "a hub that its user ends now must stay as it is"
    machine.ccs("hub", "up", "--quiet", "--service")
    restart = machine.popen(["ccs", "hub", "restart"])
    until(job.exists, "the second look")
    restart.finish()


def test_a_torn_registry_file_starts_no_second_hub_and_is_mended_in_time(machine):
    conversation = machine.ccs("hub", "up").json["sessionId"]
    path = machine.write(f".claude/sessions/{machine.entry('hub')['pid']}.json", '{"pid": ')
    assert str(path) in machine.ccs("hub", "up", expect=15).err
    assert (path.read_text(), len(machine.fake_launches())) == ('{"pid": ', 1)

    with machine.edit_json(".cc-hub/state.json") as state:
        state["unseenUptime"] -= 600
    assert machine.ccs("hub", "up").json["sessionId"] == conversation
    assert len(machine.registry()) == 1


def test_a_hub_that_is_slow_to_exit_is_waited_for(machine):
    (machine.bin / "claude").rename(machine.bin / "fake")
    machine.script("claude", '[ "$1" = auth ] && exec fake "$@"; fake "$@"; sleep 2')
    conversation = machine.ccs("hub", "up").json["sessionId"]
    os.kill(machine.entry("hub")["pid"], signal.SIGTERM)
    until(lambda: not machine.entry("hub"), "its registry file to go")
    assert machine.ccs("hub", "up").json["sessionId"] == conversation


def test_a_stale_registry_file_is_not_a_hub(machine):
    machine.ccs("hub", "up")
    entry = machine.entry("hub")
    kill_hub(machine)
    # Its pid now belongs to another process, which runs in the hub's pane.
    machine.tmux("respawn-pane", "-k", "-t", "=cc/hub:", "sleep", "600")
    pid = int(machine.tmux("display-message", "-p", "-t", "=cc/hub:", "#{pane_pid}").out)
    stale = entry | {"pid": pid, "procStart": "1", "startedAt": 1000}
    machine.write(f".claude/sessions/{pid}.json", json.dumps(stale))
    assert machine.ccs("hub", "status", "--json", expect=(11, 15)).json["state"] != "healthy"


def test_damaged_state_and_ledger_stop_no_rescue(machine):
    machine.ccs("hub", "up")
    kill_hub(machine)
    machine.write(".cc-hub/state.json", "\0\0\0")
    machine.write(".local/state/ccs/ledger.db", "not a database" * 100)
    assert machine.ccs("hub", "up").json["created"] is True
    (kept,) = machine.home.glob(".local/state/ccs/ledger.db.damaged-*")
    assert kept.read_text() == "not a database" * 100


def test_a_locked_ledger_stops_no_rescue(machine):
    machine.ccs("hub", "up")
    kill_hub(machine)
    with sqlite3.connect(machine.home / ".local/state/ccs/ledger.db") as rival:
        rival.execute("BEGIN EXCLUSIVE")
        assert machine.ccs("hub", "up").json["created"] is True


def test_a_tick_tries_again_when_tmux_fails_once(machine):
    real, flag = (machine.bin / "tmux").resolve(), machine.root / "failed-once"
    machine.script("tmux", f'[ -e {flag} ] && exec {real} "$@"; : >{flag}; echo "protocol error" >&2; exit 1')
    assert machine.ccs("hub", "up").json["created"] is True


def test_a_hub_that_ignores_sigterm_is_still_stopped(machine):
    machine.use_fake_claude(ignore_term=True)
    machine.ccs("hub", "up")
    machine.ccs("hub", "down")
    assert (machine.registry(), machine.tmux_sessions()) == ([], [])
