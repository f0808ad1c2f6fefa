"""`ccs wait`: until a turn is over and its reply is on disk."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from ccs.core.errors import CcsError, UsageError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.system.claude import steps
from ccs.system.claude.registry import Entry
from ccs.talk import errors, messages, targets, turns
from ccs.talk.errors import TalkError
from ccs.talk.messages import Message
from ccs.talk.targets import Target
from ccs.talk.turns import Turn
from ccs.talk.watches import NO_TRANSCRIPT, MessageWatch, SessionWatch, Watch

TIMEOUT = 3600
QUIET_FOR = 30
POLL = 0.05


@dataclass(frozen=True)
class Result:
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
                return TalkError("timeout", f"{slug} is still working; go on with `ccs wait {slug}`")
            case "needs-input":
                return errors.at_dialog(slug, turn.waiting_for)
            case "stopped":
                return errors.stopped(slug)
            case "cut-off":
                return errors.cut_off(slug)
            case "failed":
                return TalkError("turn-failed", f"{slug}'s turn failed ({turn.error}): {turn.reply}")
            case "unconfirmed" if self.message and turn.error == NO_TRANSCRIPT:
                return errors.unconfirmed(self.message, "the transcript is gone, and its outcome with it")
            case "unconfirmed" if self.message:
                return errors.unconfirmed(self.message, "it was not seen to arrive")
        return None


def turn_of(settings: Settings, message_id: str) -> Turn:
    """How a message's turn stands now. Never blocks."""
    with closing(Ledger(settings.state_dir)) as ledger:
        return _of_message(settings, ledger, message_id, QUIET_FOR).look()


def for_message(settings: Settings, message_id: str, timeout: float = TIMEOUT) -> Turn:
    """A message's turn, once it is done or interrupted; anything else is raised."""
    result = result_of(settings, message_id, timeout)
    if error := result.error():
        raise error
    return result.turn


def result_of(settings: Settings, message_id: str, timeout: float, quiet_for: float = QUIET_FOR) -> Result:
    with closing(Ledger(settings.state_dir)) as ledger:
        return _until_settled([_of_message(settings, ledger, message_id, quiet_for)], timeout, False)[0]


def for_sessions(
    settings: Settings,
    names: Sequence[str],
    *,
    timeout: float = TIMEOUT,
    any_one: bool = False,
    quiet_for: float = QUIET_FOR,
    socket: str | None = None,
) -> list[Result]:
    """Until each has stopped working, for whatever reason; with `any_one`, only those that did first."""
    with closing(Ledger(settings.state_dir)) as ledger:
        found = (targets.find(settings, ledger, name, socket) for name in names)
        distinct = {target.slug: target for target in found}.values()
        return _until_settled(
            [_of_target(target, ledger, quiet_for) for target in distinct], timeout, any_one
        )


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


def _of_message(settings: Settings, ledger: Ledger, message_id: str, quiet_for: float) -> Watch:
    message = messages.load(ledger, message_id)
    if message is None or not message.pasted:
        raise CcsError(f"no message {message_id} has been sent; see `ccs log`", "not-found")
    if message.kind != "pane":
        return MessageWatch(settings, ledger, message)
    from ccs.talk.other_agents import PaneWatch

    return PaneWatch.of_message(settings, ledger, message, quiet_for)


def _of_target(target: Target, ledger: Ledger, quiet_for: float) -> Watch:
    if not target.is_claude:
        from ccs.talk.other_agents import PaneWatch

        return PaneWatch.of_target(target, ledger, quiet_for)
    if targets.is_caller(target):
        raise UsageError(f"{target.slug} cannot wait for itself")
    message, entry = messages.newest(ledger, target.slug), target.entry
    if message and entry and (message.trace.pid, message.trace.start) == (entry.pid, entry.process.start):
        watch = MessageWatch(target.tmux.settings, ledger, message)
        state = watch.look().state
        # Once its end has been reported, or a person has said more, the message is history.
        if state in ("working", "needs-input") or not _is_history(target.tmux.settings, message, entry):
            return watch
    elif message and entry and turns.is_resting(entry) and not entry.prompted_at and message.kind == "prompt":
        # Sent to an earlier claude. One that died in its queue has left no open turn in the transcript.
        watch = MessageWatch(target.tmux.settings, ledger, message)
        if watch.look().state == "cut-off" and not _is_history(target.tmux.settings, watch.message, entry):
            return watch
    return SessionWatch(target, ledger)


def _is_history(settings: Settings, message: Message, entry: Entry) -> bool:
    path = targets.transcript_of(settings, entry)
    if (message.outcome and entry.status != "idle") or entry.session_id != message.trace.session_id:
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
