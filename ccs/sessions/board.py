"""What is running now: tmux's panes joined with Claude's registry, in one look."""

from __future__ import annotations

import os
import time

from ccs.core.errors import CcsError
from ccs.core.record import Record
from ccs.system import processes
from ccs.system.claude import registry
from ccs.system.claude.environment import LAUNCH_VARIABLE
from ccs.system.claude.registry import Entry
from ccs.system.tmux import Pane, Server, Tmux


class Session(Record):
    """A managed tmux session, whether or not claude still runs in it."""

    slug: str
    pane: Pane  # the one that claude is or was in
    panes: list[Pane]
    entry: Entry | None
    starting: bool = False  # ccs started claude here and it lives, but it is not ready

    @property
    def tmux(self) -> str:
        return self.pane.session_name

    @property
    def alive(self) -> bool:
        return self.entry is not None or self.starting

    @property
    def status(self) -> str:
        return (self.entry.status or "running") if self.entry else "stopped"

    @property
    def path(self) -> str:
        """Where it seems to be. The ledger knows better for a session that has stopped."""
        return self.entry.cwd if self.entry and self.entry.cwd else self.pane.session_path


class Board(Record):
    at: float  # taken before looking, so whatever changed later than this may be missing
    prefix: str
    server: Server | None
    sessions: dict[str, Session]  # in the order of their slugs
    entries: list[Entry]  # every running claude of this user
    unmanaged: list[Entry]

    def find(self, slug: str) -> Session | None:
        """By slug, or by the name that it has been given in tmux since."""
        renamed = (one for one in self.sessions.values() if one.tmux in (slug, self.prefix + slug))
        return self.sessions.get(slug) or next(renamed, None)

    def require(self, slug: str) -> Session:
        if session := self.find(slug):
            return session
        known = f"known: {', '.join(self.sessions)}" if self.sessions else "start one with `ccs new <path>`"
        raise CcsError(
            f"there is no session {slug} (`ccs restore` shows any that fell); {known}", "not-found"
        )

    def holder_of(self, session_id: str) -> Entry | None:
        return next((entry for entry in self.entries if session_id and entry.session_id == session_id), None)

    def own_session(self) -> Session | None:
        """The session that this process runs in, and would die with."""
        lineage, launch = set(processes.own_lineage()), os.environ.get(LAUNCH_VARIABLE)
        for session in self.sessions.values():
            if any(
                not pane.dead and (pane.pid in lineage or pane.launch == launch) for pane in session.panes
            ):
                return session
        return None


def observe(tmux: Tmux) -> Board:
    settings, at = tmux.settings, time.time()
    server, panes = tmux.listing()
    entries = registry.entries(settings.sessions_dir)
    in_pane = _nearest_entries(entries, {pane.pid for pane in panes if not pane.dead})
    sessions = {
        slug: _session(slug, own_panes, in_pane)
        for slug, own_panes in sorted(_panes_by_slug(panes, settings.prefix).items())
    }
    managed = {session.entry.pid for session in sessions.values() if session.entry}
    return Board(
        at=at,
        prefix=settings.prefix,
        server=server,
        sessions=sessions,
        entries=entries,
        unmanaged=[entry for entry in entries if entry.pid not in managed],
    )


def entry_under(entries: list[Entry], pid: int) -> Entry | None:
    return _nearest_entries(entries, {pid}).get(pid)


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


def _nearest_entries(entries: list[Entry], pids: set[int]) -> dict[int, Entry]:
    """For each pane's pid, the claude nearest to it: one further down is a tool's `claude -p`."""
    nearest = {entry.pid: (0, entry) for entry in entries if entry.pid in pids}
    for entry in entries:
        if entry.pid not in pids and pids:
            for depth, process in enumerate(processes.lineage(entry.process)):
                if process.pid in pids:
                    if process.pid not in nearest or depth < nearest[process.pid][0]:
                        nearest[process.pid] = (depth, entry)
                    break
    return {pid: entry for pid, (_, entry) in nearest.items()}


def _session(slug: str, panes: list[Pane], in_pane: dict[int, Entry]) -> Session:
    pane = max(panes, key=lambda pane: (bool(pane.launch), pane.pid in in_pane))
    entry = None if pane.dead else in_pane.get(pane.pid)
    if pane.slug and not pane.launch and not entry:
        pane = pane.replace(
            pid=0
        )  # claude's pane has gone, and the user's shell in this one is not for reuse
    ready = entry is not None and bool(entry.status or entry.unreadable)
    # tmux sometimes notices a death late, so ask the system too.
    starting = bool(pane.launch) and not ready and not pane.dead and processes.find(pane.pid) is not None
    return Session(slug=slug, pane=pane, panes=panes, entry=entry, starting=starting)
