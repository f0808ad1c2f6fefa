"""Which process is this pid now? Pids are reused, so a process is its pid and its start."""

import os
import sys
import time
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ccs.core import clock

# Set by ccs on each claude that it starts, and inherited by its hooks and tools.
SLUG_VARIABLE = "CCS_SLUG"
LAUNCH_VARIABLE = "CCS_LAUNCH"

# There, a process is looked up in /proc: importing psutil would take as long as the rest of a tick.
HAS_PROC = sys.platform == "linux"


class Process(NamedTuple):
    pid: int
    parent: int
    start: str  # compare it; what it holds depends on the system


def find(pid: int) -> Process | None:
    """The living process with this pid. A zombie is not living."""
    return (_from_proc if HAS_PROC else _from_psutil)(pid) if pid > 0 else None


def is_alive(process: Process) -> bool:
    now = find(process.pid)
    return now is not None and now.start == process.start


def lineage(process: Process | None) -> Iterator[Process]:
    """The process, then its parent, and so on up."""
    while process:
        yield process
        process = find(process.parent) if process.parent != process.pid else None


def own_lineage() -> list[int]:
    return [process.pid for process in lineage(find(os.getpid()))]


def started_at(process: Process) -> float:
    """When it started, in seconds since 1970."""
    if not HAS_PROC:
        return float(process.start)
    return time.time() - clock.uptime() + int(process.start) / os.sysconf("SC_CLK_TCK")


@cache
def boot_id() -> str:
    """Differs after every boot, and does not change when the clock is set."""
    if not HAS_PROC:  # not psutil.boot_time(), which macOS moves when the clock is set
        from ccs.system import programs

        return programs.run(
            "/usr/sbin/sysctl", "-n", "kern.bootsessionuuid", quick=True, timeout=5
        ).out.strip()
    with open("/proc/sys/kernel/random/boot_id", encoding="utf-8") as file:
        # A restarted container or WSL keeps the kernel's id but gets a new first process.
        return f"{file.read().strip()}-{first.start if (first := find(1)) else 0}"


def _from_proc(pid: int) -> Process | None:
    try:
        with open(f"/proc/{pid}/stat", "rb", 0) as file:
            stat = file.read(4096)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None
    fields = stat[stat.rindex(b")") + 2 :].split(b" ", 20)  # the name before them may hold anything
    return None if fields[0] in (b"Z", b"X") else Process(pid, int(fields[1]), fields[19].decode())


def _from_psutil(pid: int) -> Process | None:
    import psutil

    try:
        process = psutil.Process(pid)
        with process.oneshot():
            is_zombie = process.status() == psutil.STATUS_ZOMBIE
            return None if is_zombie else Process(pid, process.ppid(), repr(process.create_time()))
    except psutil.Error:
        return None
