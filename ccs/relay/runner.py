"""The relay's job: look, decide, write, act, until there is nothing to do but wait."""

import time
from collections.abc import Mapping
from contextlib import suppress
from math import inf

from ccs.alerts import incidents
from ccs.claude import registry
from ccs.claude.registry import Entry
from ccs.core import clock, logs
from ccs.core.errors import CcsError, describe
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.relay import decide, outbox, schedule, workers
from ccs.relay.decide import Step
from ccs.runtime import environments, jobs
from ccs.sessions.context import Context
from ccs.sessions.places.trusting import Untrusted
from ccs.store import questions as question_store
from ccs.store import relays
from ccs.store.ledger import LedgerError
from ccs.store.relays import Relay, Round
from ccs.store.sessions import Environment
from ccs.supervise import awake
from ccs.versions.schedule import block_updates, unblock_updates

STAY_FOR = 2  # a longer wait is left to a timer, a hook or the tick
RETRY_AFTER = 30  # when tmux or the ledger could not be used
AWAKE_FOR = 12 * 3600  # renewed while the relay runs, so a held one lets the machine sleep in the end
LASTING = ("untrusted", "not-found", "no-transcript", "usage")


def run_job(context: Context, task: jobs.AdvanceRelay) -> None:
    settings, relay_id = context.settings, task.relay_id
    found = relays.load(context.ledger, relay_id)
    if not found or found[0].settled:
        return
    relay = found[0]
    if task.is_timer:
        schedule.run_relay(settings, relay)
        return
    try:
        wait = _advance(context, relay)
    except (CcsError, OSError) as error:
        logs.fault(settings.state_dir, f"relay {relay.name}", error)
        wait = RETRY_AFTER
    schedule.set_timer(settings, task, wait)
    if (found := relays.load(context.ledger, relay_id)) and not found[0].has_ended:
        with suppress(CcsError):  # `relay start` has said so
            hold_machine(settings, found[0])


def step_lock(settings: Settings, relay: Relay) -> Lock:
    return Lock(settings.state_dir, f"relay.{relay.id}", schedule.STEP_TAKES)


def hold_machine(settings: Settings, relay: Relay) -> None:
    """Hold updates and keep the machine awake. Raises if the latter cannot be done."""
    block_updates(settings, relays.holder(relay), f"relay {relay.name} has not ended")
    if relay.state == relays.RUNNING:
        awake.hold(settings, relays.holder(relay), time.time() + AWAKE_FOR)


def let_go(settings: Settings, relay: Relay) -> None:
    unblock_updates(settings, relays.holder(relay))
    awake.release(settings, relays.holder(relay))


def _advance(context: Context, relay: Relay) -> float:
    """Take the relay's steps until it has to wait, and return the seconds until the next look."""
    settings = context.settings
    began, has_news = time.monotonic(), False
    inherited: Mapping[str, str] = {}  # secrets go from worker to worker, since they are stored nowhere
    while time.monotonic() - began < schedule.SHIFT:
        with step_lock(settings, relay):
            if not (found := relays.load(context.ledger, relay.id)):
                break
            seen, entry = workers.look(context, *found)
            step = decide.decide(*found, seen, time.time())
            if not _write(context, found, step):
                continue
            if entry and step.action in ("check", "close"):
                inherited = environments.variables_of(entry.pid) or inherited
            has_news |= bool(step.to_commander and relay.commander)
            # Not sooner: a handover should not share the processor with another job's start.
            if has_news and (step.wait > STAY_FOR or step.action in ("check", "settle")):
                schedule.run_outbox(settings)
                has_news = False
            moved_on = _act(context, step, inherited)
        if not moved_on and step.wait > STAY_FOR:
            return step.wait
        if not moved_on:
            _await_change(settings, entry, step.wait)
    if has_news:
        schedule.run_outbox(settings)
    return 0


def _write(context: Context, before: tuple[Relay, Round], step: Step) -> bool:
    """Commit the step. Returns False if a command has changed the relay since it was decided."""
    settings = context.settings
    if (step.relay, step.round) == before and not step.begins:
        return True
    with context.ledger:
        if relays.load(context.ledger, step.relay.id) != before:
            return False
        outbox.commit(context, step)
    if step.event and step.event[0] in ("relay-held", "relay-recovered"):
        incidents.send_soon(settings)
        if step.relay.commander:
            schedule.run_outbox(settings)
    return True


def _act(context: Context, step: Step, inherited: Mapping[str, str]) -> bool:
    """Do the step's action, and return whether that changed anything."""
    settings = context.settings
    relay, round = before = step.relay, step.round
    match step.action:
        case "start":
            try:
                workers.start(context, relay, round, inherited)
            except LedgerError:
                raise
            except (CcsError, OSError) as error:
                lasting = getattr(error, "code", "") in LASTING
                problem = error.cause if isinstance(error, Untrusted) else describe(error)
                failed = decide.after_failed_start(relay, round, problem, lasting=lasting)
                _write(context, before, failed)
        case "deliver":
            return _deliver(context, relay, round)
        case "check":
            _check(context, relay, round, workers.environment_of(settings, relay, inherited))
        case "close":
            workers.close(context, relay, round)
        case "settle":
            if relay.check_command:
                workers.end_check_leftovers(relay)
            let_go(settings, relay)
            schedule.set_timer(settings, jobs.AdvanceRelay(relay.id), inf)
            _write(context, before, step._replace(relay=relay._replace(settled=True)))
    return bool(step.action)


def _deliver(context: Context, relay: Relay, round: Round) -> bool:
    for outgoing in question_store.pending(context.ledger, relay.id)[:1]:
        try:
            outbox.send(context, outgoing, round.slug)
        except CcsError as error:
            return error.code in ("stopped", *outbox.SPENT)
    return True


def _check(context: Context, relay: Relay, round: Round, environment: Environment) -> None:
    def unchanged() -> tuple[Relay, Round] | None:
        found = relays.load(context.ledger, relay.id)
        return found if found and found[0].state == relays.RUNNING and found[1] == round else None

    check, output = workers.run_check(relay, round, environment, lambda: bool(unchanged()))
    if found := unchanged():
        _write(context, found, decide.after_check(*found, check, output))


def _await_change(settings: Settings, entry: Entry | None, seconds: float) -> None:
    clock.wait_for(lambda: entry and registry.entry(settings.sessions_dir, entry.pid) != entry, seconds)
