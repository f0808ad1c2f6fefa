"""`ccs wait`: watching a turn until it is over and its reply is on disk."""

import time
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ccs.claude import steps
from ccs.claude.registry import Entry
from ccs.core import clock
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.sessions import states
from ccs.sessions.context import Context
from ccs.store import messages
from ccs.store.messages import Message
from ccs.talk import targets, turns
from ccs.talk.targets import TalkError, Target
from ccs.talk.turns import Progress, Turn

WAKES_FOR = 0.3  # even an idle Claude does, now and then
NO_TRANSCRIPT = "no-transcript"
TIMEOUT = 3600
QUIET_FOR = 30
POLL = 0.05


class Watch(Protocol):
    slug: str

    @property
    def message(self) -> Message | None: ...

    def look(self) -> Turn: ...


class MessageWatch:
    """The turn that one message began or joined."""

    def __init__(self, context: Context, message: Message) -> None:
        self.settings, self.ledger, self.message, self.slug = (
            context.settings,
            context.ledger,
            message,
            message.slug,
        )
        trace = message.trace
        self.entry: Entry | None = None
        self.progress = Progress(
            message.text.split()[0] if message.kind == "command" else message.tag,
            is_command=message.kind == "command",
            delivery=message.delivery if message.confirmed else "",
        )
        self._follower = steps.Follower(self.settings.projects_dir, trace.cwd, trace.session_id, trace.offset)

    @property
    def delivery(self) -> str:
        if self.message.kind == "command" and not self.progress.delivery:
            # Some write nothing until they end: they open a dialog, keep Claude busy, or end it.
            entry = self.entry
            lasting = entry and entry.in_turn and abs(time.time() - entry.status_at) > 1
            return "accepted" if not entry or entry.at_dialog or lasting else ""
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
            turn = turn._replace(state="interrupted")
        elif turn.state == "interrupted" and not self._follower.found:
            turn = Turn("unconfirmed", error=NO_TRANSCRIPT)
        if message.outcome in turns.OVER and turn.state not in ("done", "failed"):
            turn = turn._replace(state=message.outcome)  # an interrupted turn stays so when Claude ends
        if turn.over:
            delivery = self.delivery or message.delivery
            self.message = messages.update(self.ledger, message, delivery=delivery, outcome=turn.state)
        return turn

    def _judge(self, settled_as: Entry | None = None) -> Turn:
        now = time.time()
        self.read()
        progress = self.progress if self.progress.delivery else self.progress._replace(delivery=self.delivery)
        settled = bool(self.entry and self.entry.has_same_status(settled_as))
        return turns.of_message(progress, self.entry, self.message.sent_at, now, settled=settled)

    def _was_left(self) -> bool:
        """Whether its turn was over, without a record of that, before its claude ended."""
        progress = self.progress
        return bool(progress.step_at) and not states.is_cut_off(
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

    def __init__(self, target: Target) -> None:
        self.target, self.ledger, self.slug = target, target.context.ledger, target.slug
        self._since = time.monotonic()

    def look(self) -> Turn:
        self.target = target = self.target.refreshed()
        if not target.alive:
            from ccs.talk.read import last_turns  # which imports this module

            last = [] if target.slug.startswith("%") else last_turns(target, 1)[-1:]
            return last[0] if last and last[0].state == "cut-off" else Turn("stopped")
        if not target.entry:
            stuck = time.monotonic() - self._since > target.context.settings.new_timeout
            return Turn("needs-input", waiting_for="a question at start-up") if stuck else Turn("working")
        if not target.entry.between_turns:
            return turns.of_session(None, target.entry, time.time())
        turn = self._judge(target.entry, settled=False)
        if turn.state == "working" and _has_settled(target.entry):
            return self._judge(target.entry, settled=True)
        return turn

    def _judge(self, entry: Entry, *, settled: bool) -> Turn:
        path = targets.transcript_of(self.target.context.settings, entry)
        last = next(turns.newest_first(steps.backwards(path)), None) if path else None
        # Between queued turns the status is idle for an instant.
        if not entry.has_same_status(self.target.refreshed().entry):
            return Turn("working")
        if path and states.cut_off_at(self.target.context.settings, self.ledger, self.slug, entry, path):
            # Only once it has settled: the prompt that it was resumed with may be on its way.
            return (last or Turn(""))._replace(state="cut-off") if settled else Turn("working")
        return turns.of_session(last, entry, time.time(), settled=settled)


def _has_settled(entry: Entry | None, since: float = 0) -> bool:
    """Whether claude has rested for so long that a read of the transcript now misses nothing."""
    if not (entry and turns.may_have_settled(entry, since, time.time())):
        return False
    from ccs.system import process_trees

    return bool(clock.wait_for(lambda: process_trees.is_asleep(entry.pid), WAKES_FOR, 0.05))


class Result(NamedTuple):
    slug: str
    message: Message | None
    turn: Turn

    @property
    def from_screen(self) -> bool:
        return self.message.kind == "pane" if self.message else bool(self.turn.completed_by)

    def error(self) -> TalkError | None:
        slug, turn = self.slug, self.turn
        match turn.state:
            case "working":
                return TalkError("timeout", f"{slug} is still working", f"go on with `ccs wait {slug}`")
            case "needs-input":
                return targets.is_at_dialog(slug, turn.waiting_for)
            case "stopped":
                return targets.has_stopped(slug)
            case "cut-off":
                return targets.was_cut_off(slug)
            case "failed":
                return TalkError("turn-failed", f"{slug}'s turn failed ({turn.error}): {turn.reply}")
            case "unconfirmed" if self.message and turn.error == NO_TRANSCRIPT:
                return targets.is_unconfirmed(self.message, "the transcript is gone, and its outcome with it")
            case "unconfirmed" if self.message:
                return targets.is_unconfirmed(self.message, "it was not seen to arrive")
        return None


def result_of(context: Context, message_id: str, timeout: float, quiet_for: float = QUIET_FOR) -> Result:
    return _until_settled([_of_message(context, message_id, quiet_for)], timeout, False)[0]


def for_sessions(
    context: Context,
    names: Sequence[str],
    *,
    timeout: float = TIMEOUT,
    any_one: bool = False,
    quiet_for: float = QUIET_FOR,
    socket: str | None = None,
) -> list[Result]:
    """Wait until each session has stopped working, for whatever reason; with `any_one`, until one has."""
    found = (targets.find(context, name, socket) for name in names)
    distinct = {target.slug: target for target in found}.values()
    return _until_settled([_of_target(target, quiet_for) for target in distinct], timeout, any_one)


def _until_settled(watches: list[Watch], timeout: float, any_one: bool) -> list[Result]:
    deadline = time.monotonic() + timeout
    seen = [watch.look() for watch in watches]
    enough = any if any_one else all
    while not enough(turn.state != "working" for turn in seen) and time.monotonic() < deadline:
        time.sleep(POLL)
        # One that needed input may have got it while the others worked.
        seen = [turn if turn.over else watch.look() for watch, turn in zip(watches, seen, strict=True)]
    results = [Result(watch.slug, watch.message, turn) for watch, turn in zip(watches, seen, strict=True)]
    settled = [result for result in results if result.turn.state != "working"]
    return settled if any_one and settled else results


def _of_message(context: Context, message_id: str, quiet_for: float) -> Watch:
    ledger = context.ledger
    message = messages.load(ledger, message_id)
    if message is None or not message.pasted:
        raise CcsError(f"no message {message_id} has been sent", "see `ccs log`", code="not-found")
    if message.kind != "pane":
        return MessageWatch(context, message)
    from ccs.talk.other_agents import PaneWatch

    return PaneWatch.of_message(context.settings, ledger, message, quiet_for)


def _of_target(target: Target, quiet_for: float) -> Watch:
    if not target.is_claude:
        from ccs.talk.other_agents import PaneWatch

        return PaneWatch.of_target(target, quiet_for)
    if targets.is_caller(target):
        raise UsageError(f"{target.slug} cannot wait for itself")
    message, entry = messages.newest(target.context.ledger, target.slug), target.entry
    if message and entry and (message.trace.pid, message.trace.start) == (entry.pid, entry.process.start):
        watch = MessageWatch(target.context, message)
        state = watch.look().state
        # Once its end has been reported, or a person has said more, the message is history.
        if state in ("working", "needs-input") or not _is_history(target.context.settings, message, entry):
            return watch
    elif message and entry and entry.between_turns and not entry.prompted_at and message.kind == "prompt":
        # Sent to an earlier claude. One that died in its queue has left no open turn in the transcript.
        watch = MessageWatch(target.context, message)
        if watch.look().state == "cut-off" and not _is_history(target.context.settings, watch.message, entry):
            return watch
    return SessionWatch(target)


def _is_history(settings: Settings, message: Message, entry: Entry) -> bool:
    path = targets.transcript_of(settings, entry)
    if (message.outcome and not entry.idle) or entry.session_id != message.trace.session_id:
        return True
    for step in steps.backwards(path) if path else ():
        if step.at < message.sent_at:
            break
        if step.kind == "prompt" and (step.by_person or message.outcome):
            return message.tag not in step.text or _typed_since(entry.prompted_at, step.at)
    return False


def _typed_since(prompted_at: float, recorded_at: float) -> bool:
    """The registry knows of a new prompt before the transcript does."""
    return prompted_at > recorded_at + 0.25
