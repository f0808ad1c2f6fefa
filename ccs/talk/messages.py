"""The ledger's record of each message. It is written before the paste, so no id is ever pasted twice."""

import json
import os
import time
from contextlib import suppress
from typing import Any

from ccs.core.ledger import KEEP_EVENTS, Ledger, LedgerError
from ccs.core.record import Record

KEPT_CHARS = 16_000


class Trace(Record):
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


class Message(Record):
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
        """Or may have been."""
        return self.delivery not in ("", "refused")

    @property
    def confirmed(self) -> bool:
        return self.delivery in ("queued", "accepted")

    def summary(self) -> dict[str, object]:
        return {"slug": self.slug, "messageId": self.id, "delivery": self.delivery}


def new_id() -> str:
    return os.urandom(5).hex()


def load(ledger: Ledger, message_id: str) -> Message | None:
    return next(map(_message, ledger.run("SELECT * FROM messages WHERE id = ?", message_id)), None)


def newest(ledger: Ledger, slug: str) -> Message | None:
    """The last one that was pasted there."""
    query = "SELECT * FROM messages WHERE slug = ? AND delivery != 'refused' ORDER BY sent_at DESC LIMIT 1"
    return next(map(_message, ledger.run(query, slug)), None)


def sent_since(ledger: Ledger, moment: float, slug: str, changed_after: float = 0) -> list[Message]:
    """To or from `slug`; all of them if that is empty."""
    query = "SELECT * FROM messages WHERE changed_at >= ? AND +sent_at >= ? AND ? IN ('', slug, sender)"
    return [*map(_message, ledger.run(query, changed_after, moment, slug))]


def store(ledger: Ledger, message: Message) -> None:
    now = time.time()
    trace = json.dumps({key: value for key, value in vars(message.trace).items() if value})
    row = {**vars(message), "text": message.text[:KEPT_CHARS], "changed_at": now, "trace": trace}
    del row["repeated"], row["attachments"], row["exact"]
    with ledger:
        ledger.put("messages", row)
        # A few at a time, so that a clock that is wrong for a moment cannot wipe the history.
        old = "SELECT id FROM messages WHERE sent_at < ? ORDER BY sent_at LIMIT 4"
        ledger.run(f"DELETE FROM messages WHERE id IN ({old})", now - KEEP_EVENTS)


def note(ledger: Ledger, message: Message, **changes: str) -> Message:
    """Record what has been learnt. It can be learnt again, so a locked or full ledger is no failure."""
    if changed := {name: value for name, value in changes.items() if getattr(message, name) != value}:
        columns = ", ".join(f"{name} = ?" for name in changed)
        query = f"UPDATE messages SET {columns}, changed_at = ? WHERE id = ?"
        with suppress(LedgerError):
            ledger.run(query, *changed.values(), time.time(), message.id)
    return message.replace(**changes)


def _message(row: dict[str, Any]) -> Message:
    return Message(**{**row, "trace": Trace(**json.loads(row["trace"]))})
