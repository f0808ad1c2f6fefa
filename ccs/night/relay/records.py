"""The ledger's record of each relay and its rounds. It alone says how far a relay has come."""

from __future__ import annotations

from ccs.core import quick_json
from ccs.core.ledger import KEEP_EVENTS
from ccs.core.record import Record
from ccs.sessions.records import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from ccs.core.ledger import Ledger
    from ccs.core.settings import Settings

RUNNING, HELD, DONE, STOPPED = "running", "held", "done", "stopped"
WORKING, CHECKING, CLOSING, OVER = "working", "checking", "closing", "over"


class Relay(Record):
    id: str  # a name can be used again once its relay has ended
    name: str
    path: str
    options: Options = Options()
    labels: Mapping[str, str]
    search_path: str = ""  # the starter's PATH, since the service has another
    check_command: str = ""
    check_timeout: float = 1800
    commander: str = ""
    max_rounds: int = 20
    until: float = 0  # no round begins after this
    state: str = RUNNING
    reason: str = ""
    started_at: float = 0
    ended_at: float = 0
    settled: bool = False  # it has ended, its worker is closed and its holds are lifted

    @property
    def has_ended(self) -> bool:
        return self.state in (DONE, STOPPED)


class Check(Record):
    at: float
    seconds: float
    passed: bool
    verdict: str  # such as `exit status 2`


class Round(Record):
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

    checks: Sequence[Check] = ()
    passed: bool = False  # the check, since the turn ended

    # Patience used so far. `relay resume` gives it back.
    failures: int = 0  # of the check
    nudged: bool = False
    retries: int = 0  # after failed turns in quick succession
    retried_at: float = 0
    starts: int = 0  # of claude, likewise
    tried_at: float = 0
    problem: str = ""  # more on a hold or a failed start; unlike the reason, it stays on this machine
    reopen: bool = False  # start it again even though someone closed it


def holder(relay: Relay) -> str:
    """Its name among those who keep the machine awake, hold updates or mark sessions."""
    return f"relay-{relay.name}"


def load(ledger: Ledger, relay_id: str) -> tuple[Relay, Round] | None:
    """The relay and its newest round."""
    relays = ledger.run("SELECT * FROM relays WHERE id = ?", relay_id)
    newest = ledger.run("SELECT * FROM rounds WHERE relay = ? ORDER BY number DESC LIMIT 1", relay_id)
    return (_relay(relays[0]), _round(newest[0])) if relays and newest else None


def load_all(ledger: Ledger) -> list[Relay]:
    """In the order in which they were started."""
    return [*map(_relay, ledger.run("SELECT * FROM relays ORDER BY rowid"))]


def by_name(ledger: Ledger) -> dict[str, Relay]:
    return {relay.name: relay for relay in load_all(ledger)}


def unsettled(ledger: Ledger) -> list[Relay]:
    return [*map(_relay, ledger.run("SELECT * FROM relays WHERE NOT settled"))]


def rounds(ledger: Ledger, relay_id: str) -> list[Round]:
    return [*map(_round, ledger.run("SELECT * FROM rounds WHERE relay = ? ORDER BY number", relay_id))]


def relay_of(ledger: Ledger, slug: str) -> str:
    """The id of the newest relay that has had a round of this slug, or nothing."""
    rows = ledger.run("SELECT relay FROM rounds WHERE slug = ? ORDER BY rowid DESC LIMIT 1", slug)
    return rows[0]["relay"] if rows else ""


def store(ledger: Ledger, relay: Relay, *changed: Round) -> None:
    encoded = {"options": relay.options.as_json(), "labels": quick_json.dumps(relay.labels)}
    with ledger:
        ledger.put("relays", vars(relay) | encoded)
        for one in changed:
            ledger.put("rounds", vars(one) | {"checks": quick_json.dumps([*map(vars, one.checks)])})


def forget(ledger: Ledger, relay_id: str) -> None:
    with ledger:
        ledger.run("DELETE FROM relays WHERE id = ?", relay_id)
        ledger.run("DELETE FROM rounds WHERE relay = ?", relay_id)


def prune(ledger: Ledger, now: float) -> None:
    """A few at a time, so that a clock that is wrong for a moment cannot wipe the history."""
    for row in ledger.run("SELECT id FROM relays WHERE settled AND ended_at < ? LIMIT 4", now - KEEP_EVENTS):
        forget(ledger, row["id"])


def needed_folders(settings: Settings, ledger: Ledger) -> dict[str, str]:
    """The folders of relays that are going on or can be resumed, each with the relay's name."""
    return {relay.path: relay.name for relay in by_name(ledger).values() if relay.state != DONE}


def _relay(row: dict[str, Any]) -> Relay:
    row.update(options=Options.from_json(row["options"]), labels=quick_json.loads(row["labels"]))
    return Relay(**row)


def _round(row: dict[str, Any]) -> Round:
    row["checks"] = tuple(Check(**fields) for fields in quick_json.loads(row["checks"]))
    return Round(**row)
