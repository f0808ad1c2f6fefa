"""What a session did between the last look and its end, when no hook told of it."""

from __future__ import annotations

import os

from ccs.core import files
from ccs.system.claude import conversation, history, transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ccs.core.settings import Settings
    from ccs.sessions.records import Saved

REGISTERS_WITHIN = 2  # seconds by which a record's start may trail claude's own


def corrected(settings: Settings, saved: Saved) -> Saved:
    """The record with the conversation that the session really had last, and closed if it was by `/exit`."""
    try:
        killed_on, prompted = _left_in_registry(settings, saved)
        session_id = killed_on or _after_clear(settings, saved)
        if session_id and session_id != saved.session_id:
            saved = saved.replace(session_id=session_id, prompted=False)
        if prompted:
            saved = saved.replace(prompted=True)
        if not killed_on and history.quit_at(settings.sessions_dir, saved.session_id) >= saved.started_at > 0:
            return saved.replace(closed="exit")
    except OSError:  # the record as it is beats none
        pass
    return saved


def _left_in_registry(settings: Settings, saved: Saved) -> tuple[str, bool]:
    """The conversation of a claude that was killed, and whether it had been prompted.

    Its file stays, but its pid may have been another's before or since.
    """
    fields = files.read_state(f"{settings.sessions_dir}/{saved.pid}.json")
    started_at, session_id = fields.get("startedAt"), str(fields.get("sessionId"))
    if not isinstance(started_at, int) or not _is_at_home(str(fields.get("cwd")), saved.path):
        return "", False
    is_ours = -REGISTERS_WITHIN <= started_at / 1000 - saved.started_at <= settings.new_timeout
    return (session_id, "promptedAt" in fields) if is_ours and conversation.is_id(session_id) else ("", False)


def _is_at_home(cwd: str, path: str) -> bool:
    """In the session's folder, or in a worktree that Claude has entered from there."""
    repo, in_worktree, _ = cwd.partition("/.claude/worktrees/")
    return cwd == path or bool(in_worktree and f"{path}/".startswith(f"{repo}/"))


def _after_clear(settings: Settings, saved: Saved) -> str:
    own = transcript.find(settings.projects_dir, saved.path, saved.session_id)
    since = max(saved.started_at, os.path.getmtime(own) - 1 if own else 0)
    for stored in conversation.stored_at(settings.projects_dir, saved.path):
        if stored.updated_at < since:
            break
        is_namesake = conversation.opening_title(stored.file) == saved.slug
        if is_namesake and conversation.began_by_clear_at(stored.file) >= since:
            return stored.session_id
    return ""
