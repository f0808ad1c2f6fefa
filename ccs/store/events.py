"""The table `events`: what happened, for `ccs log` and the report."""

import json
import time
from typing import Any, Literal, NamedTuple

from ccs.store.ledger import Ledger, Table

# Every event's name, with the keys of its `data`.
EventName = Literal[
    # A session's life: `sessionId`
    "started",
    "restored",
    "start-failed",
    "closed",
    "died",
    "cleared",  # also `previousSessionId`
    "windows-kept",
    # What was seen of it, and done about that
    "state",  # `state`, `since`, and `cutAt` for a turn that was cut off
    "alert",  # `kind`, `reason`
    "nudged",
    "kept-alive",
    "restore-on-boot",
    "restore-on-boot-failed",
    # Keys that ccs was asked to press: `by`
    "answered",
    "interrupted",
    # Questions
    "asked",
    "replied",
    "passed-up",  # `by`, `question`
    # Relays: `relay`, and `by` if someone chose it
    "relay-started",
    "relay-limited",
    "relay-held",
    "relay-resumed",
    "relay-recovered",
    "relay-stopped",
    "relay-done",
    "round-started",
    "handed-on",
    "check",
    "round-ended",
    # Updates
    "updated",
    "update-failed",  # `subject`, such as the version
]


class Event(NamedTuple):
    id: int
    ts: float
    slug: str
    name: EventName
    detail: str
    data: dict[str, Any]


_EVENTS = Table("events", Event, "id", columns={"name": "event"}, codecs={"data": (json.dumps, json.loads)})


def add(ledger: Ledger, slug: str, name: EventName, detail: str = "", /, **data: object) -> None:
    with ledger:
        _EVENTS.insert(ledger, Event(0, time.time(), slug, name, detail, data))
        _EVENTS.prune(ledger, "ts")


def between(ledger: Ledger, start: float, end: float = float("inf"), *, slug: str = "") -> list[Event]:
    """The events in this time, oldest first; of every session, unless one is given."""
    return _EVENTS.select(
        ledger, "WHERE ts BETWEEN ? AND ? AND ? IN ('', slug) ORDER BY +id", start, end, slug
    )


def after(ledger: Ledger, event_id: int, start: float, slug: str) -> list[Event]:
    """The events that were added after that one; of every session if `slug` is empty."""
    return _EVENTS.select(
        ledger, "WHERE id > ? AND ts >= ? AND ? IN ('', slug) ORDER BY id", event_id, start, slug
    )


def last_states_before(ledger: Ledger, moment: float) -> list[Event]:
    """Each session's last change of state before this time."""
    newest = "SELECT max(id) FROM events WHERE event = 'state' AND ts < ? GROUP BY slug"
    return _EVENTS.select(ledger, f"WHERE id IN ({newest}) ORDER BY id", moment)


def newest_outcomes(ledger: Ledger) -> list[Event]:
    """The newest event of each kind that tells how an update or a restore at boot ended."""
    kinds = "event IN ('updated', 'update-failed', 'restore-on-boot-failed')"  # the condition of an index
    return _EVENTS.select(ledger, f"WHERE id IN (SELECT max(id) FROM events WHERE {kinds} GROUP BY event)")


def earlier_conversations(ledger: Ledger, slug: str, since: float = 0) -> dict[str, str]:
    """For each conversation that the session switched to, as by `/clear`, the one that it had before."""
    found = _EVENTS.select(
        ledger, "WHERE slug = ? AND event = 'cleared' AND ts >= ? ORDER BY id", slug, since
    )
    return {
        one.data["sessionId"]: one.data["previousSessionId"]
        for one in found
        if "previousSessionId" in one.data
    }


def slugs_ever_closed(ledger: Ledger) -> list[str]:
    return [slug for (slug,) in ledger.execute("SELECT DISTINCT slug FROM events WHERE event = 'closed'")]
