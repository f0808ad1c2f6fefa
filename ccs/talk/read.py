"""`ccs read` and `ccs log`: what a session has replied, and what has happened."""

import os
import time
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple, TypedDict

from ccs.claude import steps, transcript
from ccs.core import clock, files
from ccs.core.errors import UsageError
from ccs.core.settings import Settings
from ccs.sessions import states
from ccs.sessions.context import Context
from ccs.store import events, messages
from ccs.store.ledger import KEEP
from ccs.store.messages import Message
from ccs.talk import targets, text, turns
from ccs.talk.targets import Target
from ccs.talk.turns import Turn
from ccs.talk.wait import MessageWatch

KEPT_CAPTURES = 200
POLL = 0.5

# A row of `ccs log`. The functional form, because `from` is a keyword.
LogRow = TypedDict(
    "LogRow",
    {
        "ts": float,
        "time": str,
        "slug": str,
        "event": str,
        # Only an event has these:
        "detail": str,
        "data": Mapping[str, object],
        # Only a message has these:
        "messageId": str,
        "from": str,
        "text": str,
        "length": int,
        "delivery": str,
        "outcome": str | None,
    },
    total=False,
)


class Replies(NamedTuple):
    slug: str
    turns: list[Turn]  # oldest first
    is_capture: bool = False  # from another agent's screen, which will not keep it

    @property
    def text(self) -> str:
        return "\n\n---\n\n".join(turn.reply for turn in self.turns if turn.reply)

    def within(self, most: int) -> tuple["Replies", int]:
        """Cut down to `most` characters, the oldest first; and how many went. 0 sets no limit."""
        kept, cut, room = [], 0, most
        for turn in reversed(self.turns):
            if most and room <= 0:
                cut += len(turn.reply)
                continue
            reply, lost = text.bounded(turn.reply, room if most else 0)
            kept.append(turn._replace(reply=reply))
            cut, room = cut + lost, room - len(turn.reply)
        return self._replace(turns=kept[::-1]), cut


def last_replies(context: Context, name: str, count: int, socket: str | None = None) -> Replies:
    target = targets.find(context, name, socket)
    if not target.is_claude:
        from ccs.talk import other_agents

        request = other_agents.last_request(target)
        reply, marked = other_agents.reply_on_screen(target.keyboard, request)
        return Replies(target.slug, [Turn("done" if marked else "unknown", reply)], is_capture=True)
    return Replies(target.slug, last_turns(target, count))


def last_turns(target: Target, count: int) -> list[Turn]:
    path = targets.transcript_of(target.context.settings, target.entry) if target.entry else _left_by(target)
    return [*_newest_first(target, path, count)][::-1] if path else []


def _newest_first(target: Target, path: str, count: int) -> Iterator[Turn]:
    """`count` turns that have a reply; and the last turn, with or without one, if it was cut off."""
    entry, session_id = target.entry, os.path.basename(path).removesuffix(".jsonl")
    gone_by, next_at = entry.started_at if entry else time.time(), 0.0
    at_work = entry is not None and not entry.between_turns
    for age, turn in enumerate(turns.newest_first(steps.backwards(path))):
        if not (turn.over or turn.answered) and states.is_cut_off(
            target.context.settings,
            target.context.ledger,
            target.slug,
            session_id,
            step_at=turn.at,
            gone_by=gone_by,
            rested_at=[next_at],
        ):
            turn = turn._replace(state="cut-off")
        next_at = turn.at
        if turn.reply or (age == 0 and turn.state == "cut-off"):
            yield turn if at_work and age == 0 else turn.left()
        if not (count := count - bool(turn.reply)):
            return


def _left_by(target: Target) -> str | None:
    """The conversation that `restore` would bring back."""
    from ccs.sessions import candidates, postmortem
    from ccs.store import sessions as records

    settings = target.context.settings
    if record := records.load(target.context.ledger, target.slug):
        record = record if record.ended_at else postmortem.examine(settings, record)
    else:
        seen = target.context.view()
        record = candidates.of_stopped_pane(settings, seen, seen.require(target.slug))
    return transcript.find(settings.projects_dir, record.path, record.session_id)


def save(path: str, content: str) -> str:
    path = os.path.abspath(path)
    if not os.path.isdir(os.path.dirname(path)) or (os.path.exists(path) and not os.path.isfile(path)):
        raise UsageError(f"cannot write {path}: --out takes a regular file in a folder that exists")
    files.rewrite(path, content.encode(errors="replace") + b"\n")
    return path


def keep_capture(settings: Settings, content: str) -> str:
    """Put a capture that is too long to print in a file, and remove old ones."""
    folder, now = f"{settings.state_dir}/captures", time.time()
    path = f"{folder}/{int(now)}-{os.urandom(3).hex()}.txt"
    files.write(path, content.encode(errors="replace") + b"\n")
    names = sorted(files.names_in(folder), reverse=True)
    expired = (name for name in names if name < str(int(now - KEEP)))
    for name in {*islice(names, KEPT_CAPTURES, None), *expired} - {os.path.basename(path)}:
        files.remove(f"{folder}/{name}")
    return path


class History:
    """Each call of `new_rows` gives what has happened or changed since the last, oldest first."""

    def __init__(self, context: Context, slug: str, since: float) -> None:
        self.context, self.ledger, self.slug, self.since = context, context.ledger, slug, since
        self._last_event = 0
        self._changed_after = 0.0
        self._shown: dict[str, tuple[str, str]] = {}
        self._watches: dict[str, MessageWatch] = {}

    def new_rows(self) -> list[LogRow]:
        return sorted([*self._events(), *self._messages()], key=lambda row: row["ts"])

    def follow(self) -> Iterator[list[LogRow]]:
        while True:
            yield self.new_rows()
            time.sleep(POLL)

    def _events(self) -> Iterator[LogRow]:
        for event in events.after(self.ledger, self._last_event, self.since, self.slug):
            self._last_event = event.id
            yield _row(event.ts, event.slug, event.name) | {"detail": event.detail, "data": event.data}

    def _messages(self) -> Iterator[LogRow]:
        # With some slack: a change is stamped before it waits for its turn to be written.
        changed_after, self._changed_after = self._changed_after, time.time() - 3 * self.ledger.timeout
        changed = messages.sent_since(self.ledger, self.since, self.slug, changed_after)
        unsettled = {key: watch.message for key, watch in self._watches.items()}
        for message in (unsettled | {message.id: message for message in changed}).values():
            message = self._with_outcome(message)
            if self._shown.get(message.id) != (state := (message.delivery, message.outcome)):
                self._shown[message.id] = state
                yield _row(message.sent_at, message.slug, "message") | {
                    "messageId": message.id,
                    "from": message.sender,
                    "text": message.text,
                    "length": message.length,
                    "delivery": message.delivery,
                    "outcome": message.outcome or None,
                }

    def _with_outcome(self, message: Message) -> Message:
        """With its outcome from the transcript, if nobody waited for it."""
        if message.outcome or not message.pasted or message.kind == "pane":
            self._watches.pop(message.id, None)
            return message
        if message.id not in self._watches:
            self._watches[message.id] = MessageWatch(self.context, message)
        watch = self._watches[message.id]
        watch.message = message
        watch.look()
        return watch.message


def _row(moment: float, slug: str, event: str) -> LogRow:
    return {"ts": moment, "time": clock.format_utc(moment), "slug": slug, "event": event}
