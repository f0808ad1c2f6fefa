"""Relays as `ccs relay status` and `ccs report` show them. Times are in milliseconds, as in `ccs ls`."""

import os
from typing import NotRequired, TypedDict

from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.relay import control, handoff, workers
from ccs.relay.decide import Seen
from ccs.sessions.context import Context
from ccs.store import relays
from ccs.store.relays import Relay, Round, by_name

_DOING = {
    "starting": "is starting",
    "working": "is working",
    "stalled": "has stalled",
    "needs-input": "waits at a dialog",
    "needs-login": "waits for a login",
    "idle": "is idle",
    "limited": "is rate-limited, and will try again",
    "failed": "had an API error, and will try again",
    "stopped": "is not running; the next tick starts it",
}


class CheckRunJson(TypedDict):
    at: int | None
    seconds: float
    passed: bool
    verdict: str


class RoundJson(TypedDict):
    slug: str
    startedAt: int | None
    endedAt: int | None
    outcome: str | None
    sessionId: str | None
    handoff: str | None
    kick: str | None
    handoverSeconds: float | None
    checks: list[CheckRunJson]
    tokens: NotRequired[dict[str, int] | None]  # only in the report


class RelayJson(TypedDict):
    name: str
    state: str
    reason: str
    detail: str
    path: str
    commander: str | None
    check: str | None
    round: int
    maxRounds: int
    until: int | None
    startedAt: int | None
    endedAt: int | None
    rounds: list[RoundJson]


def all_relays(context: Context) -> list[RelayJson]:
    """The newest relay of each name."""
    return [summary(context, relay) for relay in by_name(context.ledger).values()]


def one_relay(context: Context, name: str) -> RelayJson:
    return summary(context, control.require(context.ledger, name)[0])


def handoff_text(context: Context, name: str, number: int) -> str:
    """The text of that round's handoff."""
    relay, _ = control.require(context.ledger, name)
    found = [one for one in relays.rounds(context.ledger, relay.id) if one.number == number and one.handoff]
    if not found:
        raise CcsError(
            f"round {number} of {name} left no handoff", f"see `ccs relay status {name}`", code="not-found"
        )
    is_copy = found[0].handoff == handoff.copy_path(
        context.settings, found[0], handoff.HANDOFF
    )  # an older ccs kept none
    folder = os.path.realpath(handoff.copies_folder(context.settings)) if is_copy else relay.path
    return handoff.read(folder, found[0].handoff, "handoff", handoff.MAX_HANDOFF)


def summary(context: Context, relay: Relay) -> RelayJson:
    rounds = relays.rounds(context.ledger, relay.id)
    last, doing = rounds[-1], ""
    if relay.state == relays.RUNNING:
        doing = _doing(relay, last, workers.look(context, relay, last)[0])
    return {
        "name": relay.name,
        "state": relay.state,
        "reason": relay.reason,
        "detail": doing or (last.problem if relay.state == relays.HELD else ""),
        "path": relay.path,
        "commander": relay.commander or None,
        "check": relay.check_command or None,
        "round": last.number,
        "maxRounds": relay.max_rounds,
        "until": millis(relay.until),
        "startedAt": millis(relay.started_at),
        "endedAt": millis(relay.ended_at),
        "rounds": [
            _round(context.settings, relay, *pair) for pair in zip(rounds, [*rounds[1:], None], strict=True)
        ],
    }


def millis(moment: float) -> int | None:
    return int(moment * 1000) or None


def _round(settings: Settings, relay: Relay, round: Round, following: Round | None) -> RoundJson:
    is_over = round.phase in (relays.CLOSING, relays.OVER)
    handover = following.started_at - round.ended_at if following and following.started_at else None
    kick = handoff.copy_path(settings, round, handoff.KICK)
    unfinished = None if relay.state == relays.RUNNING else relay.state
    return {
        "slug": round.slug,
        "startedAt": millis(round.started_at),
        "endedAt": millis(round.ended_at if is_over else relay.ended_at),
        "outcome": round.handed if is_over else unfinished,
        "sessionId": round.session_id or None,
        "handoff": round.handoff or None,
        "kick": kick if round.next_kick and os.path.exists(kick) else None,
        "handoverSeconds": None if handover is None else int(max(handover, 0) * 1000) / 1000,
        "checks": [
            {
                "at": millis(one.at),
                "seconds": int(one.seconds * 1000) / 1000,
                "passed": one.passed,
                "verdict": one.verdict,
            }
            for one in round.checks
        ],
    }


def _doing(relay: Relay, round: Round, seen: Seen) -> str:
    if round.phase == relays.CHECKING and relay.check_command:
        return f"checking the work of {round.slug}"
    if round.phase != relays.WORKING:
        return f"handing over from {round.slug}"
    if seen.blocked and seen.state == "limited":
        return f"{round.slug} waits for its limit to reset"
    if seen.in_background:
        return f"{round.slug} waits for a background command"
    if seen.state == "idle" and seen.open_question:
        return f"{round.slug} waits for an answer; see `ccs inbox`"
    if seen.state == "stopped" and not round.session_id:
        return f"{round.slug} is starting"
    return f"{round.slug} {_DOING[seen.state]}"
