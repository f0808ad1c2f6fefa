"""What a claude that died without a hook has left behind: its last conversation, and whether it was quit."""

import os

from ccs.claude import conversation, registry, transcript
from ccs.core.settings import Settings
from ccs.store.sessions import SessionRecord

REGISTERS_WITHIN = 2  # seconds by which a record's start may trail claude's own


def examine(settings: Settings, record: SessionRecord) -> SessionRecord:
    """The record with the conversation that the session really had last, and closed if it was by `/exit`."""
    try:
        killed_on, prompted = _left_in_registry(settings, record)
        session_id = killed_on or after_clear(settings, record)
        if session_id and session_id != record.session_id:
            record = record._replace(session_id=session_id, prompted=False)
        if prompted:
            record = record._replace(prompted=True)
        if (
            not killed_on
            and conversation.quit_at(settings.sessions_dir, record.session_id) >= record.started_at > 0
        ):
            return record._replace(closed="exit")
    except OSError:  # the record as it is beats none
        pass
    return record


def _left_in_registry(settings: Settings, record: SessionRecord) -> tuple[str, bool]:
    """The conversation of a claude that was killed, and whether it had been prompted.

    Its file stays, but its pid may have been another's before or since.
    """
    left = registry.left_behind(settings.sessions_dir, record.pid)
    is_ours = -REGISTERS_WITHIN <= left.started_at - record.started_at <= settings.new_timeout
    if is_ours and _is_at_home(left.cwd, record.path) and conversation.is_id(left.session_id):
        return left.session_id, bool(left.prompted_at)
    return "", False


def _is_at_home(cwd: str, path: str) -> bool:
    """Whether `cwd` is the session's folder, or a worktree that Claude has entered from there."""
    repo, in_worktree, _ = cwd.partition("/.claude/worktrees/")
    return cwd == path or bool(in_worktree and f"{path}/".startswith(f"{repo}/"))


def after_clear(settings: Settings, record: SessionRecord) -> str:
    """The conversation that `/clear` began after the recorded one, if no hook told of it; else empty."""
    own = transcript.find(settings.projects_dir, record.path, record.session_id)
    since = max(record.started_at, os.path.getmtime(own) - 1 if own else 0)
    for stored in conversation.stored_at(settings.projects_dir, record.path):
        if stored.updated_at < since:
            break
        is_namesake = conversation.opening_title(stored.file) == record.slug
        if is_namesake and conversation.began_by_clear_at(stored.file) >= since:
            return stored.session_id
    return ""
