"""How a session's last turn ended, where Claude's registry says only `idle`: it failed, or was cut off."""

from __future__ import annotations

from ccs.core import files, quick_json
from ccs.sessions import notes, states
from ccs.system.claude import transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ccs.core.ledger import Ledger
    from ccs.core.settings import Settings
    from ccs.sessions.notes import Note
    from ccs.sessions.records import Saved
    from ccs.system.claude.registry import Entry

IN_A_ROW = 3600  # seconds; a failure that comes later than this after the one before is news again


def is_cut_off(
    settings: Settings,
    ledger: Ledger,
    slug: str,
    session_id: str,
    *,
    step_at: float,
    gone_by: float,
    rested_at: Iterable[float] = (),
) -> bool:
    """Whether a turn that has no recorded end, and took its last step at `step_at`, died with its claude.

    `gone_by` is when the claude that runs now started, or a time at which none ran. Esc before any
    output leaves no record either, but then the claude that was in the turn has been seen at rest since.
    """
    if not 0 < step_at < gone_by:
        return False
    rests = [*rested_at]
    # Of the hub, the ledger learns only that another has started.
    endings = ("closed", "started") if slug == settings.hub_slug else ("closed",)
    query = "SELECT ts, event, data FROM events WHERE +slug = ? AND ts BETWEEN ? AND ? ORDER BY id"
    for row in ledger.run(query, slug, step_at, gone_by):
        event, data = row["event"], quick_json.loads(row["data"])
        if event in ("died", *endings) or "cutAt" in data:
            gone_by = min(row["ts"], data.get("since", gone_by))
            break
        if event == "interrupted":
            return False
        if event == "state" and data["state"] == "idle":
            rests.append(data["since"])
    rests += _left_at_rest(settings, session_id, step_at)
    return not any(step_at < moment < gone_by for moment in rests)


def noted(
    settings: Settings, ledger: Ledger, entry: Entry | None, saved: Saved | None, note: Note, now: float
) -> Note:
    """The note, up to date with the transcript, which is opened only if it has grown. Stores nothing."""
    if not (entry and (entry.status in ("idle", "shell") or entry.waiting_for == states.DIALOG)):
        return note
    if note.conversation != entry.session_id:
        note = note.with_failure().replace(conversation=entry.session_id, read_size=0)
    found = states.transcript_of(settings, entry, prompted=bool(saved and saved.prompted))
    if not found or found[1].st_size == note.read_size:
        return note
    path, stat = found
    try:
        failure = transcript.last_failure(path)
        cut_at = 0 if failure else cut_off_at(settings, ledger, note.slug, entry, path)
    except OSError:
        return note
    failed_at = (transcript.seconds_of(failure.timestamp) or stat.st_mtime) if failure else 0
    awaited = note.error and not note.failure_id and now - note.failed_at < states.HOOKS_TAKE
    if awaited and (not failure or failed_at < entry.prompted_at):
        return note
    note = note.replace(read_size=stat.st_size)
    if cut_at:
        return note.with_failure(notes.CUT_OFF, cut_at, notes.CUT_OFF)
    if not failure:
        return note.with_failure()
    if failure.id == note.failure_id:
        return note
    resets_at = 0.0
    if failure.error == notes.LIMIT_ERROR:
        from ccs.system.claude import limits

        resets_at = limits.last_reset_time(path)
    note = note.with_failure(notes.error_of(failure.error, failure.text), failed_at, failure.id, resets_at)
    return note.replace(failing_since=_failing_since(path, failure.error, failed_at))


def cut_off_at(settings: Settings, ledger: Ledger, slug: str, entry: Entry, path: str) -> float:
    """When a running session's last turn took its last step, if a death cut it off; otherwise 0."""
    if entry.prompted_at:
        return 0
    step_at, commands = transcript.open_turn(path)
    is_cut = is_cut_off(
        settings,
        ledger,
        slug,
        entry.session_id,
        step_at=step_at,
        gone_by=entry.started_at,
        rested_at=commands,
    )
    return step_at if is_cut else 0


def _left_at_rest(settings: Settings, session_id: str, started_by: float) -> Iterator[float]:
    """Since when a killed claude had been idle, by the file that it left in the registry."""
    for name in files.names_in(settings.sessions_dir):
        fields = files.read_state(f"{settings.sessions_dir}/{name}") if name.endswith(".json") else {}
        match fields:
            case {"status": "idle" | "shell", "startedAt": int(started), "statusUpdatedAt": int(rested)}:
                if fields.get("sessionId") == session_id and started / 1000 <= started_by:
                    yield rested / 1000


def _failing_since(path: str, error: str, since: float) -> float:
    """By the transcript, since without hooks nobody may have seen a turn succeed in between."""
    for record in transcript.records_backwards(path, "assistant"):
        failure, at = transcript.failure_in(record), transcript.seconds_of(record.get("timestamp"))
        if not failure or failure.error != error or since - at > IN_A_ROW:
            break
        since = at
    return since
