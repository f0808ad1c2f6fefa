"""Every view and the alert tell the same story of a session, whoever owns it. With the real claude."""

from typing import NamedTuple

import pytest

from tests.relay import scripted
from tests.rig import Machine, until
from tests.rig.patrol import Webhook, approve, hub_events, rows, start, tick


class Situation(NamedTuple):
    prompt: str
    status: str  # Claude's own word
    state: str
    hub_state: str
    hub_exit: int
    doctor: str
    alerts: bool


SITUATIONS = {
    "idle": Situation("SAY done", "idle", "idle", "healthy", 0, "ok", alerts=False),
    "working": Situation("HOLD never", "busy", "working", "healthy", 0, "ok", alerts=False),
    "prompt": Situation("TOOL", "waiting", "needs-input", "needs-attention", 15, "warn", alerts=True),
    "failed": Situation("CREDIT", "idle", "failed", "needs-attention", 15, "warn", alerts=True),
    "stalled": Situation("HOLD never", "busy", "stalled", "needs-attention", 15, "warn", alerts=True),
    "logged-out": Situation("", "idle", "needs-login", "needs-login", 13, "fail", alerts=True),
}
# How `relay status` words each state of its worker.
RELAY_DETAILS = {
    "idle": "n-1 waits for an answer",
    "working": "n-1 is working",
    "needs-input": "n-1 waits at a dialog",
    "stalled": "n-1 has stalled",
    "failed": "n-1 had an API error",
    "needs-login": "for a login",
}


def bring_about(machine, slug, situation):
    if situation.status == "idle":
        machine.talk(slug, situation.prompt or "hello")
    else:
        machine.type(slug, situation.prompt)
        machine.ready(slug, situation.status)
    if situation.state == "stalled":
        machine.configure(STALL_AFTER=1)
        until(lambda: rows(machine)[slug]["state"] == "stalled", "the stall")


def line_of(slug, text):
    (line,) = [line for line in text.splitlines() if slug in line.split()[:2]]
    return line


def hub_status(machine, expect):
    return machine.ccs("hub", "status", "--json", expect=expect).json


@pytest.fixture(scope="module", params=SITUATIONS)
def situation(request):
    return SITUATIONS[request.param]


@pytest.fixture(scope="module")
def hub(situation):
    """A machine whose hub is in the situation, two ticks later. Its tests only look."""
    with Machine() as machine, Webhook() as machine.webhook:
        machine.configure(NOTIFY=machine.webhook.url, NOTIFY_AFTER=0)
        if situation.state == "needs-login":  # and it has had no turn, so only the tick has found out
            machine.log_out()
            machine.ccs("hub", "up", expect=13)
        else:
            machine.ccs("hub", "up")
            bring_about(machine, "hub", situation)
        tick(machine)
        tick(machine)
        yield machine


def test_ls_gives_the_hubs_state(hub, situation):
    row = rows(hub)["hub"]
    assert (row["status"], row["state"]) == (situation.status, situation.state)
    if situation.alerts:
        assert situation.state in line_of("hub", hub.ccs("ls").out).split()


def test_top_gives_the_hubs_state_with_the_reason_that_ls_gives(hub, situation):
    (row,) = hub.ccs("top", "--json").json
    assert (row["state"], row["reason"]) == (situation.state, rows(hub)["hub"]["reason"])
    assert situation.state in line_of("hub", hub.ccs("top", "--once").out).split()


def test_hub_status_gives_the_hubs_state_with_the_reason_that_ls_gives(hub, situation):
    status = hub_status(hub, situation.hub_exit)
    assert (status["state"], status["sessionState"]) == (situation.hub_state, situation.state)
    assert (status["sessionReason"] or "") == (rows(hub)["hub"]["reason"] or "")


def test_doctor_gives_the_state_that_hub_status_gives(hub, situation):
    checks = hub.ccs("doctor", "--json", expect=None).json["checks"]
    (check,) = [check for check in checks if check["name"] == "hub"]
    assert (check["status"], check["detail"].partition(":")[0]) == (situation.doctor, situation.hub_state)
    assert rows(hub)["hub"]["reason"] in check["detail"]


def test_the_hubs_trouble_raises_one_alert_that_names_its_state(hub, situation):
    assert hub.webhook.subjects() == [f"hub {situation.state}"] * situation.alerts
    assert all(rows(hub)["hub"]["reason"] in alert["message"] for alert in hub.webhook.received)


def test_a_hub_at_a_prompt_is_left_alone_and_is_healthy_once_answered(machine):
    with Webhook() as webhook:
        machine.configure(NOTIFY=webhook.url, NOTIFY_AFTER=0)
        machine.ccs("hub", "up")
        machine.type("hub", "TOOL")
        waiting = machine.ready("hub", "waiting")
        for _ in range(3):
            tick(machine)
        assert machine.ready("hub", "waiting")["pid"] == waiting["pid"]
        assert webhook.subjects() == ["hub needs-input"]

        approve(machine, "hub")
        tick(machine)
        status = hub_status(machine, 0)
        assert (status["state"], status["sessionState"]) == ("healthy", "idle")
        assert machine.entry("hub")["pid"] == waiting["pid"] and hub_events(machine).count("start") == 1
        assert webhook.subjects() == ["hub needs-input"]


def test_a_kept_alive_session_and_a_worker_are_given_the_same_state(machine, situation):
    machine.ccs("hub", "down")
    if situation.state == "needs-login":
        machine.log_out()
    scripted.prepare(machine, 1)
    # A worker may rest only while it has a question open.
    scripted.script(machine, 1, "TOOL ccs ask Why?" if situation.state == "idle" else situation.prompt)
    scripted.start(machine)
    start(machine, "kept", "--keep-alive")
    bring_about(machine, "kept", situation)
    if situation.state == "idle":
        scripted.on_disk(machine, "n-1", "Question 1")
    until(lambda: rows(machine)["n-1"]["state"] == situation.state, "the worker's state", interval=0.5)

    for view in (machine.ccs("ls", "--json").json, machine.ccs("top", "--json").json):
        assert {row["slug"]: row["state"] for row in view} == dict.fromkeys(("kept", "n-1"), situation.state)
        assert view[0]["reason"] == view[1]["reason"]
    assert RELAY_DETAILS[situation.state] in scripted.status(machine)["detail"]
