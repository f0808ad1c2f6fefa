"""A private copy of the handoff and the kick that each round leaves, since the next round rewrites both."""

import os
import shutil
from contextlib import suppress

from ccs.core import files
from ccs.core.errors import CcsError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.night.relay import records, worker_files
from ccs.night.relay.records import Relay, Round

HANDOFF, KICK = "handoff.md", "kick.md"
_SOURCE = "source"  # holds the path of the worker's own handoff file


def folder(settings: Settings) -> str:
    return f"{settings.state_dir}/handoffs"


def path(settings: Settings, round: Round, kind: str) -> str:
    return f"{folder(settings)}/{round.relay}/{round.number}-{kind}"


def keep(settings: Settings, round: Round, kind: str, text: str) -> str:
    """Returns the copy's path."""
    files.make_folder(folder(settings))
    files.write_if_changed(copy := path(settings, round, kind), f"{text}\n".encode())
    return copy


def keep_handoff(settings: Settings, round: Round, source: str, text: str) -> str:
    """Returns the copy's path, and remembers the source for `refresh`."""
    copy = keep(settings, round, HANDOFF, text)
    files.write_if_changed(path(settings, round, _SOURCE), os.fsencode(source))
    return copy


def refresh(settings: Settings, relay: Relay, round: Round) -> None:
    """Take in what the worker added after it handed on. If its file has gone, the earlier copy stands."""
    if round.handoff and (source := files.read(path(settings, round, _SOURCE))):
        with suppress(CcsError):
            text = worker_files.read(relay.path, os.fsdecode(source), "handoff", worker_files.MAX_HANDOFF)
            keep(settings, round, HANDOFF, text)


def sweep(settings: Settings, ledger: Ledger) -> None:
    """Delete the copies of relays that are no longer on record."""
    for relay_id in {*files.names_in(folder(settings))} - {relay.id for relay in records.load_all(ledger)}:
        shutil.rmtree(f"{folder(settings)}/{relay_id}", ignore_errors=True)
