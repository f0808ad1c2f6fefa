"""Looking at a turn again and again. A look that finds nothing new costs two small reads and a stat."""

import time
from dataclasses import replace
from typing import Protocol

from ccs.core import clock
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.sessions import last_turn
from ccs.system.claude import steps
from ccs.system.claude.registry import Entry
from ccs.talk import messages, targets, turns
from ccs.talk.messages import Message
from ccs.talk.targets import Target
from ccs.talk.turns import Progress, Turn

WAKES_FOR = 0.3  # even an idle Claude does, now and then
NO_TRANSCRIPT = "no-transcript"


class Watch(Protocol):
    slug: str

    @property
    def message(self) -> Message | None: ...

    def look(self) -> Turn: ...


class MessageWatch:
    """The turn that one message began or joined."""

    def __init__(self, settings: Settings, ledger: Ledger, message: Message) -> None:
        self.settings, self.ledger, self.message, self.slug = settings, ledger, message, message.slug
        trace = message.trace
        self.entry: Entry | None = None
        self.progress = Progress(
            message.text.split()[0] if message.kind == "command" else message.tag,
            is_command=message.kind == "command",
            delivery=message.delivery if message.confirmed else "",
        )
        self._follower = steps.Follower(settings.projects_dir, trace.cwd, trace.session_id, trace.offset)

    @property
    def delivery(self) -> str:
        if self.message.kind == "command" and not self.progress.delivery:
            # Some write nothing until they end: they open a dialog, keep Claude busy, or end it.
            entry = self.entry
            lasting = entry and entry.status == "busy" and abs(time.time() - entry.status_at) > 1
            return "accepted" if not entry or entry.status == "waiting" or lasting else ""
        return self.progress.delivery

    def read(self) -> None:
        trace = self.message.trace
        self.entry = entry = targets.same_claude(self.settings, trace.pid, trace.start)
        self._take_steps()
        cleared = entry and entry.session_id not in ("", self._follower.session_id)
        if entry and cleared and not (self.progress.begun or self.progress.ending):
            self._follower = steps.Follower(self.settings.projects_dir, entry.cwd, entry.session_id)
            self._take_steps()

    def look(self) -> Turn:
        message, turn = self.message, self._judge()
        if turn.state == "working" and _has_settled(self.entry, message.sent_at):
            turn = self._judge(settled_as=self.entry)
        if turn.state == "cut-off" and self._was_left():
            turn = replace(turn, state="interrupted")
        elif turn.state == "interrupted" and not self._follower.found:
            turn = Turn("unconfirmed", error=NO_TRANSCRIPT)
        if message.outcome in turns.OVER and turn.state not in ("done", "failed"):
            turn = replace(turn, state=message.outcome)  # an interrupted turn stays so when Claude ends
        if turn.over:
            delivery = self.delivery or message.delivery
            self.message = messages.note(self.ledger, message, delivery=delivery, outcome=turn.state)
        return turn

    def _judge(self, settled_as: Entry | None = None) -> Turn:
        now = time.time()
        self.read()
        progress = self.progress if self.progress.delivery else replace(self.progress, delivery=self.delivery)
        settled = _same_status(self.entry, settled_as)
        return turns.of_message(progress, self.entry, self.message.sent_at, now, settled=settled)

    def _was_left(self) -> bool:
        """Whether its turn was over, without a record of that, before its claude ended."""
        progress = self.progress
        return bool(progress.step_at) and not last_turn.is_cut_off(
            self.settings,
            self.ledger,
            self.slug,
            self._follower.session_id,
            step_at=progress.step_at,
            gone_by=time.time(),
            rested_at=[progress.left_at],
        )

    def _take_steps(self) -> None:
        for step in self._follower.new_steps():
            self.progress = self.progress.after(step)
            if self.progress.ending:
                break


class SessionWatch:
    """Whichever turn the session is in, until it rests."""

    message = None

    def __init__(self, target: Target, ledger: Ledger) -> None:
        self.target, self.ledger, self.slug = target, ledger, target.slug
        self._since = time.monotonic()

    def look(self) -> Turn:
        self.target = target = self.target.refreshed()
        if not target.alive:
            return Turn("stopped")
        if not target.entry:
            stuck = time.monotonic() - self._since > target.tmux.settings.new_timeout
            return Turn("needs-input", waiting_for="a question at start-up") if stuck else Turn("working")
        if not turns.is_resting(target.entry):
            return turns.of_session(None, target.entry, time.time())
        turn = self._judge(target.entry, settled=False)
        if turn.state == "working" and _has_settled(target.entry):
            return self._judge(target.entry, settled=True)
        return turn

    def _judge(self, entry: Entry, *, settled: bool) -> Turn:
        path = targets.transcript_of(self.target.tmux.settings, entry)
        last = next(turns.newest_first(steps.backwards(path)), None) if path else None
        # Between queued turns the status is idle for an instant.
        if not _same_status(entry, self.target.refreshed().entry):
            return Turn("working")
        if path and last_turn.cut_off_at(self.target.tmux.settings, self.ledger, self.slug, entry, path):
            # Only once it has settled: the prompt that it was resumed with may be on its way.
            return replace(last or Turn(""), state="cut-off") if settled else Turn("working")
        return turns.of_session(last, entry, time.time(), settled=settled)


def _has_settled(entry: Entry | None, since: float = 0) -> bool:
    """If so, a read of the transcript after this misses nothing."""
    if not (entry and turns.may_have_settled(entry, since, time.time())):
        return False
    from ccs.system import process_states

    return bool(clock.wait_for(lambda: process_states.is_asleep(entry.pid), WAKES_FOR, 0.05))


def _same_status(one: Entry | None, other: Entry | None) -> bool:
    return bool(one and other and (one.status, one.status_at) == (other.status, other.status_at))
