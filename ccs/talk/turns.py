"""Judging turns from the steps of a transcript and Claude's status. Nothing here reads a file or a clock."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from ccs.claude.registry import Entry
from ccs.claude.steps import Step

# The transcript trails the status by 0.1 s, and after Esc it may say nothing at all.
# So Claude has *settled* once it has been idle this long, and is then seen asleep: its timers have
# run, and what is not on disk is not coming. Time alone would misjudge one that is stopped or starved.
SETTLES_IN = 2.0
DIALOG_STAYS = 0.25  # a hook may answer a permission prompt at once
CONFIRMS_IN = 10.0
ENDS_BEFORE_IDLE = 0.25  # how much older than the idle status the record of the turn's end may be
OUT_OF_ORDER = 50  # how many steps may be written above their prompt

OVER = ("done", "failed", "interrupted", "cut-off", "stopped")
_ENDINGS = {"end": "done", "error": "failed", "interrupted": "interrupted"}


class Turn(NamedTuple):
    state: str  # one of OVER, or working, needs-input or unconfirmed
    reply: str = ""  # Claude's error, if it failed
    error: str = ""  # Claude's word for that error
    waiting_for: str = ""
    at: float = 0  # of its last step
    answered: bool = False  # no tool call follows its last words
    completed_by: str = ""  # for other agents: marker or quiet

    @property
    def over(self) -> bool:
        return self.state in OVER

    def left(self) -> "Turn":
        """Given that Claude is no longer in it, although no record may say so."""
        return self if self.over else self._replace(state="done" if self.answered else "interrupted")


class Progress(NamedTuple):
    """How far one message has come, going by the transcript alone."""

    tag: str  # for a slash command, which cannot carry one, its name
    is_command: bool = False
    delivery: str = ""
    nameless_queued: bool = False  # something was queued, and the record does not say what
    early: tuple[Step, ...] = ()  # the last steps above its prompt
    begun: bool = False
    delegated: bool = False  # the turn lasts until its background subagents have reported
    said: Step | None = None  # the last response so far
    reply: str = ""
    ending: Turn | None = None
    step_at: float = 0  # of the last step that its turn took
    left_at: float = 0  # of the next prompt, if that is all that shows the turn to be over

    def after(self, step: Step) -> "Progress":
        if self.ending:
            return self
        progress = self._during_turn(step) if self.begun else self._before_turn(step)
        is_own = progress.begun and not progress.ending and step.kind in ("prompt", "absorbed", "said", "end")
        return progress._replace(step_at=max(progress.step_at, step.at)) if is_own else progress

    def _before_turn(self, step: Step) -> "Progress":
        if step.kind == "notice" and self.tag in step.text:  # an unknown command, or blocked by a hook
            refusal = Turn("failed", step.text.partition("\n\nOriginal prompt")[0], "rejected", at=step.at)
            return self._replace(delivery=self.delivery or "rejected", ending=refusal)
        if self.is_command:  # an alias is recorded under another name, and some leave no record
            if step.kind == "prompt" and self.delivery:
                return self._replace(ending=Turn("done"))
            return self._replace(delivery="accepted", begun=True) if step.kind == "command" else self
        if step.kind == "queued" and not step.text:
            return self._replace(nameless_queued=True)
        if step.kind in ("queued", "prompt", "absorbed") and self.tag in step.text:
            delivery = self.delivery or ("accepted" if step.kind == "prompt" else "queued")
            progress = self._replace(delivery=delivery, begun=step.kind != "queued")
            if step.kind == "prompt" and step.at and not step.from_queue:
                # 2.1.220 may write a quick first reply above its prompt.
                return reduce(Progress.after, (one for one in self.early if one.at > step.at), progress)
            return progress
        return self._replace(early=(*self.early, step)[-OUT_OF_ORDER:])

    def _during_turn(self, step: Step) -> "Progress":
        if step.kind == "said":
            goes_on = self.said and self.said.response == step.response and self.said.text
            text = _joined(self.said.text, step.text) if self.said and goes_on else step.text
            return self._replace(said=step._replace(text=text), reply=text or self.reply)
        if step.kind == "error" or (step.kind == "output" and self.is_command):
            state = "failed" if step.kind == "error" else "done"
            return self._replace(ending=Turn(state, step.text, step.error, at=step.at))
        if self.delegated and (step.subagents or (step.kind == "prompt" and not step.by_person)):
            return self
        if step.kind == "delegated":
            return self._replace(delegated=True)
        if step.kind in _ENDINGS:
            return self._replace(ending=Turn(_ENDINGS[step.kind], self.reply, at=step.at))
        # Prompts that were queued together share one turn.
        if step.kind == "prompt" and (self.said or not step.from_queue):
            return self._replace(ending=self.cut_short(), left_at=step.at)
        return self

    def cut_short(self) -> Turn:
        """The turn, given that it is over although no record says so."""
        finished = self.said.final if self.said else self.is_command
        return Turn("working", self.reply, answered=finished).left()


def of_message(
    progress: Progress, entry: Entry | None, sent_at: float, now: float, *, settled: bool = False
) -> Turn:
    """How a message's turn stands. `entry` is its claude's, read before the transcript was."""
    ending = progress.ending
    if entry is None:
        if ending and not (ending.state == "interrupted" and progress.left_at):
            return ending
        if progress.said and progress.said.final and not progress.delegated:
            return Turn("done", progress.reply)
        return Turn("cut-off" if progress.delivery and not progress.is_command else "stopped", progress.reply)
    if ending:
        return ending
    if not progress.delivery:
        return Turn("unconfirmed" if abs(now - sent_at) > CONFIRMS_IN else "working")
    if _is_at_dialog(entry, now):
        return Turn("needs-input", progress.reply, waiting_for=entry.waiting_for)
    ending = progress.cut_short()
    if settled and (ending.state == "done" or entry.status_at >= sent_at):  # Esc moves the status
        return ending
    return Turn("working", progress.reply)


def of_session(last: Turn | None, entry: Entry, now: float, *, settled: bool = False) -> Turn:
    """The turn that a session is in or has just ended, given the last one on disk."""
    if _is_at_dialog(entry, now):
        return Turn("needs-input", waiting_for=entry.waiting_for)
    if not entry.between_turns:
        return Turn("working")
    if last and last.over and last.at >= max(entry.prompted_at, entry.status_at - ENDS_BEFORE_IDLE):
        return last
    if not settled:  # `last` may be the turn before
        return Turn("working")
    return last.left() if last else Turn("done")


def newest_first(steps: Iterable[Step]) -> Iterator[Turn]:
    """The turns in steps that run backwards. Each is given as soon as its reply is whole."""
    turn: Turn | None = None
    response, given = "", False
    for step in steps:
        if turn and response and not given:
            if step.kind == "said" and step.response == response:
                turn = turn._replace(reply=_joined(step.text, turn.reply))
                continue
            yield turn
            given = True
        if step.kind in _ENDINGS:
            # Some versions also write the usual end after an error or an interruption.
            if turn and not given and not (turn.state == "done" and step.kind != "end"):
                yield turn
            turn, response = Turn(_ENDINGS[step.kind], step.text, step.error, at=step.at), ""
            if given := step.kind == "error":
                yield turn
        elif step.kind == "said" and not given:
            turn = turn or Turn("working", at=step.at, answered=step.final)
            if step.text:
                turn, response = turn._replace(reply=step.text), step.response
        elif step.kind == "prompt":
            if not given:
                yield turn or Turn("working", at=step.at)
            turn, response, given = None, "", False
    if turn and not given:
        yield turn


def may_have_settled(entry: Entry, since: float, now: float) -> bool:
    return entry.between_turns and abs(now - max(entry.status_at, since)) >= SETTLES_IN


def _is_at_dialog(entry: Entry, now: float) -> bool:
    return entry.at_dialog and abs(now - entry.status_at) >= DIALOG_STAYS


def _joined(first: str, second: str) -> str:
    return "\n".join(filter(None, (first, second)))
