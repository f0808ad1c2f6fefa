"""Each session's state in a word, from the registry and the ledger."""

from __future__ import annotations

import os
import time

from ccs.core import clock, files
from ccs.core.record import Record
from ccs.sessions import notes
from ccs.system.claude import transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ccs.core.settings import Settings
    from ccs.sessions.board import Session
    from ccs.sessions.notes import Note
    from ccs.sessions.records import Saved
    from ccs.system.claude.registry import Entry

HOOKS_TAKE = 15  # seconds by which the registry and the transcript may trail a hook
DIED = "died"
DIALOG = "dialog open"


class State(Record):
    name: str  # starting, working, idle, needs-input, needs-login, limited, failed, stalled or stopped
    reason: str = ""
    since: float
    resets_at: float = 0  # of a usage limit, if Claude stated it


def of(settings: Settings, session: Session | None, saved: Saved | None, note: Note, now: float) -> State:
    progress_at = _last_write(settings, session.entry, now) if session and session.entry else 0
    state = judge(settings, session, saved, note, progress_at, now)
    return _with_cause(settings, session.entry, state) if session and session.entry else state


def of_entry(settings: Settings, entry: Entry, note: Note, now: float) -> State:
    """For a claude that is not in a managed session."""
    return _with_cause(
        settings, entry, _running(settings, entry, note, _last_write(settings, entry, now), now)
    )


def judge(
    settings: Settings,
    session: Session | None,
    saved: Saved | None,
    note: Note,
    progress_at: float,
    now: float,
) -> State:
    """Pure. `progress_at` is when the conversation or one of its subagents last wrote anything."""
    if session is None or not session.alive:
        return _stopped(session, saved, now)
    entry = session.entry
    if entry is None or session.starting:
        return _not_ready(settings, session, saved, now)
    return _running(settings, entry, note, progress_at, now)


def _running(settings: Settings, entry: Entry, note: Note, progress_at: float, now: float) -> State:
    since = entry.status_at or entry.updated_at or entry.started_at or now
    if entry.status == "waiting" and not _at_limit_menu(entry, note):
        return State(name="needs-input", reason=entry.waiting_for or "waiting", since=since)
    if entry.status == "busy":
        moved_at = max(since, progress_at)
        if now - moved_at < settings.stall_after:
            return State(name="working", since=since)
        reason = f"no progress for over {clock.format_duration(settings.stall_after)}"
        return State(name="stalled", reason=reason, since=moved_at)
    if note.error == notes.CUT_OFF and note.conversation == entry.session_id and not entry.prompted_at:
        return State(name="idle", reason=notes.CUT_OFF, since=since)
    if _failure_stands(entry, note):
        return _failed(note, now)
    if entry.status == "shell":
        return State(name="working", reason="background command", since=since)
    return State(
        name="idle", reason="its registry file is unreadable" if entry.unreadable else "", since=since
    )


def _with_cause(settings: Settings, entry: Entry, state: State) -> State:
    """A long build writes nothing either, and ccs cannot tell it from a command that hangs."""
    found = state.name == "stalled" and transcript_of(settings, entry)
    if found and transcript.is_in_tool(found[0]):
        return state.replace(
            reason=f"one tool call has run for over {clock.format_duration(settings.stall_after)}"
        )
    return state


def transcript_of(
    settings: Settings, entry: Entry, *, prompted: bool = True
) -> tuple[str, os.stat_result] | None:
    """Searching every project is for a conversation that has been prompted, and so must have a file."""
    locate = transcript.place_of if prompted or entry.prompted_at else transcript.expected_path
    try:
        return (path := locate(settings.projects_dir, entry.cwd, entry.session_id)), os.stat(path)
    except OSError:
        return None


def local_time(moment: float, now: float) -> str:
    """`07:00` within a day of now, else with its date."""
    return time.strftime("%H:%M" if abs(moment - now) < 86400 else "%b %d %H:%M", time.localtime(moment))


def _stopped(session: Session | None, saved: Saved | None, now: float) -> State:
    pane = session.pane if session else None
    since = (saved and saved.ended_at) or (pane and (pane.died_at or pane.session_created_at)) or now
    if saved and saved.closed:
        return State(name="stopped", reason=f"closed ({saved.closed})", since=since)
    if pane and pane.exit_status == 0 and not (saved and saved.ended_at):
        return State(name="stopped", reason="closed (exit)", since=since)
    return State(name="stopped", reason=DIED if saved or (pane and pane.dead) else "", since=since)


def _not_ready(settings: Settings, session: Session, saved: Saved | None, now: float) -> State:
    if not saved or saved.launch != session.pane.launch:
        return State(name="starting", since=session.pane.session_created_at)
    if saved.ended_at:  # claude leaves the registry a moment before it exits
        return _stopped(session, saved, now)
    if not saved.pid and now - saved.started_at >= settings.new_timeout:
        return State(
            name="needs-input", reason="start-up dialog", since=saved.started_at + settings.new_timeout
        )
    return State(name="starting", since=saved.started_at)


def _failure_stands(entry: Entry, note: Note) -> bool:
    if note.error in ("", notes.CUT_OFF) or note.conversation != entry.session_id:
        return False
    if note.failed_at < entry.started_at:  # a restart cures anything but a limit
        return note.resets_at > entry.started_at and not entry.prompted_at
    return entry.prompted_at <= note.failed_at


def _at_limit_menu(entry: Entry, note: Note) -> bool:
    """Some versions open a menu by themselves when they hit a usage limit."""
    at_once = entry.waiting_for == DIALOG and abs(entry.status_at - note.failed_at) < HOOKS_TAKE
    return at_once and note.error == notes.LIMIT_ERROR and _failure_stands(entry, note)


def _failed(note: Note, now: float) -> State:
    if note.logged_in_at:
        return State(name="idle", reason="logged in again since its turn failed", since=note.logged_in_at)
    name, reason = notes.meaning(note.error)
    if note.resets_at:
        verb = "resets" if now < note.resets_at else "reset at"
        reason = f"usage limit, {verb} {local_time(note.resets_at, now)}"
    return State(name=name, reason=reason, since=note.failed_at, resets_at=note.resets_at)


def _last_write(settings: Settings, entry: Entry, now: float) -> float:
    may_be_stalled = entry.status == "busy" and now - entry.status_at >= settings.stall_after
    if not (found := may_be_stalled and transcript_of(settings, entry)):
        return 0
    path, stat = found
    folder = f"{path.removesuffix('.jsonl')}/subagents"
    try:
        return max(
            [stat.st_mtime, *(os.path.getmtime(f"{folder}/{name}") for name in files.names_in(folder))]
        )
    except OSError:
        return stat.st_mtime
