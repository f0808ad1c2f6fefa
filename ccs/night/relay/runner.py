"""The relay's job: look, decide, write, act, until there is nothing to do but wait."""

import time
from collections.abc import Mapping
from contextlib import closing, suppress

from ccs.core import clock, logs
from ccs.core.errors import CcsError, describe
from ccs.core.ledger import Ledger, LedgerError
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.night import alerts, awake
from ccs.night.relay import checks, decide, letters, records, sighting, steps, wake, workers
from ccs.night.relay.decide import Step
from ccs.night.relay.records import Relay, Round
from ccs.sessions.places.trusting import Untrusted
from ccs.system import environments, jobs
from ccs.system.claude import registry
from ccs.system.claude.registry import Entry
from ccs.system.environments import Environment
from ccs.versions import holds

STAY_FOR = 2  # a longer wait is left to a timer, a hook or the tick
RETRY_AFTER = 30  # when tmux or the ledger could not be used
AWAKE_FOR = 12 * 3600  # renewed while the relay runs, so a held one lets the machine sleep in the end
LASTING = ("untrusted", "not-found", "no-transcript", "usage", "missing-program")


def run_job(settings: Settings, relay_id: str, is_timer: bool = False) -> None:
    with closing(Ledger(settings.state_dir)) as ledger:
        found = records.load(ledger, relay_id)
        if not found or found[0].settled:
            return
        relay = found[0]
        if is_timer:
            wake.relay(settings, relay)
            return
        try:
            wait = _advance(settings, ledger, relay)
        except (CcsError, OSError) as error:
            logs.fault(settings.state_dir, f"relay {relay.name}", error)
            wait = RETRY_AFTER
        wake.later(settings, "relay", f"{relay_id}.", wait, relay_id=relay_id)
        if (found := records.load(ledger, relay_id)) and not found[0].has_ended:
            with suppress(CcsError):  # `relay start` has said so
                keep_up(settings, found[0])


def step_lock(settings: Settings, relay: Relay) -> Lock:
    return Lock(settings.state_dir, f"relay.{relay.id}", wake.STEP_TAKES)


def keep_up(settings: Settings, relay: Relay) -> None:
    """Hold updates and keep the machine awake. Raises if the latter cannot be done."""
    holds.place(settings, records.holder(relay), f"relay {relay.name} has not ended")
    if relay.state == records.RUNNING:
        awake.hold(settings, records.holder(relay), time.time() + AWAKE_FOR)


def let_go(settings: Settings, relay: Relay) -> None:
    holds.lift(settings, records.holder(relay))
    awake.release(settings, records.holder(relay))


def _advance(settings: Settings, ledger: Ledger, relay: Relay) -> float:
    """Returns the seconds until it is worth another look."""
    began, has_news = time.monotonic(), False
    inherited: Mapping[str, str] = {}  # secrets go from worker to worker, since they are stored nowhere
    while time.monotonic() - began < wake.SHIFT:
        with step_lock(settings, relay):
            if not (found := records.load(ledger, relay.id)):
                break
            seen, entry = sighting.look(settings, ledger, *found)
            step = decide.decide(*found, seen, time.time())
            if not _write(settings, ledger, found, step):
                continue
            if entry and step.action in ("check", "close"):
                inherited = environments.variables_of(entry.pid) or inherited
            has_news |= bool(step.to_commander and relay.commander)
            # Not sooner: a handover should not share the processor with another job's start.
            if has_news and (step.wait > STAY_FOR or step.action in ("check", "settle")):
                wake.post(settings)
                has_news = False
            moved_on = _act(settings, ledger, step, inherited)
        if not moved_on and step.wait > STAY_FOR:
            return step.wait
        if not moved_on:
            _await_change(settings, entry, step.wait)
    if has_news:
        wake.post(settings)
    return 0


def _write(settings: Settings, ledger: Ledger, before: tuple[Relay, Round], step: Step) -> bool:
    """False if a command has changed the relay since the step was decided."""
    if (step.relay, step.round) == before and not step.begins:
        return True
    with ledger:
        if records.load(ledger, step.relay.id) != before:
            return False
        steps.commit(settings, ledger, step)
    if step.relay.state == records.HELD != before[0].state:
        if alerts.are_set_up(settings):
            alerts.send_soon(settings)
        if step.relay.commander:
            wake.post(settings)
    return True


def _act(settings: Settings, ledger: Ledger, step: Step, inherited: Mapping[str, str]) -> bool:
    """Returns whether it has changed anything."""
    relay, round = before = step.relay, step.round
    match step.action:
        case "start":
            try:
                workers.start(settings, ledger, relay, round, inherited)
            except LedgerError:
                raise
            except (CcsError, OSError) as error:
                lasting = getattr(error, "code", "") in LASTING
                problem = error.reason if isinstance(error, Untrusted) else describe(error)
                failed = decide.after_failed_start(relay, round, problem, lasting=lasting)
                _write(settings, ledger, before, failed)
        case "deliver":
            return _deliver(settings, ledger, relay, round)
        case "check":
            _check(settings, ledger, relay, round, workers.environment_of(settings, relay, inherited))
        case "close":
            workers.close(settings, ledger, relay, round)
        case "settle":
            if relay.check_command:
                checks.end_leftovers(relay)
            let_go(settings, relay)
            jobs.cancel(settings, "relay", f"{relay.id}.later")
            _write(settings, ledger, before, step.replace(relay=relay.replace(settled=True)))
    return bool(step.action)


def _deliver(settings: Settings, ledger: Ledger, relay: Relay, round: Round) -> bool:
    for letter in letters.pending(ledger, relay.id)[:1]:
        try:
            letters.send(settings, ledger, letter, round.slug)
        except CcsError as error:
            return error.code in ("stopped", *letters.SPENT)
    return True


def _check(settings: Settings, ledger: Ledger, relay: Relay, round: Round, environment: Environment) -> None:
    def unchanged() -> tuple[Relay, Round] | None:
        found = records.load(ledger, relay.id)
        return found if found and found[0].state == records.RUNNING and found[1] == round else None

    check, output = checks.run(relay, round, environment, lambda: bool(unchanged()))
    if found := unchanged():
        _write(settings, ledger, found, decide.after_check(*found, check, output))


def _await_change(settings: Settings, entry: Entry | None, seconds: float) -> None:
    clock.wait_for(lambda: entry and registry.entry(settings.sessions_dir, entry.pid) != entry, seconds, 0.02)
