"""Questions that do not stop the night: asked at once, answered by a commander or held for the person."""

import os
import time
from math import inf
from typing import TypedDict

from ccs.alerts import incidents
from ccs.core import clock, logs
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.core.text import one_line
from ccs.relay import control, handoff, outbox, schedule, texts
from ccs.runtime import jobs
from ccs.sessions.callers import Caller, Role
from ccs.sessions.context import Context
from ccs.store import alerts as alert_store
from ccs.store import events, relays
from ccs.store import questions as question_store
from ccs.store.ledger import Ledger
from ccs.store.questions import ANSWERED, HELD, WITH_COMMANDER, Outgoing, Question
from ccs.store.sessions import Options
from ccs.supervise.hub import approvals

GOES_UP_AFTER = 15 * 60
NEWS_LASTS = 12 * 3600  # for a commander that is away
MAX_TEXT, MAX_ANSWER, MAX_OPEN = 4000, 50_000, 50  # characters, characters, and questions of one session
DELIVERY_TAKES = 15
RETRY_AFTER = 60


class QuestionJson(TypedDict):
    id: int
    slug: str | None
    text: str
    file: str | None
    askedAt: int
    state: str
    commander: str | None
    whyHeld: str | None
    answer: str | None
    answeredBy: str | None
    answeredAt: int | None


def summary(question: Question) -> QuestionJson:
    return {
        "id": question.id,
        "slug": question.slug or None,
        "text": question.text,
        "file": question.file or None,
        "askedAt": int(question.asked_at * 1000),
        "state": question.state,
        "commander": question.commander or None,
        "whyHeld": question.why_held or None,
        "answer": question.answer or None,
        "answeredBy": question.answered_by or None,
        "answeredAt": int(question.answered_at * 1000) or None,
    }


def ask(context: Context, text: str, *, human: bool, file: str | None) -> Question:
    ledger = context.ledger
    text = _checked(text, "question", MAX_TEXT, "put the rest in a file for --file")
    snapshot = context.view()
    session = snapshot.own_session()
    question = Question(slug=session.slug if session else "", text=text, asked_at=time.time())
    relay, _ = control.relay_of_worker(ledger, question.slug) or (None, None)
    if relay:
        question = question._replace(relay=relay.id, commander="" if human else relay.commander)
    if file is not None:
        folder = relay.path if relay else os.path.realpath(session.path if session else "/")
        wanted = folder, file, "details", handoff.MAX_DETAILS
        record = snapshot.records.get(question.slug)
        options = record.options if record else Options()
        details = handoff.read_for(context.settings, options, *wanted) if session else handoff.read(*wanted)
        question = question._replace(file=os.path.realpath(file), details=details)
    with ledger:
        question = _record(ledger, question)
        if human or not question.commander:
            why = "asked with --human" if human else "no commander" if relay else "not from a worker"
            question = _hold(context, question, why)
        elif not snapshot.is_alive(question.commander):
            question = _hold(context, question, "its commander is not running")
        else:
            words = texts.question(question.id, question.slug, text, has_details=file is not None)
            outgoing = Outgoing(kind=question_store.QUESTION, slug=question.commander, text=words)
            question_store.add(ledger, outgoing._replace(question=question.id, sender=question.slug))
    if question.state == WITH_COMMANDER:
        schedule.run_outbox(context.settings)
    else:
        incidents.send_soon(context.settings)
    return question


def pass_up(context: Context, number: int) -> Question:
    ledger = context.ledger
    by = context.caller.name
    with ledger:
        question = _require_open(ledger, number)
        if question.state == WITH_COMMANDER:
            question = _hold(context, question, f"passed up by {by}")
            events.add(
                ledger, question.slug, "passed-up", f"question {number}, by {by}", by=by, question=number
            )
    incidents.send_soon(context.settings)
    return question


def reply(context: Context, number: int, text: str) -> tuple[Question, Outgoing | None]:
    """Record the answer, and wait a little for its delivery. The outgoing says how far that has come."""
    settings, ledger = context.settings, context.ledger
    text = _checked(text, "answer", MAX_ANSWER, "put it in a file, and name that")
    snapshot = context.view()
    caller = context.caller
    with ledger:
        question = _require_open(ledger, number)
        by, sender = _answerer(settings, caller, question)
        question = question._replace(state=ANSWERED, answer=text, answered_by=by, answered_at=time.time())
        question_store.save_question(ledger, question)
        events.add(ledger, question.slug, "replied", f"question {number}, by {by}: {_start(text)}")
        question_store.withdraw_question(ledger, number)
        relay, round = relays.load(ledger, question.relay) or (None, None)
        outgoing = Outgoing(
            kind=question_store.ANSWER,
            slug=question.slug,
            question=number,
            sender=sender,
            text=texts.answer(number, question.slug, question.text, by, text),
        )
        if relay and round and not relay.has_ended:
            question_store.add(ledger, outgoing._replace(relay=relay.id, slug=round.slug))
        elif snapshot.is_alive(question.slug) and _relay_id(ledger, question.slug) == question.relay:
            question_store.add(ledger, outgoing)
        elif relay:  # `relay resume` sends it
            question_store.add(ledger, outgoing._replace(relay=relay.id, state=question_store.UNDELIVERED))
    if (written := question_store.answer_to(ledger, number)) and written.state == question_store.PENDING:
        if relay and written.relay:
            schedule.run_relay(settings, relay)
        else:
            schedule.run_outbox(settings)
        must_wait = relay and relay.state == relays.HELD and not snapshot.is_alive(written.slug)
        timeout = 0 if must_wait else DELIVERY_TAKES
        clock.wait_for(lambda: not question_store.is_pending(ledger, written), timeout, 0.05)
    return question, question_store.answer_to(ledger, number)


def run_job(context: Context, task: jobs.SendOutbox) -> None:
    """Pass up what a commander has left, and deliver the messages that are not for a relay's worker."""
    settings, ledger = context.settings, context.ledger
    if task.is_timer:
        schedule.run_outbox(settings)
        return
    due = _pass_up_overdue(context)
    snapshot, blocked = context.view(), set()
    for outgoing in question_store.pending(ledger, ""):
        if time.time() - outgoing.written_at > NEWS_LASTS:
            question_store.give_up(ledger, outgoing)
        elif outgoing.slug not in blocked and snapshot.is_alive(outgoing.slug):
            try:
                if question_store.is_pending(ledger, outgoing):  # its question may have been answered by now
                    outbox.send(context, outgoing, outgoing.slug, timeout=5)
            except CcsError as error:
                blocked.add(outgoing.slug)  # so that its letters keep their order
                if error.code not in ("timeout", "needs-input", "stopped"):
                    logs.fault(settings.state_dir, f"outgoing to {outgoing.slug}", error)
    schedule.set_timer(settings, task, min(due, RETRY_AFTER if blocked else inf))


def _pass_up_overdue(context: Context) -> float:
    """Pass overdue questions up to the person, and return the seconds until the next is due."""
    with context.ledger:
        open_ones = [one for one in question_store.waiting(context.ledger) if one.state == WITH_COMMANDER]
        left = {one.id: GOES_UP_AFTER - abs(time.time() - one.asked_at) for one in open_ones}
        overdue = [one for one in open_ones if left[one.id] <= 0]
        for question in overdue:
            _hold(context, question, f"{question.commander} left it for 15 minutes")
    if overdue:
        incidents.send_soon(context.settings)
    return min((seconds for seconds in left.values() if seconds > 0), default=inf)


def _answerer(settings: Settings, caller: Caller, question: Question) -> tuple[str, str]:
    """Whose answer this is, as a name and as a message's tag. Raises if the caller may not give it."""
    if caller.role is Role.PERSON:
        return caller.name, "person"
    if question.state == HELD and (caller.role is Role.HUB or caller.approved_elsewhere):
        if caller.role is Role.HUB:
            approvals.require(
                settings, caller, f"answers question {question.id}, which is held for the person"
            )
        return "the person, through the hub", "person:through-hub"
    if (caller.slug and caller.slug == question.slug) or (caller.relay and caller.relay == question.relay):
        raise CcsError(
            f"question {question.id} is your own, or your relay's", "wait for its answer", code="refused"
        )
    if question.state == HELD:
        raise CcsError(
            f"question {question.id} is held for the person, who answers it from a shell or through the hub",
            "leave it to them",
            code="refused",
        )
    return caller.name, caller.tag


def _record(ledger: Ledger, question: Question) -> Question:
    if sum(one.slug == question.slug for one in question_store.waiting(ledger)) >= MAX_OPEN:
        raise CcsError(f"{MAX_OPEN} questions of yours are open", "wait for their answers", code="refused")
    question = question_store.add_question(ledger, question)
    events.add(ledger, question.slug, "asked", f"question {question.id}: {_start(question.text)}")
    return question


def _hold(context: Context, question: Question, why: str) -> Question:
    question = question._replace(state=HELD, why_held=why)
    question_store.save_question(context.ledger, question)
    question_store.withdraw_question(context.ledger, question.id)
    reason = f"question {question.id} waits for you ({why}); see `ccs inbox`"
    incident = alert_store.Incident(
        key=f"question {question.id}", event="question", slug=question.slug, reason=reason
    )
    incidents.record(context, incident)
    return question


def _require_open(ledger: Ledger, number: int) -> Question:
    question = question_store.require(ledger, number)
    if question.state == ANSWERED:
        raise CcsError(
            f"question {number} has been answered by {question.answered_by}",
            f"see `ccs inbox {number}`, and correct it with `ccs send`",
            code="answered",
        )
    return question


def _checked(text: str, what: str, limit: int, advice: str) -> str:
    if not text.strip():
        raise UsageError(f"the {what} is empty", "give it in quotes")
    if len(text) > limit:
        raise UsageError(f"the {what} is longer than {limit} characters", advice)
    return text.strip()


def _relay_id(ledger: Ledger, slug: str) -> str:
    """Slugs are used again, so a session of the asker's name may be in another relay, or in none."""
    found = control.relay_of_worker(ledger, slug)
    return found[0].id if found else ""


def _start(text: str) -> str:
    return one_line(text)[:200]
