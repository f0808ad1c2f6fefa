"""Bringing the ledger up to what is running. Hooks do it sooner, but SIGKILL runs no hook."""

from ccs.claude.registry import Entry
from ccs.core import files
from ccs.core.clock import SET_BACK_BEYOND
from ccs.core.settings import Settings
from ccs.sessions import closings
from ccs.sessions.model import Snapshot, TmuxSession
from ccs.store import events
from ccs.store import sessions as records
from ccs.store.events import EventName
from ccs.store.ledger import Ledger
from ccs.store.sessions import SessionRecord

OUTLIVED_AFTER = 60  # seconds; a shutdown ends sessions a little before their server
LAUNCH_TAKES = 10  # seconds from a launch's record to its pane, at most
ENDING_TAKES = 60  # seconds from being recorded as closed to its end, at most

Change = tuple[SessionRecord, EventName | None]  # a corrected record, and the event that it shows


def reconcile(
    settings: Settings, ledger: Ledger, snapshot: Snapshot, *, closed_too: bool = True
) -> dict[str, SessionRecord]:
    """Bring the records up to the snapshot, and return them. With no change, nothing is written."""

    def load() -> dict[str, SessionRecord]:
        return records.load_all(ledger) if closed_too else records.load_open(ledger, snapshot.in_tmux)

    known, abandoned = load(), closings.abandoned_closings(settings, before=snapshot.at)
    if not abandoned and not changes(known, snapshot):
        return known
    with ledger:
        reopened = [
            record for path in abandoned for record in closings.finish_closing(ledger, path, snapshot)
        ]
        # As they were before being stored, or they would count as newer than the snapshot.
        known = load() | {record.slug: record._replace(changed_at=0) for record in reopened}
        for record, event in changes(known, snapshot):
            before = known.get(record.slug)
            if event == "died":
                from ccs.sessions import postmortem  # which a healthy tick does without

                record = postmortem.examine(settings, record)
                event = "closed" if record.closed else "died"
            records.save(ledger, record)
            known[record.slug] = record
            if before and before.session_id != record.session_id and event != "started":
                ids = {"sessionId": record.session_id, "previousSessionId": before.session_id}
                events.add(ledger, record.slug, "cleared", **ids)
            if event:
                events.add(ledger, record.slug, event, record.closed, sessionId=record.session_id)
            if record.slug != settings.hub_slug and not record.ended_at:
                records.record_server(ledger, snapshot.server_id)
    for path in abandoned:
        files.remove(path)
    return known


def changes(known: dict[str, SessionRecord], snapshot: Snapshot) -> list[Change]:
    """The records that the snapshot contradicts, corrected, each with the event that it shows, if any."""
    found, server_id = [], snapshot.server_id
    for slug in sorted({*known, *snapshot.in_tmux}):
        record, session = known.get(slug), snapshot.in_tmux.get(slug)
        if record and 0 <= record.changed_at - snapshot.at < SET_BACK_BEYOND:
            continue  # the record is newer than the snapshot
        if session and session.entry and session.entry.ready:
            change = _running(record, session, session.entry, server_id, snapshot.at)
        elif record and not session and _is_renamed(record, snapshot, server_id):
            change = record._replace(ended_at=snapshot.at, closed="renamed"), "closed"
        elif record and not (session and session.alive):
            change = _not_running(record, session, server_id, snapshot.at)
        else:
            continue
        if change:
            found.append(change)
    return found


def _running(
    record: SessionRecord | None, session: TmuxSession, entry: Entry, server_id: str, now: float
) -> Change | None:
    prompted = bool(entry.prompted_at or entry.at_work)
    if record and (record.pid, record.launch, record.server_id) == (
        entry.pid,
        session.pane.launch,
        server_id,
    ):
        if record.session_id != entry.session_id:
            return record._replace(session_id=entry.session_id, prompted=False), None
        if record.ended_at and now - record.ended_at >= ENDING_TAKES:  # whatever was ending it gave up
            return record._replace(ended_at=0, closed="", outlived=False), None
        return (record._replace(prompted=True), None) if prompted and not record.prompted else None
    if record and record.pid and entry.is_headless:  # a `claude -p` that outlived the session
        return None
    if record and record.launch and record.launch == session.pane.launch:  # ready at last
        return record._replace(
            pid=entry.pid, server_id=server_id, session_id=entry.session_id, ended_at=0, closed=""
        ), None
    # Started without the ledger: by hand, by the shell ccs, as the hub, or before the ledger was damaged.
    seen = SessionRecord(
        slug=session.slug,
        path=entry.cwd,
        session_id=entry.session_id,
        labels={},
        launch=session.pane.launch,
        pid=entry.pid,
        server_id=server_id,
        prompted=prompted or bool(record and record.prompted and record.session_id == entry.session_id),
        started_at=entry.started_at or now,
    )
    if record and record.path == entry.cwd:
        seen = seen._replace(options=record.options, labels=record.labels, named=record.named)
    return seen, "started"


def _not_running(
    record: SessionRecord, session: TmuxSession | None, server_id: str, now: float
) -> Change | None:
    if not record.ended_at:
        pane = session.pane if session and session.pane.launch == record.launch else None
        if not record.pid and not pane and 0 <= now - record.started_at < LAUNCH_TAKES:
            return None
        ended = record._replace(ended_at=(pane and pane.died_at) or now)
        if record.closed:
            return ended, None
        if pane and pane.exit_status == 0 and record.pid:  # `/exit`, with hooks turned off
            return ended._replace(closed="exit"), "closed"
        return ended._replace(outlived=_outlived(ended, server_id, now)), "died"
    if not record.closed and not record.outlived and _outlived(record, server_id, now):
        return record._replace(outlived=True), None
    return None


def _is_renamed(record: SessionRecord, snapshot: Snapshot, server_id: str) -> bool:
    """A session that ccs did not start has only its tmux name, and goes on under the new one."""
    if record.ended_at or record.server_id != server_id:
        return False
    return any(one.entry and one.entry.pid == record.pid for one in snapshot.in_tmux.values())


def _outlived(record: SessionRecord, server_id: str, now: float) -> bool:
    return bool(server_id) and record.server_id == server_id and now - record.ended_at >= OUTLIVED_AFTER
