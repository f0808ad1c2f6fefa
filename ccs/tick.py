"""One tick of `ccs hub up`: the hub first, then the chores, then the hub again."""

import sys
import time
from typing import NamedTuple

from ccs.claude import program
from ccs.core import clock, this_copy
from ccs.core.errors import BUG, CcsError, TimedOut, describe
from ccs.core.settings import Settings
from ccs.runtime import environments
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot
from ccs.supervise.hub import service_link, up
from ccs.supervise.hub.health import Health
from ccs.supervise.hub.up import Outcome
from ccs.system import processes
from ccs.system.tmux import TmuxError

LEDGER_TIMEOUT = 2
RETRY_PAUSES = (0.2, 1)


class TickResult(NamedTuple):
    outcome: Outcome
    bug: Exception | None  # in a chore; the hub has been seen to all the same


def run_within_limit(context: Context, *, force: bool, by_service: bool) -> Outcome:
    """A whole tick. One that the service runs leaves a record of how it ended."""
    settings, limit = context.settings, service_link.tick_time_limit(context.settings)
    if by_service and not program.is_in_session():
        environments.role = environments.SERVICE
        environments.record_service(settings)
    try:
        try:
            with clock.time_limit(limit):
                outcome, bug = run(context, force=force)
        except clock.OutOfTime:
            cause = f"the tick did not finish within {limit:g} s"
            raise CcsError(cause, "run `ccs doctor`", code="timeout", exit=BUG) from None
        if bug:
            raise bug
    except Exception as error:
        if by_service:
            code = error.exit if isinstance(error, CcsError) else 1 if isinstance(error, OSError) else BUG
            _record(settings, code, "", describe(error))
        raise
    if by_service:
        _record(settings, outcome.health.exit, outcome.health.state, outcome.problem or outcome.health.reason)
    return outcome


def _record(settings: Settings, code: int, state: str, message: str) -> None:
    from ccs.versions import running

    service_link.record_tick(settings, exit=code, state=state, message=message, version=running.version())


def run(context: Context, *, force: bool = False, is_tick: bool = True) -> TickResult:
    """Do one tick. `is_tick` is false for a job's extra look, which does the same but is not counted."""
    try:
        outcome = _with_retries(context, force=force, is_tick=is_tick)
    except (CcsError, OSError) as error:
        _chores(context, None, Health(state="needs-attention", cause=describe(error)))
        raise
    outcome = up.await_remote_control(context, outcome)
    bug = _chores(context, outcome.seen.snapshot, outcome.health)
    # A death during the tick wakes nobody, so look once more.
    if (entry := outcome.seen.entry) and not processes.is_alive(entry.process):
        outcome = _with_retries(context, force=False, is_tick=False)
    return TickResult(outcome=outcome, bug=bug)


def _with_retries(context: Context, *, force: bool, is_tick: bool) -> Outcome:
    for pause in RETRY_PAUSES:
        try:
            return up.up(context, force=force, is_tick=is_tick)
        except (TmuxError, TimedOut):
            time.sleep(pause)
    return up.up(context, force=force, is_tick=is_tick)


def _chores(context: Context, snapshot: Snapshot | None, hub: Health) -> Exception | None:
    from ccs import chores  # only now: nothing in it may stand between a dead hub and its rescue

    bug = chores.run_all(context, snapshot, hub)
    sys._xoptions[this_copy.TICKED] = True  # the launcher believes no tick that did not get this far
    return bug
