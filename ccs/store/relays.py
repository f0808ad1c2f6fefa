"""The tables `relays`, `rounds` and `unattended`. They alone say how far a relay has come."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ccs.core import files
from ccs.store.ledger import Ledger, Table
from ccs.store.sessions import Options, options_from_json, options_to_json

RUNNING, HELD, DONE, STOPPED = "running", "held", "done", "stopped"
WORKING, CHECKING, CLOSING, OVER = "working", "checking", "closing", "over"
MAX_ROUNDS = 20


class Relay(NamedTuple):
    id: str  # a name can be used again once its relay has ended
    name: str
    path: str
    labels: Mapping[str, str] = {}
    options: Options = Options()
    search_path: str = ""  # the starter's PATH, since the service has another
    check_command: str = ""
    check_timeout: float = 1800
    commander: str = ""
    max_rounds: int = MAX_ROUNDS
    until: float = 0  # no round begins after this
    state: str = RUNNING
    reason: str = ""
    started_at: float = 0
    ended_at: float = 0
    settled: bool = False  # it has ended, its worker is closed and its holds are lifted

    @property
    def has_ended(self) -> bool:
        return self.state in (DONE, STOPPED)


class CheckRun(NamedTuple):
    at: float
    seconds: float
    passed: bool
    verdict: str  # such as `exit status 2`


class Round(NamedTuple):
    relay: str
    number: int
    slug: str
    kick: str
    phase: str = WORKING
    session_id: str = ""  # set once a conversation has been seen to hold the kick
    launch: str = ""  # the start of claude that has been told what to do
    started_at: float = 0
    ended_at: float = 0  # the end of its last turn

    # What the worker said with `relay next` or `relay done`.
    handed: str = ""
    handed_at: float = 0
    next_kick: str = ""
    handoff: str = ""

    checks: Sequence[CheckRun] = ()
    passed: bool = False  # the check, since the turn ended

    # Attempts used so far. `relay resume` gives them back.
    failures: int = 0  # of the check
    nudged: bool = False
    retries: int = 0  # after failed turns in quick succession
    retried_at: float = 0
    starts: int = 0  # of claude, likewise
    tried_at: float = 0
    problem: str = ""  # more on a hold or a failed start; unlike the reason, it stays on this machine
    reopen: bool = False  # start it again even though someone closed it


def holder(relay: Relay) -> str:
    """A relay's name among those who keep the machine awake, hold updates or mark sessions."""
    return f"relay-{relay.name}"


def _checks_from_json(text: str) -> tuple[CheckRun, ...]:
    return tuple(files.record_from(CheckRun, fields) for fields in json.loads(text))


_RELAYS = Table(
    "relays",
    Relay,
    "id",
    codecs={"options": (options_to_json, options_from_json), "labels": (json.dumps, json.loads)},
)
_ROUNDS = Table(
    "rounds",
    Round,
    "relay, number",
    codecs={"checks": (lambda checks: json.dumps([one._asdict() for one in checks]), _checks_from_json)},
)


def load(ledger: Ledger, relay_id: str) -> tuple[Relay, Round] | None:
    """The relay and its newest round."""
    relay = _RELAYS.first(ledger, "WHERE id = ?", relay_id)
    newest = _ROUNDS.first(ledger, "WHERE relay = ? ORDER BY number DESC", relay_id)
    return (relay, newest) if relay and newest else None


def load_all(ledger: Ledger) -> list[Relay]:
    """Every relay, in the order in which they were started."""
    return _RELAYS.select(ledger, "ORDER BY rowid")


def by_name(ledger: Ledger) -> dict[str, Relay]:
    return {relay.name: relay for relay in load_all(ledger)}


def unsettled(ledger: Ledger) -> list[Relay]:
    return _RELAYS.select(ledger, "WHERE NOT settled")


def is_commander(ledger: Ledger, slug: str) -> bool:
    return bool(slug and _RELAYS.first(ledger, "WHERE commander = ?", slug))


def rounds(ledger: Ledger, relay_id: str) -> list[Round]:
    return _ROUNDS.select(ledger, "WHERE relay = ? ORDER BY number", relay_id)


def save(ledger: Ledger, relay: Relay, *changed: Round) -> None:
    with ledger:
        _RELAYS.put(ledger, relay)
        for round in changed:
            _ROUNDS.put(ledger, round)


def forget(ledger: Ledger, relay_id: str) -> None:
    with ledger:
        ledger.execute("DELETE FROM relays WHERE id = ?", relay_id)
        ledger.execute("DELETE FROM rounds WHERE relay = ?", relay_id)


def prune(ledger: Ledger) -> None:
    _RELAYS.prune(ledger, "ended_at", "settled")
    ledger.execute("DELETE FROM rounds WHERE relay NOT IN (SELECT id FROM relays)")


def needed_folders(ledger: Ledger) -> dict[str, str]:
    """The folders of relays that are going on or can be resumed, each with the relay's name."""
    return {relay.path: relay.name for relay in by_name(ledger).values() if relay.state != DONE}


def mark_unattended(ledger: Ledger, holder: str, slugs: Iterable[str]) -> None:
    """Replace the slugs of which this holder says that nobody looks at them; none clears them."""
    with ledger:
        ledger.execute("DELETE FROM unattended WHERE holder = ?", holder)
        for slug in {*slugs}:
            ledger.execute("INSERT INTO unattended (holder, slug) VALUES (?, ?)", holder, slug)


def unattended_slugs(ledger: Ledger) -> set[str]:
    return {slug for (slug,) in ledger.execute("SELECT slug FROM unattended")}
