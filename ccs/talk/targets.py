"""Who is being talked to: a session by its slug, or whatever runs in a pane."""

import os
import re
from dataclasses import dataclass

from ccs.core import digests
from ccs.core.errors import CcsError, UsageError
from ccs.core.ledger import Ledger
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.sessions import board, callers, records
from ccs.system import processes
from ccs.system.claude import registry, transcript
from ccs.system.claude.registry import Entry
from ccs.system.tmux import Pane, Tmux
from ccs.system.tmux_input import Keyboard
from ccs.talk import errors

PERSON = callers.PERSON_TAG
LOCK_PATIENCE = 120  # each sender holds the keyboard until its message is confirmed


@dataclass(frozen=True)
class Target:
    slug: str  # the pane's id, for what is not a session of ccs's
    tmux: Tmux
    pane: Pane | None  # None for a session that only the ledger remembers
    entry: Entry | None
    starting: bool = False
    is_claude: bool = True

    @property
    def alive(self) -> bool:
        return bool(self.entry or self.starting)

    @property
    def keyboard(self) -> Keyboard:
        if self.pane is None:
            raise errors.stopped(self.slug)
        return Keyboard(self.tmux, self.pane.id)

    def lock(self) -> Lock:
        """Held by whoever types into the pane."""
        place = f"{os.path.realpath(self.tmux.socket)} {self.keyboard.pane}"
        name = f"keyboard.{digests.digest(place, 16)}"
        return Lock(self.tmux.settings.state_dir, name, LOCK_PATIENCE)

    def refreshed(self) -> "Target":
        """With Claude's entry as it is now. Asks tmux nothing, so it is cheap enough to poll."""
        folder, entry = self.tmux.settings.sessions_dir, None
        if self.entry:
            entry = same_claude(self.tmux.settings, self.entry.pid, self.entry.process.start)
        elif self.starting and self.pane:
            entry = board.entry_under(registry.entries(folder), self.pane.pid)
        unready = self.starting and not (entry and entry.status)
        starting = bool(unready and self.pane and processes.find(self.pane.pid))
        return Target(self.slug, self.tmux, self.pane, entry, starting, self.is_claude)


def find(settings: Settings, ledger: Ledger, name: str, socket: str | None = None) -> Target:
    if name.startswith("%"):
        return _in_pane(settings, name, socket)
    if socket:
        raise UsageError(f"--socket goes with a pane id such as %7, and {name} is not one")
    tmux = Tmux(settings)
    seen = board.observe(tmux)
    if not seen.find(name) and records.load(ledger, name):
        return Target(name, tmux, None, None)
    session = seen.require(name)
    return Target(session.slug, tmux, session.pane, session.entry, session.starting)


def same_claude(settings: Settings, pid: int, start: str) -> Entry | None:
    entry = registry.entry(settings.sessions_dir, pid)
    return entry if entry and entry.process.start == start else None


def transcript_of(settings: Settings, entry: Entry) -> str | None:
    """None if nothing has been said yet."""
    return transcript.find(settings.projects_dir, entry.cwd, entry.session_id)


def is_caller(target: Target) -> bool:
    return bool(target.entry and target.entry.pid in processes.own_lineage())


def caller(settings: Settings) -> str:
    """The tag of whoever runs this command."""
    return callers.identify(settings).tag


def _in_pane(settings: Settings, pane_id: str, socket: str | None) -> Target:
    if not re.fullmatch(r"%[0-9]+", pane_id):
        raise UsageError(f"{pane_id} is not a pane id such as %7; `tmux list-panes -a` shows them")
    tmux = Tmux(settings)
    if socket:  # a path, as for `tmux -S`, or a name, as for `tmux -L`
        beside_ours = os.path.join(os.path.dirname(tmux.socket), socket)
        is_path = "/" in socket or (os.path.exists(socket) and not os.path.exists(beside_ours))
        tmux = Tmux(settings, os.path.abspath(os.path.expanduser(socket)) if is_path else beside_ours)
    pane = next((pane for pane in tmux.listing()[1] if pane.id == pane_id), None)
    if pane is None:
        raise CcsError(f"there is no pane {pane_id} on {tmux.socket}; see `tmux list-panes -a`", "not-found")
    # Claude gets the same care however it is addressed.
    entry = None if pane.dead else board.entry_under(registry.entries(settings.sessions_dir), pane.pid)
    if entry and entry.entrypoint.startswith("sdk"):  # another agent's `claude -p`
        entry = None
    if pane.launch:
        starting = not pane.dead and not (entry and entry.status)
        return Target(pane_id if socket else pane.slug or pane_id, tmux, pane, entry, starting)
    return Target(pane_id, tmux, pane, entry, is_claude=entry is not None)
