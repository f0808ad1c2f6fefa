"""The ledger's record of each session: enough to bring it back as it was."""

from __future__ import annotations

import time

from ccs.core import quick_json
from ccs.core.record import Record
from ccs.system.environments import Environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from ccs.core.ledger import Ledger

RESTARTING = "restart"  # closed only to be started again, so it has fallen if that did not happen
KEEP_CLOSED, KEEP_FALLEN, KEEP_EPOCHS = 200, 1000, 100


class Options(Record):
    """How a session is launched, the first time and every time after."""

    model: str = ""  # these two apply to a new conversation; a resumed one keeps its own
    permission_mode: str = ""
    claude_args: Sequence[str] = ()
    note: str = ""  # added to the system prompt
    allow: Sequence[str] = ()  # Claude's permission rules
    ask: Sequence[str] = ()
    deny: Sequence[str] = ()
    keep_alive: bool = False
    environment: Environment | None = None  # without its secrets

    def as_json(self) -> str:
        fields = vars(self) | {"environment": self.environment and vars(self.environment)}
        return quick_json.dumps({key: value for key, value in fields.items() if value})

    @staticmethod
    def from_json(text: str) -> Options:
        options = Options(**quick_json.loads(text))
        stored: Any = options.environment
        return options.replace(environment=Environment(**stored)) if stored else options


class Saved(Record):
    slug: str
    path: str
    session_id: str
    options: Options = Options()
    labels: dict[str, str]
    named: bool = False  # by `--name`, so it is not the place's own session
    launch: str = ""  # tells this start of claude from earlier ones under the same slug
    pid: int = 0  # 0 until it has been seen running
    epoch: str = ""  # the tmux server that it ran in
    prompted: bool = False  # so a missing transcript is a loss, not just an unused session
    started_at: float = 0
    changed_at: float = 0
    ended_at: float = 0
    closed: str = ""  # how it was closed on purpose: kill, exit, ...
    outlived: bool = False  # its server was seen alive well after it ended, so it did not fall with it
    dismissed: bool = False  # passed over in `restore --pick`

    @property
    def closed_for_good(self) -> bool:
        return self.closed not in ("", RESTARTING)


def load_all(ledger: Ledger) -> dict[str, Saved]:
    return {row["slug"]: _saved(row) for row in ledger.run("SELECT * FROM sessions ORDER BY slug")}


def load_open(ledger: Ledger, also: Iterable[str]) -> dict[str, Saved]:
    """Without those that were closed for good and are noted as stopped, which are soon hundreds."""
    query = (
        "SELECT * FROM sessions WHERE closed IN ('', ?) OR NOT ended_at "
        "OR slug NOT IN (SELECT slug FROM notes WHERE state = 'stopped')"
    )
    found = {row["slug"]: _saved(row) for row in ledger.run(query, RESTARTING)}
    return found | {slug: saved for slug in also if slug not in found and (saved := load(ledger, slug))}


def load(ledger: Ledger, slug: str) -> Saved | None:
    return next(map(_saved, ledger.run("SELECT * FROM sessions WHERE slug = ?", slug)), None)


def store(ledger: Ledger, saved: Saved) -> None:
    encoded = {"options": saved.options.as_json(), "labels": quick_json.dumps(saved.labels)}
    ledger.put("sessions", {**vars(saved), **encoded, "changed_at": time.time()})


def update(ledger: Ledger, slug: str, launch: str, **changes: object) -> bool:
    """Change the record, unless the slug has been launched again since. Returns whether it did."""
    with ledger:
        saved = load(ledger, slug)
        if saved is None or saved.launch != launch:
            return False
        if (changed := saved.replace(**changes)) != saved:
            store(ledger, changed)
    return True


def forget(ledger: Ledger, slug: str) -> None:
    ledger.run("DELETE FROM sessions WHERE slug = ?", slug)


def note_epoch(ledger: Ledger, epoch: str) -> None:
    """Record that this tmux server holds more than the hub."""
    ledger.run("INSERT OR IGNORE INTO epochs (epoch) VALUES (?)", epoch)
    ledger.run("DELETE FROM epochs WHERE number <= (SELECT max(number) FROM epochs) - ?", KEEP_EPOCHS)


def epochs(ledger: Ledger) -> list[str]:
    return [row["epoch"] for row in ledger.run("SELECT epoch FROM epochs ORDER BY number")]


def other_holder(ledger: Ledger, saved: Saved) -> str:
    """The slug of another session that is running or starting on the same conversation."""
    query = "SELECT slug FROM sessions WHERE session_id = ? AND slug != ? AND NOT ended_at"
    return next((row["slug"] for row in ledger.run(query, saved.session_id, saved.slug)), "")


def earlier_conversations(ledger: Ledger, slug: str, since: float = 0) -> dict[str, str]:
    """For each conversation that the session switched to, as by `/clear`, the one that it had before."""
    query = "SELECT data FROM events WHERE slug = ? AND event = 'cleared' AND ts >= ? ORDER BY id"
    switches = [quick_json.loads(row["data"]) for row in ledger.run(query, slug, since)]
    return {one["sessionId"]: one["previousSessionId"] for one in switches if "previousSessionId" in one}


def slugs_ever_closed(ledger: Ledger) -> list[str]:
    return [row["slug"] for row in ledger.run("SELECT DISTINCT slug FROM events WHERE event = 'closed'")]


def prune(ledger: Ledger) -> None:
    """The oldest of those that have ended make way."""
    for kind, keep in (("closed != ''", KEEP_CLOSED), ("closed = ''", KEEP_FALLEN)):
        oldest = (
            f"SELECT slug FROM sessions WHERE ended_at AND {kind} ORDER BY ended_at DESC LIMIT -1 OFFSET ?"
        )
        ledger.run(f"DELETE FROM sessions WHERE slug IN ({oldest})", keep)


def _saved(row: dict[str, Any]) -> Saved:
    options, labels = row["options"], row["labels"]
    row["options"] = Saved.options if options == "{}" else Options.from_json(options)
    row["labels"] = {} if labels == "{}" else quick_json.loads(labels)
    return Saved(**row)
