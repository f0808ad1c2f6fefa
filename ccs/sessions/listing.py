"""The rows of `ccs ls`: the board, with what the ledger adds. Only a transcript that grew is opened."""

from __future__ import annotations

from ccs.core.ledger import Ledger, LedgerError
from ccs.core.record import Record
from ccs.sessions import board, last_turn, notes, records, states
from ccs.sessions.board import Board
from ccs.sessions.notes import Note
from ccs.system import git_files
from ccs.system.claude import transcript
from ccs.system.tmux import Tmux

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ccs.core.settings import Settings
    from ccs.sessions.board import Session
    from ccs.sessions.records import Saved


class Listing(Record):
    board: Board
    rows: list[dict[str, Any]]
    warnings: list[str]


def take(settings: Settings, ledger: Ledger) -> Listing:
    seen = board.observe(Tmux(settings))
    warnings = [f"cannot understand {entry.unreadable}" for entry in seen.entries if entry.unreadable]
    try:
        # Not all records: after some weeks, hundreds are of sessions that have ended.
        known = {slug: records.load(ledger, slug) for slug in seen.sessions}
        noted = {
            slug: last_turn.noted(settings, ledger, seen.sessions[slug].entry, known[slug], note, seen.at)
            for slug, note in notes.load_many(ledger, seen.sessions).items()
        }
    except LedgerError as error:
        known, noted = {}, {}
        warnings.append(f"labels and failed turns are missing: {error.message}")
    rows = [
        _row(settings, session, known.get(slug), noted.get(slug) or Note(slug=slug), seen.at)
        for slug, session in seen.sessions.items()
    ]
    return Listing(board=seen, rows=rows, warnings=warnings)


def _row(settings: Settings, session: Session, saved: Saved | None, note: Note, now: float) -> dict[str, Any]:
    state = states.of(settings, session, saved, note, now)
    entry = session.entry
    path = saved.path if saved and not (entry and entry.cwd) else session.path
    session_id = (entry and entry.session_id) or (saved and saved.session_id) or ""
    started_at = (
        (entry and entry.started_at) or (saved and saved.started_at) or session.pane.session_created_at
    )
    has_file = (saved and saved.prompted) or (entry and entry.prompted_at)  # worth searching for
    locate = transcript.place_of if has_file else transcript.expected_path
    return {
        "slug": session.slug,
        "status": session.status,
        "state": state.name,
        "reason": state.reason,
        "since": int(state.since),
        **({"resetsAt": int(state.resets_at)} if state.resets_at else {}),
        "sessionId": session_id,
        "path": path,
        "tmux": session.tmux,
        "labels": saved.labels if saved else {},
        "startedAt": round(started_at * 1000),
        "transcript": session_id and locate(settings.projects_dir, path, session_id),
        "worktree": git_files.worktree_of(path),
    }
