"""A turn that claude's death cuts off is never reported as finished, interrupted or plainly idle."""

import signal

import pytest

from tests.rig import RIG, until
from tests.talk.cutting_off import die, on_disk, restore, state, waited, without_hooks

ENDINGS = {
    "sigkill": lambda machine: (die(machine), restore(machine)),
    "sigterm": lambda machine: (die(machine, signal.SIGTERM), restore(machine)),
    "kill-server": lambda machine: (
        machine.tmux("kill-server"),
        until(lambda: not any("claude" in one.name() for one in machine.processes()), "claude to end"),
        restore(machine),
    ),
    "power-cut": lambda machine: (machine.reboot(), restore(machine)),
    "kill": lambda machine: (machine.ccs("kill", "-f", "work"), restore(machine)),
    "restart": lambda machine: machine.ccs("restart", "-f", "work"),
}
MOMENTS = {  # a prompt, Claude's status, and what its transcript holds by then
    "before-output": ("HOLD never", "busy", "HOLD never"),
    "streaming": ("SLOW 300 SAY one two three", "busy", "SLOW 300"),
    "tool": ("TOOL sleep 300", "busy", '"stop_reason":"tool_use"'),
    "permission": ("TOOL", "waiting", '"stop_reason":"tool_use"'),
}


def begin_turn(machine, moment="before-output", *options):
    prompt, status, written = MOMENTS[moment]
    machine.allow("Bash(sleep:*)")
    machine.ccs("new", machine.work, *options)
    machine.type("work", prompt)
    machine.ready("work", status)
    on_disk(machine, written)


@pytest.mark.parametrize(
    ("ending", "moment", "variant"),
    [
        ("sigkill", "tool", "no-hooks"),
        ("sigterm", "streaming", ""),
        ("kill-server", "permission", ""),
        ("power-cut", "before-output", ""),
        ("kill", "tool", ""),
        ("restart", "before-output", "old"),
    ],
)
def test_a_typed_turn_is_cut_off_however_claude_ends(make_machine, ending, moment, variant):
    machine = make_machine(claude=RIG.old_claude if variant == "old" else RIG.claude)
    if variant == "no-hooks":
        without_hooks(machine)
    begin_turn(machine, moment)
    ENDINGS[ending](machine)
    assert state(machine) == ("idle", "cut-off")
    assert waited(machine, 22) == "cut-off"
    assert machine.ccs("read", "work", "--json").json["turns"][-1]["state"] == "cut-off"


def test_cut_off_lasts_through_restores_until_the_next_prompt(machine):
    begin_turn(machine)
    for _ in range(2):
        die(machine)
        restore(machine)
        machine.ccs("report")  # which notes every state, as a tick does
        assert state(machine) == ("idle", "cut-off")
    assert "cut-off" in machine.ccs("top", "--once").out
    assert machine.ccs("send", "work", "SAY again", "--wait").out == "again\n"
    machine.ready("work", "idle")
    assert state(machine) == ("idle", "")
    assert waited(machine, 0) == "done"


def test_a_running_and_a_queued_message_are_both_cut_off(machine):
    machine.ccs("new", machine.work)
    first = machine.popen(["ccs", "send", "work", "HOLD never", "--id", "first", "--wait", "--json"])
    machine.ready("work", "busy")
    on_disk(machine, "HOLD never")
    assert machine.ccs("send", "work", "SAY next", "--id", "second", "--json").json["delivery"] == "queued"
    die(machine)
    assert first.finish(22).json["state"] == "cut-off"
    restore(machine)
    assert waited(machine, 22) == "cut-off"
    machine.talk("work", "SAY something else")
    again = machine.ccs("send", "work", "SAY next", "--id", "second", "--wait", "--json", expect=22).json
    assert (again["state"], again["error"]["code"]) == ("cut-off", "cut-off")
    assert [one["outcome"] for one in machine.ccs("log", "--json").json if "messageId" in one] == [
        "cut-off"
    ] * 2


def test_the_report_names_a_cut_off_turn_and_draws_it_as_waiting(machine):
    begin_turn(machine)
    die(machine)
    restore(machine)
    report = machine.ccs("report", "--json").json
    assert report["sessions"][0]["spans"][-1]["state"] == "waiting"
    assert [one["slug"] for one in report["cutOff"]] == ["work"]
    machine.talk("work", "SAY again")
    assert "work was cut off" in machine.ccs("report").out


def test_a_revived_session_is_cut_off(machine):
    begin_turn(machine, "before-output", "--keep-alive")
    machine.ready("work", "idle", other_than=die(machine, signal.SIGTERM))
    assert state(machine) == ("idle", "cut-off")


def test_a_rescued_hub_is_cut_off(machine):
    machine.ccs("hub", "up", expect=None)
    machine.type("hub", "HOLD never")
    on_disk(machine, "HOLD never", "hub")
    dead = die(machine, slug="hub")
    machine.ccs("hub", "up", expect=None)
    machine.ready("hub", "idle", other_than=dead)
    assert state(machine, "hub") == ("idle", "cut-off")
    assert waited(machine, 22, "hub") == "cut-off"


@pytest.mark.parametrize(
    ("moment", "ending"), [("before-output", "sigkill"), ("before-output", "restart"), ("tool", "sigterm")]
)
def test_a_turn_that_a_person_interrupted_is_not_cut_off(machine, moment, ending):
    begin_turn(machine, moment)
    machine.tmux("send-keys", "-t", "=cc/work:", "Escape")
    machine.ready("work", "idle")
    if moment == "tool":
        on_disk(machine, "[Request interrupted by user")
    ENDINGS[ending](machine)
    assert state(machine) == ("idle", "")
    assert waited(machine, 0) == "interrupted"
    assert machine.ccs("report", "--json").json["cutOff"] == []


def test_a_turn_that_had_ended_is_not_cut_off(machine):
    machine.ccs("new", machine.work)
    machine.ccs("send", "work", "SAY all done", "--wait")
    die(machine)
    restore(machine)
    assert state(machine) == ("idle", "")
    assert machine.ccs("wait", "work").out == "all done\n"


def test_ls_shows_a_failed_turn_without_hooks_or_a_tick(machine):
    without_hooks(machine)
    machine.ccs("new", machine.work)
    machine.ccs("send", "work", "CREDIT", "--wait", expect=23)
    machine.ready("work", "idle")
    assert state(machine) == ("failed", "billing error")


def test_a_long_command_is_the_reason_for_its_stall(machine):
    machine.configure(STALL_AFTER=1)
    begin_turn(machine, "tool")
    until(lambda: state(machine)[0] == "stalled", "the stall")
    assert state(machine) == ("stalled", "one tool call has run for over 1s")


def test_wait_calls_a_turn_cut_off_before_the_restore_too(machine):
    begin_turn(machine, "tool")
    die(machine)
    assert waited(machine, 22) == "cut-off"
