"""Looking into other processes, finding all that a session started, and ending it."""

import os
import signal
import sys
import termios
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil

from ccs.core import clock
from ccs.system import processes
from ccs.system.processes import LAUNCH_VARIABLE, Process

SHELLS = {"sh", "ash", "bash", "dash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu", "pwsh"}
# What runs behind these cannot be seen from here, and is usually a shell.
GATEWAYS = {
    *("ssh", "mosh-client", "telnet", "su", "sudo", "doas", "login", "tmux", "screen", "script", "docker"),
    *("podman", "kubectl", "busybox"),
}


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
        is_shell = os.path.basename(name).lstrip("-") in SHELLS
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


def occupied_folders(ignoring: Collection[int] = ()) -> dict[str, str]:
    """For each working folder, one of the processes in it. Other users' may be hidden from us."""
    return {
        process.info["cwd"]: f"{process.info['name']} (pid {process.pid})"
        for process in reversed([*psutil.process_iter(["cwd", "name"])])
        if process.info["cwd"] and process.pid not in ignoring
    }


def memory_mb(pid: int) -> int:
    """A process's resident memory; 0 if it has gone."""
    try:
        return round(psutil.Process(pid).memory_info().rss / 2**20)
    except psutil.Error:
        return 0


def is_asleep(pid: int) -> bool:
    try:
        process = psutil.Process(pid)
        if sys.platform != "linux":  # macOS calls a sleeping process running
            return process.status() != psutil.STATUS_STOPPED
        threads = (psutil.Process(thread.id) for thread in process.threads())
        return all(thread.status() == psutil.STATUS_SLEEPING for thread in threads)
    except (psutil.NoSuchProcess, OSError):
        return False


class Program(NamedTuple):
    process: Process
    name: str
    reads_keys: bool  # one by one, as a full-screen program does, rather than by the line

    @property
    def may_be_shell(self) -> bool:
        return self.name in SHELLS | GATEWAYS


def program_on(terminal: str, root: int, leader_name: str) -> Program | None:
    """The foreground program under the pane's process `root`. `leader_name` is tmux's name for it."""
    try:
        family = [psutil.Process(root), *psutil.Process(root).children(recursive=True)]
        found = next((member for member in family if _leads(member, leader_name)), family[0])
        # A wrapper script, unlike a shell at its prompt, has an argument and shares its group with its child.
        while _name(found) in SHELLS and any(not word.startswith("-") for word in found.cmdline()[1:]):
            group = os.getpgid(found.pid)
            children = [child for child in found.children() if os.getpgid(child.pid) == group]
            if not children:
                break
            found = children[-1]
        process = processes.find(found.pid)
        return Program(process, _name(found), _is_raw(terminal)) if process else None
    except (psutil.NoSuchProcess, ProcessLookupError, FileNotFoundError):
        return None


def _leads(process: psutil.Process, name: str) -> bool:
    with suppress(psutil.Error, OSError):
        return os.getpgid(process.pid) == process.pid and name in (_name(process), process.name())
    return False


def _name(process: psutil.Process) -> str:
    with suppress(psutil.AccessDenied):
        if words := " ".join(process.cmdline()[:1]):
            return os.path.basename(words).lstrip("-")
    return process.name()


def _is_raw(terminal: str) -> bool:
    descriptor = os.open(terminal, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        return not termios.tcgetattr(descriptor)[3] & termios.ICANON
    except termios.error:
        return False
    finally:
        os.close(descriptor)
