"""The tables `questions` and `letters`: what sessions have asked, and the outbox.

The outbox holds messages that must arrive: answers, and what a relay tells its worker and its commander.
Each is added in the transaction that calls for it, and sent afterwards.
"""

import time
from typing import NamedTuple

from ccs.core.errors import CcsError
from ccs.store.ledger import Ledger, Table

WITH_COMMANDER, HELD, ANSWERED = "commander", "held", "answered"  # a question's states
PENDING, QUEUED, ACCEPTED, UNDELIVERED = (
    "pending",
    "queued",
    "accepted",
    "undelivered",
)  # an outgoing message's
ANSWER, QUESTION, NEWS = "answer", "question", "news"  # its kinds, beside those of a relay's nudges


class Question(NamedTuple):
    slug: str  # who asked; empty if it came from outside any session
    text: str
    asked_at: float
    id: int = 0
    relay: str = ""  # the id of the asker's relay
    file: str = ""
    details: str = ""  # a copy of that file
    state: str = WITH_COMMANDER
    commander: str = ""
    why_held: str = ""
    answer: str = ""
    answered_by: str = ""
    answered_at: float = 0


class Outgoing(NamedTuple):
    kind: str
    slug: str  # an answer is readdressed to whichever round it reaches
    text: str
    id: int = 0
    relay: str = ""  # set if it is for that relay's worker; its own job sends these, between other steps
    question: int = 0
    sender: str = "relay"
    written_at: float = 0
    tries: int = 0
    state: str = PENDING

    def message_id(self, tries: int) -> str:
        return f"{self.kind}-{self.id}" + (f".{tries}" if tries else "")


_QUESTIONS = Table("questions", Question, "id")
_OUTBOX = Table("letters", Outgoing, "id")


def add_question(ledger: Ledger, question: Question) -> Question:
    _QUESTIONS.prune(ledger, "answered_at", "state = 'answered'")
    return question._replace(id=_QUESTIONS.insert(ledger, question))


def save_question(ledger: Ledger, question: Question) -> None:
    _QUESTIONS.put(ledger, question)


def load_question(ledger: Ledger, number: int) -> Question | None:
    return _QUESTIONS.first(ledger, "WHERE id = ?", number)


def require(ledger: Ledger, number: int) -> Question:
    if not (question := load_question(ledger, number)):
        raise CcsError(f"there is no question {number}", "see `ccs inbox`", code="not-found")
    return question


def waiting(ledger: Ledger) -> list[Question]:
    """The open questions, those for the person first."""
    return _QUESTIONS.select(ledger, "WHERE state != 'answered' ORDER BY state != 'held', id")


def has_open_question(ledger: Ledger, relay_id: str, slug: str) -> bool:
    return bool(
        _QUESTIONS.first(ledger, "WHERE relay = ? AND slug = ? AND state != 'answered'", relay_id, slug)
    )


def answered_since(ledger: Ledger, moment: float) -> list[Question]:
    return _QUESTIONS.select(
        ledger, "WHERE state = 'answered' AND answered_at >= ? ORDER BY answered_at", moment
    )


def add(ledger: Ledger, outgoing: Outgoing) -> None:
    # What is not UTF-8 cannot be pasted, and would hold up every message behind it.
    text = outgoing.text.encode(errors="replace").decode()
    with ledger:
        _OUTBOX.insert(ledger, outgoing._replace(text=text, written_at=time.time()))
        _OUTBOX.prune(ledger, "written_at", "state != 'pending'")


def save(ledger: Ledger, outgoing: Outgoing) -> None:
    _OUTBOX.put(ledger, outgoing)


def pending(ledger: Ledger, relay_id: str) -> list[Outgoing]:
    """What waits for that relay's worker; with no id, for every other session."""
    return _OUTBOX.select(ledger, "WHERE state = 'pending' AND relay = ? ORDER BY id", relay_id)


def is_pending(ledger: Ledger, outgoing: Outgoing) -> bool:
    return bool(_OUTBOX.first(ledger, "WHERE id = ? AND state = 'pending'", outgoing.id))


def answer_to(ledger: Ledger, question: int) -> Outgoing | None:
    return _OUTBOX.first(ledger, "WHERE question = ? AND kind = ?", question, ANSWER)


def give_up(ledger: Ledger, *messages: Outgoing) -> None:
    for outgoing in messages:
        ledger.execute(
            "UPDATE letters SET state = ? WHERE state = 'pending' AND id = ?", UNDELIVERED, outgoing.id
        )


def withdraw_question(ledger: Ledger, question: int) -> None:
    """Keep a question from a commander that has not been told of it yet."""
    give_up(ledger, *_OUTBOX.select(ledger, "WHERE state = 'pending' AND question = ?", question))


def send_again(ledger: Ledger, relay_id: str, state: str, slug: str = "") -> None:
    """Requeue answers that a claude had queued when it died, or that came while the relay was stopped."""
    ledger.execute(
        "UPDATE letters SET state = 'pending', tries = tries + 1, written_at = ? "
        "WHERE relay = ? AND kind = ? AND state = ? AND ? IN ('', slug)",
        *(time.time(), relay_id, ANSWER, state, slug),
    )
