"""A fault that passes does not end the night: what ccs has given up on, it tries again."""

import os
import signal

import pytest

from tests.relay import scripted
from tests.rig import RIG, until
from tests.rig.patrol import start


def service_tick(machine):
    machine.ccs("hub", "up", "--quiet", "--service", expect=None)


def shoot(machine, slug):
    entry = machine.ready(slug)
    os.kill(entry["pid"], signal.SIGKILL)
    until(lambda: (machine.entry(slug) or {}).get("pid") != entry["pid"], f"{slug} to die")
    return entry


def take_claude_away(machine, outage):
    (machine.bin / "claude").unlink()
    if outage == "broken":
        machine.script("claude", "exit 1")


def bring_claude_back(machine):
    (machine.bin / "claude").unlink(missing_ok=True)
    machine.link("claude", RIG.claude)


def hears(webhook, *subjects):
    until(lambda: {*subjects} <= {*webhook.subjects()}, f"the alerts {subjects}", timeout=90)


@pytest.mark.parametrize("outage", ["missing", "broken"])
def test_the_hub_and_a_kept_session_return_by_themselves_after_an_outage(machine, webhook, outage):
    machine.configure(HUB_BACKOFF_MAX=2, HUB_BACKOFF_WINDOW=3)
    (machine.home / ".cc-hub/paused").unlink()
    service_tick(machine)
    start(machine, "kept", "--keep-alive")
    for slug in ("hub", "kept"):
        machine.talk(slug, "hello")
    take_claude_away(machine, outage)
    before = {slug: shoot(machine, slug) for slug in ("hub", "kept")}
    service_tick(machine)
    hears(webhook, "hub hub-held", "kept held")

    bring_claude_back(machine)  # and no further tick

    hears(webhook, "hub recovered", "kept recovered")
    assert {slug: machine.ready(slug)["sessionId"] for slug in before} == {
        slug: entry["sessionId"] for slug, entry in before.items()
    }
    assert sorted(webhook.subjects()) == [
        "hub hub-held",
        "hub recovered",
        "kept died",
        "kept held",
        "kept recovered",
    ]


@pytest.mark.parametrize(("slug", "alert"), [("hub", "hub-held"), ("kept", "held")])
def test_a_crash_loop_gets_one_new_try_when_claude_has_changed_and_no_second_alert(
    machine, webhook, slug, alert
):
    machine.configure(HUB_BACKOFF_MAX=1)
    if slug == "hub":
        (machine.home / ".cc-hub/paused").unlink()
    else:
        start(machine, slug, "--keep-alive")
    for _ in range(2):
        machine.ccs("hub", "up", expect=None)
        shoot(machine, slug)
    machine.ccs("hub", "up", expect=None)
    hears(webhook, f"{slug} {alert}")
    assert not machine.entry(slug)

    until(
        lambda: bring_claude_back(machine) or (machine.ccs("hub", "up", expect=None) and machine.entry(slug))
    )
    machine.ccs("hub", "up", expect=None)
    shoot(machine, slug)
    machine.ccs("hub", "up", expect=(14, 15))

    assert machine.ccs("ls", "--json").json[0]["state"] == "stopped"
    assert [one for one in webhook.subjects() if "died" not in one] == [f"{slug} {alert}"]


@pytest.mark.parametrize("outage", ["missing", "broken"])
def test_a_relay_outlasts_an_outage_at_its_handover(machine, webhook, outage):
    scripted.prepare(machine, 2)
    scripted.script(machine, 1, f"{scripted.NEXT.format(2)} THEN HOLD end SAY over")
    scripted.start(machine)
    scripted.Requests(machine).wait("^Recorded", 1, results=True)
    take_claude_away(machine, outage)
    machine.api.release("end")
    until(
        lambda: scripted.sql(machine, "SELECT 1 FROM rounds WHERE problem LIKE '%Claude Code%'"),
        "a failed start",
    )

    bring_claude_back(machine)

    assert len(scripted.reaches(machine, "done")["rounds"]) == 2
    assert webhook.subjects() == []


def test_a_relay_that_is_held_for_an_outage_goes_on_and_says_so(machine, webhook):
    scripted.prepare(machine, 1)
    machine.api.on(scripted.CUT, scripted.DONE)
    scripted.script(machine, 1, "HOLD never")
    scripted.start(machine)
    until(lambda: scripted.sql(machine, "SELECT 1 FROM rounds WHERE session_id != ''"), "the kick")
    take_claude_away(machine, "missing")
    shoot(machine, "n-1")
    service_tick(machine)
    until(lambda: scripted.sql(machine, "SELECT 1 FROM rounds WHERE problem != ''"), "a failed start")
    scripted.sql(machine, "UPDATE sessions SET ended_at = ended_at - 100")  # as if that had gone on
    hears(webhook, "n-1 relay-held")

    bring_claude_back(machine)

    scripted.reaches(machine, "done")
    hears(webhook, "n-1 recovered")
    assert webhook.subjects() == ["n-1 died", "n-1 relay-held", "n-1 recovered"]


@pytest.mark.parametrize("slug", ["hub", "kept"])
def test_a_killed_claudes_background_command_ends_before_the_revival(machine, slug):
    def sleepers():
        return [one for one in machine.processes() if one.name() == "sleep" and "987" in one.cmdline()]

    machine.allow("Bash")
    machine.ccs("hub", "up")
    if slug == "kept":
        start(machine, slug, "--keep-alive")
    machine.talk(slug, 'CALL Bash {"command":"sleep 987","run_in_background":true}')
    until(sleepers, "the command")
    before = shoot(machine, slug)
    machine.ccs("hub", "up")
    machine.ready(slug, other_than=before)
    assert not sleepers()
