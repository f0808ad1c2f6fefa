"""Closing a session: a closer that is itself killed, and the user's own windows beside claude's."""

import os
import signal

import psutil
import pytest

from tests.rig import until
from tests.rig.host import is_alive

# Python imports this at its start, so ccs dies exactly when it is about to send its first SIGTERM.
DIES_BEFORE_SIGTERM = """
import os, signal, sys
def watch(event, arguments):
    if event == "os.kill" and arguments[1] == signal.SIGTERM:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
"""


def killed_before_its_signal(machine, *command):
    trap = machine.write("trap/sitecustomize.py", DIES_BEFORE_SIGTERM).parent
    machine.ccs(*command, env={"PYTHONPATH": trap}, expect=-signal.SIGKILL)


def kill_server(machine):
    machine.tmux("kill-server")
    until(lambda: not machine.processes(), "the sessions and their hooks to end")


def own_window(machine, slug, *command):
    answer = machine.tmux("new-window", "-PF", "#{pane_pid}", "-t", f"=cc/{slug}:", *command)
    return psutil.Process(int(answer.out))


def slugs(machine):
    return [row["slug"] for row in machine.ccs("ls", "--json").json]


@pytest.mark.parametrize("fall", [kill_server, lambda machine: machine.reboot()], ids=["tmux", "power"])
def test_a_session_that_outlived_a_killed_kill_is_restored_with_the_last(machine, fall):
    session_id = machine.ccs("new", machine.work).json["sessionId"]
    machine.talk("work", "hello")
    killed_before_its_signal(machine, "kill", "work")
    fall(machine)
    machine.ccs("restore", "--last", "--yes")
    assert (machine.entry("work") or {}).get("sessionId") == session_id


@pytest.mark.parametrize("closer", ["kill", "restart"])
def test_a_session_that_outlived_its_killed_closer_is_still_kept_alive(machine, closer):
    machine.ccs("new", machine.work, "--keep-alive")
    machine.talk("work", "hello")
    first = machine.entry("work")
    killed_before_its_signal(machine, closer, "work")
    os.kill(first["pid"], signal.SIGKILL)
    until(lambda: not machine.registry(), "claude to die")
    machine.ccs("hub", "up")
    assert machine.ready("work", other_than=first)["sessionId"] == first["sessionId"]


def test_a_kill_that_is_killed_after_claude_has_ended_leaves_it_closed(machine):
    machine.ccs("new", machine.work, "--keep-alive")
    machine.script("deadly", 'case "$*" in *kill-session*) kill -9 $PPID;; *) exec tmux "$@";; esac')
    machine.ccs("kill", "work", env={"CCS_TMUX_BIN": "deadly"}, expect=-signal.SIGKILL)
    assert machine.ccs("restore", "--json").json["ready"] == []


def test_a_handover_leaves_the_users_window_and_client_and_frees_the_name(machine):
    machine.write("work/first.md", "HOLD gate TOOL ccs relay next --kick second.md")
    machine.write("work/second.md", "HOLD never SAY done")
    machine.ccs("relay", "start", ".", "--name", "p", "--prompt-file", "first.md")
    machine.ready("p-1", "busy")
    mine = own_window(machine, "p-1", "sleep", "600")
    machine.tmux("-L", "outer", "new-session", "-d", "ccs attach p-1")
    until(lambda: machine.tmux("list-clients").out, "a client")
    machine.api.release("gate")
    machine.ready("p-2")
    until(lambda: slugs(machine) == ["p-2"], "the first worker to go")
    assert is_alive(mine)
    assert machine.tmux("list-clients", "-F", "#{session_name} #{pane_pid}").out == f"kept/p-1 {mine.pid}\n"
    assert "kept/p-1" in machine.ccs("log").out

    also_mine = own_window(machine, "p-2", "sleep", "600")
    machine.ccs("relay", "stop", "p")
    until(lambda: not slugs(machine), "the second worker to go")
    assert is_alive(also_mine)
    machine.ccs("relay", "start", ".", "--name", "p", "--prompt-file", "second.md")


@pytest.mark.parametrize("words", ["--self", "-f work"])
def test_a_model_that_closes_its_session_leaves_the_users_window(machine, words):
    machine.allow("Bash")
    machine.ccs("new", machine.work)
    mine = own_window(machine, "work", "-d", "sleep", "600")
    machine.tmux("new-session", "-d", "-s", "kept/work", "sleep", "600")
    machine.tmux("new-session", "-d", "-t", "=cc/work", "-s", "cc/work-view")
    machine.type("work", f"TOOL ccs kill {words}")
    until(lambda: not slugs(machine), "it to close itself")
    assert is_alive(mine)
    assert machine.tmux_sessions() == ["kept/work", "kept/work-2", "kept/work-view"]


def test_the_hubs_restart_and_stop_leave_a_window_even_if_it_has_the_hubs_variables(machine):
    machine.ccs("hub", "up")
    mark = psutil.Process(machine.entry("hub")["pid"]).environ()["CCS_LAUNCH"]
    mine = own_window(machine, "hub", "-d", "-e", f"CCS_LAUNCH={mark}", "sleep", "600")
    machine.ccs("hub", "restart")
    assert is_alive(mine)
    machine.ccs("hub", "down")
    assert is_alive(mine)
    assert machine.tmux_sessions() == ["kept/hub"]


def test_gc_leaves_the_users_shell_beside_a_stopped_claude(machine):
    machine.ccs("new", machine.work)
    shell = own_window(machine, "work", "-d", "sh", "-i")
    os.kill(machine.entry("work")["pid"], signal.SIGKILL)
    until(lambda: not machine.registry(), "claude to die")
    machine.ccs("gc", "--yes")
    assert machine.tmux_sessions() == ["kept/work"]
    assert is_alive(shell)


def test_a_revival_does_not_take_the_users_shell_when_claudes_pane_is_gone(machine):
    machine.ccs("new", machine.work, "--keep-alive")
    first = machine.entry("work")
    shell = own_window(machine, "work", "-d", "sh", "-i")
    machine.tmux("kill-pane", "-t", "=cc/work:")
    machine.ready("work", other_than=first)
    assert str(shell.pid) in machine.tmux("list-panes", "-aF", "#{pane_pid}").out.split()
