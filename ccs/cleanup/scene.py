"""What is running, and which folders are needed, at one moment."""

import os
import time
from collections.abc import Collection, Mapping
from functools import cached_property

from ccs.cleanup.decide import FolderUse, SessionFacts
from ccs.core.ledger import Ledger
from ccs.night.relay.records import needed_folders
from ccs.sessions import board
from ccs.sessions.board import Session
from ccs.sessions.catch_up import catch_up
from ccs.sessions.restore import candidates, unseen
from ccs.system import process_folders, process_trees
from ccs.system.claude import conversation
from ccs.system.tmux import Pane, Tmux

FRESH_FOR = 1  # seconds


class Scene:
    def __init__(self, tmux: Tmux, ledger: Ledger) -> None:
        self.tmux, self.ledger, self.settings = tmux, ledger, tmux.settings
        self._taken_at = time.monotonic()
        self._last_launch = _last_launch(ledger)
        self.board = board.observe(tmux)
        self.known = catch_up(self.settings, ledger, self.board)
        self._own = self.board.own_session()
        self._relays = _with_parents(needed_folders(self.settings, ledger))
        self._leaving: Collection[int] = ()

    def renewed(self) -> "Scene":
        """Looking again for each removal would be quadratic, so a fresh one that missed no launch stays."""
        is_fresh = time.monotonic() - self._taken_at < FRESH_FOR
        if is_fresh and _last_launch(self.ledger) == self._last_launch:
            return self
        return Scene(self.tmux, self.ledger)

    def suppose_ended(self, sessions: Collection[Session]) -> None:
        """For a report: their processes would no longer be in any folder."""
        roots = [session.pane.pid for session in sessions if session.pane.pid and not session.pane.dead]
        self._leaving = {process.pid for process in process_trees.family(roots)} if roots else ()

    def path_of(self, session: Session) -> str:
        saved = self.known.get(session.slug)
        return saved.path if saved and not session.entry else session.path

    def facts_of(self, session: Session) -> SessionFacts:
        entry = session.entry
        is_idle = entry and entry.status == "idle"
        return SessionFacts(
            status="starting" if session.starting else session.status,
            is_hub=session.slug == self.settings.hub_slug,
            closed_in_app=conversation.of_running(self.settings.projects_dir, entry).closed
            if entry and is_idle
            else "",
            is_own=session is self._own,
            attached=session.pane.attached,
            runs_something_else=any(_runs_something_else(session, pane) for pane in session.panes),
            relay=self._relays.get(self.path_of(session), ""),
        )

    def use_of(self, folder: str) -> FolderUse:
        return FolderUse(
            process=self._processes.get(folder, ""),
            candidate=self._candidates.get(folder, ""),
            relay=self._relays.get(folder, ""),
        )

    @cached_property
    def _processes(self) -> dict[str, str]:
        occupied = process_folders.occupied(self._leaving)
        # A session goes by its slug, and counts even where its process cannot be looked into.
        for session in self.board.sessions.values():
            if session.alive and session.pane.pid not in self._leaving:
                occupied[self.path_of(session)] = session.slug
        return _with_parents(occupied)

    @cached_property
    def _candidates(self) -> dict[str, str]:
        found = candidates.in_ledger(self.settings, self.known, self.board)
        found += unseen.find(self.settings, self.board, self.known)
        return _with_parents({saved.path: saved.slug for saved in found})


def _runs_something_else(session: Session, pane: Pane) -> bool:
    if pane.dead or (pane.id == session.pane.id and (session.alive or pane.launch)):
        return False
    return not process_trees.is_bare_shell(pane.pid)


def _with_parents(users: Mapping[str, str]) -> dict[str, str]:
    """Whoever needs a folder needs those around it too."""
    found = dict(users)
    for folder, user in users.items():
        while (folder := os.path.dirname(folder)) not in found:
            found[folder] = user
    return found


def _last_launch(ledger: Ledger) -> object:
    return ledger.run("SELECT total(started_at) AS sum FROM sessions WHERE launch != ''")[0]["sum"]
