"""The tables `sessions`, `notes` and `epochs`: what should be running, and what was last seen of it."""

import json
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ccs.core import files
from ccs.store import events
from ccs.store.ledger import Ledger, Table

RESTARTING = "restart"  # closed only to be started again, so it has fallen if that did not happen
CUT_OFF = "cut-off"  # in the place of an error: the turn died with its claude
RELAY_MARK = "relay id "  # in a worker's note. Released versions know a worker by nothing else.
KEEP_CLOSED, KEEP_FALLEN, KEEP_SERVERS = 200, 1000, 100


class Environment(NamedTuple):
    """What a process starts with."""

    variables: Mapping[str, str]
    umask: int
    limits: Mapping[str, list[int]]  # soft and hard
    withheld: Mapping[str, str] = {}  # a fingerprint for each variable whose value is not here


class Options(NamedTuple):
    """How a session is launched, the first time and every time after."""

    model: str = ""  # these two apply to a new conversation; a resumed one keeps its own
    permission_mode: str = ""
    claude_args: Sequence[str] = ()
    note: str = ""  # added to the system prompt
    allow: Sequence[str] = ()  # Claude's permission rules
    ask: Sequence[str] = ()
    deny: Sequence[str] = ()
    keep_alive: bool = False
    relay: str = ""  # the id of the relay whose worker it is
    environment: Environment | None = None  # without its secrets


class SessionRecord(NamedTuple):
    """Enough to bring a session back as it was."""

    slug: str
    path: str
    session_id: str
    labels: Mapping[str, str] = {}
    options: Options = Options()
    named: bool = False  # by `--name`, so it is not the place's own session
    launch: str = ""  # tells this start of claude from earlier ones under the same slug
    pid: int = 0  # 0 until it has been seen running
    server_id: str = ""  # the tmux server that it ran in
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

    def ran_before(self, boot: str) -> bool:
        """Whether its claude was last seen running in an earlier boot than this one."""
        return bool(self.pid) and boot not in self.server_id

    @property
    def death(self) -> str:
        """Names the end of this start of claude."""
        return f"{self.launch}:{self.pid}"

    @property
    def death_by_hook(self) -> str:
        """Names that end while only the hook, which knows why claude ends, has told of it."""
        return f"{self.launch}:hook"


class StatusRecord(NamedTuple):
    """What hooks and the watchdog know of a session, and Claude's registry does not."""

    slug: str
    # The state that the last `state` event gave.
    state: str = ""
    reason: str = ""
    since: float = 0
    # How the last turn that ended has failed. The registry shows such a session as idle.
    conversation: str = ""
    read_size: int = 0  # of the transcript, when its end was last read
    error: str = ""  # Claude's word; empty if it did not fail
    failure_id: str = ""  # empty while only a hook has told of it
    failed_at: float = 0
    failing_since: float = 0  # the first of the turns that have failed like this in a row
    resets_at: float = 0  # of a usage limit, if Claude stated it
    login_stamp: str = ""  # the login that was refused
    logged_in_at: float = 0  # when a newer one was noticed
    nudged_for: float = 0  # the reset or the login that its last nudge followed
    nudged_at: float = 0
    known_death: str = ""  # the last death that the watchdog has dealt with
    # Keeping it alive.
    revived: str = ""  # the launch that the last attempt left in its record
    revived_at: float = 0
    crashes: int = 0

    def with_failure(
        self, error: str = "", at: float = 0, failure_id: str = "", resets_at: float = 0
    ) -> "StatusRecord":
        """This status with how the last turn failed. Without arguments, it did not fail."""
        return self._replace(
            error=error,
            failure_id=failure_id,
            failed_at=at,
            failing_since=self.failing_since if error else 0,
            resets_at=resets_at,
            login_stamp="",
            logged_in_at=0,
        )


def options_to_json(options: Options) -> str:
    fields = options._asdict() | {"environment": options.environment and options.environment._asdict()}
    return json.dumps({key: value for key, value in fields.items() if value})


def options_from_json(text: str) -> Options:
    fields = json.loads(text)
    if environment := fields.get("environment"):
        fields["environment"] = files.record_from(Environment, environment)
    if "relay" not in fields:  # a released version's worker, also one that it started after a rollback
        fields["relay"] = fields.get("note", "").partition(f"({RELAY_MARK}")[2].partition(")")[0]
    return files.record_from(Options, fields)


_SESSIONS = Table(
    "sessions",
    SessionRecord,
    "slug",
    columns={"server_id": "epoch"},
    codecs={"options": (options_to_json, options_from_json), "labels": (json.dumps, json.loads)},
)
_STATUSES = Table("notes", StatusRecord, "slug", columns={"known_death": "mourned"})


def load(ledger: Ledger, slug: str) -> SessionRecord | None:
    return _SESSIONS.first(ledger, "WHERE slug = ?", slug)


def load_all(ledger: Ledger) -> dict[str, SessionRecord]:
    return {record.slug: record for record in _SESSIONS.select(ledger, "ORDER BY slug")}


def load_many(ledger: Ledger, slugs: Collection[str]) -> dict[str, SessionRecord]:
    return {record.slug: record for record in _SESSIONS.with_keys(ledger, slugs)}


def load_open(ledger: Ledger, also: Iterable[str]) -> dict[str, SessionRecord]:
    """The records, except the hundreds that were closed for good and are known to have stopped."""
    where = (
        "WHERE closed IN ('', ?) OR NOT ended_at"
        " OR slug NOT IN (SELECT slug FROM notes WHERE state = 'stopped')"
    )
    found = {record.slug: record for record in _SESSIONS.select(ledger, where, RESTARTING)}
    return found | load_many(ledger, {*also} - found.keys())


def slugs(ledger: Ledger) -> list[str]:
    return [slug for (slug,) in ledger.execute("SELECT slug FROM sessions")]


def save(ledger: Ledger, record: SessionRecord) -> None:
    _SESSIONS.put(ledger, record._replace(changed_at=time.time()))


def update(ledger: Ledger, launched: SessionRecord, change: Callable[[SessionRecord], SessionRecord]) -> None:
    """Change the record as it is now, unless its slug has been launched again since."""
    with ledger:
        record = load(ledger, launched.slug)
        if record and record.launch == launched.launch and (changed := change(record)) != record:
            save(ledger, changed)


def forget(ledger: Ledger, slug: str) -> None:
    ledger.execute("DELETE FROM sessions WHERE slug = ?", slug)


def other_holder(ledger: Ledger, record: SessionRecord) -> str:
    """The slug of another session that is running or starting on the same conversation."""
    other = _SESSIONS.first(
        ledger, "WHERE session_id = ? AND slug != ? AND NOT ended_at", record.session_id, record.slug
    )
    return other.slug if other else ""


def launch_mark(ledger: Ledger) -> object:
    """A value that changes with every launch."""
    return ledger.execute("SELECT total(started_at) FROM sessions WHERE launch != ''")


def prune(ledger: Ledger) -> None:
    """Forget the oldest of the sessions that have ended, where there are too many."""
    for kind, keep in (("closed != ''", KEEP_CLOSED), ("closed = ''", KEEP_FALLEN)):
        oldest = (
            f"SELECT slug FROM sessions WHERE ended_at AND {kind} ORDER BY ended_at DESC LIMIT -1 OFFSET ?"
        )
        ledger.execute(f"DELETE FROM sessions WHERE slug IN ({oldest})", keep)


def record_server(ledger: Ledger, server_id: str) -> None:
    """Record that this tmux server holds more than the hub."""
    ledger.execute("INSERT OR IGNORE INTO epochs (epoch) VALUES (?)", server_id)
    ledger.execute("DELETE FROM epochs WHERE number <= (SELECT max(number) FROM epochs) - ?", KEEP_SERVERS)


def server_ids(ledger: Ledger) -> list[str]:
    """The tmux servers that held more than the hub, oldest first."""
    return [server_id for (server_id,) in ledger.execute("SELECT epoch FROM epochs ORDER BY number")]


def load_statuses(ledger: Ledger, slugs: Collection[str]) -> dict[str, StatusRecord]:
    """The status of each slug, which is blank if nothing has been recorded."""
    found = {status.slug: status for status in _STATUSES.with_keys(ledger, slugs)}
    return {slug: found.get(slug) or StatusRecord(slug) for slug in slugs}


def load_status(ledger: Ledger, slug: str) -> StatusRecord:
    return load_statuses(ledger, [slug])[slug]


def all_statuses(ledger: Ledger) -> list[StatusRecord]:
    return _STATUSES.select(ledger)


def statuses_without_session(ledger: Ledger) -> list[StatusRecord]:
    return _STATUSES.select(ledger, "WHERE slug NOT IN (SELECT slug FROM sessions)")


def save_status(ledger: Ledger, status: StatusRecord) -> None:
    _STATUSES.put(ledger, status)


def update_status(ledger: Ledger, slug: str, change: Callable[[StatusRecord], StatusRecord]) -> None:
    with ledger:
        save_status(ledger, change(load_status(ledger, slug)))


def enter_state(ledger: Ledger, status: StatusRecord, state: str, reason: str, since: float) -> StatusRecord:
    """Store the status in this state. A change is an event, from which a timeline can be drawn."""
    if state != status.state or (reason == CUT_OFF) != (status.reason == CUT_OFF):
        cut = {"cutAt": status.failed_at} if reason == CUT_OFF else {}
        detail = f"{state}: {reason}" if reason else state
        events.add(ledger, status.slug, "state", detail, state=state, since=since, **cut)
        status = status._replace(state=state, since=since)
    save_status(ledger, status := status._replace(reason=reason))
    return status


def forget_status(ledger: Ledger, slug: str) -> None:
    ledger.execute("DELETE FROM notes WHERE slug = ?", slug)
