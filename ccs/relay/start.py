"""`ccs relay start`: every check first, then the relay's record and its first worker."""

import os
import re
import shutil
import time

from ccs.alerts import incidents
from ccs.claude import flags, permissions, program
from ccs.core import clock, text
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.relay import outbox, runner, schedule, workers
from ccs.relay.decide import Step
from ccs.runtime import environments, launcher
from ccs.service import status
from ccs.sessions import panes
from ccs.sessions.context import Context
from ccs.sessions.launch import prepared
from ccs.sessions.model import Snapshot
from ccs.sessions.places import slugs, targets
from ccs.sessions.places.repositories import Repositories
from ccs.store import relays
from ccs.store import sessions as records
from ccs.store.events import EventName
from ccs.store.ledger import Ledger
from ccs.store.relays import Relay, Round
from ccs.store.sessions import Environment, Options
from ccs.supervise.hub.rules import launch_options

MAX_NAME = 60  # bytes
MAX_CHECK = 4000  # characters
COMMANDS = {"inbox": "ccs inbox --hold 1", "reply": 'ccs reply 1 "yes"'}  # each with a call of it
KICK_TAKES = 5  # seconds from a worker's being ready until its transcript holds the kick


def start(context: Context, target: str | None, wanted: Relay, kick: str, *, trusted: bool) -> list[str]:
    """Returns once the first worker is ready, with what may yet stop the night. Fills in id and path."""
    settings, ledger = context.settings, context.ledger
    program.path(settings)
    _refuse_bad_input(wanted)
    location = targets.locate(settings, target, Repositories(settings))
    environment = _with_ccs_on_path(settings, environments.of_caller(settings))
    relay = wanted._replace(
        id=os.urandom(6).hex(),
        path=location.path,
        options=flags.checked_options(wanted.options)._replace(
            environment=environments.without_secrets(environment)
        ),
        search_path=environment.variables["PATH"],
        started_at=time.time(),
    )
    first = Round(relay=relay.id, number=1, slug=f"{relay.name}-1", kick=kick, starts=1, tried_at=time.time())
    with runner.step_lock(settings, relay):
        snapshot = context.snapshot()
        _refuse_used_name(ledger, snapshot, relay)
        relay = relay._replace(commander=relay.commander and _commander(settings, snapshot, relay.commander))
        warnings = _preflight(context, snapshot, relay)
        warnings += filter(None, [environments.revival_warning(settings, relay.options.environment)])
        with prepared(context, location, first.slug, flags.new_session_id(), trusted=trusted):
            with ledger:
                _refuse_used_name(ledger, snapshot, relay)
                relays.prune(ledger)
                event: tuple[EventName, str] = ("relay-started", f"in {text.tilde(relay.path)}")
                outbox.commit(context, Step(relay=relay, round=first, event=event))
            warnings += _start_first(context, relay, first, environment, trusted)
        warnings += _worker_warnings(context, relay, first)
        try:
            runner.hold_machine(settings, relay)
        except CcsError as error:
            warnings.append(error.message)
    schedule.run_relay(settings, relay)
    return warnings


def _with_ccs_on_path(settings: Settings, environment: Environment) -> Environment:
    """ccs may have been run by its path, but a worker calls it by name."""
    path = environment.variables.get("PATH", os.defpath)
    if not shutil.which("ccs", path=path):
        path += f":{os.path.dirname(launcher.ensure(settings))}"
    return environment._replace(variables={**environment.variables, "PATH": path})


def _start_first(
    context: Context, relay: Relay, first: Round, environment: Environment, trusted: bool
) -> list[str]:
    """A first round that cannot start leaves no relay behind, so the command can be run again."""
    try:
        workers.start(context, relay, first, environment.variables, trusted=trusted, is_prepared=True)
    except (CcsError, OSError) as error:
        if isinstance(error, panes.NotReady) and not error.exited:
            return [f"the relay waits for its first worker: {error.message}"]
        workers.close(context, relay, first)
        with context.ledger:
            outbox.commit(context, Step(relay=relay._replace(state=relays.STOPPED), round=first))
            relays.forget(context.ledger, relay.id)
        raise
    return []


def _refuse_bad_input(relay: Relay) -> None:
    name = relay.name
    if not name or slugs.clean(name) != name or len(name.encode()) > MAX_NAME:
        raise UsageError(
            f"--name {name[:80]!r} cannot name a relay", f"use up to {MAX_NAME} letters, digits, `_` and `-`"
        )
    if len(relay.check_command) > MAX_CHECK:
        raise UsageError(f"--check is longer than {MAX_CHECK} characters", "put it in a script")


def _refuse_used_name(ledger: Ledger, snapshot: Snapshot, relay: Relay) -> None:
    name = relay.name
    if (earlier := relays.by_name(ledger).get(name)) and not earlier.settled:
        raise CcsError(
            f"the relay {name} is {('ending' if earlier.has_ended else earlier.state)}",
            f"choose another --name, or end it with `ccs relay stop {name}`",
            code="name-in-use",
        )
    fallen = (slug for slug, record in records.load_all(ledger).items() if not record.closed)
    for slug in (*snapshot.in_tmux, *fallen):
        if re.fullmatch(rf"{re.escape(name)}-[1-9][0-9]*", slug):
            raise CcsError(
                f"the session {slug} has the name that one of the rounds would get",
                f"choose another --name, or close it with `ccs kill {slug}`",
                code="name-in-use",
            )


def _commander(settings: Settings, snapshot: Snapshot, slug: str) -> str:
    session = snapshot.find(slug)
    if session and session.alive:
        return session.slug
    how = "ccs hub up" if slug == settings.hub_slug else f"ccs new <path> --name {slug}"
    raise CcsError(f"the commander {slug} is not running", f"start it with `{how}`", code="not-found")


def _preflight(context: Context, snapshot: Snapshot, relay: Relay) -> list[str]:
    settings = context.settings
    found = [
        _service_warning(settings),
        relay.commander and _commander_warning(context, snapshot, relay.commander),
        program.login_only_in_environment(settings),
    ]
    if settings.continue_after_limit == "off":
        found.append(
            "after a usage limit nothing will go on; run `ccs config set CCS_CONTINUE_AFTER_LIMIT unattended`"
        )
    if not incidents.are_set_up(settings):
        found.append("no alert will reach you; run `ccs config set CCS_NOTIFY <url>`")
    return [*filter(None, found)]


def _worker_warnings(context: Context, relay: Relay, round: Round) -> list[str]:
    """By the mode that its transcript shows: Claude's default varies, and `auto` is not open to everyone."""
    settings = context.settings
    _, entry = workers.look(context, relay, round)
    if entry:
        clock.wait_for(lambda: workers.transcript_of(settings, relay, entry.session_id), KICK_TAKES, 0.05)
        mode = permissions.mode_of(settings, entry)
    else:
        mode = relay.options.permission_mode or permissions.configured_mode(settings, relay.path)
    warning = (
        f"in the permission mode {mode}, a worker stops at a prompt for whatever no allow rule covers; "
        "add rules, or use --permission-mode auto"
    )
    return [warning] if mode in permissions.ASKING_MODES else []


def _service_warning(settings: Settings) -> str:
    try:
        problem = status.why_not_ticking(settings)
    except CcsError as error:
        problem = error.message
    return (
        problem
        and f"the service is not ticking, so the relay would not survive a crash or a reboot: {problem}"
    )


def _commander_warning(context: Context, snapshot: Snapshot, slug: str) -> str:
    settings = context.settings
    session, record = snapshot.in_tmux[slug], records.load(context.ledger, slug)
    options = launch_options() if slug == settings.hub_slug else record and record.options
    rules = permissions.file_rules(settings, session.path) + flags.launch_rules(options or Options())
    mode = permissions.mode_of(settings, session.entry) if session.entry else ""
    missing = [name for name, call in COMMANDS.items() if not permissions.may_run(call, mode, rules)]
    if not missing:
        return ""
    return (
        f"the commander {slug} may not run {' and '.join(f'`ccs {name}`' for name in missing)} unasked; "
        f"allow {' and '.join(f'Bash(ccs {name}:*)' for name in missing)} in its Claude settings"
    )
