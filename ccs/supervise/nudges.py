"""Who is told to go on after a usage limit or a lost login, and when."""

from collections.abc import Collection
from typing import NamedTuple

from ccs.sessions.context import Context
from ccs.sessions.model import Session, Snapshot
from ccs.store import relays

GRACE = 120  # seconds after the reset; Claude 2.1.358 can take a minute and a half to go on by itself
LOGIN_GRACE = 10  # Claude takes some seconds to notice a key in its settings
STAGGER = 15  # between two sessions, so that they do not all hit the API at once
RETRY_AFTER = 120  # when a draft or a dialog was in the way
TOO_LATE = 86400

GO_ON = "Continue where you left off."


class Nudge(NamedTuple):
    slug: str
    cause: float  # the time of the reset or the login; a session is nudged once for each
    why: str
    at: float

    @property
    def text(self) -> str:
        return f"{self.why.capitalize()}. {GO_ON}"


def next_due(context: Context, snapshot: Snapshot) -> Nudge | None:
    sessions = snapshot.sessions.values()
    unattended = relays.unattended_slugs(context.ledger) | {
        one.slug for one in sessions if one.owner == "keep-alive"
    }
    return next_one(sessions, context.settings.continue_after_limit, unattended, snapshot.at)


def next_one(
    sessions: Collection[Session], policy: str, unattended: Collection[str], now: float
) -> Nudge | None:
    allowed = (
        one for one in sessions if policy == "all" or (policy == "unattended" and one.slug in unattended)
    )
    wanted = [nudge for one in allowed if not one.in_flux and (nudge := _wanted(one, now))]
    if not wanted:
        return None
    first = min(wanted, key=lambda nudge: (nudge.at, nudge.slug))
    last = max((one.status.nudged_at for one in sessions if one.status.nudged_at <= now + STAGGER), default=0)
    return first._replace(at=max(first.at, last + STAGGER))


def _wanted(one: Session, now: float) -> Nudge | None:
    status, state = one.status, one.state
    if state.name == "limited" and state.resets_at:
        cause, why, at = state.resets_at, "the usage limit has reset", state.resets_at + GRACE
    elif state.name == "idle" and status.logged_in_at and state.since == status.logged_in_at:
        cause, why, at = status.logged_in_at, "there is a new login", status.logged_in_at + LOGIN_GRACE
    else:
        return None
    if status.nudged_for == cause or now - cause > TOO_LATE:
        return None
    if status.nudged_at >= at:
        at = status.nudged_at + RETRY_AFTER
    return Nudge(slug=one.slug, cause=cause, why=why, at=at)
