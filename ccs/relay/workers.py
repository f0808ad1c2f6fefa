"""A round's session: looking at it, starting and closing it, and checking its work."""

import time
from collections.abc import Callable, Mapping

from ccs.claude import conversation, flags, program, transcript
from ccs.claude.registry import Entry
from ccs.core import clock, text
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.core.text import without_styles
from ccs.relay import texts
from ccs.relay.decide import Seen
from ccs.runtime import environments
from ccs.sessions import ending, kill, launch, resume
from ccs.sessions.callers import CHECK_MARK
from ccs.sessions.context import Context
from ccs.sessions.model import IN_BACKGROUND, Session
from ccs.sessions.snapshot import record_states
from ccs.store import questions as question_store
from ccs.store import relays
from ccs.store.relays import CheckRun, Relay, Round
from ccs.store.sessions import RESTARTING, Environment, SessionRecord
from ccs.supervise import nudges
from ccs.system import processes, programs
from ccs.system.processes import LAUNCH_VARIABLE

CLOSED_BY_RELAY = "relay"
TAIL_BYTES, TAIL_LINES = 6000, 80


def look(context: Context, relay: Relay, round: Round) -> tuple[Seen, Entry | None]:
    """What is seen of the round's worker, and its registry entry, which is cheap to watch for a change."""
    settings, ledger = context.settings, context.ledger
    snapshot = context.snapshot()
    record_states(ledger, snapshot)
    session = snapshot.sessions.get(round.slug)
    record = session.record if session else None
    if not (session and record and record.options.relay == relay.id):
        taken = bool((session and session.alive) or (record and not record.closed))
        conversation_id = round.session_id if transcript_of(settings, relay, round.session_id) else ""
        since = max(relay.started_at, *(one.ended_at for one in relays.rounds(ledger, relay.id)))
        return Seen(
            "stopped", since, launched_at=0, taken=taken, conversation=conversation_id, cleared_away=True
        ), None
    entry, state = session.entry, session.state
    # After `/clear` the newer conversation may have no transcript yet.
    files = {key: transcript_of(settings, relay, key) for key in (round.session_id, record.session_id)}
    open_question = question_store.has_open_question(ledger, relay.id, round.slug)
    mail = question_store.pending(ledger, relay.id)  # second, so an answer in between is in one or the other
    in_background = state.reason == IN_BACKGROUND
    seen = Seen(
        state=state.name,
        since=state.since,
        in_flux=session.in_flux or (session.alive and state.name == "stopped"),
        in_background=in_background,
        waited_out=snapshot.at - state.since >= settings.stall_after,
        overflowed=session.overflowed,
        blocked=_is_blocked(settings, session, snapshot.at),
        closed=record.closed not in ("", RESTARTING, CLOSED_BY_RELAY),
        by_reboot=record.ran_before(processes.boot_id()),
        changed_at=0 if session.alive else program.changed_at(settings),
        launch=record.launch,
        launched_at=record.started_at,
        conversation=next((key for key, file in files.items() if file), ""),
        prompted_at=_prompted_at(entry, files[record.session_id]) if entry else 0,
        attached=session.attached,
        cleared_away=session.in_tmux is None and record.closed_for_good,
        open_question=open_question,
        mail_since=mail[0].written_at if mail else 0,
    )
    return seen, entry


def transcript_of(settings: Settings, relay: Relay, session_id: str) -> str | None:
    """The path of the conversation's transcript, if that holds a message."""
    file = transcript.find(settings.projects_dir, relay.path, session_id) if session_id else None
    return file if file and conversation.can_resume(file) else None


def _is_blocked(settings: Settings, session: Session, now: float) -> bool:
    """Whether a person must act first, or the watchdog, which nudges once after a reset or a new login."""
    state, policy = session.state, settings.continue_after_limit
    if state.name in ("needs-input", "needs-login") or (session.entry and session.entry.unreadable):
        return True
    return bool(
        (state.resets_at and policy == "off") or nudges.next_one([session], policy, [session.slug], now)
    )


def _prompted_at(entry: Entry, file: str | None) -> float:
    if entry.prompted_at or not file:
        return entry.prompted_at
    requested_at = conversation.summarize(file).requested_at  # older versions leave it out of the registry
    return requested_at if requested_at >= entry.started_at else 0


def start(
    context: Context,
    relay: Relay,
    round: Round,
    inherited: Mapping[str, str],
    *,
    trusted: bool = False,
    is_prepared: bool = False,
) -> None:
    """Start the round's worker with its kick, or resume the conversation that already holds the kick.

    `inherited` are the variables of the worker before it, or of `relay start`.
    """
    settings = context.settings
    with launch.slug_lock(settings, round.slug):
        snapshot = context.snapshot()
        record = snapshot.records.get(round.slug)
        if snapshot.is_alive(round.slug):
            return
        if round.starts > 1:  # so that a broken claude is not taken for the worker's fault
            program.require_working(settings, relay.search_path)
        note = texts.note(relay, round)
        if record and record.options.relay == relay.id:
            note += f"\n\n{texts.BEGUN_BEFORE}"
            ending.end_marked(record.launch)  # only then is its transcript final
            snapshot = context.snapshot()
        else:
            record = _record(relay, round, note)._replace(session_id=round.session_id, prompted=True)
        if round.session_id or transcript_of(settings, relay, record.session_id):
            resume.resume_locked(context, snapshot, record, own_variables=inherited)
            return
        request = launch.Request(
            wanted=_record(relay, round, note),
            environment=environment_of(settings, relay, inherited),
            prompt=round.kick,
            trusted=trusted,
            is_prepared=is_prepared,
            stopped=snapshot.in_tmux.get(round.slug),
        )
        launch.start(context, request)


def close(context: Context, relay: Relay, round: Round) -> None:
    with launch.slug_lock(context.settings, round.slug):
        snapshot = context.snapshot()
        record = snapshot.records.get(round.slug)
        if not (record and record.options.relay == relay.id):
            return
        if session := snapshot.in_tmux.get(round.slug):
            kill.close(context, snapshot, session, CLOSED_BY_RELAY)
        else:
            ending.end_marked(record.launch)
            kill.record_closed(context.ledger, round.slug, CLOSED_BY_RELAY)


def environment_of(settings: Settings, relay: Relay, inherited: Mapping[str, str]) -> Environment:
    """The environment for the relay's workers and its check."""
    environment = environments.revived(settings, relay.options.environment, inherited)
    variables = {**environment.variables, "PATH": relay.search_path}
    return environment._replace(variables=variables)


def _record(relay: Relay, round: Round, note: str) -> SessionRecord:
    return SessionRecord(
        slug=round.slug,
        path=relay.path,
        session_id=flags.new_session_id(),
        options=relay.options._replace(relay=relay.id, note=note, allow=texts.ALLOWED, deny=texts.DENIED),
        labels={"relay": relay.name, **relay.labels},
        named=True,
    )


def run_check(
    relay: Relay, round: Round, environment: Environment, is_wanted: Callable[[], bool]
) -> tuple[CheckRun, str]:
    """The result and the end of the output. It is broken off once `is_wanted` says no."""
    end_check_leftovers(relay)
    at, began = time.time(), time.monotonic()
    env = {"RELAY_NAME": relay.name, "RELAY_ROUND": str(round.number), "RELAY_HANDOFF": round.handoff}
    script = "\n".join([*environments.shell_lines(environment), 'exec /bin/sh -c "$0"'])
    env |= {"PWD": relay.path, LAUNCH_VARIABLE: CHECK_MARK + relay.id}
    try:
        code, tail = programs.run_for_tail(
            *("/bin/sh", "-c", script, relay.check_command),
            timeout=relay.check_timeout,
            env={**environment.variables, **env},
            cwd=relay.path,
            size=TAIL_BYTES,
            is_wanted=is_wanted,
        )
    except CcsError as error:
        return CheckRun(at=at, seconds=0, passed=False, verdict="it could not be run"), error.message
    finally:
        end_check_leftovers(relay)
    check = CheckRun(at=at, seconds=time.monotonic() - began, passed=code == 0, verdict=_verdict(relay, code))
    lines = without_styles(tail.decode(errors="replace")).splitlines()
    return check, text.printable("\n".join(lines[-TAIL_LINES:])).strip()


def end_check_leftovers(relay: Relay) -> None:
    """End what a check left running: a server, or all of it if its job was killed."""
    ending.end_marked(CHECK_MARK + relay.id)


def _verdict(relay: Relay, code: int | None) -> str:
    if code is None:
        return f"no result after {clock.format_duration(relay.check_timeout)}"
    return f"ended by signal {-code}" if code < 0 else f"exit status {code}"
