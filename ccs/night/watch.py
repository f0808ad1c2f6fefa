"""Looking at every session, and writing down what has changed."""

from __future__ import annotations

from ccs.core.record import Record
from ccs.sessions import last_turn, notes, states
from ccs.sessions.catch_up import JUST_CHANGED
from ccs.sessions.notes import Note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ccs.core.ledger import Ledger
    from ccs.core.settings import Settings
    from ccs.sessions.board import Board, Session
    from ccs.sessions.records import Saved
    from ccs.sessions.states import State

BUSY = ("working", "stalled")


class Watched(Record):
    slug: str
    session: Session | None
    saved: Saved | None
    note: Note
    state: State
    settling: bool = False  # a hook has told of something that Claude's files do not show yet

    @property
    def has_died(self) -> bool:
        """Unasked, and its process is gone."""
        unasked = self.saved and self.saved.ended_at and not self.saved.closed
        return bool(unasked and not (self.session and self.session.alive))

    @property
    def attached(self) -> bool:
        return bool(self.session and self.session.pane.attached)


def survey(settings: Settings, ledger: Ledger, board: Board, known: dict[str, Saved]) -> list[Watched]:
    """Every session, running or known. Reads only transcripts that grew, and writes only changes."""
    forgotten = notes.without_record(ledger) - board.sessions.keys()
    watched, changed = [], []
    for slug, before in notes.load_many(ledger, sorted({*known, *board.sessions})).items():
        watched.append(one := _look(settings, ledger, board, known.get(slug), before))
        state = one.state
        if not one.settling and (one.note, state.name, state.reason) != (before, before.state, before.reason):
            changed.append((before, one))
    if changed or forgotten:
        with ledger:
            for before, one in changed:
                if notes.load(ledger, one.slug) == before:  # otherwise a hook has just said something newer
                    since = min(max(one.state.since, before.since), board.at)
                    notes.enter(ledger, one.note, one.state.name, one.state.reason, since)
            for slug, note in notes.load_many(ledger, forgotten).items():
                if abs(board.at - note.since) > JUST_CHANGED:
                    notes.forget(ledger, slug)
    return watched


def _look(settings: Settings, ledger: Ledger, board: Board, saved: Saved | None, note: Note) -> Watched:
    session = board.sessions.get(note.slug)
    entry = session.entry if session else None
    note = last_turn.noted(settings, ledger, entry, saved, note, board.at)
    state = states.of(settings, session, saved, note, board.at)
    is_fresh = -JUST_CHANGED < board.at - note.since < states.HOOKS_TAKE
    disagree = state.name != note.state and (state.name in BUSY) != (note.state in BUSY)
    registry_trails = disagree and entry and entry.status_at < note.since
    transcript_trails = note.error and not note.failure_id
    just_launched = saved and not session and not saved.ended_at
    exiting = saved and saved.ended_at and not saved.closed and session and session.alive
    settling = bool(just_launched or (is_fresh and (registry_trails or transcript_trails or exiting)))
    return Watched(slug=note.slug, session=session, saved=saved, note=note, state=state, settling=settling)
