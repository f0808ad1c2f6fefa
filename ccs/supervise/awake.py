"""Keeping the machine awake. One job holds one inhibitor for as long as anyone has a hold.

The inhibitor is caffeinate on macOS and systemd-inhibit elsewhere. Both hold while a command runs. That
command is `cat` on a pipe from the job, so the hold ends with the job, and an echo proves that it began.
"""

import os
import select
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from ccs.alerts import incidents
from ccs.core import clock, files, logs, text
from ccs.core.errors import CcsError, UsageError
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.runtime import jobs
from ccs.sessions.context import Context
from ccs.store import alerts as alert_store
from ccs.system import processes, programs

JOB = "awake"
PERSON = "you"  # the holder behind `ccs awake`
LONGEST, WHILE_WORKING_AT_MOST = 7 * 86400, 86400
NUDGE_TAKES = 600  # seconds after a reset
POLL = 0.5
LOOK_EVERY, QUIET_FOR = 3, 15  # seconds between looks at the sessions, and without work before letting go
LID = "A closed lid or an empty battery may still put it to sleep."
INHIBIT_TIMEOUT = 15
CANNOT = "cannot keep this machine awake"
_OPTIONS = {
    "caffeinate": ["-i", "-s"],
    "systemd-inhibit": ["--what=sleep:idle", "--mode=block", "--who=ccs", "--why=Claude Code is at work"],
}


class Hold(NamedTuple):
    until: float
    while_working: bool = False


class Status(NamedTuple):
    inhibiting: bool
    holds: dict[str, Hold]


def inhibitor_command() -> list[str]:
    name = "caffeinate" if sys.platform == "darwin" else "systemd-inhibit"
    if not (path := programs.find(name)):
        raise CcsError(
            f"{CANNOT}: {name} is not on PATH",
            "turn sleep off in the system's settings",
            code="cannot-inhibit",
        )
    return [path, *_OPTIONS[name], "/bin/cat"]


class Inhibitor:
    """Holds from when it is made until `release`."""

    def __init__(self) -> None:
        argv = inhibitor_command()
        self.process = programs.start(*argv, quick=True)
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")
        if (
            select.select([self.process.stdout], [], [], INHIBIT_TIMEOUT)[0]
            and self.process.stdout.read(1) == b"\n"
        ):
            return
        said = text.one_line(self.release().strip()) or "it did not take hold"
        raise CcsError(
            f"{CANNOT}: {os.path.basename(argv[0])}: {said}",
            "try from a desktop login, or turn sleep off in the system's settings",
            code="cannot-inhibit",
        )

    @property
    def holds(self) -> bool:
        return self.process.poll() is None

    def release(self) -> str:
        """End the inhibitor, and return what it complained of."""
        try:
            _, errors = self.process.communicate(timeout=2)
        except programs.TimeoutExpired:
            programs.kill_group(self.process.pid)
            _, errors = self.process.communicate()
        return os.fsdecode(errors)


def machine_can_sleep() -> bool:
    """Whether the system can sleep at all. The Linux kernel of many servers cannot."""
    return sys.platform != "linux" or bool((files.read("/sys/power/state") or b"").strip())


def hold(settings: Settings, holder: str, until: float, *, while_working: bool = False) -> None:
    """Take or renew a hold. Returns once sleep is inhibited; raises `cannot-inhibit` if it cannot be."""
    if until - time.time() > LONGEST:
        raise UsageError("a hold lasts at most 7 days", "ask for less, such as `ccs awake --for 8h`")
    inhibitor_command()
    with _lock(settings):
        _save(settings, _holds(settings) | {holder: Hold(until=until, while_working=while_working)})
        if _is_inhibiting(settings):
            return
        files.remove(_report_path(settings))
    jobs.start(settings, jobs.StayAwake(), timeout=365 * 86400)  # each hold has its own deadline
    report = clock.wait_for(lambda: files.read_state(_report_path(settings)), INHIBIT_TIMEOUT + 30, 0.02)
    if "pid" not in report and time.time() < until:
        release(settings, holder)
        silent = f"{CANNOT}: the job did not start; see {settings.state_dir}/ccs.log"
        raise CcsError(report.get("error", silent), code="cannot-inhibit")


def release(settings: Settings, holder: str) -> None:
    """Let go. After the last holder, this returns once the inhibitor has ended."""
    with _lock(settings):
        holds = _holds(settings)
        if holds.pop(holder, None):
            _save(settings, holds)
    clock.wait_for(lambda: _holds(settings) or not _is_inhibiting(settings), 10, 0.05)


def status(settings: Settings) -> Status:
    return Status(inhibiting=_is_inhibiting(settings), holds=_holds(settings))


def may_be_working(context: Context) -> bool:
    """A stall may be a long command, and a limit may soon reset. Asleep, neither session would go on."""
    try:
        states = [session.state for session in context.view().sessions.values()]
    except (CcsError, OSError):  # being unable to look is no reason to let it sleep
        return True
    return any(
        state.is_busy
        or state.name == "starting"
        or -NUDGE_TAKES < state.resets_at - time.time() < WHILE_WORKING_AT_MOST
        for state in states
    )


def run_job(context: Context) -> None:
    settings = context.settings
    held: Inhibitor | None = None
    looked_at = worked_at = time.monotonic()
    while True:
        with _lock(settings):
            if not (holds := _holds(settings)):
                if held:  # on any other way out, the end of this process releases it
                    held.release()
                    files.remove(_report_path(settings))
                return
            if held is None or not held.holds:
                held = _inhibit(context, holds)
        now, working = time.monotonic(), [name for name, one in holds.items() if one.while_working]
        if not working:
            worked_at = now
        elif now - looked_at >= LOOK_EVERY:
            looked_at, worked_at = now, now if may_be_working(context) else worked_at
            if now - worked_at >= QUIET_FOR:
                with _lock(settings):
                    _save(settings, {k: one for k, one in _holds(settings).items() if not one.while_working})
        time.sleep(POLL)


def _inhibit(context: Context, holds: dict[str, Hold]) -> Inhibitor | None:
    """Start the inhibitor. If that fails, every hold ends, and absent holders are alerted."""
    settings = context.settings
    unseen = bool(files.read_state(_report_path(settings)))  # `hold` removes it, and waits for the next
    try:
        held = Inhibitor()
    except CcsError as error:
        _save(settings, {})
        files.write_state(_report_path(settings), {"error": error.message})
        if unseen:
            logs.fault(settings.state_dir, JOB, error)
            key = f"awake {max(one.until for one in holds.values())}"
            lost = alert_store.Incident(key=key, event="awake-lost", slug="", reason=error.message)
            incidents.raise_once(context, lost)
        return None
    process = processes.find(held.process.pid)
    report = {"pid": held.process.pid, "start": process and process.start, "boot": processes.boot_id()}
    files.write_state(_report_path(settings), report)
    return held


def _is_inhibiting(settings: Settings) -> bool:
    report = files.read_state(_report_path(settings))
    process = processes.find(report.get("pid", 0))
    return process is not None and (process.start, processes.boot_id()) == (report["start"], report["boot"])


def _holds(settings: Settings) -> dict[str, Hold]:
    stored = files.read_state(f"{settings.state_dir}/awake.json")
    return {holder: Hold(**fields) for holder, fields in stored.items() if fields["until"] > time.time()}


def _save(settings: Settings, holds: dict[str, Hold]) -> None:
    files.write_state(
        f"{settings.state_dir}/awake.json", {holder: one._asdict() for holder, one in holds.items()}
    )


def _report_path(settings: Settings) -> str:
    return f"{settings.state_dir}/inhibitor.json"


def _lock(settings: Settings) -> Lock:
    return Lock(settings.state_dir, "awake")
