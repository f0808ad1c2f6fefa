"""`ccs doctor`: each fault is found, comes with a fix, and is left as it is."""

import json
import os
import re
import signal

import pytest
from rich.cells import cell_len

from tests.rig import ODD_HOME, RIG, until
from tests.service.steps import at_rest, checks, install, snapshot


def doctor(machine, expect=1, **options):
    return checks(machine, "doctor", expect=expect, **options)


def test_a_working_machine_passes_and_nothing_changes(make_machine):
    machine = make_machine(home=ODD_HOME)
    machine.start_systemd()
    assert {name for name, check in doctor(machine).items() if check["status"] != "ok"} == {"service", "hub"}
    assert not (machine.home / ".local/state/ccs/ledger.db").exists()
    assert machine.tmux_sessions() == []

    install(machine)
    machine.talk("hub", "TOOL ccs ls THEN SAY done")
    until(lambda: "transcripts" in doctor(machine, expect=0), "the transcript to settle", interval=1)
    at_rest(machine)
    folders = (".config", ".cc-hub", ".local/state/ccs")
    before = [snapshot(machine.home / folder) for folder in folders]
    report = machine.ccs("doctor", "--json").json
    assert [snapshot(machine.home / folder) for folder in folders] == before
    assert report["version"] == machine.ccs("version", "--short").out.strip()
    assert {tuple(check) for check in report["checks"]} == {("name", "status", "detail", "fix")}
    assert {check["status"] for check in report["checks"]} == {"ok"}
    names = {check["name"] for check in report["checks"]}
    assert {"tmux", "claude", "login", "settings", "service", "tick", "hub", "running version"} <= names


def test_the_login_and_the_launcher_are_checked_as_the_service_finds_them(systemd_machine):
    machine = systemd_machine
    install(machine)
    at_rest(machine)
    machine.log_out()
    assert doctor(machine)["login"]["fix"] == "claude auth login"
    key = {"ANTHROPIC_API_KEY": "only-in-this-shell"}
    assert "which does not see ANTHROPIC_API_KEY" in doctor(machine, env=key)["login"]["detail"]
    assert "only-in-this-shell" not in machine.ccs("doctor", env=key, expect=1).out
    machine.systemctl("set-environment", "ANTHROPIC_API_KEY=in the manager")
    assert doctor(machine, expect=0)["login"]["status"] == "ok"

    machine.write(".local/share/ccs/bin/ccs", "#!/bin/sh\necho no Python >&2; exit 127").chmod(0o700)
    assert "does not run: no Python" in doctor(machine)["service"]["detail"]


def test_the_report_fits_a_narrow_terminal(machine):
    machine.use_fake_claude()
    narrow = machine.run(
        ["script", "-qec", "stty cols 40; ccs doctor", "/dev/null"], env={"NO_COLOR": 1}, expect=1
    ).out
    assert max(map(cell_len, narrow.splitlines())) <= 40
    assert "\x1b" not in narrow


def test_old_programs(machine):
    machine.use_fake_claude(version="2.0.9")
    machine.script("tmux", f'[ "$1" = -V ] && echo tmux 3.1c || exec {RIG.tmux} "$@"')
    found = doctor(machine)
    assert (found["tmux"]["status"], found["claude"]["status"]) == ("fail", "warn")


def test_missing_programs(machine):
    machine.uninstall("tmux", "claude")
    found = doctor(machine)
    assert (found["tmux"]["detail"], found["claude"]["detail"]) == (
        "tmux is not on PATH",
        "claude is not on PATH",
    )
    assert all(check["fix"] for check in found.values() if check["status"] != "ok")


def test_bad_settings_are_shown_without_secrets(machine):
    machine.write(".config/ccs/config", "\ufeffCCS_NEW_TIMEOUT=soon\r\nCCS_HUB_SLUGG=x\r\n")
    shell = {"CCS_PREFIX": "my/", "CCS_NOTIFY": "ntfy://secret-topic"}
    shown = machine.ccs("doctor", env=shell, expect=1).out
    assert re.search(r"fail +settings +~/.config/ccs/config, line 1: CCS_NEW_TIMEOUT=soon", shown)
    assert re.search(r"warn +settings .*line 2: .*the nearest is CCS_HUB_SLUG\n", shown)
    assert 'ccs config set CCS_PREFIX my/; ccs config set CCS_NOTIFY "$CCS_NOTIFY"' in shown
    assert "secret-topic" not in shown


def test_an_invalid_claude_json_is_left_as_it_is(machine):
    machine.write(".claude.json", "{torn")
    shown = machine.ccs("doctor", expect=1).out
    assert re.search(r"fail +claude .*\.claude\.json is not valid JSON", shown)
    assert (machine.home / ".claude.json").read_text() == "{torn"


def test_a_ledger_that_is_damaged_and_then_set_aside(machine):
    machine.use_fake_claude()
    ledger = machine.write(".local/state/ccs/ledger.db", "not a database " * 99)
    assert doctor(machine)["ledger"]["status"] == "fail"
    assert ledger.read_text() == "not a database " * 99
    machine.ccs("hub", "up")
    (aside,) = ledger.parent.glob("ledger.db.damaged-*")
    assert aside.name in doctor(machine)["ledger"]["detail"]
    aside.unlink()
    assert doctor(machine)["ledger"]["status"] == "ok"


@pytest.mark.parametrize("command", ["doctor", "doctor --night", "hub status", "ls", "top --once"])
def test_looking_leaves_a_damaged_ledger_as_it_is(machine, command):
    machine.use_fake_claude()
    machine.ccs("hub", "up")
    ledger = machine.write(".local/state/ccs/ledger.db", "not a database " * 99)
    assert "hub" in machine.ccs(*command.split(), expect=(0, 1, 10)).out
    assert ledger.read_text() == "not a database " * 99


def test_a_claude_whose_files_have_changed(make_machine):
    machine = make_machine()
    machine.ccs("hub", "up")
    machine.talk("hub", "SAY hello")
    hub = machine.entry("hub")
    assert (
        "claude lists process"
        in doctor(machine, env={"CCS_SESSIONS_DIR": machine.work})["registry"]["detail"]
    )

    def with_entry(**changes):
        fields = hub | {"promptedAt": 1000, "statusUpdatedAt": 1000} | changes
        machine.write(f".claude/sessions/{hub['pid']}.json", json.dumps(fields))
        return doctor(machine)

    os.kill(hub["pid"], signal.SIGSTOP)  # from here on the test writes its files
    assert "unknown status dozing" in with_entry(status="dozing")["registry"]["detail"]
    assert "names no conversation" in with_entry(sessionId=None)["registry"]["detail"]
    assert "cannot be resumed" in with_entry(sessionId="elsewhere")["transcripts"]["detail"]
    assert with_entry()["transcripts"]["status"] == "ok"
    transcript = machine.transcript_path(hub["sessionId"])
    real = transcript.read_text()
    for old, new in (('"type":"assistant"', '"type":"reply"'), ('"message":', '"body":'), ("{", "<")):
        transcript.write_text(real.replace(old, new))
        assert doctor(machine)["transcripts"]["status"] == "fail", new


def test_the_oldest_claude_and_a_cleared_conversation_are_understood(make_machine):
    machine = make_machine(claude=RIG.old_claude)
    machine.start_claude("old", "SAY hello")
    machine.link("claude", RIG.claude)
    first = machine.start_claude("work")
    machine.talk("work", "SAY hello")
    machine.type("work", "/clear")
    until(lambda: machine.entry("work")["sessionId"] != first["sessionId"], "/clear")

    def both_read():
        found = doctor(machine)
        assert {found[name]["status"] for name in ("registry", "transcripts") if name in found} == {"ok"}
        return "(2 read)" in found.get("transcripts", {}).get("detail", "")

    until(both_read, "both transcripts to settle", interval=1)
