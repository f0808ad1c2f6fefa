"""Which sessions could be restored, also those that the ledger has never seen, and which fell together."""

import os
from collections.abc import Sequence

from ccs.claude import conversation, flags, transcript
from ccs.claude.conversation import Stored
from ccs.core import files
from ccs.core.settings import Settings
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot, TmuxSession
from ccs.sessions.places import targets
from ccs.sessions.places.targets import Place
from ccs.store import events
from ccs.store import sessions as records
from ccs.store.ledger import Ledger
from ccs.store.sessions import SessionRecord


def in_ledger(settings: Settings, snapshot: Snapshot) -> list[SessionRecord]:
    """The recorded sessions, of any age, that are not running and were not closed on purpose."""
    return [
        record
        for slug, record in snapshot.records.items()
        if slug != settings.hub_slug and not record.closed_for_good and not snapshot.is_alive(slug)
    ]


def is_too_old(settings: Settings, record: SessionRecord, now: float) -> bool:
    return 0 < settings.restore_max_age < age(record, now)


def age(record: SessionRecord, now: float) -> float:
    return now - (record.ended_at or now)


def count(context: Context, snapshot: Snapshot) -> int:
    """How many `ccs restore` would consider, going by the ledger and tmux alone."""
    settings = context.settings
    snapshot = snapshot._replace(records=records.load_all(context.ledger))
    unseen = [
        one for slug, one in snapshot.in_tmux.items() if slug not in {*snapshot.records, settings.hub_slug}
    ]
    recent = [one for one in in_ledger(settings, snapshot) if not is_too_old(settings, one, snapshot.at)]
    return len(recent) + sum(not session.alive for session in unseen)


def last_server(ledger: Ledger, snapshot: Snapshot) -> str:
    return newest_ended(records.server_ids(ledger), snapshot.server_id)


def newest_ended(server_ids: Sequence[str], current: str) -> str:
    """The newest tmux server that has ended, of `server_ids`, which come oldest first."""
    return next((server_id for server_id in reversed(server_ids) if server_id != current), "")


def fell_with(server_id: str, record: SessionRecord) -> bool:
    """Whether a candidate is in the set of `--last`. Restoring it moves it to another server."""
    return bool(server_id) and record.server_id == server_id and not record.outlived and not record.dismissed


def unrecorded(context: Context, snapshot: Snapshot) -> list[SessionRecord]:
    settings = context.settings
    found = {
        slug: of_stopped_pane(settings, snapshot, session)
        for slug, session in snapshot.in_tmux.items()
        if slug not in snapshot.records and slug != settings.hub_slug and not session.alive
    }
    taken = {record.session_id for record in [*snapshot.records.values(), *found.values()]}
    folders = set(files.names_in(settings.projects_dir))
    # A closed session's record may have made way for newer ones, while its events remain.
    seen = {*snapshot.records, *snapshot.in_tmux, *events.slugs_ever_closed(context.ledger)}
    for place in targets.known_places(settings, snapshot):
        if place.slug not in seen and transcript.folder_name(place.path) in folders:
            record = of_place(settings, place)
            if record and record.session_id not in taken:
                found[place.slug] = record
    return [*found.values()]


def of_stopped_pane(settings: Settings, snapshot: Snapshot, session: TmuxSession) -> SessionRecord:
    """A record for a stopped pane, on the newest conversation with its slug or else from its time."""
    pane, path = session.pane, os.path.realpath(session.path)
    stored = conversations(settings, path)
    titled = (one for one in stored if conversation.opening_title(one.file) == session.slug)
    untitled = (
        one
        for one in stored
        if one.updated_at >= pane.session_created_at and not conversation.opening_title(one.file)
    )
    chosen = next(titled, None) or next(untitled, None)
    return SessionRecord(
        slug=session.slug,
        path=path,
        session_id=chosen.session_id if chosen else flags.new_session_id(),
        labels={},
        launch=pane.launch,
        server_id=snapshot.server_id,
        prompted=bool(chosen),
        started_at=pane.session_created_at,
        ended_at=pane.died_at or max(chosen.updated_at if chosen else 0, pane.session_created_at),
    )


def of_place(settings: Settings, place: Place) -> SessionRecord | None:
    """A record for a place whose newest conversation has its slug. Others are not ccs's to bring back."""
    newest = next(iter(conversations(settings, place.path)), None)
    if newest is None or conversation.opening_title(newest.file) != place.slug:
        return None
    return on_conversation(place, newest)


def on_conversation(place: Place, stored: Stored) -> SessionRecord:
    return SessionRecord(
        slug=place.slug,
        path=place.path,
        session_id=stored.session_id,
        labels={},
        prompted=True,
        ended_at=stored.updated_at,
    )


def conversations(settings: Settings, path: str) -> list[Stored]:
    stored = conversation.stored_at(settings.projects_dir, path)
    return [one for one in stored if not conversation.began_elsewhere(one.file, path)]
