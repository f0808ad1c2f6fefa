"""The rows of `ls`, `top` and `agents`."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ccs.claude import transcript
from ccs.claude.registry import Entry
from ccs.core import clock
from ccs.core.settings import Settings
from ccs.sessions import states
from ccs.sessions.context import Context
from ccs.sessions.model import Session, SessionState, Snapshot, TmuxSession
from ccs.store import events
from ccs.system import git
from ccs.system.git import Checkout


class Details(NamedTuple):
    """What `ls -l` adds. Whatever is not known is 0 or empty."""

    memory_mb: int
    updated_at: float
    request: str
    requested_at: float
    closed: str  # `archived` or `deleted` in the app
    title: str
    context_tokens: int


class Row(NamedTuple):
    slug: str  # this and `tmux` are empty for a claude that ccs does not manage
    tmux: str
    claude_status: str
    state: SessionState
    session_id: str
    path: str
    transcript: str
    worktree: Checkout | None
    labels: Mapping[str, str]
    started_at: float
    entry: Entry | None
    details: Details | None = None


def managed(settings: Settings, snapshot: Snapshot) -> list[Row]:
    return [_row(settings, snapshot.sessions[slug], one) for slug, one in snapshot.in_tmux.items()]


def unmanaged(settings: Settings, snapshot: Snapshot) -> list[Row]:
    entries = sorted(snapshot.unmanaged, key=lambda entry: (entry.cwd, entry.pid))
    return [_unmanaged_row(settings, entry, snapshot.at) for entry in entries]


def with_details(settings: Settings, rows: list[Row]) -> list[Row]:
    from ccs.claude import conversation  # this and psutil are slow to import, and only `-l` needs them
    from ccs.system import process_trees

    said, detailed = conversation.summaries_of(settings, (row.transcript for row in rows)), []
    for row in rows:
        summary, entry = said[row.transcript], row.entry
        try:
            updated_at = os.path.getmtime(row.transcript)
        except FileNotFoundError:
            updated_at = (entry.updated_at if entry else 0) or row.state.since
        details = Details(
            memory_mb=process_trees.memory_mb(entry.pid) if entry else 0,
            updated_at=updated_at,
            request=summary.request,
            requested_at=summary.requested_at,
            closed="" if entry and entry.bridge else summary.closed,
            title=summary.title,
            context_tokens=summary.context_tokens,
        )
        detailed.append(row._replace(details=details))
    return detailed


def mcp_outcomes(context: Context, row: Row) -> dict[str, bool]:
    """For each MCP server of the session, whether it connected."""
    from ccs.claude import mcp_logs

    ids = {row.session_id, *events.earlier_conversations(context.ledger, row.slug, row.started_at).values()}
    return mcp_logs.outcomes(context.settings.mcp_log_dir, row.path, ids, row.started_at)


def as_json(row: Row, now: float) -> dict[str, Any]:
    state, details, entry = row.state, row.details, row.entry
    facts: dict[str, Any] = {
        "slug": row.slug or None,
        "status": row.claude_status,
        "state": state.name,
        "reason": state.reason,
        "since": int(state.since),
        **({"resetsAt": int(state.resets_at)} if state.resets_at else {}),
        "sessionId": row.session_id,
        "path": row.path,
        "tmux": row.tmux or None,
        "labels": row.labels,
        "startedAt": round(row.started_at * 1000),
        "transcript": row.transcript,
        "worktree": row.worktree and {"repo": row.worktree.repo, "branch": row.worktree.branch or None},
    }
    if details or not row.slug:
        facts["pid"] = entry.pid if entry else None
    if details:
        facts |= {
            "rssMb": details.memory_mb or None,
            "updatedAt": int(details.updated_at),
            "age": clock.format_duration(now - int(details.updated_at)),
            "request": details.request or None,
            "requestedAt": int(details.requested_at) or None,
            "closed": details.closed or None,
            "title": details.title or None,
            "contextTokens": details.context_tokens or None,
        }
    return facts


def _row(settings: Settings, session: Session, in_tmux: TmuxSession) -> Row:
    entry, record, path, session_id = session.entry, session.record, session.path, session.session_id
    # Without a record, as for one that was resumed by hand, only a search can tell where its file is.
    prompted = not record or record.prompted or bool(entry and entry.prompted_at)
    return Row(
        slug=session.slug,
        tmux=in_tmux.tmux,
        claude_status=in_tmux.claude_status,
        state=session.state,
        session_id=session_id,
        path=path,
        transcript=session_id
        and transcript.path_of(settings.projects_dir, path, session_id, prompted=prompted),
        worktree=git.linked_worktree_around(path),
        labels=record.labels if record else {},
        started_at=(entry and entry.started_at)
        or (record and record.started_at)
        or in_tmux.pane.session_created_at,
        entry=entry,
    )


def _unmanaged_row(settings: Settings, entry: Entry, now: float) -> Row:
    return Row(
        slug="",
        tmux="",
        claude_status=entry.status or "running",
        state=states.of_unmanaged(settings, entry, now),
        session_id=entry.session_id,
        path=entry.cwd,
        transcript=entry.session_id
        and transcript.path_of(settings.projects_dir, entry.cwd, entry.session_id),
        worktree=git.linked_worktree_around(entry.cwd),
        labels={},
        started_at=entry.started_at,
        entry=entry,
    )
