"""The ledger's record of each message. It is written before the paste, so no id is ever pasted twice."""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple, TypedDict

from ccs.core import files
from ccs.store.ledger import Ledger, LedgerError, Table

KEPT_CHARS = 16_000


class Trace(NamedTuple):
    """Where a message went: enough for another process to find out what became of it."""

    socket: str = ""
    pane: str = ""
    buffer: str = ""
    pid: int = 0
    start: str = ""  # of that process
    cwd: str = ""
    session_id: str = ""
    offset: int = 0  # the transcript's size before the paste
    marker: str = ""  # these three are for other agents, which have no transcript
    ending: str = ""
    screen_before: str = ""


class MessageJson(TypedDict):
    slug: str
    messageId: str
    delivery: str


class Message(NamedTuple):
    id: str
    slug: str  # or a pane's id
    sender: str
    kind: str  # prompt, command, or pane for another agent
    text: str  # the ledger keeps its start
    length: int
    sent_at: float = 0
    changed_at: float = 0
    delivery: str = ""  # refused, pasting, unconfirmed, rejected, queued or accepted
    outcome: str = ""  # why it was refused or how its turn ended, once that is known
    trace: Trace = Trace()
    repeated: bool = False  # an earlier call sent it; not stored
    attachments: tuple[str, ...] = ()  # paths of files; not stored
    exact: bool = False  # refuse it where its tabs would be lost; not stored

    @property
    def tag(self) -> str:
        return f"[ccs {self.id} from {self.sender}]"

    @property
    def needs_idle(self) -> bool:
        """Whether it has to begin a turn. One that joins a running turn is only text."""
        return self.kind == "command" or bool(self.attachments)

    @property
    def pasted(self) -> bool:
        """Whether it was pasted, or may have been."""
        return self.delivery not in ("", "refused")

    @property
    def confirmed(self) -> bool:
        return self.delivery in ("queued", "accepted")

    def summary(self) -> MessageJson:
        return {"slug": self.slug, "messageId": self.id, "delivery": self.delivery}


def new_id() -> str:
    return os.urandom(5).hex()


def _trace_to_json(trace: Trace) -> str:
    return json.dumps({key: value for key, value in trace._asdict().items() if value})


_MESSAGES = Table(
    "messages",
    Message,
    "id",
    codecs={"trace": (_trace_to_json, lambda text: files.record_from(Trace, json.loads(text)))},
    unstored=("repeated", "attachments", "exact"),
)


def load(ledger: Ledger, message_id: str) -> Message | None:
    return _MESSAGES.first(ledger, "WHERE id = ?", message_id)


def newest(ledger: Ledger, slug: str) -> Message | None:
    """The last message that was pasted into this session or pane."""
    return _MESSAGES.first(ledger, "WHERE slug = ? AND delivery != 'refused' ORDER BY sent_at DESC", slug)


def sent_since(ledger: Ledger, moment: float, slug: str, changed_after: float = 0) -> list[Message]:
    """The messages to or from `slug`; all of them if that is empty."""
    where = "WHERE changed_at >= ? AND +sent_at >= ? AND ? IN ('', slug, sender)"
    return _MESSAGES.select(ledger, where, changed_after, moment, slug)


def save(ledger: Ledger, message: Message) -> None:
    with ledger:
        _MESSAGES.put(ledger, message._replace(text=message.text[:KEPT_CHARS], changed_at=time.time()))
        _MESSAGES.prune(ledger, "sent_at")


def update(ledger: Ledger, message: Message, *, delivery: str = "", outcome: str = "") -> Message:
    """Record what has been learnt. It can be learnt again, so a locked or full ledger is no failure."""
    for column, known, learnt in (
        ("delivery", message.delivery, delivery),
        ("outcome", message.outcome, outcome),
    ):
        if learnt not in ("", known):
            with suppress(LedgerError):
                statement = f"UPDATE messages SET {column} = ?, changed_at = ? WHERE id = ?"
                ledger.execute(statement, learnt, time.time(), message.id)
    return message._replace(delivery=delivery or message.delivery, outcome=outcome or message.outcome)
