"""`ccs answer` and `ccs interrupt`: the keys that ccs presses only when it is asked to."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypedDict

from ccs.claude import prompt_text, steps
from ccs.claude import screen as screens
from ccs.claude.registry import Entry
from ccs.claude.screen import Dialog, Option
from ccs.core import clock
from ccs.core.errors import CcsError, UsageError
from ccs.sessions.context import Context
from ccs.store import events
from ccs.store.events import EventName
from ccs.store.ledger import Ledger, LedgerError
from ccs.system import tmux_input
from ccs.system.tmux import TmuxError
from ccs.talk import screen, targets, text
from ccs.talk.targets import TalkError, Target

CANCEL = ("esc", "escape")
REACTS_IN = 10
STATUS_FOLLOWS_IN = 1.5
READ_FOR = 0.7  # Claude ignores keys that come just after a dialog has opened


class AnswerJson(TypedDict):
    slug: str
    answer: str
    dialog: str


class InterruptJson(TypedDict):
    slug: str
    interrupted: bool
    cleared: str | None  # the prompt that Claude had put back in its input box


class Choice(NamedTuple):
    option: Option | None  # None cancels
    text: str = ""  # to type into the option


def choose(dialog: Dialog, answer: str) -> Choice:
    """By number, by label, or by the first words of one label; else as text, where the dialog takes any."""
    wanted = " ".join(answer.casefold().split())
    if wanted in CANCEL:
        return Choice(None)
    field = next((option for option in dialog.options if option.takes_text), None)
    labels = {option: option.name.casefold() for option in dialog.options if option != field}
    exact = [option for option, label in labels.items() if label == wanted]
    numbered = [option for option in labels if str(option.number) == wanted]
    begun = [option for option, label in labels.items() if re.match(rf"{re.escape(wanted)}\b", label)]
    matches = numbered or exact or begun
    if len(matches) == 1:
        return Choice(matches[0])
    if field and not matches and wanted != str(field.number):
        return Choice(field, answer)
    offered = [f"{o.number} ({o.label})" if o != field else "your own text" for o in dialog.options]
    problem = "could mean several choices" if matches else "is not one of the choices"
    raise CcsError(
        f"{answer!r} {problem}", f"answer with {', '.join([*offered, 'esc'])}", code="no-such-choice"
    )


def answer(context: Context, slug: str, reply: str, *, expect: str | None, sender: str) -> AnswerJson:
    if not reply.strip() or (expect is not None and not expect.strip()):
        raise UsageError("the answer and --expect must not be empty")
    target = _claude(context, slug)
    with target.lock():
        opened = _OpenDialog(target)
        dialog = opened.dialog
        if expect is not None and _squeezed(expect) not in _squeezed(dialog.text):
            problem = f"the dialog in {target.slug} does not say {expect!r}, so nothing was pressed"
            raise CcsError(f"{problem}. It says:\n{dialog.text}", code="other-dialog")
        choice = choose(dialog, text.prepared(reply))
        given = choice.text or (choice.option.name if choice.option else "esc")
        opened.give(choice)
        question = " ".join((dialog.question or dialog.text).split())[:300]
        _record(
            context.ledger, target.slug, "answered", f"{given[:300]} (by {sender}) to: {question}", sender
        )
        opened.await_change()
    return {"slug": target.slug, "answer": given, "dialog": dialog.text}


def close_menu(context: Context, slug: str, label: str) -> None:
    """Cancel the open dialog if one of its options has this label. Anything else is left as it is."""
    target = _claude(context, slug)
    with target.lock():
        target, _, dialog = screen.once_drawn(target)
        if not _offers(dialog, label):
            return
        opened = _OpenDialog(target)
        if _offers(opened.dialog, label):
            opened.give(Choice(None))
            opened.await_change()


def _offers(dialog: Dialog | None, label: str) -> bool:
    """A question of the model's can have any labels, but always ends in a field for text."""
    options = dialog.options if dialog else []
    return any(one.name == label for one in options) and not any(one.takes_text for one in options)


def interrupt(context: Context, slug: str, *, sender: str) -> InterruptJson:
    target = _claude(context, slug)
    with target.lock():
        before = target.refreshed().entry
        # Esc on an idle session opens a menu, or clears a draft.
        if before is None or not (before.in_turn or before.at_dialog):
            return {"slug": target.slug, "interrupted": False, "cleared": None}
        seen = screens.read(target.keyboard.view())
        if seen.in_insert_mode and target.keyboard.press("Escape"):
            _await_normal_mode(target)
        _stop_turn(target, before, bool(seen.draft))
        cleared = "" if seen.draft else screen.clear_returned_prompt(target)
        detail = f"by {sender}" + (f"; cleared from the input box: {cleared}" if cleared else "")
        _record(context.ledger, target.slug, "interrupted", detail, sender)
    return {"slug": target.slug, "interrupted": True, "cleared": cleared or None}


def _stop_turn(target: Target, before: Entry, had_draft: bool) -> None:
    """While subagents work in the background the status stays busy; then the transcript or the box tells."""
    settings, slug = target.context.settings, target.slug
    path = targets.transcript_of(settings, before)
    follower = steps.Follower(settings.projects_dir, before.cwd, before.session_id, steps.size_of(path))

    def reacted() -> bool:
        now = target.refreshed().entry
        moved = not before.has_same_status(now)
        if moved or any(step.kind == "interrupted" for step in follower.new_steps()):
            return True
        return not had_draft and bool(screens.read(target.keyboard.view()).draft)

    if target.keyboard.press("Escape") and clock.wait_for(reacted, REACTS_IN, 0.1):
        return
    last = next(steps.backwards(path), None) if path else None
    if last and last.subagents:
        problem = f"Esc does not stop {slug}'s background subagents; ask it to, with `ccs send {slug}`"
        raise TalkError("unconfirmed", f"{problem}, or see `ccs attach {slug}`")
    raise TalkError("unconfirmed", f"{slug} is still {before.status} after Esc", f"see `ccs peek {slug}`")


def _await_normal_mode(target: Target) -> None:
    clock.wait_for(lambda: not screens.read(target.keyboard.view()).in_insert_mode, REACTS_IN, 0.05)


class _OpenDialog:
    """One dialog. No key is pressed without seeing that it is still the one on screen."""

    def __init__(self, target: Target) -> None:
        self.target, self.seen, dialog = screen.once_drawn(target)
        slug = target.slug
        if dialog is None and screen.expects_dialog(self.target) and self.seen.draft:
            problem = f"a draft in {slug}'s input box keeps keys from its dialog"
            raise TalkError("needs-input", problem, f"send or clear it with `ccs attach {slug}`")
        if dialog is None:
            raise CcsError(
                f"{slug} shows no dialog", f"to give it a prompt, use `ccs send {slug}`", code="no-dialog"
            )
        self.dialog, self.opened_at = dialog, self._status_at()

    def give(self, choice: Choice) -> None:
        time.sleep(READ_FOR)
        if choice.option is None:
            if self.seen.in_insert_mode:
                self._press("Escape", self._same())
                _await_normal_mode(self.target)
            self._press("Escape", self._same())
            return
        ready = self._select(self.dialog.options.index(choice.option))
        self._press("Enter", self._type(choice.text, ready) if choice.text else ready)

    def await_change(self) -> None:
        def status_moved() -> bool:
            self.target = self.target.refreshed()
            return not self.target.alive or self._status_at() != self.opened_at

        def changed() -> bool:
            try:
                return self._look() != self.before_key or status_moved()
            except (TalkError, TmuxError):  # the answer ended it
                return True

        if not clock.wait_for(changed, REACTS_IN, 0.03):
            problem = f"the key was pressed, but {self.target.slug} still shows the dialog"
            raise TalkError("unconfirmed", problem, f"see `ccs peek {self.target.slug}`")
        # Until the status follows, `wait` would report this dialog. It does not if there is a next page.
        clock.wait_for(status_moved, STATUS_FOLLOWS_IN)

    def _select(self, wanted: int) -> Dialog:
        """With arrows, which decide nothing. A digit would be an answer, or text, depending on the dialog."""
        dialog = self._same()  # the first look may have caught it before the pointer had settled
        for _ in range(2 * len(dialog.options)):
            if dialog.selected is None or len(dialog.options) != len(self.dialog.options):
                break
            place = dialog.options.index(dialog.selected)
            if place == wanted and dialog.selected.label == self.dialog.options[wanted].label:
                return dialog
            self._press("Down" if place < wanted else "Up", dialog)
            dialog = self._after(dialog)
        raise self._changed()

    def _type(self, words: str, dialog: Dialog) -> Dialog:
        """An answer is a tool's result, where an @ attaches nothing. A pasted image path still would."""
        first, *others = prompt_text.pastes_without_images(words + (" " if words.endswith("\\") else ""))
        self._paste(first, dialog)
        dialog = self._after(dialog)
        for part in others:
            self._paste(part, dialog)
            dialog = self._after(dialog, or_cursor_leaves=(self.seen.view.column, self.seen.view.row))
        return dialog

    def _paste(self, words: str, before: Dialog) -> None:
        tmux, buffer = self.target.tmux, tmux_input.new_buffer()
        tmux_input.load(tmux, buffer, words)
        try:
            self._when_showing(before, lambda still: self.target.keyboard.paste(buffer, only_if=still))
        finally:
            tmux_input.withdraw(tmux, buffer)

    def _press(self, key: str, dialog: Dialog) -> None:
        self.before_key = dialog
        self._when_showing(dialog, lambda still: self.target.keyboard.press(key, only_if=still))

    def _when_showing(self, dialog: Dialog, act: Callable[[str], bool]) -> None:
        """`act` does nothing if the cursor has moved, as it does in the middle of a redraw.

        The question and the options must be the same; the hints below them come and go.
        """

        def acted() -> bool:
            return self._same().options == dialog.options and act(self.seen.view.cursor_is_still)

        if not clock.wait_for(acted, screen.DRAWN_IN, 0.05):
            raise self._changed()

    def _after(self, before: Dialog, or_cursor_leaves: tuple[int, int] | None = None) -> Dialog:
        """The dialog once it has taken a key and is drawn whole again."""
        deadline, last = time.monotonic() + REACTS_IN, None
        while time.monotonic() < deadline:
            dialog = self._look()
            moved = or_cursor_leaves not in (None, (self.seen.view.column, self.seen.view.row))
            if (
                dialog
                and dialog == last
                and dialog.selected
                and (moved or dialog.selected != before.selected)
            ):
                return dialog
            last = dialog
            time.sleep(0.05)
        raise self._changed()

    def _same(self) -> Dialog:
        def same() -> Dialog | None:
            dialog = self._look()
            if self._status_at() != self.opened_at:
                raise self._changed()
            return dialog if dialog and dialog.question == self.dialog.question else None

        if dialog := clock.wait_for(same, screen.DRAWN_IN, 0.05):
            return dialog
        raise self._changed()

    def _look(self) -> Dialog | None:
        self.seen = screens.read(self.target.keyboard.view())
        self.target = self.target.refreshed()
        if not self.target.alive:
            raise targets.has_stopped(self.target.slug)
        return screen.open_dialog(self.target, self.seen)

    def _status_at(self) -> float:
        return self.target.entry.status_at if self.target.entry else 0

    def _changed(self) -> CcsError:
        slug = self.target.slug
        return CcsError(
            f"the dialog in {slug} changed and was not answered",
            f"see `ccs peek {slug}`",
            code="other-dialog",
        )


def _claude(context: Context, slug: str) -> Target:
    target = targets.find(context, slug)
    if not target.is_claude:
        raise UsageError(f"{slug} does not run Claude, so ccs cannot tell what a key would do there")
    if not target.alive:
        raise targets.has_stopped(target.slug)
    return target


def _record(ledger: Ledger, slug: str, event: EventName, detail: str, sender: str) -> None:
    with suppress(LedgerError):  # the key has been pressed; an error now would invite pressing it again
        events.add(ledger, slug, event, detail, by=sender)


def _squeezed(words: str) -> str:
    """The screen wraps lines wherever it must."""
    return "".join(words.split())
