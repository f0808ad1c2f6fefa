"""`ccs awake`. A test machine has no logind, so a script that logs its life stands in for the inhibitor."""

import os
import signal
import sys
import time

import pytest

from ccs.supervise import awake
from tests.rig import RIG, stays, until
from tests.rig.inhibitor import NAME, STAND_IN, life
from tests.rig.patrol import events, jobs, start


def pid_of(machine, words):
    commands = {process.pid: process.as_dict(["cmdline"])["cmdline"] or [] for process in machine.processes()}
    (pid,) = [pid for pid, command in commands.items() if words in " ".join(command)]
    return pid


def call(machine, code):
    machine.run([RIG.venv / "bin/python", "-c", f"from ccs.supervise.awake import *; {code}"])


def test_a_hold_outlives_its_terminal_and_one_inhibitor_serves_every_holder(machine):
    machine.script(NAME, STAND_IN)
    machine.write(".cc-hub/paused", "")
    machine.tmux("new-session", "-d", "-s", "terminal", "ccs awake --for 8h 2> ~/said; touch ~/done; cat")
    until((machine.home / "done").exists, "the command")
    machine.tmux("kill-server")
    assert "closed lid" in (machine.home / "said").read_text()
    (hold,) = machine.ccs("awake", "--json").json["holds"]
    assert hold["until"] == pytest.approx(time.time() + 8 * 3600, abs=120)

    call(machine, f"hold(Settings(), 'relay', {time.time() + 600})")
    assert machine.ccs("awake", "--until", "07:00").out.splitlines()[0] == "Awake until 07:00."
    assert "for relay" in machine.ccs("awake", "--off").out
    machine.ccs("awake", "--for", "1h")
    call(machine, "release(Settings(), 'relay')")
    assert life(machine) == ["held"]


def test_a_hold_ends_with_its_job_and_the_tick_takes_it_again(machine):
    machine.script(NAME, STAND_IN)
    machine.write(".cc-hub/paused", "")
    machine.ccs("awake", "--for", "1h")
    os.kill(pid_of(machine, " job awake"), signal.SIGKILL)
    until(lambda: life(machine) == ["held", "released"], "the hold to end with its job")
    assert not machine.ccs("awake", "--json").json["awake"]
    machine.ccs("hub", "up", "-q", expect=14)
    until(lambda: machine.ccs("awake", "--json").json["awake"], "the tick to take it again", interval=0.5)
    assert machine.ccs("awake", "--off", "--json").json == {"awake": False, "holds": []}
    assert life(machine) == ["held", "released"] * 2


def test_a_hold_is_released_when_its_time_runs_out(machine):
    machine.script(NAME, STAND_IN)
    machine.write(".cc-hub/paused", "")
    machine.ccs("awake", "--for", "3s")
    until(lambda: life(machine) == ["held", "released"] and not jobs(machine), "the time to run out")


def test_an_inhibitor_that_is_lost_and_then_refused_raises_an_alert(machine):
    machine.script(NAME, STAND_IN)
    machine.write(".cc-hub/paused", "")
    machine.ccs("awake", "--for", "1h")
    machine.write("refuse", "")
    os.killpg(pid_of(machine, NAME), signal.SIGKILL)
    until(lambda: not jobs(machine), "the job to give up")
    assert [alert["kind"] for alert in events(machine, "", "alert")] == ["awake-lost"]
    assert "Access denied" in machine.ccs("awake", "--for", "1h", expect=1).err
    assert machine.ccs("awake", "--json").json == {"awake": False, "holds": []}


def test_while_working_holds_over_a_handover(machine):
    machine.script(NAME, STAND_IN)
    machine.configure(STALL_AFTER=1)  # so a long turn reads as a stall, and must still count
    start(machine, "one", "--", "HOLD first SAY done")
    machine.ready("one", "busy")
    assert "No session" not in machine.ccs("awake", "--while-working").err
    machine.ccs("kill", "-f", "one")
    start(machine, "two", "--", "HOLD second SAY done")
    stays(lambda: life(machine) == ["held"], "the hold", awake.QUIET_FOR + awake.LOOK_EVERY + 1)
    machine.api.release("second")
    until(lambda: life(machine) == ["held", "released"], "the release", interval=0.5)


@pytest.mark.skipif(sys.platform != "linux", reason="caffeinate always can")
def test_it_fails_clearly_where_it_cannot_inhibit(machine):
    error = machine.ccs("awake", "--for", "1h", "--json", expect=1).json["error"]
    assert error["code"] == "cannot-inhibit" and "systemd-inhibit" in error["message"]
    for wrong in (
        ["--for", "8"],
        ["--for", "0h"],
        ["--for", "8d"],
        ["--until", "25:00"],
        ["--for", "1h", "--off"],
    ):
        machine.ccs("awake", *wrong, expect=2)
    assert machine.ccs("awake", "--json").json == {"awake": False, "holds": []}
