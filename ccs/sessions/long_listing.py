"""What `ls -l`, `ls --mcp` and `agents` add to the plain rows."""

import os
from collections.abc import Mapping
from typing import Any

from ccs.core import clock
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.sessions import records, states, summaries
from ccs.sessions.listing import Listing
from ccs.sessions.notes import Note
from ccs.system import git_files
from ccs.system.claude import mcp_logs, transcript
from ccs.system.claude.conversation import Summary
from ccs.system.claude.registry import Entry

Row = dict[str, Any]
Pair = tuple[Row, Entry | None]


def managed(taken: Listing) -> list[Pair]:
    return [(row, taken.board.sessions[row["slug"]].entry) for row in taken.rows]


def unmanaged(settings: Settings, taken: Listing) -> list[Pair]:
    entries = sorted(taken.board.unmanaged, key=lambda entry: (entry.cwd, entry.pid))
    return [(_unmanaged_row(settings, entry, taken.board.at), entry) for entry in entries]


def has_labels(row: Row, labels: Mapping[str, str]) -> bool:
    return all(row["labels"].get(key) == value for key, value in labels.items())


def long_rows(settings: Settings, pairs: list[Pair], now: float) -> list[Row]:
    pairs = [({**row, "transcript": _transcript(settings, row)}, entry) for row, entry in pairs]
    said = summaries.of_files(settings, (row["transcript"] for row, _ in pairs))
    return [{**row, **_details(row, entry, said[row["transcript"]], now)} for row, entry in pairs]


def mcp_outcomes(settings: Settings, ledger: Ledger, row: Row) -> dict[str, bool]:
    started_at = row["startedAt"] / 1000
    ids = {row["sessionId"], *records.earlier_conversations(ledger, row["slug"], started_at).values()}
    return mcp_logs.outcomes(settings.mcp_log_dir, row["path"], ids, started_at)


def _transcript(settings: Settings, row: Row) -> str:
    found = row["sessionId"] and transcript.find(settings.projects_dir, row["path"], row["sessionId"])
    return str(found or row["transcript"])


def _details(row: Row, entry: Entry | None, summary: Summary, now: float) -> Row:
    try:
        updated_at = int(os.path.getmtime(row["transcript"]))
    except FileNotFoundError:
        updated_at = int(entry.updated_at if entry else 0) or row["since"]
    return {
        "pid": entry.pid if entry else None,
        "rssMb": _megabytes(entry.pid) if entry else None,
        "updatedAt": updated_at,
        "age": clock.format_duration(now - updated_at),
        "request": summary.request or None,
        "requestedAt": int(summary.requested_at) or None,
        "closed": None if entry and entry.bridge else summary.closed or None,
        "title": summary.title or None,
        "contextTokens": summary.context_tokens or None,
    }


def _megabytes(pid: int) -> int | None:
    import psutil  # slow to import, and only `-l` needs it

    try:
        return round(psutil.Process(pid).memory_info().rss / 2**20)
    except psutil.Error:
        return None


def _unmanaged_row(settings: Settings, entry: Entry, now: float) -> Row:
    state = states.of_entry(settings, entry, Note(slug=""), now)
    return {
        "slug": None,
        "status": entry.status or "running",
        "state": state.name,
        "reason": state.reason,
        "since": int(state.since),
        "sessionId": entry.session_id,
        "path": entry.cwd,
        "tmux": None,
        "labels": {},
        "startedAt": round(entry.started_at * 1000),
        "transcript": entry.session_id
        and transcript.place_of(settings.projects_dir, entry.cwd, entry.session_id),
        "worktree": git_files.worktree_of(entry.cwd),
        "pid": entry.pid,
    }
