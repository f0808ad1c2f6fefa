"""The one restart decision, for the hub, kept-alive sessions and relay workers. It is a pure function.

Nothing is given up for good. A crash loop is held, and gets one new try an hour, or sooner when something
has changed. An attempt that could launch nothing is no crash, and is repeated until it can.
"""

from math import inf
from typing import NamedTuple

from ccs.core.settings import Settings
from ccs.sessions.model import Owner, Session

RETRY = 30  # the most seconds between two looks at whether the cause has gone
EAGER_FOR = 3600  # seconds for which those looks have jobs of their own; after that, each tick takes one
TELL_AFTER = 60  # seconds for which launching may be impossible before the person is told
TRIAL_EVERY = 3600


class Policy(NamedTuple):
    pauses: tuple[float, ...]  # seconds from a death to the next start, by crashes in a row
    most_crashes: int  # in a row, after which the brake holds; 0 turns the brake off
    window: float  # a start that lasts this long was no crash
    after_failed_start: float = 0  # the least pause after a start that never became ready

    def holds(self, crashes: int) -> bool:
        return 0 < self.most_crashes <= crashes


class Fall(NamedTuple):
    """How the latest start ended. It has only lengths of time, so any clock can measure it."""

    automatic: bool  # ccs made that start by itself
    lifetime: float  # 0 if it never became ready
    ago: float
    by_reboot: bool = False
    down_for: float | None = None  # set if the attempt launched nothing: the time since the last death
    changed_ago: float = inf  # since the machine booted, or claude or its login changed


class Verdict(NamedTuple):
    crashes: int  # in a row, this one included
    held: bool = False  # the person is to be told
    wait: float = 0  # from now until the next start
    look_in: float = inf  # when to decide again; infinite if the next tick is soon enough


WORKERS = Policy(pauses=(0, 0, 0, 0, 10, 60), most_crashes=6, window=600)


def policy_of(settings: Settings, owner: Owner) -> Policy:
    if owner == "relay":
        return WORKERS
    # The hub is the way back in, so it does not wait longer than its pause even if nothing started.
    return Policy(
        (0, 30, 120), settings.hub_backoff_max, settings.hub_backoff_window, 0 if owner == "hub" else 30
    )


def decide(policy: Policy, crashes: int, fall: Fall) -> Verdict:
    """When to start again, given the crashes in a row before this fall."""
    if fall.down_for is not None:
        return while_unable(policy, crashes, fall.down_for, fall.ago)
    if fall.by_reboot:  # which is nobody's fault
        return Verdict(crashes if policy.most_crashes else 0, policy.holds(crashes))
    pause = 0 if fall.lifetime else policy.after_failed_start
    if policy.most_crashes and fall.lifetime < policy.window:
        crashes += fall.automatic
        pause = max(pause, min(policy.pauses[min(crashes, len(policy.pauses) - 1)], policy.window))
    else:
        crashes = 0
    if policy.holds(crashes):
        return while_held(policy, crashes, fall.ago, fall.changed_ago)
    return Verdict(crashes, wait=(wait := _left(pause, fall.ago)), look_in=wait)


def while_unable(policy: Policy, crashes: int, down_for: float, tried_ago: float) -> Verdict:
    """The decision while nothing can be launched. The pause doubles, up to `RETRY`."""
    wait = _left(min(max(down_for - tried_ago, 1), RETRY), tried_ago)
    held = policy.holds(crashes) or down_for >= min(TELL_AFTER, policy.window)
    return Verdict(crashes, held, wait, wait if down_for < EAGER_FOR else inf)


def while_held(policy: Policy, crashes: int, held_for: float, changed_ago: float) -> Verdict:
    """The decision while the brake holds. Each failed trial adds a crash, so only the first hold is eager."""
    wait = 0 if 0 <= changed_ago < held_for else _left(TRIAL_EVERY, held_for)
    is_first_hour = crashes == policy.most_crashes
    return Verdict(crashes, True, wait, min(wait, RETRY) if is_first_hour else inf)


def _left(pause: float, ago: float) -> float:
    """What is left of a pause. A death in the future only shows that the clock was set back."""
    return max(pause - max(ago, 0), 0) if ago >= -1 else 0


def fall_after(
    tried_at: float, launched_at: float, ended_at: float, now: float, *, automatic: bool, by_reboot: bool
) -> Fall:
    """The fall of a session in the ledger, from its last attempt, and its last launch with that one's end."""
    if launched_at < tried_at:
        return Fall(automatic, 0, now - tried_at, down_for=now - ended_at)
    return Fall(automatic, max(ended_at - tried_at, 0), now - max(ended_at, tried_at), by_reboot)


def for_kept_alive(
    settings: Settings, session: Session, boot: str, now: float, changed_at: float = 0
) -> Verdict | None:
    """The decision for a session that is not running. None if it is not to come back by itself."""
    record, status = session.record, session.status
    if (
        session.owner != "keep-alive"
        or not record
        or not record.ended_at
        or record.closed
        or record.dismissed
    ):
        return None
    automatic = bool(status.revived_at) and status.revived == record.launch
    if not (record.pid or automatic) or 0 < settings.restore_max_age < now - record.ended_at:
        return None
    tried_at = max(record.started_at, status.revived_at) if automatic else record.started_at
    rebooted = record.ran_before(boot)
    fall = fall_after(
        tried_at, record.started_at, record.ended_at, now, automatic=automatic, by_reboot=rebooted
    )
    fall = fall._replace(lifetime=fall.lifetime if record.pid else 0, changed_ago=now - changed_at)
    return decide(policy_of(settings, "keep-alive"), status.crashes if automatic else 0, fall)
