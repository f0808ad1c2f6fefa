"""Who is being talked to, and the ways that talking to them fails."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from ccs.claude import registry, transcript
from ccs.claude.registry import Entry
from ccs.core import text
from ccs.core.errors import CcsError, UsageError
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.sessions import callers
from ccs.sessions.context import Context
from ccs.store import sessions as records
from ccs.store.messages import Message
from ccs.system import processes
from ccs.system.tmux import Tmux
from ccs.system.tmux_input import Keyboard
from ccs.system.tmux_panes import Pane

EXITS = {"timeout": 20, "needs-input": 21, "stopped": 22, "cut-off": 22, "turn-failed": 23, "unconfirmed": 24}
PERSON = callers.PERSON_TAG
LOCK_TIMEOUT = 120  # each sender holds the keyboard until its message is confirmed


class TalkError(CcsError):
    """A failure to talk. `details` tells a script how far it got: above all, whether it was delivered."""

    def __init__(
        self, code: str, cause: str, remedy: str = "", *, details: Mapping[str, object] = {}
    ) -> None:
        super().__init__(cause, remedy, code=code, exit=EXITS[code])
        self.details = details


def has_stopped(slug: str) -> TalkError:
    remedy = "" if slug.startswith("%") else f"bring it back with `ccs restore {slug} --yes`"
    return TalkError("stopped", f"{slug} has stopped", remedy)


def was_cut_off(slug: str) -> TalkError:
    back = "" if slug.startswith("%") else f" (if it has stopped, after `ccs restore {slug} --yes`)"
    problem = f"{slug}'s turn was cut off: its claude ended first"
    return TalkError("cut-off", problem, f"to have it go on, use `ccs send`{back}")


def is_at_dialog(slug: str, waiting_for: str) -> TalkError:
    return TalkError(
        "needs-input",
        f"{slug} needs an answer ({waiting_for or 'a dialog'})",
        f"see `ccs peek {slug}`, then `ccs answer`",
    )


def is_unconfirmed(message: Message, why: str) -> TalkError:
    advice = f"ccs will not send it again; look with `ccs peek {message.slug}`"
    problem = f"message {message.id} was pasted into {message.slug}, but {why}"
    return TalkError("unconfirmed", f"{problem}. {advice}", details=message.summary())


class Target(NamedTuple):
    context: Context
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
            raise has_stopped(self.slug)
        return Keyboard(self.tmux, self.pane.id)

    def lock(self) -> Lock:
        """The lock that whoever types into the pane holds."""
        place = f"{os.path.realpath(self.tmux.socket)} {self.keyboard.pane}"
        name = f"keyboard.{text.digest(place, 16)}"
        return Lock(self.context.settings.state_dir, name, LOCK_TIMEOUT)

    def refreshed(self) -> "Target":
        """This target with Claude's entry as it is now. It asks tmux nothing, so it is cheap to poll."""
        folder, entry = self.context.settings.sessions_dir, None
        if self.entry:
            entry = same_claude(self.context.settings, self.entry.pid, self.entry.process.start)
        elif self.starting and self.pane:
            entry = registry.entry_under(registry.entries(folder), self.pane.pid)
        unready = self.starting and not (entry and entry.ready)
        starting = bool(unready and self.pane and processes.find(self.pane.pid))
        return self._replace(entry=entry, starting=starting)


def find(context: Context, name: str, socket: str | None = None) -> Target:
    tmux = context.tmux
    if name.startswith("%"):
        return _in_pane(context, name, socket)
    if socket:
        raise UsageError(f"--socket goes with a pane id such as %7, and {name} is not one")
    seen = context.view()
    if not seen.find(name) and records.load(context.ledger, name):
        return Target(context, name, tmux, None, None)
    session = seen.require(name)
    return Target(context, session.slug, tmux, session.pane, session.entry, session.starting)


def same_claude(settings: Settings, pid: int, start: str) -> Entry | None:
    entry = registry.entry(settings.sessions_dir, pid)
    return entry if entry and entry.process.start == start else None


def transcript_of(settings: Settings, entry: Entry) -> str | None:
    """The path of the session's transcript, or None if nothing has been said yet."""
    return transcript.find(settings.projects_dir, entry.cwd, entry.session_id)


def is_caller(target: Target) -> bool:
    return bool(target.entry and target.entry.pid in processes.own_lineage())


def _in_pane(context: Context, pane_id: str, socket: str | None) -> Target:
    tmux = context.tmux
    if not re.fullmatch(r"%[0-9]+", pane_id):
        raise UsageError(f"{pane_id} is not a pane id such as %7", "`tmux list-panes -a` shows them")
    if socket:  # a path, as for `tmux -S`, or a name, as for `tmux -L`
        beside_ours = os.path.join(os.path.dirname(tmux.socket), socket)
        is_path = "/" in socket or (os.path.exists(socket) and not os.path.exists(beside_ours))
        tmux = Tmux(context.settings, os.path.abspath(os.path.expanduser(socket)) if is_path else beside_ours)
    pane = next((pane for pane in tmux.listing()[1] if pane.id == pane_id), None)
    if pane is None:
        raise CcsError(
            f"there is no pane {pane_id} on {tmux.socket}", "see `tmux list-panes -a`", code="not-found"
        )
    # Claude gets the same care however it is addressed.
    entry = (
        None if pane.dead else registry.entry_under(registry.entries(context.settings.sessions_dir), pane.pid)
    )
    if entry and entry.is_headless:  # another agent's `claude -p`
        entry = None
    if pane.launch:
        starting = not pane.dead and not (entry and entry.ready)
        return Target(context, pane_id if socket else pane.slug or pane_id, tmux, pane, entry, starting)
    return Target(context, pane_id, tmux, pane, entry, is_claude=entry is not None)
