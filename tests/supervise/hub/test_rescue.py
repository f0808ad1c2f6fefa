"""The hub with the real claude, and `hub up` typed by hand. tests/service has it under systemd."""

import json
import os
from pathlib import Path

import psutil
import pytest

from tests.rig import ODD_HOME, Machine, stays, until
from tests.rig.hub_deaths import HUB_DEATHS, server_pid
from tests.rig.patrol import hub_events

UP_KEYS = {
    "slug",
    "state",
    "sessionId",
    "previousSessionId",
    "path",
    "tmux",
    "bridge",
    "transcript",
    "created",
}
STATUS_KEYS = {
    "slug",
    "state",
    "sessionId",
    "tmux",
    "path",
    "bridge",
    "remoteControl",
    "restarts",
    "paused",
    "sessionState",
    "sessionReason",
}


@pytest.fixture(scope="module")
def first_hub():
    """A hub in an odd home that has had one turn. `started` is what `hub up` printed. Its tests only look."""
    with Machine(home=ODD_HOME) as machine:
        machine.started = machine.ccs("hub", "up").json
        machine.talk("hub", "hello")
        yield machine


def test_status_before_the_first_start_is_absent_and_writes_nothing(make_machine):
    machine = make_machine(home=ODD_HOME)
    assert machine.ccs("hub", "status", "--json", expect=12).json["state"] == "absent"
    assert not (machine.home / ".cc-hub").exists()


def test_the_first_start_reports_the_hub_that_it_made(first_hub):
    started = first_hub.started
    assert started.keys() == UP_KEYS
    assert (started["state"], started["created"], started["tmux"]) == ("healthy", True, "cc/hub")
    assert started["sessionId"] == first_hub.entry("hub")["sessionId"]
    assert Path(started["transcript"]).is_file()


def test_the_guide_reaches_the_model(first_hub):
    assert "ccs restore" in json.dumps(first_hub.api_requests()[-1]["body"])


def test_status_has_its_keys_and_says_why_there_is_no_remote_control(first_hub):
    assert first_hub.ccs("hub", "status", "--json").json.keys() == STATUS_KEYS
    assert "subscription" in first_hub.ccs("hub", "status").out


def test_a_quiet_tick_says_and_logs_nothing(first_hub):
    again = first_hub.ccs("hub", "up", "-q")
    assert (again.out, again.err, hub_events(first_hub)) == ("", "", ["start"])


def test_down_pauses_until_a_forced_start_which_keeps_the_users_file_and_private_modes(make_machine):
    machine = make_machine(home=ODD_HOME)
    started = machine.ccs("hub", "up").json
    machine.talk("hub", "hello")
    machine.write(".cc-hub/CLAUDE.md", "mine")
    machine.ccs("hub", "down")
    assert machine.ccs("hub", "up", expect=14).json["state"] == "paused"
    assert machine.registry() == []
    assert machine.ccs("hub", "up", "-f").json["sessionId"] == started["sessionId"]
    assert hub_events(machine) == ["start", "paused", "resumed", "start"]
    assert (machine.home / ".cc-hub/CLAUDE.md").read_text() == "mine"

    for folder in (".cc-hub", ".local/state/ccs"):
        made = [path for path in (machine.home / folder).rglob("*") if path.name != "CLAUDE.md"]
        assert [path for path in made if path.stat().st_mode & 0o077] == []


def test_it_comes_back_on_the_conversation_it_had(machine):
    machine.configure(HUB_BACKOFF_MAX=0)
    first = machine.ccs("hub", "up").json["sessionId"]
    machine.talk("hub", "hello")
    machine.type("hub", "/clear")
    until(lambda: machine.entry("hub")["sessionId"] != first, "a new conversation")
    machine.talk("hub", "after the clear")
    conversation = machine.entry("hub")["sessionId"]

    for how, kill in HUB_DEATHS.items():
        hub = machine.ready("hub")
        kill(machine, hub)
        until(lambda hub=hub: (machine.entry("hub") or {}).get("pid") != hub["pid"], how)
        assert machine.ccs("hub", "up").json["sessionId"] == conversation, how
        assert [entry["sessionId"] for entry in machine.registry()] == [conversation], how


def test_without_hooks_a_hub_that_is_cleared_and_exits_comes_back_on_the_newer_conversation(machine):
    with machine.edit_json(".claude/settings.json") as settings:
        settings["disableAllHooks"] = True
    first = machine.ccs("hub", "up").json["sessionId"]
    machine.talk("hub", "hello")
    machine.type("hub", "/clear")
    until(lambda: machine.entry("hub")["sessionId"] != first, "a new conversation")
    machine.talk("hub", "after the clear")
    cleared = machine.entry("hub")
    machine.type("hub", "/exit")  # which also removes its registry file
    until(lambda: cleared["pid"] not in [process.pid for process in machine.processes()], "claude to exit")
    assert machine.ccs("hub", "up").json["sessionId"] == cleared["sessionId"]
    assert [entry["sessionId"] for entry in machine.registry()] == [cleared["sessionId"]]


def test_ten_at_once_start_one_hub(machine):
    results = [result.json for result in machine.run_at_once([["ccs", "hub", "up"]] * 10)]
    assert sum(result["created"] for result in results) == 1
    assert {result["sessionId"] for result in results} == {entry["sessionId"] for entry in machine.registry()}
    assert (machine.tmux_sessions(), hub_events(machine)) == (["cc/hub"], ["start"])


def test_restart_is_fresh_unless_resumed_and_works_from_inside(machine):
    machine.allow("Bash")
    first = machine.ccs("hub", "up").json["sessionId"]
    machine.talk("hub", "hello")
    assert machine.ccs("hub", "restart", "--resume").json["sessionId"] == first
    fresh = machine.ccs("hub", "restart").json
    assert fresh["previousSessionId"] == first != fresh["sessionId"]

    before = machine.ready("hub")
    machine.type("hub", "TOOL ccs hub restart")
    assert machine.ready("hub", other_than=before)["sessionId"] not in (first, fresh["sessionId"])
    assert len(machine.registry()) == 1


def test_the_hub_reads_freely_is_asked_to_widen_and_cannot_stop_itself(machine):
    machine.ccs("hub", "up")
    assert "cc/hub" in machine.talk("hub", "TOOL ccs hub status --json")
    machine.talk("hub", "TOOL ccs hub down")
    machine.ccs("hub", "status")
    machine.type("hub", f"TOOL ccs new {machine.work} --trust")
    assert machine.ready("hub", "waiting")["waitingFor"] == "permission prompt"
    assert machine.ccs("hub", "status", "--json", expect=15).json["sessionState"] == "needs-input"
    assert machine.tmux_sessions() == ["cc/hub"]

    machine.ccs("hub", "restart")
    assert "CCS_PREFIX" in machine.talk("hub", "TOOL ccs config --json")
    machine.type("hub", "TOOL ccs config --json set NOTIFY_COMMAND anything")
    assert machine.ready("hub", "waiting")["waitingFor"] == "permission prompt"


def test_an_overflowed_conversation_is_replaced(machine):
    first = machine.ccs("hub", "up").json["sessionId"]
    machine.talk("hub", "hello")
    machine.api.on(".*", "OVERFLOW")
    assert machine.talk("hub", "more").startswith("Prompt is too long")
    fresh = until(lambda: (up := machine.ccs("hub", "up").json)["sessionId"] != first and up, "a fresh hub")
    assert (fresh["state"], fresh["previousSessionId"]) == ("healthy", first)


def test_a_logged_out_hub_waits_and_notices_a_new_login(machine):
    machine.log_out()
    assert machine.ccs("hub", "up", expect=13).json["state"] == "needs-login"
    hub = machine.ready("hub")
    machine.talk("hub", "hello")
    for _ in range(2):
        assert "claude auth login" in machine.ccs("hub", "up", expect=13).err
    assert machine.entry("hub")["pid"] == hub["pid"]
    machine.log_in()
    assert machine.ccs("hub", "up").json["sessionId"] == hub["sessionId"]
    assert machine.talk("hub", "SAY back") == "back"
    assert hub_events(machine).count("needs-login") == 1


def test_a_start_up_dialog_is_shown_and_never_answered(machine):
    machine.configure(NEW_TIMEOUT=3)
    machine.write(".cc-hub/.mcp.json", json.dumps({"mcpServers": {"tool": {"command": "true"}}}))
    stuck = machine.ccs("hub", "up", expect=15)
    assert "start-up dialog" in stuck.err
    until(lambda: "MCP" in machine.screen("hub"), "the dialog")
    machine.ccs("hub", "up", expect=15)
    stays(lambda: machine.registry() == [] and "MCP" in machine.screen("hub"), "the dialog to stay", 0.5)


def test_a_deleted_socket_starts_no_second_server(machine):
    machine.ccs("hub", "up")
    hub, server = machine.ready("hub"), server_pid(machine)
    os.unlink(machine.tmux("display-message", "-p", "#{socket_path}").out.strip())
    assert machine.ccs("hub", "up").json["created"] is False
    assert (machine.entry("hub")["pid"], server_pid(machine)) == (hub["pid"], server)


def test_every_caller_reaches_the_same_server(machine):
    machine.ccs("hub", "up")
    elsewhere = {"TMUX_TMPDIR": None, "TMUX": f"{machine.root}/other,1,0", "LANG": None}
    assert machine.ccs("hub", "up", env=elsewhere).json["created"] is False
    machine.tmux("rename-session", "-t", "=cc/hub:", "renamed")
    assert machine.ccs("hub", "up").json["created"] is False
    assert len(machine.registry()) == 1


def test_nothing_of_a_parent_session_reaches_the_hub_or_tmux(machine):
    parent = {"CLAUDECODE": "1", "CLAUDE_CODE_CHILD_SESSION": "1", "CLAUDE_CODE_MESSAGING_TOKEN": "secret"}
    machine.ccs("hub", "up", env=parent | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "9000", "PARENTS": "1"})
    for pid in (machine.entry("hub")["pid"], server_pid(machine)):
        environ = psutil.Process(pid).environ()
        assert not environ.keys() & {*parent, "PARENTS"}
        assert environ["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] == "9000"


def test_a_shells_variables_reach_the_hub_as_they_are_and_leave_no_file(machine):
    machine.ccs("hub", "up", env={"MINE": "a 'b' $c\n"})
    assert psutil.Process(machine.entry("hub")["pid"]).environ()["MINE"] == "a 'b' $c\n"
    assert list(machine.runtime.rglob("launch-*")) == []
