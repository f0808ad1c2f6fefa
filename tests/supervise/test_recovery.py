"""Nudges and keep-alive, with the real claude."""

import json
import os
import signal
import sqlite3
import time
from contextlib import closing

from ccs.store.ledger import Ledger
from ccs.supervise.nudges import GO_ON, GRACE, STAGGER
from tests.rig import RIG, until
from tests.rig.patrol import events, jobs, rows, start, subscribe, tick
from tests.service.steps import at_rest, install


def nudges_sent(machine):
    return [request for request in machine.api_requests() if GO_ON in request["text"]]


def test_unattended_sessions_are_nudged_once_each_and_apart(machine, webhook):
    subscribe(machine)
    reset = int(time.time()) - GRACE
    machine.api.on(GO_ON, f"LIMIT {reset}", times=1)  # the first hits the same limit again
    start(machine, "attended", "--", f"LIMIT {reset}")
    start(machine, "first", "--keep-alive", "--", f"LIMIT {reset}")
    until(lambda: events(machine, "first", "nudged"), "the first nudge, without a tick")
    start(machine, "second", "--keep-alive", "--", f"LIMIT {reset}")
    until(lambda: events(machine, "second", "nudged"), "the second nudge")
    tick(machine)
    tick(machine)
    first, second = nudges_sent(machine)
    assert second["time"] - first["time"] > STAGGER / 2
    states = {slug: row["state"] for slug, row in rows(machine).items()}
    assert states == {"attended": "limited", "first": "limited", "second": "idle"}
    assert len(webhook.received) == 1


def test_a_limit_that_is_far_off_or_states_no_time_is_left_alone(machine, webhook):
    machine.configure(CONTINUE_AFTER_LIMIT="all")
    start(machine, "keyed", "--", "LIMIT 1700000000")  # an API key is told no time
    until(lambda: webhook.received, "the alert")
    subscribe(machine)
    start(machine, "later", "--", "LIMIT 7200")
    until(lambda: len(webhook.received) == 2, "the second alert")
    tick(machine)
    assert {row["state"] for row in rows(machine).values()} == {"limited"}
    assert "resetsAt" not in rows(machine)["keyed"]
    assert not jobs(machine) and not nudges_sent(machine)


def test_an_older_claude_is_nudged_past_its_limit_menu(make_machine):
    machine = make_machine(claude=RIG.old_claude)
    machine.write(".cc-hub/paused", "")
    subscribe(machine)
    reset = (int(time.time()) + 7200) // 60 * 60
    start(machine, "old", "--keep-alive", "--", f"LIMIT {reset}")
    machine.ready("old", "waiting")
    until(lambda: events(machine, "old", "alert"), "the alert")
    assert [rows(machine)["old"].get(key) for key in ("state", "resetsAt")] == ["limited", reset]

    Ledger(str(machine.home / ".local/state/ccs")).execute(
        "UPDATE notes SET resets_at = ?", time.time() - GRACE
    )
    tick(machine)
    assert len(nudges_sent(machine)) == 1
    until(lambda: rows(machine)["old"]["state"] == "idle", "its turn to end", interval=0.5)


def test_the_escape_reaches_the_limit_menu_of_a_pane_in_copy_mode(make_machine):
    machine = make_machine(claude=RIG.old_claude)
    machine.write(".cc-hub/paused", "")
    subscribe(machine)
    start(machine, "old", "--keep-alive", "--", f"LIMIT {int(time.time()) + 7200}")
    machine.ready("old", "waiting")
    until(lambda: events(machine, "old", "alert"), "the alert")
    machine.tmux("set", "-g", "mode-keys", "vi", ";", "copy-mode", "-t", "=cc/old:")

    with closing(sqlite3.connect(machine.home / ".local/state/ccs/ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE notes SET resets_at = ?", [time.time() - 600])
    tick(machine)
    until(lambda: events(machine, "old", "nudged"), "the nudge", timeout=15)


def test_a_new_login_lets_an_unattended_session_go_on(machine, webhook):
    machine.log_out()
    start(machine, "night", "--keep-alive", "--", "SAY too early")
    until(lambda: webhook.received, "the alert")
    tick(machine)
    before = machine.entry("night")
    assert rows(machine)["night"]["state"] == "needs-login" and not machine.api_requests()

    login = {
        "accessToken": "made-up",
        "expiresAt": int(time.time() + 86400) * 1000,
        "scopes": ["user:inference"],
    }
    machine.write(".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    tick(machine)
    until(lambda: nudges_sent(machine), "the nudge")
    machine.ready("night", "idle")
    tick(machine)
    assert rows(machine)["night"]["state"] == "idle" and machine.entry("night")["pid"] == before["pid"]
    assert webhook.subjects() == ["night needs-login"] and len(nudges_sent(machine)) == 1


def test_keep_alive_resumes_until_the_brake_holds(machine, webhook):
    machine.configure(HUB_BACKOFF_MAX=1)
    for slug in ("kept", "left", "killed"):
        start(machine, slug, "--keep-alive")
    machine.talk("kept", "SAY remember")
    machine.ccs("kill", "killed")
    machine.type("left", "/exit")
    until(lambda: not machine.entry("left"), "the exit")

    def shoot():
        entry = machine.ready("kept")
        os.kill(entry["pid"], signal.SIGKILL)
        until(lambda: not machine.entry("kept"), "its death")
        tick(machine)
        return entry

    first = shoot()
    assert machine.ready("kept", other_than=first)["sessionId"] == first["sessionId"]
    assert webhook.subjects() == ["kept died"] and "resumes it" in webhook.received[0]["message"]
    os.kill(machine.ready("kept")["pid"], signal.SIGKILL)
    until(lambda: machine.ccs("hub", "up", expect=14) and len(webhook.received) == 2, "the hold")
    assert not machine.registry() and webhook.subjects() == ["kept died", "kept held"]

    machine.ccs("restore", "--yes", "kept")  # a person releases the brake
    machine.reboot()
    tick(machine)
    assert [entry["sessionId"] for entry in machine.registry()] == [first["sessionId"]]
    assert machine.talk("kept", "SAY again") == "again"


def test_keep_alive_never_makes_a_second_holder(machine, webhook):
    machine.configure(HUB_BACKOFF_WINDOW=2)
    conversation = start(machine, "kept", "--keep-alive")["sessionId"]
    machine.talk("kept", "SAY remember")
    machine.start_claude("elsewhere", "--resume", conversation, session="elsewhere")
    os.kill(machine.entry("kept")["pid"], signal.SIGKILL)
    until(lambda: not machine.entry("kept"), "its death")
    machine.ccs("hub", "up", expect=14)
    until(lambda: len(webhook.received) == 2, "the second alert")
    assert [entry["name"] for entry in machine.registry()] == ["elsewhere"]
    assert webhook.subjects() == ["kept died", "kept held"]


def test_a_signalled_session_is_resumed_without_a_tick_and_stays_limited(machine, webhook):
    subscribe(machine)
    start(machine, "kept", "--keep-alive", "--", "LIMIT 7200")
    until(lambda: webhook.received, "the limit's alert")
    os.kill(machine.entry("kept")["pid"], signal.SIGINT)  # it exits with status 0, as after `/exit`
    until(lambda: events(machine, "kept", "kept-alive"), "it to be resumed")
    tick(machine)
    assert rows(machine)["kept"]["state"] == "limited"
    assert webhook.subjects() == ["kept limited", "kept died"]


def test_under_systemd_a_session_that_is_killed_outright_is_back_before_the_next_tick(systemd_machine):
    machine = systemd_machine
    machine.configure(HUB_AGENT_INTERVAL=3600, HUB_BACKOFF_MAX=0)
    install(machine)
    start(machine, "kept", "--keep-alive")
    machine.talk("kept", "SAY remember")
    hub = machine.entry("hub")
    for deaths in (1, 2):
        at_rest(machine)
        entry = machine.entry("kept")
        os.kill(entry["pid"], signal.SIGKILL)
        assert machine.ready("kept", other_than=entry)["sessionId"] == entry["sessionId"]
        assert [alert["kind"] for alert in events(machine, "kept", "alert")] == ["died"] * deaths
    assert machine.entry("hub")["pid"] == hub["pid"]
    at_rest(machine)
    os.kill(hub["pid"], signal.SIGKILL)  # its own death still fires, with the file held by another
    machine.ready("hub", other_than=hub)
