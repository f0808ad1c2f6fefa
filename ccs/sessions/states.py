"""The one judgement of a session's state, from Claude's registry, its transcript, a hook and the ledger."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ccs.claude import registry, transcript
from ccs.claude.registry import Entry
from ccs.claude.transcript import LIMIT_ERROR, LOGIN_ERROR, OVERFLOW_ERROR
from ccs.core import clock
from ccs.core.clock import SET_BACK_BEYOND
from ccs.core.settings import Settings
from ccs.sessions.model import DIED, IN_BACKGROUND, Owner, Session, SessionState, State, TmuxSession
from ccs.store import events
from ccs.store import hub as hub_store
from ccs.store.hub import HubRecord
from ccs.store.ledger import Ledger
from ccs.store.sessions import CUT_OFF, SessionRecord, StatusRecord

if TYPE_CHECKING:
    from ccs.claude.hooks import HookEvent

HOOKS_TAKE = 15  # seconds by which the registry and the transcript may trail a hook
START_UP_DIALOG, LOGGED_OUT = "start-up dialog", "claude is logged out"
UNREADABLE = "its registry file is unreadable"
# The reasons are never Claude's own text, which may quote the request.
_FAILURES: dict[str, tuple[State, str]] = {
    LOGIN_ERROR: ("needs-login", "not logged in"),
    LIMIT_ERROR: ("limited", "rate limit"),
    OVERFLOW_ERROR: ("failed", "the conversation is too long"),
    "billing_error": ("failed", "billing error"),
    "server_error": ("failed", "API server error"),
    "invalid_request": ("failed", "the API refused the request"),
}


def session_of(
    settings: Settings,
    ledger: Ledger | None,
    in_tmux: TmuxSession | None,
    record: SessionRecord | None,
    stored: StatusRecord,
    now: float,
) -> Session:
    """Judge one session. Its transcript is opened only if it has grown, and nothing is stored."""
    entry, status = in_tmux.entry if in_tmux else None, stored
    if entry and (entry.between_turns or entry.at_menu):
        status = _with_last_turn(settings, ledger, entry, stored, bool(record and record.prompted), now)
    state = judge(settings, in_tmux, record, status, _last_write(settings, entry, now) if entry else 0, now)
    owner = _owner(settings, stored.slug, record)
    if entry and state.name == "stalled":
        state = _with_cause_of_stall(settings, entry, state)
    if in_tmux and in_tmux.alive and owner == "hub":
        state = of_hub(state, in_tmux, status, hub_store.load(settings))
    in_flux = _is_in_flux(in_tmux, record, status, state, now)
    return Session(stored.slug, owner, state, record, in_tmux, status, stored, in_flux)


def of_unmanaged(settings: Settings, entry: Entry, now: float) -> SessionState:
    state = _of_running(settings, entry, StatusRecord(""), _last_write(settings, entry, now), now)
    return _with_cause_of_stall(settings, entry, state) if state.name == "stalled" else state


def judge(
    settings: Settings,
    session: TmuxSession | None,
    record: SessionRecord | None,
    status: StatusRecord,
    progress_at: float,
    now: float,
) -> SessionState:
    """A pure function. `progress_at` is when the conversation or one of its subagents last wrote anything."""
    if session is None or not session.alive:
        return _of_stopped(session, record, now)
    if session.entry is None or session.starting:
        return _of_unready(settings, session, record, now)
    return _of_running(settings, session.entry, status, progress_at, now)


def of_hub(state: SessionState, session: TmuxSession, status: StatusRecord, hub: HubRecord) -> SessionState:
    """A running hub's state, with what the tick has found out: only the hub is asked about its login."""
    if session.starting and hub.pid and hub.launch == session.pane.launch:  # it has been ready
        return SessionState("idle", state.since, UNREADABLE)
    # A restart does not mend a refused login, unless the tick made it because there is a new one.
    is_refused = status.error == LOGIN_ERROR and status.failure_id not in ("", hub.outdated_failure)
    if is_refused and state.name == "idle" and not (session.entry and session.entry.prompted_at):
        return _of_failure(status, state.since)
    is_in_use = state.is_busy or (state.name == "needs-input" and session.entry and session.entry.ready)
    if hub.logged_out and not is_in_use and state.name != "needs-login":
        return SessionState("needs-login", state.since, LOGGED_OUT)
    return state


def after_hook(
    event: "HookEvent", record: SessionRecord, status: StatusRecord, now: float
) -> tuple[StatusRecord, SessionState] | None:
    """The state that a hook shows before Claude's files do, if any. `record` has taken the event in."""
    match event.name:
        case "UserPromptSubmit":
            return status, SessionState("working", now)
        case "PermissionRequest":
            return status, SessionState("needs-input", now, event.waiting_for)
        case "Stop":
            return status.with_failure(), SessionState("idle", now)
        case "StopFailure":
            failed = status.with_failure(event.error, now)._replace(
                conversation=event.session_id, read_size=0
            )
            return failed, _of_failure(failed, now)
        case "SessionEnd" if event.ends_session:
            return status._replace(known_death=record.death_by_hook), _of_stopped(None, record, now)._replace(
                since=now
            )
    return None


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
    endings = ("died", "closed", "started") if slug == settings.hub_slug else ("died", "closed")
    for event in events.between(ledger, step_at, gone_by, slug=slug):
        if event.name in endings or "cutAt" in event.data:
            gone_by = min(event.ts, event.data.get("since", gone_by))
            break
        if event.name == "interrupted":
            return False
        if event.name == "state" and event.data["state"] == "idle":
            rests.append(event.data["since"])
    killed = (
        registry.left_behind(settings.sessions_dir, pid) for pid in registry.pids(settings.sessions_dir)
    )
    rests += [
        one.status_at
        for one in killed
        if one.session_id == session_id and one.between_turns and one.started_at <= step_at
    ]
    return not any(step_at < moment < gone_by for moment in rests)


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


def _owner(settings: Settings, slug: str, record: SessionRecord | None) -> Owner:
    if slug == settings.hub_slug:
        return "hub"
    if record and record.options.relay:
        return "relay"
    return "keep-alive" if record and record.options.keep_alive else "person"


def _of_stopped(session: TmuxSession | None, record: SessionRecord | None, now: float) -> SessionState:
    pane = session.pane if session else None
    since = (record and record.ended_at) or (pane and (pane.died_at or pane.session_created_at)) or now
    if record and record.closed:
        return SessionState("stopped", since, f"closed ({record.closed})")
    if pane and pane.exit_status == 0 and not (record and record.ended_at):
        return SessionState("stopped", since, "closed (exit)")
    return SessionState("stopped", since, DIED if record or (pane and pane.dead) else "")


def _of_unready(
    settings: Settings, session: TmuxSession, record: SessionRecord | None, now: float
) -> SessionState:
    own = record if record and record.launch == session.pane.launch else None
    if own and own.ended_at:  # claude leaves the registry a moment before it exits
        return _of_stopped(session, own, now)
    since = own.started_at if own else int(session.starting_since)
    if not (own and own.pid) and now - since >= settings.new_timeout:
        return SessionState("needs-input", since + settings.new_timeout, START_UP_DIALOG)
    return SessionState("starting", since)


def _of_running(
    settings: Settings, entry: Entry, status: StatusRecord, progress_at: float, now: float
) -> SessionState:
    since = entry.status_at or entry.updated_at or entry.started_at or now
    if entry.at_dialog and not _is_at_limit_menu(entry, status):
        return SessionState("needs-input", since, entry.waiting_for or "waiting")
    if entry.in_turn:
        moved_at = max(since, progress_at)
        if now - moved_at < settings.stall_after:
            return SessionState("working", since)
        return SessionState(
            "stalled", moved_at, f"no progress for over {clock.format_duration(settings.stall_after)}"
        )
    if status.error == CUT_OFF and status.conversation == entry.session_id and not entry.prompted_at:
        return SessionState("idle", since, CUT_OFF)
    if _failure_stands(entry, status):
        return _of_failure(status, now)
    if entry.in_background_command:
        return SessionState("working", since, IN_BACKGROUND)
    return SessionState("idle", since, UNREADABLE if entry.unreadable else "")


def _of_failure(status: StatusRecord, now: float) -> SessionState:
    if status.logged_in_at:
        return SessionState("idle", status.logged_in_at, "logged in again since its turn failed")
    name, reason = _FAILURES.get(status.error, ("failed", "API error"))
    if status.resets_at:
        verb = "resets" if now < status.resets_at else "reset at"
        reason = f"usage limit, {verb} {clock.local_time(status.resets_at, now)}"
    return SessionState(name, status.failed_at, reason, status.resets_at)


def _failure_stands(entry: Entry, status: StatusRecord) -> bool:
    if status.error in ("", CUT_OFF) or status.conversation != entry.session_id:
        return False
    if status.failed_at < entry.started_at:  # a restart cures anything but a limit and an overflow
        lasts = status.resets_at > entry.started_at or status.error == OVERFLOW_ERROR
        return lasts and not entry.prompted_at
    return entry.prompted_at <= status.failed_at


def _is_at_limit_menu(entry: Entry, status: StatusRecord) -> bool:
    """Some versions open a menu by themselves when they hit a usage limit."""
    at_once = entry.at_menu and abs(entry.status_at - status.failed_at) < HOOKS_TAKE
    return at_once and status.error == LIMIT_ERROR and _failure_stands(entry, status)


def _is_in_flux(
    session: TmuxSession | None,
    record: SessionRecord | None,
    status: StatusRecord,
    state: SessionState,
    now: float,
) -> bool:
    if record and not session and not record.ended_at:  # it has just been launched
        return True
    if not -SET_BACK_BEYOND < now - status.since < HOOKS_TAKE:
        return False
    disagree = state.name != status.state and state.is_busy != (status.state in ("working", "stalled"))
    registry_trails = disagree and session and session.entry and session.entry.status_at < status.since
    transcript_trails = status.error and not status.failure_id
    exiting = record and record.ended_at and not record.closed and session and session.alive
    return bool(registry_trails or transcript_trails or exiting)


def _with_last_turn(
    settings: Settings, ledger: Ledger | None, entry: Entry, status: StatusRecord, prompted: bool, now: float
) -> StatusRecord:
    """The status with how the last turn ended, where the registry says only `idle`: failed, or cut off."""
    if status.conversation != entry.session_id:
        status = status.with_failure()._replace(conversation=entry.session_id, read_size=0)
    path = transcript.path_of(
        settings.projects_dir, entry.cwd, entry.session_id, prompted=prompted or bool(entry.prompted_at)
    )
    try:
        if (stat := os.stat(path)).st_size == status.read_size:
            return status
        failure = transcript.last_failure(path)
        cut_at = cut_off_at(settings, ledger, status.slug, entry, path) if ledger and not failure else 0
    except OSError:
        return status
    failed_at = (transcript.seconds_of(failure.timestamp) or stat.st_mtime) if failure else 0
    awaited = status.error and not status.failure_id and now - status.failed_at < HOOKS_TAKE
    if awaited and (not failure or failed_at < entry.prompted_at):
        return status
    status = status._replace(read_size=stat.st_size)
    if not failure:
        return status.with_failure(CUT_OFF, cut_at, CUT_OFF) if cut_at else status.with_failure()
    if failure.id == status.failure_id:
        return status
    resets_at = transcript.last_reset_time(path) if failure.error == LIMIT_ERROR else 0
    status = status.with_failure(
        transcript.error_of(failure.error, failure.text), failed_at, failure.id, resets_at
    )
    return status._replace(failing_since=transcript.failing_since(path, failure.error, failed_at))


def _last_write(settings: Settings, entry: Entry, now: float) -> float:
    if not entry.in_turn or now - entry.status_at < settings.stall_after:  # then it cannot be stalled
        return 0
    return transcript.last_write(transcript.path_of(settings.projects_dir, entry.cwd, entry.session_id))


def _with_cause_of_stall(settings: Settings, entry: Entry, state: SessionState) -> SessionState:
    """A long build writes nothing either, and ccs cannot tell it from a command that hangs."""
    if not transcript.is_in_tool(transcript.path_of(settings.projects_dir, entry.cwd, entry.session_id)):
        return state
    return state._replace(
        reason=f"one tool call has run for over {clock.format_duration(settings.stall_after)}"
    )
