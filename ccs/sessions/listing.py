"""The rows of `ls`, `top` and `agents`."""

import os
import time
from collections.abc import Mapping
from typing import Required, TypedDict

from ccs.claude import transcript
from ccs.claude.registry import Entry
from ccs.core import clock
from ccs.core.errors import ErrorJson
from ccs.core.settings import Settings
from ccs.sessions import states
from ccs.sessions.context import Context
from ccs.sessions.model import Session, SessionState, TmuxSession
from ccs.store import events
from ccs.system import git


class Worktree(TypedDict):
    repo: str
    branch: str | None


class Row(TypedDict, total=False):
    """A session as `ls --json` prints it. A row from another machine has only the keys that its ccs knows."""

    slug: Required[str | None]  # None for a claude that ccs does not manage, or a machine that gave no answer
    status: str  # Claude's own word
    state: str
    reason: str
    since: int
    resetsAt: int
    sessionId: str
    path: str
    tmux: str | None
    labels: Mapping[str, str]
    startedAt: int  # in milliseconds; the other times are in seconds
    transcript: str
    worktree: Worktree | None
    pid: int | None
    # With `-l`:
    rssMb: int | None
    updatedAt: int
    age: str
    request: str | None
    requestedAt: int | None
    closed: str | None  # `archived` or `deleted` in the app
    title: str | None
    contextTokens: int | None
    # With `--all-hosts`:
    host: str
    error: ErrorJson


def look(
    context: Context, *, long: bool = False, labels: Mapping[str, str] = {}, unmanaged: bool = False
) -> tuple[list[Row], list[str]]:
    """The rows of the sessions that have all these labels, and the snapshot's warnings."""
    settings, snapshot = context.settings, context.view()
    found = [
        (_managed_row(settings, snapshot.sessions[slug], in_tmux), snapshot.sessions[slug].entry)
        for slug, in_tmux in snapshot.in_tmux.items()
    ]
    if unmanaged:
        entries = sorted(snapshot.unmanaged, key=lambda entry: (entry.cwd, entry.pid))
        found += [(_unmanaged_row(settings, entry, snapshot.at), entry) for entry in entries]
    found = [(row, entry) for row, entry in found if labels.items() <= row["labels"].items()]
    if long and found:
        _add_details(settings, found)
    return [row for row, _ in found], [*snapshot.warnings]


def mcp_outcomes(context: Context, row: Row) -> dict[str, bool]:
    """For each MCP server of the session, whether it connected."""
    from ccs.claude import mcp_logs

    started_at = row["startedAt"] / 1000
    earlier = events.earlier_conversations(context.ledger, row["slug"] or "", started_at)
    ids = {row["sessionId"], *earlier.values()}
    return mcp_logs.outcomes(context.settings.mcp_log_dir, row["path"], ids, started_at)


def _managed_row(settings: Settings, session: Session, in_tmux: TmuxSession) -> Row:
    entry, record, path, session_id = session.entry, session.record, session.path, session.session_id
    # Without a record, as for one that was resumed by hand, only a search can tell where its file is.
    prompted = not record or record.prompted or bool(entry and entry.prompted_at)
    started_at = (
        (entry and entry.started_at) or (record and record.started_at) or in_tmux.pane.session_created_at
    )
    return {
        **_row(settings, session.slug, session.state, session_id, path, started_at, prompted=prompted),
        "status": in_tmux.claude_status,
        "tmux": in_tmux.tmux,
        "labels": record.labels if record else {},
    }


def _unmanaged_row(settings: Settings, entry: Entry, now: float) -> Row:
    state = states.of_unmanaged(settings, entry, now)
    return {
        **_row(settings, None, state, entry.session_id, entry.cwd, entry.started_at, prompted=True),
        "status": entry.status or "running",
        "tmux": None,
        "labels": {},
        "pid": entry.pid,
    }


def _row(
    settings: Settings,
    slug: str | None,
    state: SessionState,
    session_id: str,
    path: str,
    started_at: float,
    *,
    prompted: bool,
) -> Row:
    worktree = git.linked_worktree_around(path)
    row: Row = {
        "slug": slug,
        "state": state.name,
        "reason": state.reason,
        "since": int(state.since),
        "sessionId": session_id,
        "path": path,
        "startedAt": round(started_at * 1000),
        "transcript": session_id
        and transcript.path_of(settings.projects_dir, path, session_id, prompted=prompted),
        "worktree": {"repo": worktree.repo, "branch": worktree.branch or None} if worktree else None,
    }
    if state.resets_at:
        row["resetsAt"] = int(state.resets_at)
    return row


def _add_details(settings: Settings, found: list[tuple[Row, Entry | None]]) -> None:
    from ccs.claude import conversation  # this and psutil are slow to import, and only `-l` needs them
    from ccs.system import process_trees

    summaries = conversation.summaries_of(settings, (row["transcript"] for row, _ in found))
    for row, entry in found:
        summary = summaries[row["transcript"]]
        try:
            updated_at = int(os.path.getmtime(row["transcript"]))
        except FileNotFoundError:
            updated_at = int((entry.updated_at if entry else 0) or row["since"])
        row["pid"] = entry.pid if entry else None
        row["rssMb"] = (process_trees.memory_mb(entry.pid) or None) if entry else None
        row["updatedAt"] = updated_at
        row["age"] = clock.format_duration(time.time() - updated_at)
        row["request"] = summary.request or None
        row["requestedAt"] = int(summary.requested_at) or None
        row["closed"] = None if entry and entry.bridge else summary.closed or None
        row["title"] = summary.title or None
        row["contextTokens"] = summary.context_tokens or None
