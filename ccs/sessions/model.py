"""The one model of a session, which every view, alert and relay reads."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ccs.claude.registry import Entry
from ccs.claude.transcript import OVERFLOW_ERROR
from ccs.core.errors import CcsError
from ccs.store.sessions import SessionRecord, StatusRecord
from ccs.system import processes
from ccs.system.tmux_panes import Pane

State = Literal[
    "starting", "working", "idle", "needs-input", "needs-login", "limited", "failed", "stalled", "stopped"
]
# Who brings a session back when it dies. Each but the person has a restart policy.
Owner = Literal["person", "keep-alive", "relay", "hub"]

DIED = "died"  # the reason of a session that stopped unasked
IN_BACKGROUND = "background command"  # the reason of one that is working although its turn is over


class SessionState(NamedTuple):
    name: State
    since: float
    reason: str = ""
    resets_at: float = 0  # of a usage limit, if Claude stated it

    @property
    def needs_person(self) -> bool:
        """Whether it has stopped working unasked."""
        return self.name in ("needs-input", "needs-login", "failed", "stalled") or self.reason == DIED

    @property
    def is_busy(self) -> bool:
        return self.name in ("working", "stalled")


class TmuxSession(NamedTuple):
    """What tmux and Claude's registry show of a managed session, whether or not claude still runs in it."""

    slug: str
    pane: Pane  # the one that claude is or was in
    panes: list[Pane]
    entry: Entry | None
    starting_since: float = 0  # set if ccs started claude here and it lives, but is not ready

    @property
    def starting(self) -> bool:
        return bool(self.starting_since)

    @property
    def tmux(self) -> str:
        return self.pane.session_name

    @property
    def alive(self) -> bool:
        return self.entry is not None or self.starting

    @property
    def claude_status(self) -> str:
        """Claude's own word, to show and never to judge by."""
        return (self.entry.status or "running") if self.entry else "stopped"

    @property
    def path(self) -> str:
        """Where it seems to be. The ledger knows better for a session that has stopped."""
        return self.entry.cwd if self.entry and self.entry.cwd else self.pane.session_path


class Session(NamedTuple):
    """A session that is in tmux, in the ledger or in both."""

    slug: str
    owner: Owner
    state: SessionState
    record: SessionRecord | None
    in_tmux: TmuxSession | None
    status: StatusRecord  # up to date with the transcript
    stored_status: StatusRecord
    in_flux: bool = False  # a hook has told of something that Claude's files do not show yet

    @property
    def entry(self) -> Entry | None:
        return self.in_tmux.entry if self.in_tmux else None

    @property
    def alive(self) -> bool:
        return bool(self.in_tmux and self.in_tmux.alive)

    @property
    def attached(self) -> bool:
        return bool(self.in_tmux and self.in_tmux.pane.attached)

    @property
    def has_died(self) -> bool:
        """Whether its claude has ended without anyone asking for that."""
        return bool(self.record and self.record.ended_at and not self.record.closed and not self.alive)

    @property
    def overflowed(self) -> bool:
        """Whether its conversation is too long to go on."""
        return self.state.name == "failed" and self.status.error == OVERFLOW_ERROR

    @property
    def path(self) -> str:
        if self.entry and self.entry.cwd:
            return self.entry.cwd
        return self.record.path if self.record else self.in_tmux.path if self.in_tmux else ""

    @property
    def session_id(self) -> str:
        return (self.entry and self.entry.session_id) or (self.record.session_id if self.record else "")


class Snapshot(NamedTuple):
    """Every session at one moment."""

    at: float  # taken before looking, so whatever changed later than this may be missing
    prefix: str
    server_id: str  # names one life of one tmux server, whose sessions fall together; empty if none runs
    in_tmux: Mapping[str, TmuxSession]  # in the order of their slugs
    entries: Sequence[Entry]  # every running claude of this user
    records: Mapping[str, SessionRecord] = {}
    sessions: Mapping[str, Session] = {}
    warnings: Sequence[str] = ()

    @property
    def unmanaged(self) -> list[Entry]:
        managed = {session.entry.pid for session in self.in_tmux.values() if session.entry}
        return [entry for entry in self.entries if entry.pid not in managed]

    def is_alive(self, slug: str) -> bool:
        return slug in self.in_tmux and self.in_tmux[slug].alive

    def find(self, slug: str) -> TmuxSession | None:
        """A session by its slug, or by the name that it has been given in tmux since."""
        renamed = (one for one in self.in_tmux.values() if one.tmux in (slug, self.prefix + slug))
        return self.in_tmux.get(slug) or next(renamed, None)

    def require(self, slug: str) -> TmuxSession:
        if session := self.find(slug):
            return session
        known = f"known: {', '.join(self.in_tmux)}" if self.in_tmux else "start one with `ccs new <path>`"
        problem = f"there is no session {slug} (`ccs restore` shows any that fell)"
        raise CcsError(problem, known, code="not-found")

    def holder_of(self, session_id: str) -> Entry | None:
        return next((entry for entry in self.entries if session_id and entry.session_id == session_id), None)

    def own_session(self) -> TmuxSession | None:
        """The session that this process runs in, and would die with."""
        lineage, launch = set(processes.own_lineage()), os.environ.get(processes.LAUNCH_VARIABLE)
        for session in self.in_tmux.values():
            if any(
                not pane.dead and (pane.pid in lineage or pane.launch == launch) for pane in session.panes
            ):
                return session
        return None
