"""`ccs relay start`: every check first, then the relay's record and its first worker."""

import os
import re
import shutil
import time
from contextlib import closing

from ccs.core import output
from ccs.core.errors import CcsError, UsageError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.night.relay import preflight, records, runner, steps, wake, workers
from ccs.night.relay.decide import Step
from ccs.night.relay.records import Relay, Round
from ccs.sessions import board as boards
from ccs.sessions import claude_args, command_line, panes
from ccs.sessions import records as session_records
from ccs.sessions.board import Board
from ccs.sessions.catch_up import catch_up
from ccs.sessions.places import slugs, targets
from ccs.sessions.places.preparing import prepared
from ccs.sessions.places.repositories import Repositories
from ccs.system import environments, launcher
from ccs.system.claude import program
from ccs.system.environments import Environment
from ccs.system.tmux import Tmux

MAX_NAME = 60  # bytes
MAX_CHECK = 4000  # characters


def start(settings: Settings, target: str | None, wanted: Relay, kick: str, *, trusting: bool) -> list[str]:
    """Returns once the first worker is ready, with what may yet stop the night. Fills in id and path."""
    tmux = Tmux(settings)
    program.path(settings)
    _refuse_bad_input(wanted)
    location = targets.locate(settings, target, Repositories(settings))
    environment = _with_ccs_on_path(settings, environments.of_caller(settings))
    relay = wanted.replace(
        id=os.urandom(6).hex(),
        path=location.path,
        options=claude_args.checked(wanted.options).replace(environment=environment.without_secrets()),
        search_path=environment.variables["PATH"],
        started_at=time.time(),
    )
    first = Round(relay=relay.id, number=1, slug=f"{relay.name}-1", kick=kick, starts=1, tried_at=time.time())
    with closing(Ledger(settings.state_dir)) as ledger, runner.step_lock(settings, relay):
        board = boards.observe(tmux)
        catch_up(settings, ledger, board)
        _refuse_used_name(ledger, board, relay)
        relay = relay.replace(commander=relay.commander and _commander(settings, board, relay.commander))
        warnings = preflight.warnings(settings, ledger, board, relay)
        warnings += filter(None, [environments.revival_warning(settings, relay.options.environment)])
        with prepared(tmux, location, first.slug, command_line.new_session_id(), trusted=trusting):
            with ledger:
                _refuse_used_name(ledger, board, relay)
                records.prune(ledger, relay.started_at)
                event = ("relay-started", f"in {output.tilde(relay.path)}")
                steps.commit(settings, ledger, Step(relay=relay, round=first, event=event))
            warnings += _start_first(settings, ledger, relay, first, environment, trusting)
        warnings += preflight.of_worker(settings, ledger, relay, first)
        try:
            runner.keep_up(settings, relay)
        except CcsError as error:
            warnings.append(error.message)
    wake.relay(settings, relay)
    return warnings


def _with_ccs_on_path(settings: Settings, environment: Environment) -> Environment:
    """ccs may have been run by its path, but a worker calls it by name."""
    path = environment.variables.get("PATH", os.defpath)
    if not shutil.which("ccs", path=path):
        path += f":{os.path.dirname(launcher.ensure(settings))}"
    return environment.replace(variables={**environment.variables, "PATH": path})


def _start_first(
    settings: Settings, ledger: Ledger, relay: Relay, first: Round, environment: Environment, trusting: bool
) -> list[str]:
    """A first round that cannot start leaves no relay behind, so the command can be run again."""
    try:
        workers.start(
            settings, ledger, relay, first, environment.variables, trusting=trusting, is_prepared=True
        )
    except (CcsError, OSError) as error:
        if isinstance(error, panes.NotReady) and not error.exited:
            return [f"the relay waits for its first worker: {error.message}"]
        workers.close(settings, ledger, relay, first)
        with ledger:
            steps.commit(settings, ledger, Step(relay=relay.replace(state=records.STOPPED), round=first))
            records.forget(ledger, relay.id)
        raise
    return []


def _refuse_bad_input(relay: Relay) -> None:
    name = relay.name
    if not name or slugs.clean(name) != name or len(name.encode()) > MAX_NAME:
        raise UsageError(
            f"--name {name[:80]!r} cannot name a relay; use up to {MAX_NAME} letters, digits, `_` and `-`"
        )
    if len(relay.check_command) > MAX_CHECK:
        raise UsageError(f"--check is longer than {MAX_CHECK} characters; put it in a script")


def _refuse_used_name(ledger: Ledger, board: Board, relay: Relay) -> None:
    name = relay.name
    if (earlier := records.by_name(ledger).get(name)) and not earlier.settled:
        raise CcsError(
            f"the relay {name} is {'ending' if earlier.has_ended else earlier.state}; "
            f"choose another --name, or end it with `ccs relay stop {name}`",
            "name-in-use",
        )
    fallen = (slug for slug, saved in session_records.load_all(ledger).items() if not saved.closed)
    for slug in (*board.sessions, *fallen):
        if re.fullmatch(rf"{re.escape(name)}-[1-9][0-9]*", slug):
            raise CcsError(
                f"the session {slug} has the name that one of the rounds would get; "
                f"choose another --name, or close it with `ccs kill {slug}`",
                "name-in-use",
            )


def _commander(settings: Settings, board: Board, slug: str) -> str:
    session = board.find(slug)
    if session and session.alive:
        return session.slug
    how = "ccs hub up" if slug == settings.hub_slug else f"ccs new <path> --name {slug}"
    raise CcsError(f"the commander {slug} is not running; start it with `{how}`", "not-found")
