"""States and alerts, with the real claude and a loopback webhook."""

import json
import os
import signal
import socket
import time

import pytest

from ccs.alerts import delivery, incidents
from ccs.sessions.context import Context
from ccs.store import alerts as alert_store
from ccs.store import events as event_store
from ccs.store.ledger import Ledger
from tests.rig import stays, until
from tests.rig.made_up import settings
from tests.rig.patrol import SECRET, approve, events, rows, settle, start, subscribe, tick


@pytest.mark.parametrize("hooks", ["on", "off"])
def test_each_trouble_gives_its_state_and_one_alert(machine, webhook, hooks):
    subscribe(machine)
    with machine.edit_json(".claude/settings.json") as claude_settings:
        claude_settings["disableAllHooks"] = hooks == "off"
    for slug in ("asks", "refused", "limited", "broken", "shot", "killed", "left", "fine"):
        start(machine, slug)
    reset = int(time.time()) + 7200
    machine.type("asks", "TOOL touch private-argument")
    machine.talk("refused", "ERROR 401 private-prompt")
    machine.talk("limited", f"LIMIT {reset}")
    machine.talk("broken", "CREDIT")
    machine.talk("fine", "SAY done")
    machine.ready("asks", "waiting")
    expected = ["asks needs-input", "broken failed", "limited limited", "refused needs-login"]
    if hooks == "on":  # no tick has run
        until(lambda: sorted(webhook.subjects()) == expected, "the alerts")
    else:
        assert not webhook.received and rows(machine)["refused"]["state"] == "needs-login"

    machine.ccs("kill", "killed")
    machine.type("left", "/exit")
    os.kill(machine.entry("shot")["pid"], signal.SIGKILL)
    until(lambda: {rows(machine)[slug]["state"] for slug in ("left", "shot")} == {"stopped"}, "both to end")
    for _ in range(3):
        tick(machine)
    assert sorted(webhook.subjects()) == [*expected, "shot died"]
    assert "private" not in json.dumps(webhook.received)

    listed = rows(machine)
    assert {slug: (row["status"], row["state"]) for slug, row in listed.items()} == {
        "asks": ("waiting", "needs-input"),
        "refused": ("idle", "needs-login"),
        "limited": ("idle", "limited"),
        "broken": ("idle", "failed"),
        "shot": ("stopped", "stopped"),
        "left": ("stopped", "stopped"),
        "fine": ("idle", "idle"),
    }
    assert [listed[slug]["reason"] for slug in ("asks", "shot", "left")] == [
        "permission prompt",
        "died",
        "closed (exit)",
    ]
    assert all(reset - 7200 - 120 < row["since"] <= time.time() for row in listed.values())
    assert listed["limited"]["resetsAt"] == reset
    shown = time.strftime("resets %H:%M", time.localtime(reset))
    heading, asks, *others = machine.ccs("ls").out.splitlines()
    assert shown in "".join(others) and shown in json.dumps(webhook.received)
    assert heading.split() == ["SLUG", "STATUS", "SESSION", "ID", "PATH", "STATE"]
    assert asks.split()[:5] == ["asks", "waiting", listed["asks"]["sessionId"], "~/work", "needs-input"]

    # A turn that succeeds ends an incident, and the next failure is a new one.
    machine.talk("refused", "SAY back")
    machine.talk("broken", "CREDIT")  # trying again does not
    approve(machine, "asks")
    tick(machine)
    assert {rows(machine)[slug]["state"] for slug in ("asks", "refused")} == {"idle"}
    machine.talk("refused", "ERROR 401")
    tick(machine)
    assert webhook.subjects()[5:] == ["refused needs-login"]
    machine.talk("broken", "SAY back")  # and no tick sees this
    machine.talk("broken", "CREDIT")
    tick(machine)
    assert webhook.subjects()[6:] == ["broken failed"]
    if hooks == "on":
        timeline = events(machine, "asks", "state")
        assert [one["state"] for one in timeline][-4:] == ["working", "needs-input", "working", "idle"]
        assert [one["since"] for one in timeline] == sorted(one["since"] for one in timeline)
        assert [one["kind"] for one in events(machine, "asks", "alert")] == ["needs-input"]
    assert not (machine.home / ".local/state/ccs/ccs.log").exists()


def test_a_prompt_alerts_only_after_its_time_and_once_nobody_presses_keys(machine, webhook):
    machine.configure(NOTIFY_AFTER=3)
    start(machine, "watched")
    start(machine, "alone")
    server = machine.tmux("display-message", "-p", "#{socket_path}").out.strip()
    machine.tmux(
        "new-session",
        "-d",
        "-s",
        "person",
        "env",
        "-u",
        "TMUX",
        "tmux",
        "-S",
        server,
        "attach",
        "-t",
        "=cc/watched:",
    )
    until(lambda: "cc/watched" in machine.tmux("list-clients").out, "the person to attach")
    machine.type("watched", "TOOL")
    machine.ready("watched", "waiting")
    machine.type("alone", "ASK")
    asked_at = machine.ready("alone", "waiting")["statusUpdatedAt"] / 1000

    def press():
        machine.tmux("send-keys", "-t", "=person:", "Down")
        return webhook.subjects()

    until(press, "the alert, without a tick", interval=0.2)
    assert time.time() >= asked_at + 3
    stays(lambda: press() == ["alone needs-input"], "no alert while the person is there", 1)

    until(lambda: len(webhook.received) == 2, "the alert, with the terminal still attached")
    assert webhook.subjects() == ["alone needs-input", "watched needs-input"]
    assert "cc/watched" in machine.tmux("list-clients").out

    machine.tmux("kill-server")
    until(lambda: not machine.registry(), "the sessions to fall")
    until(lambda: len(webhook.received) > 2, "the alert, without a tick")
    tick(machine)
    assert len(webhook.received) == 3 and "the tmux server ended" in webhook.received[2]["message"]


def test_a_stall_is_one_alert_and_ends_with_progress(machine, webhook):
    machine.configure(STALL_AFTER=2)
    start(machine, "slow", "--", "HOLD gate SAY done")
    until(lambda: rows(machine)["slow"]["state"] == "stalled", "the stall", interval=0.5)
    until(lambda: machine.api_requests(), "the request")
    tick(machine)
    tick(machine)
    assert webhook.subjects() == ["slow stalled"]

    machine.configure(STALL_AFTER=time.time() - rows(machine)["slow"]["since"] - 1)
    subagent = (
        machine.transcript_path(machine.entry("slow")["sessionId"]).with_suffix("") / "subagents/a.jsonl"
    )
    machine.write(subagent, "{}\n")
    os.utime(subagent, (time.time() + 60,) * 2)  # so that it is still recent on a slow machine
    assert rows(machine)["slow"]["state"] == "working"
    machine.api.release("gate")
    machine.ready("slow", "idle")
    assert rows(machine)["slow"]["state"] == "idle"


def test_fifteen_sessions_losing_their_login_are_one_alert(machine, webhook):
    machine.write(".claude/.credentials.json", "{}")
    slugs = [f"s{number:02}" for number in range(15)]
    for slug in slugs:
        machine.start_claude(slug, "--", "ERROR 401") if slug != "s00" else start(
            machine, slug, "--", "ERROR 401"
        )
    before = {slug: machine.ready(slug) for slug in slugs}
    until(lambda: all(machine.replies(entry["sessionId"]) for entry in before.values()), "all to fail")
    tick(machine)
    tick(machine)
    assert {row["state"] for row in rows(machine).values()} == {"needs-login"}
    assert len(webhook.received) == 1

    machine.write(".claude/.credentials.json", "{ }")  # as `claude auth login` does
    tick(machine)
    assert {row["state"] for row in rows(machine).values()} == {"idle"}
    assert [machine.entry(slug)["pid"] for slug in slugs] == [before[slug]["pid"] for slug in slugs]
    assert len(webhook.received) == 1
    assert len(machine.api_requests()) <= 2 * 15  # Claude retries once; nobody was nudged


def test_a_hub_that_is_logged_out_and_then_held_alerts_once_for_each(machine, webhook):
    (machine.home / ".cc-hub/paused").unlink()
    machine.use_fake_claude(logged_in=False, bridge=False)
    tick(machine)
    tick(machine)
    assert webhook.subjects() == ["hub needs-login"]

    machine.configure(HUB_BACKOFF_MAX=1)
    machine.use_fake_claude(exit_after=0)
    os.kill(machine.entry("hub")["pid"], signal.SIGKILL)
    until(lambda: machine.ccs("hub", "up", "-q", expect=None).code == 15, "the brake")
    tick(machine)
    assert webhook.subjects() == ["hub needs-login", "hub hub-held"]


def test_a_failed_update_alerts_once_and_without_its_details(machine, webhook):
    ledger = Ledger(str(machine.home / ".local/state/ccs"))
    for attempt in range(2):
        event_store.add(
            ledger,
            "",
            "update-failed",
            f"abc123: pip failed at https://{SECRET}@example.invalid, try {attempt}",
        )
        tick(machine)
    assert webhook.subjects() == ["update-failed"]
    assert SECRET not in json.dumps(webhook.received)


def test_a_failed_restore_at_boot_alerts_once(machine, webhook):
    ledger = Ledger(str(machine.home / ".local/state/ccs"))
    event_store.add(ledger, "hub", "restore-on-boot-failed", "2 sessions did not come back")
    tick(machine)
    tick(machine)
    assert webhook.subjects() == ["hub restore-on-boot-failed"]


def test_what_the_tick_mends_or_a_person_asked_for_wakes_nobody(machine, webhook):
    (machine.home / ".cc-hub/paused").unlink()
    machine.configure(HUB_RC_TIMEOUT=0, HUB_BACKOFF_MAX=0)
    machine.use_fake_claude()
    tick(machine)
    first = machine.entry("hub")
    with machine.edit_json(f".claude/sessions/{first['pid']}.json") as entry:  # these are no heartbeat
        entry["updatedAt"] = entry["statusUpdatedAt"] = entry["updatedAt"] - 3 * 86400_000
    tick(machine)
    assert rows(machine)["hub"]["state"] == "idle" and machine.entry("hub")["pid"] == first["pid"]
    assert "registered" in machine.ccs("hub", "status").out

    os.kill(first["pid"], signal.SIGKILL)
    until(lambda: not machine.entry("hub"), "its death")
    tick(machine)
    second = machine.ready("hub", other_than=first)

    machine.use_fake_claude(bridge=False, status="busy")
    until(lambda: "bridgeSessionId" not in machine.ready("hub", "busy"), "the link to drop")
    for _ in range(3):
        machine.ccs("hub", "up", "--quiet", expect=10)
    assert machine.entry("hub")["pid"] == second["pid"]

    machine.ccs("hub", "down")
    tick(machine)
    assert not machine.entry("hub") and not webhook.received


def test_delivery_is_retried_and_holds_nothing_up(machine, webhook):
    # With Apprise's own 4 s, a hanging webhook would soon be out of the way.
    machine.configure(NOTIFY=f"{webhook.url}?rto=60", NOTIFY_COMMAND=f"cat >> ~/alerts # {SECRET}")
    start(machine, "work")
    webhook.open.clear()
    webhook.status = 500
    machine.talk("work", "ERROR 529")
    log = machine.home / "alerts"
    event = json.loads(
        until(lambda: log.exists() and log.read_text(), "the command, while the webhook hangs")
    )
    assert event.pop("ts").endswith("Z")
    assert event == {
        "event": "failed",
        "slug": "work",
        "state": "failed",
        "reason": "API server error",
        "host": socket.gethostname(),
    }
    assert machine.talk("work", "SAY hooks go on") == "hooks go on"
    machine.talk("work", "CREDIT")
    until(lambda: "billing" in log.read_text(), "the command again")
    assert not (machine.home / ".local/state/ccs/ccs.log").exists()  # the webhook has not timed out yet
    webhook.open.set()
    settle(machine)
    refused = webhook.refused
    tick(machine)
    assert webhook.refused == refused + 2 and not webhook.received

    said = [
        machine.ccs(*words, expect=None)
        for words in (["notify"], ["notify", "--test"], ["config"], ["doctor", "--night"])
    ]
    assert "Not delivered yet: work failed" in said[0].out
    assert said[1].code == 1 and "json://****: FAILED" in said[1].out and "500" in said[1].out
    assert "2 not delivered" in said[3].out
    logged = (machine.home / ".local/state/ccs/ccs.log").read_text()
    assert len(logged.splitlines()) == 2
    assert SECRET not in logged + "".join(one.out + one.err for one in said)

    webhook.status = 200
    tick(machine)
    tick(machine)
    assert webhook.subjects() == ["work failed"] * 2
    assert [json.loads(line)["event"] for line in log.read_text().splitlines()] == [
        "failed",
        "failed",
        "test",
    ]
    assert all(one["sent"] for one in machine.ccs("notify", "--test", "--json").json)
    assert webhook.subjects()[2:] == ["test"]


def test_alerts_that_are_always_refused_bar_no_other(tmp_path):
    values = settings(NOTIFY_COMMAND=f"grep wanted >> {tmp_path}/got")
    values.state_dir = str(tmp_path)
    ledger = Ledger(values.state_dir)
    for key in (*"abcde", "wanted"):
        incidents.record(Context(values), alert_store.Incident(key=key, event="died", slug=key, reason=""))
    delivery.send_pending(Context(values), 0)
    assert json.loads((tmp_path / "got").read_text())["slug"] == "wanted"
    assert [alert.slug for alert in alert_store.undelivered(ledger)] == [*"abcde"]


def test_what_is_still_wrong_is_sent_once_alerts_are_set_up(tmp_path, monkeypatch):
    unset, set_up = Context(settings()), Context(settings(NOTIFY_COMMAND="true"))
    unset.settings.state_dir = set_up.settings.state_dir = str(tmp_path)
    monkeypatch.setattr(incidents, "send_soon", (deliveries := []).append)
    over, lasting = (alert_store.Incident(key=key, event="failed", slug=key, reason="") for key in "ab")
    incidents.update_lasting(unset, [over, lasting], set(), 0, retry=True)
    assert not deliveries
    incidents.update_lasting(set_up, [lasting], set(), 0, retry=True)
    assert [alert.slug for alert in alert_store.undelivered(set_up.ledger)] == ["b"]
    delivery.send_pending(set_up, 0)
    incidents.update_lasting(set_up, [lasting], set(), 0, retry=True)
    assert len(deliveries) == 1


def test_notify_says_what_is_wrong(machine):
    assert "config set NOTIFY" in machine.ccs("notify", "--test", expect=1).err
    machine.configure(NOTIFY=f"nonsense://{SECRET}, {SECRET}", NOTIFY_COMMAND="no-such-program")
    result = machine.ccs("notify", "--test", expect=1)
    assert "does not understand" in result.out and "command not found" in result.out
    assert SECRET not in result.out + result.err
    (check,) = [
        one
        for one in machine.ccs("doctor", "--night", "--json", expect=1).json["checks"]
        if one["name"] == "alerts"
    ]
    assert check["status"] == "fail" and check["detail"].startswith("nonsense://****")


def test_the_desktop_needs_no_python_library(machine):
    for program in ("notify-send", "osascript"):
        machine.script(program, '#!/bin/sh\nprintf "%s\\n" "$@" > ~/shown\n')
    machine.ccs("notify", "--test", env={"CCS_NOTIFY": "dbus://"})
    assert (machine.home / "shown").read_text().splitlines()[-1] == "test: alerts from ccs arrive here"
