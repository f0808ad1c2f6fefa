"""Finding everything that a session started, and ending it."""

import os
import signal
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

import psutil

from ccs.core import clock
from ccs.system import processes
from ccs.system.claude.environment import LAUNCH_VARIABLE
from ccs.system.processes import Process


def family(roots: Iterable[int], *launches: str) -> list[Process]:
    """The roots and their descendants, with those that detached but still carry a launch's mark.

    Spared: this process, any tmux server among them with all that it holds, and any pane without a
    root in it, whatever marks it has inherited. Jobs have neither the parent nor the mark.
    """
    children = defaultdict(list)
    roots = {*roots}
    pending = [*roots]
    servers, marks = set(), {*launches} - {""}
    for process in psutil.process_iter(["ppid", "name"]):
        children[process.info["ppid"]].append(process.pid)
        if marks and _mark_of(process) in marks:
            pending.append(process.pid)
        if (process.info["name"] or "").startswith("tmux") and _is_daemon(process):
            servers.add(process.pid)
    members = set(pending)
    _add_descendants(members, children)
    spared = servers & members | {os.getpid()}
    _add_descendants(spared, children)
    for pane in (pane for server in servers for pane in children[server]):
        _add_descendants(inside := {pane}, children)
        if not inside & roots:
            spared |= inside
    return [*filter(None, map(processes.find, members - spared))]


def send(targets: Iterable[Process], number: int) -> None:
    for process in targets:
        if processes.is_alive(process):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(process.pid, number)


def wait_until_gone(targets: Collection[Process], timeout: float) -> bool:
    return clock.wait_for(lambda: not any(map(processes.is_alive, targets)), timeout)


def finish_off(targets: Collection[Process], grace: float) -> list[Process]:
    """SIGKILL those that are still there after the grace; return any that outlive even that."""
    if not wait_until_gone(targets, grace):
        targets = _frozen_family(targets)
        send(targets, signal.SIGKILL)
        wait_until_gone(targets, 5)
    return [process for process in targets if processes.is_alive(process)]


def is_bare_shell(pid: int) -> bool:
    """Whether the process is a shell at its prompt, with nothing running under it."""
    try:
        process = psutil.Process(pid)
        name, *arguments = process.cmdline() or [""]
        is_shell = os.path.basename(name).lstrip("-") in ("sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh")
        return is_shell and all(word.startswith("-") for word in arguments) and not process.children()
    except psutil.Error:
        return False


def _frozen_family(roots: Collection[Process]) -> list[Process]:
    """A loop that ignores SIGTERM keeps starting children, and can be counted only once it stands still."""
    members = [process for process in roots if processes.is_alive(process)]
    for _ in range(10):
        send(members, signal.SIGSTOP)
        frozen = {process.pid for process in members}
        members = family(frozen)
        if {process.pid for process in members} <= frozen:
            break
    return members


def _add_descendants(pids: set[int], children: dict[int, list[int]]) -> None:
    pending = [*pids]
    while pending:
        new = set(children.get(pending.pop(), ())) - pids
        pids |= new
        pending += new


def _mark_of(process: psutil.Process) -> str | None:
    try:
        return process.environ().get(LAUNCH_VARIABLE)
    except (psutil.Error, OSError):
        return None


def _is_daemon(process: psutil.Process) -> bool:
    try:
        return os.getsid(process.pid) == process.pid and process.terminal() is None
    except (psutil.Error, OSError):
        return False
