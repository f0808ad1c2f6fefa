"""The ledger's note on each session: what hooks and the patrol know, and Claude's registry does not."""

from __future__ import annotations

from ccs.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from ccs.core.ledger import Ledger
    from ccs.sessions.records import Saved

LOGIN_ERROR, LIMIT_ERROR, OVERFLOW_ERROR = "authentication_failed", "rate_limit", "overflow"
CUT_OFF = "cut-off"  # in the place of an error: the turn died with its claude
_FAILURES = {
    LOGIN_ERROR: ("needs-login", "not logged in"),
    LIMIT_ERROR: ("limited", "rate limit"),
    OVERFLOW_ERROR: ("failed", "the conversation is too long"),
    "billing_error": ("failed", "billing error"),
    "server_error": ("failed", "API server error"),
    "invalid_request": ("failed", "the API refused the request"),
}


class Note(Record):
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
    mourned: str = ""  # the last death that was seen to

    # Keeping it alive.
    revived: str = ""  # the launch that the last attempt left in its record
    revived_at: float = 0
    crashes: int = 0

    def with_failure(
        self, error: str = "", at: float = 0, failure_id: str = "", resets_at: float = 0
    ) -> Note:
        """Without arguments: the last turn did not fail."""
        return self.replace(
            error=error,
            failure_id=failure_id,
            failed_at=at,
            failing_since=self.failing_since if error else 0,
            resets_at=resets_at,
            login_stamp="",
            logged_in_at=0,
        )


def error_of(word: str, text: str) -> str:
    return OVERFLOW_ERROR if text.startswith("Prompt is too long") else word or "unknown"


def meaning(error: str) -> tuple[str, str]:
    """The state and the reason. Never Claude's own text, which may quote the request."""
    return _FAILURES.get(error, ("failed", "API error"))


def death_of(saved: Saved) -> str:
    return f"{saved.launch}:{saved.pid}"


def announced(saved: Saved) -> str:
    """What `mourned` holds from the hook, which knows why claude ends, until the patrol has seen to it."""
    return f"{saved.launch}:hook"


def load_many(ledger: Ledger, slugs: Collection[str]) -> dict[str, Note]:
    """One for each slug; it is blank if nothing has been noted."""
    rows = ledger.run(f"SELECT * FROM notes WHERE slug IN ({', '.join('?' * len(slugs))})", *slugs)
    found = {row["slug"]: Note(**row) for row in rows}
    return {slug: found.get(slug) or Note(slug=slug) for slug in slugs}


def load(ledger: Ledger, slug: str) -> Note:
    return load_many(ledger, [slug])[slug]


def without_record(ledger: Ledger) -> set[str]:
    return {row["slug"] for row in ledger.run("SELECT slug FROM notes EXCEPT SELECT slug FROM sessions")}


def store(ledger: Ledger, note: Note) -> None:
    ledger.put("notes", vars(note))


def update(ledger: Ledger, slug: str, **changes: object) -> None:
    with ledger:
        store(ledger, load(ledger, slug).replace(**changes))


def enter(ledger: Ledger, note: Note, state: str, reason: str, since: float) -> Note:
    """Store the note in this state. A change is an event, from which a timeline can be drawn."""
    if state != note.state or (reason == CUT_OFF) != (note.reason == CUT_OFF):
        cut = {"cutAt": note.failed_at} if reason == CUT_OFF else {}
        ledger.event(
            note.slug, "state", f"{state}: {reason}" if reason else state, state=state, since=since, **cut
        )
        note = note.replace(state=state, since=since)
    store(ledger, note := note.replace(reason=reason))
    return note


def forget(ledger: Ledger, slug: str) -> None:
    ledger.run("DELETE FROM notes WHERE slug = ?", slug)
