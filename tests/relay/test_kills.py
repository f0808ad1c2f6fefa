"""Exactly once, with real processes and real signals."""

import os
import signal
import threading
from contextlib import contextmanager

from tests.relay import scripted
from tests.relay.scripted import CUT, NEXT, Requests, script
from tests.rig import RIG, until

# Stands in for tmux, and kills the job that calls it just before or just after a chosen command.
DEADLY_TMUX = """#!/bin/sh
strike() {{
    for trap in {root}/$1-*; do
        case "$2" in *"${{trap##*/$1-}}"*)
            ps -o args= -p $PPID | grep -q 'job relay' && rm "$trap" && kill -9 $PPID && exit 1;;
        esac
    done
}}
strike before "$*"
{tmux} "$@"; code=$?
strike after "$*"
exit $code
"""


@contextmanager
def never_two_workers(machine):
    together, over = [], threading.Event()

    def watch():
        while not over.wait(0.05):
            if len(alive := scripted.workers(machine)) > 1 and alive == scripted.workers(machine):
                together.append(alive)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
    assert not together


def test_the_job_is_killed_all_through_a_handover(machine):
    requests = Requests(machine)
    scripted.prepare(machine, 2)
    script(machine, 1, "HOLD go " + NEXT.format(2))
    machine.api.on(scripted.CHECK, "SAY mended")
    machine.ccs("hub", "down")
    machine.link("ps")
    machine.script("deadly-tmux", DEADLY_TMUX.format(root=machine.root, tmux=RIG.tmux))
    machine.configure(TMUX_BIN=machine.bin / "deadly-tmux")
    check = "echo >> runs; case $(wc -l < runs) in *1) kill -9 $PPID; exec sleep 777;; *2) exit 1;; esac"
    with never_two_workers(machine):
        scripted.start(machine, "--check", check)
        traps = ["before-paste-buffer", "after-paste-buffer", "before-kill-pane", "after-new-session"]
        for name in traps:
            (machine.root / name).touch()
        machine.api.release("go")

        def ticks_until_done():
            if scripted.jobs(machine) and not scripted.running(machine, "job relay"):
                scripted.tick(machine)
            return scripted.sql(machine, "SELECT settled FROM relays") == [(1,)]

        until(ticks_until_done, "the relay to end", timeout=200, interval=0.3)
    assert not [name for name in traps if (machine.root / name).exists()]
    assert requests.kicks() == [1, 2] and len(requests.having(scripted.CHECK)) == 1
    assert scripted.status(machine)["state"] == "done"
    assert not scripted.running(machine, "sleep 777") and not scripted.workers(machine)
    scripted.assert_no_faults(machine)


def test_tmux_dies_then_the_machine_while_restores_compete(machine):
    requests = Requests(machine)
    scripted.prepare(machine, 3)
    machine.allow("Bash(sleep:*)")
    script(machine, 2, "TOOL sleep 888")
    machine.api.on(CUT, "HOLD never SAY unreachable")
    machine.ccs("hub", "down")
    machine.configure(RESTORE_ON_BOOT="on")
    scripted.tick(machine)
    with never_two_workers(machine):
        scripted.start(machine)
        until(lambda: scripted.running(machine, "sleep 888"), "round 2 to run its tool", timeout=120)
        first = scripted.on_disk(machine, "n-2", "sleep 888")
        os.kill(first["pid"], signal.SIGSTOP)  # so that it outlives its terminal
        scripted.rest(machine)
        os.kill(int(machine.tmux("display-message", "-p", "#{pid}").out), signal.SIGKILL)
        scripted.tick(machine)
        requests.wait(CUT)
        assert not scripted.running(machine, "sleep 888")

        scripted.on_disk(machine, "n-2", CUT)
        scripted.rest(machine)
        machine.reboot()
        machine.api.on(CUT, NEXT.format(3))
        machine.run_at_once([["ccs", "hub", "up", "-q"], ["ccs", "restore", "--last", "--yes"]], expect=None)
        status = scripted.reaches(machine, "done")
        scripted.rest(machine)
    assert requests.kicks() == [1, 2, 3] and len(requests.having(CUT)) == 2
    assert status["rounds"][1]["sessionId"] == first["sessionId"]
    assert machine.ccs("restore", "--all", "--yes", "--json").json["restored"] == []
    assert not scripted.workers(machine)
    scripted.assert_no_faults(machine)


def test_the_service_alone_carries_it_over_a_reboot(systemd_machine):
    machine, requests = systemd_machine, Requests(systemd_machine)
    scripted.prepare(machine, 2)
    script(machine, 1, "HOLD never SAY unreachable")
    machine.api.on(CUT, NEXT.format(2))
    machine.configure(HUB_AGENT_INTERVAL=5)
    machine.ccs("hub", "agent", "--install")
    assert "not ticking" not in scripted.start(machine).err
    requests.wait(r"^job 1\.")
    scripted.on_disk(machine, "n-1", "job 1.")
    machine.reboot()
    scripted.reaches(machine, "done")
    assert requests.kicks() == [1, 2]


def test_an_old_claude_without_hooks(make_machine):
    machine = make_machine(claude=RIG.old_claude)
    requests = Requests(machine)
    with machine.edit_json(".claude/settings.json") as settings:
        settings["disableAllHooks"] = True
        settings["permissions"] = {}
    scripted.prepare(machine, 2)
    machine.api.on(scripted.CHECK, "SAY mended")
    check = 'echo "$MINE" >> runs; [ $(wc -l < runs) != 1 ]'
    started = scripted.start(machine, "--check", check, env={"MINE": "kept"})
    assert "permission mode default" in started.err, "which no setting names"
    scripted.reaches(machine, "done")
    assert requests.kicks() == [1, 2]
    assert [len(requests.having(words)) for words in (scripted.CHECK, CUT, scripted.IDLE)] == [1, 0, 0]
    assert (machine.work / "runs").read_text().split() == ["kept"] * 3
