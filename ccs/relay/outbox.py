"""Committing a relay's step with the messages that follow from it, and sending those afterwards."""

import os

from ccs.alerts import incidents
from ccs.core.errors import CcsError
from ccs.relay import handoff
from ccs.relay.decide import Step
from ccs.sessions.context import Context
from ccs.store import alerts as alert_store
from ccs.store import events, messages, relays
from ccs.store import questions as question_store
from ccs.store.questions import ACCEPTED, ANSWER, PENDING, UNDELIVERED, Outgoing
from ccs.talk import send as sending
from ccs.talk.wait import MessageWatch

SPENT = ("unconfirmed", "turn-failed")  # pasted, but lost or blocked by a hook: a new try needs a new id
MAX_TRIES = 3


def commit(context: Context, step: Step, by: str = "") -> None:
    """The caller has read the relay, or found it unchanged, in the transaction that it holds."""
    ledger = context.ledger
    relay, round = step.relay, step.round
    relays.save(ledger, relay, round, *([step.begins] if step.begins else []))
    event = step.event[0] if step.event else ""
    if round.phase == relays.CHECKING and not event:  # the turn has just ended
        handoff.refresh(context.settings, relay, round)
    if event == "relay-started":  # which is when old relays are pruned
        handoff.sweep(context)
    watched = [] if relay.has_ended else [(step.begins or round).slug, relay.commander]
    relays.mark_unattended(ledger, relays.holder(relay), filter(None, watched))
    question_store.give_up(
        ledger, *(one for one in question_store.pending(ledger, relay.id) if _is_outdated(one, step))
    )
    if step.to_worker:
        kind, text = step.to_worker
        question_store.add(ledger, Outgoing(kind=kind, relay=relay.id, slug=round.slug, text=text))
    if step.queue_is_lost:
        question_store.send_again(ledger, relay.id, question_store.QUEUED, round.slug)
    if step.to_commander and relay.commander not in ("", by):
        question_store.add(
            ledger, Outgoing(kind=question_store.NEWS, slug=relay.commander, text=step.to_commander)
        )
    if step.event:
        events.add(ledger, round.slug, *step.event, relay=relay.name, **({"by": by} if by else {}))
    if event == "relay-held":
        held = alert_store.Incident(
            key=f"relay {relay.id} {os.urandom(4).hex()}",
            event="relay-held",
            slug=round.slug,
            state=relay.state,
            reason=f"{relay.reason}; see `ccs relay status {relay.name}`",
        )
        incidents.record(context, held)
    elif event == "relay-recovered":
        incidents.record(context, incidents.recovery(f"{relay.id} {round.tried_at}", round.slug))


def _is_outdated(outgoing: Outgoing, step: Step) -> bool:
    if outgoing.kind == ANSWER:
        return step.relay.settled
    is_said_anew = bool(step.to_worker and step.to_worker[0] == outgoing.kind)
    return (
        is_said_anew or step.round.phase == relays.OVER or bool(step.event and step.event[0] == "handed-on")
    )


def send(context: Context, outgoing: Outgoing, slug: str, timeout: float = 0) -> None:
    """Deliver one message, at most once even after a crash. Raises CcsError if it stays pending."""
    ledger = context.ledger
    if reader := _earlier_reader(context, outgoing):
        question_store.save(ledger, outgoing._replace(slug=reader, state=ACCEPTED))
        return
    if slug != outgoing.slug:
        outgoing = outgoing._replace(slug=slug, tries=outgoing.tries + 1)
        question_store.save(ledger, outgoing)
    name = outgoing.message_id(outgoing.tries)
    try:
        sent = sending.send(
            context, slug, outgoing.text, sender=outgoing.sender, message_id=name, timeout=timeout
        )
    except CcsError as error:
        if error.code not in SPENT:
            raise
        state = PENDING if outgoing.tries + 1 < MAX_TRIES else UNDELIVERED
        question_store.save(ledger, outgoing._replace(tries=outgoing.tries + 1, state=state))
        if state == UNDELIVERED and outgoing.kind == ANSWER:  # its question has left the inbox
            reason = f"the answer to question {outgoing.question} did not reach it; see `ccs log`"
            lost = alert_store.Incident(key=f"letter {name}", event="question", slug=slug, reason=reason)
            incidents.raise_once(context, lost)
        raise
    question_store.save(ledger, outgoing._replace(state=sent.delivery))


def _earlier_reader(context: Context, outgoing: Outgoing) -> str:
    """The session whose transcript shows that an earlier try, queued or unconfirmed, was read after all."""
    for tries in range(outgoing.tries + 1):
        if (message := messages.load(context.ledger, outgoing.message_id(tries))) and message.pasted:
            (watch := MessageWatch(context, message)).read()
            if watch.progress.begun:
                return message.slug
    return ""
