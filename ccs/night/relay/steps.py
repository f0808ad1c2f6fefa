"""Writing a step to the ledger. All that follows from it is in the same transaction."""

import os

from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.night import alerts, unattended
from ccs.night.relay import copies, letters, records
from ccs.night.relay.decide import Step
from ccs.night.relay.letters import Letter


def commit(settings: Settings, ledger: Ledger, step: Step, by: str = "") -> None:
    """The caller has read the relay, or found it unchanged, in the transaction that it holds."""
    relay, round = step.relay, step.round
    records.store(ledger, relay, round, *([step.begins] if step.begins else []))
    event = step.event[0] if step.event else ""
    if round.phase == records.CHECKING and not event:  # the turn has just ended
        copies.refresh(settings, relay, round)
    if event == "relay-started":  # which is when old relays are pruned
        copies.sweep(settings, ledger)
    watched = [] if relay.has_ended else [(step.begins or round).slug, relay.commander]
    unattended.mark(ledger, records.holder(relay), filter(None, watched))
    if step.to_worker:
        kind, text = step.to_worker
        letters.give_up(ledger, "relay = ? AND kind = ?", relay.id, kind)  # the newer says it better
        letters.write(ledger, Letter(kind=kind, relay=relay.id, slug=round.slug, text=text))
    if step.queue_is_lost:
        letters.send_again(ledger, relay.id, letters.QUEUED, round.slug)
    if round.phase == records.OVER or event == "handed-on":  # a nudge that has not gone out is out of date
        letters.give_up(ledger, "relay = ? AND kind != ?", relay.id, letters.ANSWER)
    if relay.settled:
        letters.give_up(ledger, "relay = ? AND kind = ?", relay.id, letters.ANSWER)
    if step.to_commander and relay.commander not in ("", by):
        letters.write(ledger, Letter(kind=letters.NEWS, slug=relay.commander, text=step.to_commander))
    if step.event:
        ledger.event(round.slug, *step.event, relay=relay.name, **({"by": by} if by else {}))
    if event == "relay-held":
        held = alerts.Incident(
            key=f"relay {relay.id} {os.urandom(4).hex()}",
            event="relay-held",
            slug=round.slug,
            state=relay.state,
            reason=f"{relay.reason}; see `ccs relay status {relay.name}`",
        )
        alerts.record(settings, ledger, held)
