"""Bringing the ledger up to what is running. Hooks do it sooner, but SIGKILL runs no hook."""

from __future__ import annotations

from ccs.core import files
from ccs.sessions import closings, records
from ccs.sessions.records import Saved
from ccs.system import tmux_server

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ccs.core.ledger import Ledger
    from ccs.core.settings import Settings
    from ccs.sessions.board import Board, Session
    from ccs.system.claude.registry import Entry

OUTLIVED_AFTER = 60  # seconds; a shutdown ends sessions a little before their server
LAUNCH_TAKES = 10  # seconds from a launch's record to its pane, at most
ENDING_TAKES = 60  # seconds from being recorded as closed to its end, at most
JUST_CHANGED = 300  # a record from further in the future than this only shows that the clock was set back


def catch_up(
    settings: Settings, ledger: Ledger, board: Board, *, closed_too: bool = True
) -> dict[str, Saved]:
    """Returns the records, up to date. Writes nothing when nothing has changed."""

    def load() -> dict[str, Saved]:
        return records.load_all(ledger) if closed_too else records.load_open(ledger, board.sessions)

    epoch = tmux_server.epoch(board.server)
    known, abandoned = load(), closings.abandoned(settings, before=board.at)
    if not abandoned and not changes(known, board, epoch):
        return known
    with ledger:
        reopened = [saved for path in abandoned for saved in closings.settle(ledger, path, board, epoch)]
        # As they were before being stored, or they would count as newer than the board.
        known = load() | {saved.slug: saved.replace(changed_at=0) for saved in reopened}
        for saved, event in changes(known, board, epoch):
            before = known.get(saved.slug)
            if event == "died":
                saved, event = _with_traces(settings, saved)
            records.store(ledger, saved)
            known[saved.slug] = saved
            if before and before.session_id != saved.session_id and event != "started":
                ids = {"sessionId": saved.session_id, "previousSessionId": before.session_id}
                ledger.event(saved.slug, "cleared", **ids)
            if event:
                ledger.event(saved.slug, event, saved.closed, sessionId=saved.session_id)
            if saved.slug != settings.hub_slug and not saved.ended_at:
                records.note_epoch(ledger, epoch)
    for path in abandoned:
        files.remove(path)
    return known


def changes(known: dict[str, Saved], board: Board, epoch: str) -> list[tuple[Saved, str]]:
    """The records that the board contradicts, corrected, each with the event that it shows, if any."""
    found = []
    for slug in sorted({*known, *board.sessions}):
        saved, session = known.get(slug), board.sessions.get(slug)
        if saved and 0 <= saved.changed_at - board.at < JUST_CHANGED:
            continue  # the record is newer than the board
        if session and session.entry and session.entry.status:
            change = _running(saved, session, session.entry, epoch, board.at)
        elif saved and not session and _is_renamed(saved, board, epoch):
            change = saved.replace(ended_at=board.at, closed="renamed"), "closed"
        elif saved and not (session and session.alive):
            change = _not_running(saved, session, epoch, board.at)
        else:
            continue
        if change:
            found.append(change)
    return found


def _running(
    saved: Saved | None, session: Session, entry: Entry, epoch: str, now: float
) -> tuple[Saved, str] | None:
    prompted = bool(entry.prompted_at or entry.at_work)
    if saved and (saved.pid, saved.launch, saved.epoch) == (entry.pid, session.pane.launch, epoch):
        if saved.session_id != entry.session_id:
            return saved.replace(session_id=entry.session_id, prompted=False), ""
        if saved.ended_at and now - saved.ended_at >= ENDING_TAKES:  # whatever was ending it gave up
            return saved.replace(ended_at=0, closed="", outlived=False), ""
        return (saved.replace(prompted=True), "") if prompted and not saved.prompted else None
    if saved and saved.pid and entry.entrypoint.startswith("sdk"):  # a `claude -p` that outlived the session
        return None
    if saved and saved.launch and saved.launch == session.pane.launch:  # ready at last
        return saved.replace(
            pid=entry.pid, epoch=epoch, session_id=entry.session_id, ended_at=0, closed=""
        ), ""
    # Started without the ledger: by hand, by the shell ccs, as the hub, or before the ledger was damaged.
    seen = Saved(
        slug=session.slug,
        path=entry.cwd,
        session_id=entry.session_id,
        labels={},
        launch=session.pane.launch,
        pid=entry.pid,
        epoch=epoch,
        prompted=prompted or bool(saved and saved.prompted and saved.session_id == entry.session_id),
        started_at=entry.started_at or now,
    )
    if saved and saved.path == entry.cwd:
        seen = seen.replace(options=saved.options, labels=saved.labels, named=saved.named)
    return seen, "started"


def _not_running(saved: Saved, session: Session | None, epoch: str, now: float) -> tuple[Saved, str] | None:
    if not saved.ended_at:
        pane = session.pane if session and session.pane.launch == saved.launch else None
        if not saved.pid and not pane and 0 <= now - saved.started_at < LAUNCH_TAKES:
            return None
        ended = saved.replace(ended_at=(pane and pane.died_at) or now)
        if saved.closed:
            return ended, ""
        if pane and pane.exit_status == 0 and saved.pid:  # `/exit`, with hooks turned off
            return ended.replace(closed="exit"), "closed"
        return ended.replace(outlived=_outlived(ended, epoch, now)), "died"
    if not saved.closed and not saved.outlived and _outlived(saved, epoch, now):
        return saved.replace(outlived=True), ""
    return None


def _is_renamed(saved: Saved, board: Board, epoch: str) -> bool:
    """A session that ccs did not start has only its tmux name, and goes on under the new one."""
    if saved.ended_at or saved.epoch != epoch:
        return False
    return any(one.entry and one.entry.pid == saved.pid for one in board.sessions.values())


def _with_traces(settings: Settings, saved: Saved) -> tuple[Saved, str]:
    from ccs.sessions import traces

    saved = traces.corrected(settings, saved)
    return saved, "closed" if saved.closed else "died"


def _outlived(saved: Saved, epoch: str, now: float) -> bool:
    return bool(epoch) and saved.epoch == epoch and now - saved.ended_at >= OUTLIVED_AFTER
