"""Recording that sessions are closed, so that a closer which is killed half way leaves no false record.

The ledger has to say `closed` before the signal, or the death would raise an alert and a revival. Until the
session has ended, a file names the closer. If that process is gone, the record is only what it meant to do.
"""

import os
import time
from collections.abc import Sequence
from typing import Self

from ccs.core import files
from ccs.core.settings import Settings
from ccs.sessions.model import Snapshot
from ccs.store import events
from ccs.store import sessions as records
from ccs.store.ledger import Ledger
from ccs.store.sessions import SessionRecord
from ccs.system import processes

LOOK_TAKES = 60  # seconds; a file from further in the future only shows that the clock was set back


class Closing:
    """Records running sessions as closed while they are ended. The caller holds their slugs' locks."""

    def __init__(self, settings: Settings, ledger: Ledger, slugs: Sequence[str], how: str) -> None:
        self.ledger, self.slugs, self.how = ledger, slugs, how
        self.path = f"{_closings_folder(settings)}/{os.urandom(8).hex()}.json"
        self.records: list[SessionRecord] = []

    def __enter__(self) -> Self:
        if self.slugs:
            with self.ledger:
                self.records = [record for slug in self.slugs if (record := records.load(self.ledger, slug))]
                self._write(signalled=False)
                for record in self.records:
                    records.save(self.ledger, as_closed(record, self.how))
        return self

    def record_signal(self) -> None:
        """Record that the sessions have been signalled, so that their end counts as this closer's doing."""
        try:
            if self.records:
                self._write(signalled=True)
        except OSError:  # a full disk must not stop the ending half way
            pass

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            with self.ledger:
                for record in self.records:
                    events.add(self.ledger, record.slug, "closed", self.how, sessionId=record.session_id)
            files.remove(self.path)

    def _write(self, *, signalled: bool) -> None:
        closer = {"pid": os.getpid(), "closer": _identity(os.getpid())}
        lives = {record.slug: _life(record) for record in self.records}
        files.write_state(self.path, {**closer, "at": time.time(), "lives": lives, "signalled": signalled})


def as_closed(record: SessionRecord, how: str) -> SessionRecord:
    return record._replace(closed=how, ended_at=record.ended_at or time.time())


def abandoned_closings(settings: Settings, *, before: float) -> list[str]:
    """The files of closers that did not finish, except those begun just after this time."""
    found = []
    for name in files.names_in(_closings_folder(settings)):
        if name.endswith(".json"):
            closing = files.read_state(path := f"{_closings_folder(settings)}/{name}")
            is_newer = 0 <= closing.get("at", 0) - before < LOOK_TAKES
            if not is_newer and closing.get("closer") != _identity(closing.get("pid", 0)):
                found.append(path)
    return found


def finish_closing(ledger: Ledger, path: str, snapshot: Snapshot) -> list[SessionRecord]:
    """Finish an abandoned closing's records, and return those that are open again.

    A session stays closed only if it was signalled and has ended while its tmux server lives. Otherwise
    it was not the closer that ended it, or nobody can tell.
    """
    reopened, closing = [], files.read_state(path)
    for slug, life in closing.get("lives", {}).items():  # none if it has just finished
        record, session = records.load(ledger, slug), snapshot.in_tmux.get(slug)
        if not record or not record.closed or _life(record) != life:
            continue
        fell_with_server = record.server_id != snapshot.server_id and record.closed_for_good
        if (session and session.alive) or fell_with_server or not closing.get("signalled"):
            reopened.append(record._replace(closed="", ended_at=0, outlived=False))
            records.save(ledger, reopened[-1])
        else:
            events.add(ledger, slug, "closed", record.closed, sessionId=record.session_id)
    return reopened


def _closings_folder(settings: Settings) -> str:
    return f"{settings.state_dir}/closing"


def _life(record: SessionRecord) -> str:
    """Tells this start of the session from a later one, also if ccs did not launch it."""
    return record.launch or str(record.pid)


def _identity(pid: int) -> str:
    process = processes.find(pid)
    return f"{processes.boot_id()}/{process.start}" if process else ""
