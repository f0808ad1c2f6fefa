"""`ccs relay stop` and `ccs relay resume`. Each writes what is wanted, and the relay's job does it."""

import time
from contextlib import closing

from ccs.core import clock
from ccs.core.errors import CcsError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.night.relay import decide, letters, records, sighting, steps, wake
from ccs.night.relay.decide import Step
from ccs.night.relay.records import Relay, Round
from ccs.sessions import callers
from ccs.sessions.places import trusting, turns

PATIENCE = 60


def require(ledger: Ledger, name: str) -> tuple[Relay, Round]:
    relays = records.by_name(ledger)
    if name in relays and (found := records.load(ledger, relays[name].id)):
        return found
    known = f"known: {', '.join(relays)}" if relays else "start one with `ccs relay start`"
    raise CcsError(f"there is no relay {name[:80]}; {known}", "not-found")


def stop(settings: Settings, name: str, *, after_round: bool = False) -> None:
    """Returns once the worker is closed. Its conversation is kept, and `resume` goes on with it."""
    by = callers.identify(settings).name
    with closing(Ledger(settings.state_dir)) as ledger:
        with ledger:
            relay, round = require(ledger, name)
            if not relay.has_ended:
                step = Step(relay=relay, round=round)
                if after_round:
                    event = ("relay-limited", f"{by} made round {round.number} the last")
                    step = step.replace(relay=relay.replace(max_rounds=round.number), event=event)
                else:
                    step = decide.ended(step, records.STOPPED, f"{by} asked for it", time.time())
                steps.commit(settings, ledger, step, by)
        if after_round or relay.settled:
            return
        wake.relay(settings, relay)
        if relay.commander:
            wake.post(settings)
        if not clock.wait_for(lambda: _is_at_rest(require(ledger, name)[0]), PATIENCE, 0.05):
            raise CcsError(f"{name} is stopped, but {round.slug} is not closed yet; see `ccs ls`", "timeout")


def resume(
    settings: Settings, name: str, *, max_rounds: int | None, until: float | None, trusted: bool
) -> None:
    """For a relay that is running, this only changes its limits."""
    by = callers.identify(settings).name
    with closing(Ledger(settings.state_dir)) as ledger:
        relay, round = _require_unfinished(ledger, name)
        with turns.turn(settings):  # a round may have added project settings
            trusting.ensure(settings, relay.path, trusting=trusted)
        seen, _ = sighting.look(settings, ledger, relay, round)
        with ledger:
            relay, round = _require_unfinished(ledger, name)
            step = Step(relay=relay, round=round)
            if relay.state != records.RUNNING:
                step = decide.resumed(relay, round, seen, time.time())
                step = step.replace(event=("relay-resumed", f"resumed by {by}"))
                letters.send_again(ledger, relay.id, letters.UNDELIVERED)
            relay = step.relay.replace(
                max_rounds=max_rounds or relay.max_rounds, until=until or step.relay.until
            )
            if round.phase == records.OVER and round.handed == "next" and round.number >= relay.max_rounds:
                raise CcsError(
                    f"{name} has had the {round.number} rounds that it may have; allow more with "
                    f"`ccs relay resume {name} --max-rounds {round.number + 5}`",
                    "refused",
                )
            steps.commit(settings, ledger, step.replace(relay=relay), by)
    wake.relay(settings, relay)


def _require_unfinished(ledger: Ledger, name: str) -> tuple[Relay, Round]:
    found = require(ledger, name)
    if found[0].state == records.DONE:
        raise CcsError(f"the relay {name} is done; start a new one with `ccs relay start`", "refused")
    return found


def _is_at_rest(relay: Relay) -> bool:
    return relay.settled or not relay.has_ended  # someone may have resumed it meanwhile
