"""Recording that sessions are closed, so that a closer which is killed half way leaves no false record.

The ledger has to say `closed` before the signal, or the death would raise an alert and a revival. Until the
session has ended, a file names the closer. If that process is gone, the record is only what it meant to do.
"""

from __future__ import annotations

import os
import time

from ccs.core import files
from ccs.sessions import records
from ccs.system import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ccs.core.ledger import Ledger
    from ccs.core.settings import Settings
    from ccs.sessions.board import Board
    from ccs.sessions.records import Saved

LOOK_TAKES = 60  # seconds; a file from further in the future only shows that the clock was set back


class Closing:
    """Around the ending of running sessions. The caller holds their slugs' locks."""

    def __init__(self, settings: Settings, ledger: Ledger, slugs: Sequence[str], how: str) -> None:
        self.ledger, self.slugs, self.how = ledger, slugs, how
        self.path = f"{_folder(settings)}/{os.urandom(8).hex()}.json"
        self.saved: list[Saved] = []

    def __enter__(self) -> Closing:
        if self.slugs:
            with self.ledger:
                self.saved = [saved for slug in self.slugs if (saved := records.load(self.ledger, slug))]
                self._write(signalled=False)
                for saved in self.saved:
                    records.store(self.ledger, as_closed(saved, self.how))
        return self

    def note_signal(self) -> None:
        """From now on, their end is this closer's doing."""
        try:
            if self.saved:
                self._write(signalled=True)
        except OSError:  # a full disk must not stop the ending half way
            pass

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            with self.ledger:
                for saved in self.saved:
                    self.ledger.event(saved.slug, "closed", self.how, sessionId=saved.session_id)
            files.remove(self.path)

    def _write(self, *, signalled: bool) -> None:
        closer = {"pid": os.getpid(), "closer": _identity(os.getpid())}
        lives = {saved.slug: _life(saved) for saved in self.saved}
        files.write_state(self.path, {**closer, "at": time.time(), "lives": lives, "signalled": signalled})


def as_closed(saved: Saved, how: str) -> Saved:
    return saved.replace(closed=how, ended_at=saved.ended_at or time.time())


def abandoned(settings: Settings, *, before: float) -> list[str]:
    """The files of closers that did not finish, except those begun just after this time."""
    found = []
    for name in files.names_in(_folder(settings)):
        if name.endswith(".json"):
            closing = files.read_state(path := f"{_folder(settings)}/{name}")
            is_newer = 0 <= closing.get("at", 0) - before < LOOK_TAKES
            if not is_newer and closing.get("closer") != _identity(closing.get("pid", 0)):
                found.append(path)
    return found


def settle(ledger: Ledger, path: str, board: Board, epoch: str) -> list[Saved]:
    """Finish an abandoned closing's records, and return those that are open again.

    A session stays closed only if it was signalled and has ended while its tmux server lives. Otherwise
    it was not the closer that ended it, or nobody can tell.
    """
    reopened, closing = [], files.read_state(path)
    for slug, life in closing.get("lives", {}).items():  # none if it has just finished
        saved, session = records.load(ledger, slug), board.sessions.get(slug)
        if not saved or not saved.closed or _life(saved) != life:
            continue
        fell_with_server = saved.epoch != epoch and saved.closed_for_good
        if (session and session.alive) or fell_with_server or not closing.get("signalled"):
            reopened.append(saved.replace(closed="", ended_at=0, outlived=False))
            records.store(ledger, reopened[-1])
        else:
            ledger.event(slug, "closed", saved.closed, sessionId=saved.session_id)
    return reopened


def _folder(settings: Settings) -> str:
    return f"{settings.state_dir}/closing"


def _life(saved: Saved) -> str:
    """Tells this start of the session from a later one, also if ccs did not launch it."""
    return saved.launch or str(saved.pid)


def _identity(pid: int) -> str:
    process = processes.find(pid)
    return f"{processes.boot_id()}/{process.start}" if process else ""
