"""One tick of `ccs hub up`: the hub first, then the chores, then the hub again."""

import sys
import time
from typing import NamedTuple

from ccs.core import this_copy
from ccs.core.errors import CcsError, TimedOut, describe
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot
from ccs.supervise.hub import up
from ccs.supervise.hub.health import Health
from ccs.supervise.hub.up import Outcome
from ccs.system import processes
from ccs.system.tmux import TmuxError

LEDGER_TIMEOUT = 2
RETRY_PAUSES = (0.2, 1)


class Result(NamedTuple):
    outcome: Outcome
    bug: Exception | None  # in a chore; the hub has been seen to all the same


def run(context: Context, *, force: bool = False, is_tick: bool = True) -> Result:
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
    return Result(outcome=outcome, bug=bug)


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
