"""Taking a snapshot: tmux's panes, Claude's registry and the ledger, joined and judged. See `Context`."""

import os
import time
from collections.abc import Iterable, Mapping

from ccs.claude import registry
from ccs.claude.registry import Entry
from ccs.core import clock
from ccs.core.settings import Settings
from ccs.sessions import reconcile, states
from ccs.sessions.model import Session, Snapshot, TmuxSession
from ccs.store import sessions as records
from ccs.store.ledger import Ledger, LedgerError
from ccs.store.sessions import StatusRecord
from ccs.system import processes
from ccs.system.tmux import Tmux
from ccs.system.tmux_panes import Pane


def observe(tmux: Tmux) -> Snapshot:
    """What runs, from one call of tmux. It has no records and no states yet."""
    settings, at = tmux.settings, time.time()
    server, panes = tmux.listing()
    entries = registry.entries(settings.sessions_dir)
    in_pane = registry.nearest_entries(entries, {pane.pid for pane in panes if not pane.dead})
    by_slug = sorted(_panes_by_slug(panes, settings.prefix).items())
    in_tmux = {slug: _tmux_session(slug, own_panes, in_pane) for slug, own_panes in by_slug}
    return Snapshot(at, settings.prefix, server.id if server else "", in_tmux, entries)


def reconciled(settings: Settings, ledger: Ledger, observed: Snapshot, *, closed_too: bool) -> Snapshot:
    known = reconcile.reconcile(settings, ledger, observed, closed_too=closed_too)
    statuses = records.load_statuses(ledger, sorted({*known, *observed.in_tmux}))
    return _judged(settings, ledger, observed._replace(records=known), statuses)


def read_only(settings: Settings, ledger: Ledger, observed: Snapshot) -> Snapshot:
    warnings = [f"cannot understand {entry.unreadable}" for entry in observed.entries if entry.unreadable]
    try:
        if os.path.exists(ledger.path):
            # Not all records: after some weeks, hundreds are of sessions that have ended.
            known = records.load_many(ledger, observed.in_tmux)
            statuses = records.load_statuses(ledger, observed.in_tmux)
            return _judged(settings, ledger, observed._replace(records=known, warnings=warnings), statuses)
    except LedgerError as error:
        warnings.append(f"labels are missing: {error.message}")
    blank = {slug: StatusRecord(slug) for slug in observed.in_tmux}
    return _judged(settings, None, observed._replace(warnings=warnings), blank)


def without_ledger(settings: Settings, observed: Snapshot) -> Snapshot:
    hub = settings.hub_slug
    return _judged(settings, None, observed, {hub: StatusRecord(hub)} if hub in observed.in_tmux else {})


def record_states(ledger: Ledger, snapshot: Snapshot, only: Iterable[TmuxSession] | None = None) -> None:
    """Write down each change of state, for the log and the report. With no change, nothing is written.

    Whoever ends sessions does so first: Esc leaves no trace, so its turn would pass for one that was cut off.
    """
    sessions = snapshot.sessions.values() if only is None else [snapshot.sessions[one.slug] for one in only]
    changed = [one for one in sessions if not one.in_flux and _has_changed(one)]
    orphans = [
        status.slug
        for status in records.statuses_without_session(ledger)
        if status.slug not in snapshot.in_tmux and abs(snapshot.at - status.since) > clock.SET_BACK_BEYOND
    ]
    if not changed and not orphans:
        return
    with ledger:
        for session in changed:
            if records.load_status(ledger, session.slug) == session.stored_status:  # or a hook knows better
                since = min(max(session.state.since, session.status.since), snapshot.at)
                records.enter_state(ledger, session.status, session.state.name, session.state.reason, since)
        for slug in orphans:
            records.forget_status(ledger, slug)


def _has_changed(session: Session) -> bool:
    stored = session.stored_status
    return (session.status, session.state.name, session.state.reason) != (stored, stored.state, stored.reason)


def _judged(
    settings: Settings, ledger: Ledger | None, snapshot: Snapshot, statuses: Mapping[str, StatusRecord]
) -> Snapshot:
    sessions = {
        slug: states.session_of(
            settings, ledger, snapshot.in_tmux.get(slug), snapshot.records.get(slug), status, snapshot.at
        )
        for slug, status in statuses.items()
    }
    return snapshot._replace(sessions=sessions)


def _panes_by_slug(panes: list[Pane], prefix: str) -> dict[str, list[Pane]]:
    by_slug: dict[str, list[Pane]] = {}
    seen = set()
    # Those that ccs marked come first: a grouped session lists the same panes under another name.
    for pane in sorted(panes, key=lambda pane: not pane.slug):
        named = pane.session_name.removeprefix(prefix) if pane.session_name.startswith(prefix) else ""
        slug = pane.slug or named
        taken = slug in by_slug and by_slug[slug][0].session != pane.session
        if slug and not taken and pane.id not in seen:
            seen.add(pane.id)
            by_slug.setdefault(slug, []).append(pane)
    return by_slug


def _tmux_session(slug: str, panes: list[Pane], in_pane: dict[int, Entry]) -> TmuxSession:
    pane = max(panes, key=lambda pane: (bool(pane.launch), pane.pid in in_pane))
    entry = None if pane.dead else in_pane.get(pane.pid)
    if pane.slug and not pane.launch:  # claude's pane has gone, and whatever runs in this one is the user's
        pane, entry = pane._replace(pid=0), None
    is_unready = pane.launch and not pane.dead and not (entry and (entry.ready or entry.unreadable))
    process = processes.find(pane.pid) if is_unready else None  # tmux sometimes notices a death late
    return TmuxSession(slug, pane, panes, entry, processes.started_at(process) if process else 0)
