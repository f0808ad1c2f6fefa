"""Questions that do not stop the night: asked at once, answered by a commander or held for the person."""

import os
import time
from contextlib import closing
from math import inf
from typing import Any

from ccs.core import clock, logs, output
from ccs.core.errors import CcsError, UsageError
from ccs.core.ledger import KEEP_EVENTS, Ledger
from ccs.core.record import Record
from ccs.core.settings import Settings
from ccs.hub import approvals
from ccs.night import alerts
from ccs.night.relay import handing, letters, records, texts, wake, worker_files
from ccs.night.relay.letters import Letter
from ccs.sessions import board as boards
from ccs.sessions import callers
from ccs.sessions.board import Board
from ccs.sessions.callers import Caller, Role
from ccs.system.tmux import Tmux

WITH_COMMANDER, HELD, ANSWERED = "commander", "held", "answered"
GOES_UP_AFTER = 15 * 60
NEWS_LASTS = 12 * 3600  # for a commander that is away
MAX_TEXT, MAX_ANSWER, MAX_OPEN = 4000, 50_000, 50  # characters, characters, and questions of one session
DELIVERY_TAKES = 15
RETRY_AFTER = 60


class Question(Record):
    id: int = 0
    slug: str  # who asked; empty if it came from outside any session
    relay: str = ""  # the id of the asker's relay
    text: str
    file: str = ""
    details: str = ""  # a copy of that file
    asked_at: float
    state: str = WITH_COMMANDER
    commander: str = ""
    why_held: str = ""
    answer: str = ""
    answered_by: str = ""
    answered_at: float = 0


def waiting(ledger: Ledger) -> list[Question]:
    """The open ones, those for the person first."""
    query = "SELECT * FROM questions WHERE state != 'answered' ORDER BY state != 'held', id"
    return [Question(**row) for row in ledger.run(query)]


def answered_since(ledger: Ledger, moment: float) -> list[Question]:
    query = "SELECT * FROM questions WHERE state = 'answered' AND answered_at >= ? ORDER BY answered_at"
    return [Question(**row) for row in ledger.run(query, moment)]


def summary(question: Question) -> dict[str, Any]:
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


def require(ledger: Ledger, number: int) -> Question:
    if not (rows := ledger.run("SELECT * FROM questions WHERE id = ?", number)):
        raise CcsError(f"there is no question {number}; see `ccs inbox`", "not-found")
    return Question(**rows[0])


def ask(settings: Settings, text: str, *, human: bool, file: str | None) -> Question:
    text = _checked(text, "question", MAX_TEXT, "put the rest in a file for --file")
    board = boards.observe(Tmux(settings))
    session = board.own_session()
    with closing(Ledger(settings.state_dir)) as ledger:
        question = Question(slug=session.slug if session else "", text=text, asked_at=time.time())
        relay, _ = handing.relay_of_worker(ledger, question.slug) or (None, None)
        if relay:
            question = question.replace(relay=relay.id, commander="" if human else relay.commander)
        if file is not None:
            folder = relay.path if relay else os.path.realpath(session.path if session else "/")
            details = worker_files.read(folder, file, "details", worker_files.MAX_DETAILS)
            question = question.replace(file=os.path.realpath(file), details=details)
        with ledger:
            question = _record(ledger, question)
            if human or not question.commander:
                why = "asked with --human" if human else "no commander" if relay else "not from a worker"
                question = _hold(settings, ledger, question, why)
            elif not _is_alive(board, question.commander):
                question = _hold(settings, ledger, question, "its commander is not running")
            else:
                words = texts.question(question.id, question.slug, text, has_details=file is not None)
                letter = Letter(kind=letters.QUESTION, slug=question.commander, text=words)
                letters.write(ledger, letter.replace(question=question.id, sender=question.slug))
    if question.state == WITH_COMMANDER:
        wake.post(settings)
    else:
        _send_alerts(settings)
    return question


def pass_up(settings: Settings, number: int) -> Question:
    by = callers.identify(settings).name
    with closing(Ledger(settings.state_dir)) as ledger, ledger:
        question = _require_open(ledger, number)
        if question.state == WITH_COMMANDER:
            question = _hold(settings, ledger, question, f"passed up by {by}")
            ledger.event(question.slug, "passed-up", f"question {number}, by {by}", by=by, question=number)
    _send_alerts(settings)
    return question


def reply(settings: Settings, number: int, text: str) -> tuple[Question, Letter | None]:
    """Record the answer, and wait a little for its delivery. The letter says how far that has come."""
    text = _checked(text, "answer", MAX_ANSWER, "put it in a file, and name that")
    board = boards.observe(Tmux(settings))
    caller = callers.identify(settings)
    with closing(Ledger(settings.state_dir)) as ledger:
        with ledger:
            question = _require_open(ledger, number)
            by, sender = _answerer(settings, caller, question)
            question = question.replace(state=ANSWERED, answer=text, answered_by=by, answered_at=time.time())
            ledger.put("questions", vars(question))
            ledger.event(question.slug, "replied", f"question {number}, by {by}: {_start(text)}")
            letters.give_up(ledger, "question = ?", number)
            relay, round = records.load(ledger, question.relay) or (None, None)
            letter = Letter(
                kind=letters.ANSWER,
                slug=question.slug,
                question=number,
                sender=sender,
                text=texts.answer(number, question.slug, question.text, by, text),
            )
            if relay and round and not relay.has_ended:
                letters.write(ledger, letter.replace(relay=relay.id, slug=round.slug))
            elif _is_alive(board, question.slug) and _relay_id(ledger, question.slug) == question.relay:
                letters.write(ledger, letter)
            elif relay:  # `relay resume` sends it
                letters.write(ledger, letter.replace(relay=relay.id, state=letters.UNDELIVERED))
        if (written := letters.answer_to(ledger, number)) and written.state == letters.PENDING:
            if relay and written.relay:
                wake.relay(settings, relay)
            else:
                wake.post(settings)
            must_wait = relay and relay.state == records.HELD and not _is_alive(board, written.slug)
            patience = 0 if must_wait else DELIVERY_TAKES
            clock.wait_for(lambda: not letters.is_pending(ledger, written), patience, 0.05)
        return question, letters.answer_to(ledger, number)


def run_job(settings: Settings, is_timer: bool = False) -> None:
    """Pass up what a commander has left, and deliver the letters that are not for a relay's worker."""
    if is_timer:
        wake.post(settings)
        return
    with closing(Ledger(settings.state_dir)) as ledger:
        due = _pass_up_overdue(settings, ledger)
        board, blocked = boards.observe(Tmux(settings)), set()
        for letter in letters.pending(ledger, ""):
            if time.time() - letter.written_at > NEWS_LASTS:
                letters.give_up(ledger, "id = ?", letter.id)
            elif letter.slug not in blocked and _is_alive(board, letter.slug):
                try:
                    if letters.is_pending(ledger, letter):  # its question may have been answered by now
                        letters.send(settings, ledger, letter, letter.slug, timeout=5)
                except CcsError as error:
                    blocked.add(letter.slug)  # so that its letters keep their order
                    if error.code not in ("timeout", "needs-input", "stopped"):
                        logs.fault(settings.state_dir, f"letter to {letter.slug}", error)
        wake.later(settings, "questions", "", min(due, RETRY_AFTER if blocked else inf))


def _pass_up_overdue(settings: Settings, ledger: Ledger) -> float:
    """Returns the seconds until the next is due."""
    with ledger:
        open_ones = [one for one in waiting(ledger) if one.state == WITH_COMMANDER]
        left = {one.id: GOES_UP_AFTER - abs(time.time() - one.asked_at) for one in open_ones}
        overdue = [one for one in open_ones if left[one.id] <= 0]
        for question in overdue:
            _hold(settings, ledger, question, f"{question.commander} left it for 15 minutes")
    if overdue:
        _send_alerts(settings)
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
        raise CcsError(f"question {question.id} is your own, or your relay's; wait for its answer", "refused")
    if question.state == HELD:
        raise CcsError(
            f"question {question.id} is held for the person, who answers it from a shell or through the hub; "
            "leave it to them",
            "refused",
        )
    return caller.name, caller.tag


def _record(ledger: Ledger, question: Question) -> Question:
    if sum(one.slug == question.slug for one in waiting(ledger)) >= MAX_OPEN:
        raise CcsError(f"{MAX_OPEN} questions of yours are open; wait for their answers", "refused")
    old = "SELECT id FROM questions WHERE state = 'answered' AND answered_at < ? LIMIT 4"
    ledger.run(f"DELETE FROM questions WHERE id IN ({old})", question.asked_at - KEEP_EVENTS)
    ledger.put("questions", vars(question) | {"id": None})
    question = question.replace(id=ledger.run("SELECT last_insert_rowid() AS id")[0]["id"])
    ledger.event(question.slug, "asked", f"question {question.id}: {_start(question.text)}")
    return question


def _hold(settings: Settings, ledger: Ledger, question: Question, why: str) -> Question:
    question = question.replace(state=HELD, why_held=why)
    ledger.put("questions", vars(question))
    letters.give_up(ledger, "question = ?", question.id)
    reason = f"question {question.id} waits for you ({why}); see `ccs inbox`"
    incident = alerts.Incident(
        key=f"question {question.id}", event="question", slug=question.slug, reason=reason
    )
    alerts.record(settings, ledger, incident)
    return question


def _require_open(ledger: Ledger, number: int) -> Question:
    question = require(ledger, number)
    if question.state == ANSWERED:
        raise CcsError(
            f"question {number} has been answered by {question.answered_by}; see `ccs inbox {number}`, "
            "and correct it with `ccs send`",
            "answered",
        )
    return question


def _checked(text: str, what: str, limit: int, advice: str) -> str:
    if not text.strip():
        raise UsageError(f"the {what} is empty; give it in quotes")
    if len(text) > limit:
        raise UsageError(f"the {what} is longer than {limit} characters; {advice}")
    return text.strip()


def _relay_id(ledger: Ledger, slug: str) -> str:
    """Slugs are used again, so a session of the asker's name may be in another relay, or in none."""
    found = handing.relay_of_worker(ledger, slug)
    return found[0].id if found else ""


def _is_alive(board: Board, slug: str) -> bool:
    return slug in board.sessions and board.sessions[slug].alive


def _send_alerts(settings: Settings) -> None:
    if alerts.are_set_up(settings):
        alerts.send_soon(settings)


def _start(text: str) -> str:
    return output.one_line(text)[:200]
