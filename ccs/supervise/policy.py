"""The one restart decision, for the hub, kept-alive sessions and relay workers. It is a pure function."""

from typing import NamedTuple

from ccs.core.settings import Settings
from ccs.sessions.model import Owner, Session


class Policy(NamedTuple):
    pauses: tuple[float, ...]  # seconds from a death to the next start, by crashes in a row
    most_crashes: int  # in a row, after which the brake holds; 0 turns the brake off
    window: float  # a start that lasts this long was no crash
    after_failed_start: float = 0  # the least pause after a start that never became ready


class Fall(NamedTuple):
    """How the latest start ended. It has only lengths of time, so any clock can measure it."""

    automatic: bool  # ccs made that start by itself
    lifetime: float  # 0 if it never became ready
    ago: float
    by_reboot: bool = False


class Verdict(NamedTuple):
    crashes: int  # in a row, this one included
    held: bool = False
    wait: float = 0  # from now until the next start


WORKERS = Policy(pauses=(0, 0, 0, 0, 10, 60), most_crashes=6, window=600)


def policy_of(settings: Settings, owner: Owner) -> Policy:
    if owner == "relay":
        return WORKERS
    # The hub is the way back in, so it does not wait longer than its pause even if nothing started.
    return Policy(
        (0, 30, 120), settings.hub_backoff_max, settings.hub_backoff_window, 0 if owner == "hub" else 30
    )


def decide(policy: Policy, crashes: int, fall: Fall) -> Verdict:
    """Whether and when to start again, given the crashes in a row before this fall."""
    if 0 < policy.most_crashes <= crashes:  # also after a reboot
        return Verdict(crashes, held=True)
    if fall.by_reboot:  # which is nobody's fault
        return Verdict(crashes if policy.most_crashes else 0)
    pause = 0 if fall.lifetime else policy.after_failed_start
    if policy.most_crashes and fall.lifetime < policy.window:
        crashes += fall.automatic
        pause = max(pause, min(policy.pauses[min(crashes, len(policy.pauses) - 1)], policy.window))
    else:
        crashes = 0
    # A death in the future only shows that the clock was set back.
    wait = max(pause - max(fall.ago, 0), 0) if fall.ago >= -1 else 0
    return Verdict(crashes, held=0 < policy.most_crashes <= crashes, wait=wait)


def fall_after(tried_at: float, ended_at: float, now: float, *, automatic: bool, by_reboot: bool) -> Fall:
    """The fall of a session in the ledger. One that ended before it was last tried did not start at all."""
    if ended_at <= tried_at:
        return Fall(automatic, 0, now - tried_at)
    return Fall(automatic, ended_at - tried_at, now - ended_at, by_reboot)


def for_kept_alive(settings: Settings, session: Session, boot: str, now: float) -> Verdict | None:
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
    rebooted = bool(record.pid) and boot not in record.server_id
    fall = fall_after(tried_at, record.ended_at, now, automatic=automatic, by_reboot=rebooted)
    crashes = status.crashes if automatic else 0
    return decide(
        policy_of(settings, "keep-alive"), crashes, fall if record.pid else fall._replace(lifetime=0)
    )
