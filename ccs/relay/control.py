"""`ccs relay stop`, `resume`, `next` and `done`. Each writes what is wanted, and the relay's job does it."""

import os
import time

from ccs.core import clock
from ccs.core.errors import CcsError
from ccs.relay import decide, handoff, outbox, schedule, workers
from ccs.relay.decide import Step
from ccs.relay.handoff import KICK, MAX_HANDOFF, MAX_KICK, keep_handoff
from ccs.sessions import launch
from ccs.sessions.context import Context
from ccs.sessions.places import trusting
from ccs.store import questions as question_store
from ccs.store import relays
from ccs.store import sessions as records
from ccs.store.events import EventName
from ccs.store.ledger import Ledger
from ccs.store.relays import Relay, Round, by_name

STOP_TIMEOUT = 60


def require(ledger: Ledger, name: str) -> tuple[Relay, Round]:
    named = by_name(ledger)
    if name in named and (found := relays.load(ledger, named[name].id)):
        return found
    known = f"known: {', '.join(named)}" if named else "start one with `ccs relay start`"
    raise CcsError(f"there is no relay {name[:80]}", known, code="not-found")


def stop(context: Context, name: str, *, after_round: bool = False) -> None:
    """Stop the relay, and return once its worker is closed. `resume` goes on with that conversation."""
    ledger = context.ledger
    by = context.caller.name
    with ledger:
        relay, round = require(ledger, name)
        if not relay.has_ended:
            step = Step(relay=relay, round=round)
            if after_round:
                event: tuple[EventName, str] = ("relay-limited", f"{by} made round {round.number} the last")
                step = step._replace(relay=relay._replace(max_rounds=round.number), event=event)
            else:
                step = decide.ended(step, relays.STOPPED, f"{by} asked for it", time.time())
            outbox.commit(context, step, by)
    if after_round or relay.settled:
        return
    schedule.run_relay(context.settings, relay)
    if relay.commander:
        schedule.run_outbox(context.settings)
    if not clock.wait_for(lambda: _is_at_rest(require(ledger, name)[0]), STOP_TIMEOUT, 0.05):
        raise CcsError(
            f"{name} is stopped, but {round.slug} is not closed yet", "see `ccs ls`", code="timeout"
        )


def resume(
    context: Context, name: str, *, max_rounds: int | None, until: float | None, trusted: bool
) -> None:
    """Let a held or stopped relay go on. For one that is running, this only changes its limits."""
    settings, ledger = context.settings, context.ledger
    by = context.caller.name
    relay, round = _require_unfinished(ledger, name)
    with launch.launch_lock(settings):  # a round may have added project settings
        trusting.ensure(settings, relay.path, trusted=trusted)
    seen, _ = workers.look(context, relay, round)
    with ledger:
        relay, round = _require_unfinished(ledger, name)
        step = Step(relay=relay, round=round)
        if relay.state != relays.RUNNING:
            step = decide.resumed(relay, round, seen, time.time())
            step = step._replace(event=("relay-resumed", f"resumed by {by}"))
            question_store.send_again(ledger, relay.id, question_store.UNDELIVERED)
        relay = step.relay._replace(
            max_rounds=max_rounds or relay.max_rounds, until=until or step.relay.until
        )
        if round.phase == relays.OVER and round.handed == "next" and round.number >= relay.max_rounds:
            raise CcsError(
                f"{name} has had the {round.number} rounds that it may have",
                f"allow more with `ccs relay resume {name} --max-rounds {round.number + 5}`",
                code="refused",
            )
        outbox.commit(context, step._replace(relay=relay), by)
    schedule.run_relay(settings, relay)


def _require_unfinished(ledger: Ledger, name: str) -> tuple[Relay, Round]:
    found = require(ledger, name)
    if found[0].state == relays.DONE:
        raise CcsError(f"the relay {name} is done", "start a new one with `ccs relay start`", code="refused")
    return found


def _is_at_rest(relay: Relay) -> bool:
    return relay.settled or not relay.has_ended  # someone may have resumed it meanwhile


def relay_of_worker(ledger: Ledger, slug: str) -> tuple[Relay, Round] | None:
    """The relay that this session is or was a worker of, and that relay's newest round."""
    record = records.load(ledger, slug)
    return relays.load(ledger, record.options.relay) if record else None


def hand_on(context: Context, kick_file: str | None, handoff_file: str | None) -> tuple[Relay, Round]:
    """Record that the calling worker has finished its round. Without a kick, the whole job is done."""
    settings, ledger = context.settings, context.ledger
    slug = session.slug if (session := context.view().own_session()) else ""
    relay = _own_round(ledger, slug)[0]
    kick = note = copy = ""
    if kick_file is not None:
        kick = handoff.read_for(settings, relay.options, relay.path, kick_file, "kick", MAX_KICK)
    if handoff_file is not None:
        note = handoff.read_for(settings, relay.options, relay.path, handoff_file, "handoff", MAX_HANDOFF)
        if problem := kick and handoff.difference(kick, note):
            raise CcsError(
                f"the kick in {kick_file} does not stand in {handoff_file} to the letter: {problem}",
                "make them agree, and run the command again",
                code="kick-differs",
            )
    with ledger:
        relay, round = _own_round(ledger, slug)
        if kick:
            handoff.keep(settings, round, KICK, kick)
        if handoff_file is not None:
            copy = keep_handoff(settings, round, os.path.realpath(handoff_file), note)
        step = decide.handed_on(relay, round, "next" if kick else "done", kick, copy, time.time())
        outbox.commit(context, step)
    schedule.run_relay(settings, step.relay)  # so that it is ready when the turn ends, with or without hooks
    return step.relay, step.round


def _own_round(ledger: Ledger, slug: str) -> tuple[Relay, Round]:
    if not (found := relay_of_worker(ledger, slug)):
        raise CcsError("only a relay's worker can hand on", "see `ccs relay status`", code="not-a-worker")
    relay, round = found
    if round.slug != slug or round.phase in (relays.CLOSING, relays.OVER):
        raise CcsError(
            f"the round of {slug} is over", f"see `ccs relay status {relay.name}`", code="not-a-worker"
        )
    if relay.has_ended:
        raise CcsError(f"the relay {relay.name} has been stopped", "end your turn", code="relay-stopped")
    return found
