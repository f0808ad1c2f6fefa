"""`ccs relay next` and `ccs relay done`: a worker's word that its round is finished."""

import os
import time
from contextlib import closing

from ccs.core.errors import CcsError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.night.relay import copies, decide, records, steps, texts, wake, worker_files
from ccs.night.relay.records import Relay, Round
from ccs.sessions import board as boards
from ccs.sessions import records as session_records
from ccs.system.tmux import Tmux


def relay_of_worker(ledger: Ledger, slug: str) -> tuple[Relay, Round] | None:
    """The relay that this session is or was a worker of, and that relay's newest round."""
    found, saved = records.load(ledger, records.relay_of(ledger, slug)), session_records.load(ledger, slug)
    return found if found and saved and texts.mark(found[0]) in saved.options.note else None


def hand_on(settings: Settings, kick_file: str | None, handoff_file: str | None) -> tuple[Relay, Round]:
    """Without a kick, the job is done. The kick is copied now, and the handoff again when the turn ends."""
    slug = session.slug if (session := boards.observe(Tmux(settings)).own_session()) else ""
    with closing(Ledger(settings.state_dir)) as ledger:
        folder = _own_round(ledger, slug)[0].path
        kick = note = handoff = ""
        if kick_file is not None:
            kick = worker_files.read(folder, kick_file, "kick", worker_files.MAX_KICK)
        if handoff_file is not None:
            note = worker_files.read(folder, handoff_file, "handoff", worker_files.MAX_HANDOFF)
            if problem := kick and worker_files.difference(kick, note):
                raise CcsError(
                    f"the kick in {kick_file} does not stand in {handoff_file} to the letter: {problem}\n"
                    "Make them agree, and run the command again.",
                    "kick-differs",
                )
        with ledger:
            relay, round = _own_round(ledger, slug)
            if kick:
                copies.keep(settings, round, copies.KICK, kick)
            if handoff_file is not None:
                handoff = copies.keep_handoff(settings, round, os.path.realpath(handoff_file), note)
            step = decide.handed_on(relay, round, "next" if kick else "done", kick, handoff, time.time())
            steps.commit(settings, ledger, step)
    wake.relay(settings, step.relay)  # so that it is ready when the turn ends, with or without hooks
    return step.relay, step.round


def _own_round(ledger: Ledger, slug: str) -> tuple[Relay, Round]:
    if not (found := relay_of_worker(ledger, slug)):
        raise CcsError("only a relay's worker can hand on; see `ccs relay status`", "not-a-worker")
    relay, round = found
    if round.slug != slug or round.phase in (records.CLOSING, records.OVER):
        raise CcsError(f"the round of {slug} is over; see `ccs relay status {relay.name}`", "not-a-worker")
    if relay.has_ended:
        raise CcsError(f"the relay {relay.name} has been stopped; end your turn", "relay-stopped")
    return found
