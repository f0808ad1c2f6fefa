"""Relays as `ccs relay status` and `ccs report` show them. Times are in milliseconds, as in `ccs ls`."""

import os
from contextlib import closing
from typing import Any

from ccs.core.errors import CcsError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.night.relay import control, copies, records, sighting, worker_files
from ccs.night.relay.decide import DOWN, Seen
from ccs.night.relay.records import Relay, Round

Summary = dict[str, Any]

_DOING = {
    "starting": "is starting",
    "background": "waits for a background command",
    "idle": "is idle",
    "waiting": "waits at a dialog, for a login or for a limit to reset; see `ccs ls`",
    "limited": "is rate-limited, and will try again",
    "failed": "had an API error, and will try again",
    **dict.fromkeys(DOWN, "is not running; the next tick starts it"),
}


def of(settings: Settings, name: str | None) -> list[Summary]:
    """The relay of that name, or the newest relay of each name."""
    with closing(Ledger(settings.state_dir)) as ledger:
        relays = [*records.by_name(ledger).values()] if name is None else [control.require(ledger, name)[0]]
        return [summary(settings, ledger, relay) for relay in relays]


def handoff_of(settings: Settings, name: str, number: int) -> str:
    """The text of that round's handoff."""
    with closing(Ledger(settings.state_dir)) as ledger:
        relay, _ = control.require(ledger, name)
        found = [one for one in records.rounds(ledger, relay.id) if one.number == number and one.handoff]
    if not found:
        raise CcsError(
            f"round {number} of {name} left no handoff; see `ccs relay status {name}`", "not-found"
        )
    is_copy = found[0].handoff == copies.path(settings, found[0], copies.HANDOFF)  # an older ccs kept none
    folder = os.path.realpath(copies.folder(settings)) if is_copy else relay.path
    return worker_files.read(folder, found[0].handoff, "handoff", worker_files.MAX_HANDOFF)


def summary(settings: Settings, ledger: Ledger, relay: Relay) -> Summary:
    rounds = records.rounds(ledger, relay.id)
    last, doing = rounds[-1], ""
    if relay.state == records.RUNNING:
        doing = _doing(relay, last, sighting.look(settings, ledger, relay, last)[0])
    return {
        "name": relay.name,
        "state": relay.state,
        "reason": relay.reason,
        "detail": doing or (last.problem if relay.state == records.HELD else ""),
        "path": relay.path,
        "commander": relay.commander or None,
        "check": relay.check_command or None,
        "round": last.number,
        "maxRounds": relay.max_rounds,
        "until": millis(relay.until),
        "startedAt": millis(relay.started_at),
        "endedAt": millis(relay.ended_at),
        "rounds": [_round(settings, relay, *pair) for pair in zip(rounds, [*rounds[1:], None], strict=True)],
    }


def millis(moment: float) -> int | None:
    return int(moment * 1000) or None


def _round(settings: Settings, relay: Relay, round: Round, following: Round | None) -> Summary:
    is_over = round.phase in (records.CLOSING, records.OVER)
    handover = following.started_at - round.ended_at if following and following.started_at else None
    kick = copies.path(settings, round, copies.KICK)
    unfinished = None if relay.state == records.RUNNING else relay.state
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
    if round.phase == records.CHECKING and relay.check_command:
        return f"checking the work of {round.slug}"
    if round.phase != records.WORKING:
        return f"handing over from {round.slug}"
    if seen.worker == "idle" and seen.open_question:
        return f"{round.slug} waits for an answer; see `ccs inbox`"
    if seen.worker in DOWN and not round.session_id:
        return f"{round.slug} is starting"
    return f"{round.slug} {_DOING.get(seen.worker, 'is working')}"
