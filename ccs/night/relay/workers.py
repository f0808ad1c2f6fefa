"""Starting and closing a round's session. Each looks again under the slug's lock, as a restore does."""

import signal
from collections.abc import Mapping

from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.night.relay import sighting, texts
from ccs.night.relay.records import Relay, Round
from ccs.sessions import board as boards
from ccs.sessions import command_line, ending, kill, launch
from ccs.sessions.catch_up import catch_up
from ccs.sessions.records import Saved
from ccs.sessions.restore import resume
from ccs.system import environments, process_trees
from ccs.system.environments import Environment
from ccs.system.tmux import Tmux


def start(
    settings: Settings,
    ledger: Ledger,
    relay: Relay,
    round: Round,
    inherited: Mapping[str, str],
    *,
    trusting: bool = False,
    is_prepared: bool = False,
) -> None:
    """With the kick if no conversation holds it, and otherwise by resuming that conversation.

    `inherited` are the variables of the worker before it, or of `relay start`.
    """
    tmux = Tmux(settings)
    with launch.slug_lock(settings, round.slug):
        board = boards.observe(tmux)
        saved = catch_up(settings, ledger, board).get(round.slug)
        if (session := board.sessions.get(round.slug)) and session.alive:
            return
        note = texts.note(relay, round)
        if saved and sighting.is_worker(relay, saved):
            note += f"\n\n{texts.BEGUN_BEFORE}"
            end_marked(saved.launch)  # only then is its transcript final
            board = boards.observe(tmux)
        else:
            saved = _record(relay, round, note).replace(session_id=round.session_id, prompted=True)
        if round.session_id or sighting.transcript_of(settings, relay, saved.session_id):
            resume.resume_locked(tmux, ledger, board, saved, own_variables=inherited)
            return
        request = launch.Request(
            wanted=_record(relay, round, note),
            environment=environment_of(settings, relay, inherited),
            prompt=round.kick,
            trusting=trusting,
            is_prepared=is_prepared,
            stopped=board.sessions.get(round.slug),
        )
        launch.start(tmux, ledger, request)


def close(settings: Settings, ledger: Ledger, relay: Relay, round: Round) -> None:
    tmux = Tmux(settings)
    with launch.slug_lock(settings, round.slug):
        board = boards.observe(tmux)
        saved = catch_up(settings, ledger, board).get(round.slug)
        if not (saved and sighting.is_worker(relay, saved)):
            return
        if session := board.sessions.get(round.slug):
            kill.close(tmux, ledger, session, sighting.CLOSED_BY_RELAY)
        else:
            end_marked(saved.launch)
            kill.record_closed(ledger, round.slug, sighting.CLOSED_BY_RELAY)


def environment_of(settings: Settings, relay: Relay, inherited: Mapping[str, str]) -> Environment:
    """For its workers and its check."""
    environment = environments.revived(settings, relay.options.environment, inherited)
    variables = {**environment.variables, "PATH": relay.search_path}
    return environment.replace(variables=variables)


def end_marked(mark: str) -> None:
    """End what carries this launch's mark: the tools of a killed claude, or a claude that outlived tmux."""
    left = process_trees.family([], mark) if mark else []
    process_trees.send(left, signal.SIGTERM)
    process_trees.finish_off(left, ending.CHILD_GRACE)


def _record(relay: Relay, round: Round, note: str) -> Saved:
    return Saved(
        slug=round.slug,
        path=relay.path,
        session_id=command_line.new_session_id(),
        options=relay.options.replace(note=note, allow=texts.ALLOWED, deny=texts.DENIED),
        labels={"relay": relay.name, **relay.labels},
        named=True,
    )
