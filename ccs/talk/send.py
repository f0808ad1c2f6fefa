"""`ccs send`: one paste and one Enter, at a moment when they can only be a prompt."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from ccs.claude import editor, prompt_text, steps
from ccs.claude import screen as screens
from ccs.claude.registry import Entry
from ccs.claude.screen import (
    FOLDING,
    HAS_LAST_LINE,
    HAS_MESSAGE,
    HAS_TEXT,
    LAST_LINE,
    Option,
    Screen,
    dialog_on,
)
from ccs.core import clock
from ccs.core.errors import CcsError, TimedOut, UsageError
from ccs.core.settings import Settings
from ccs.sessions.context import Context
from ccs.store import messages
from ccs.store.ledger import Ledger, LedgerError
from ccs.store.messages import Message, Trace
from ccs.system import tmux_input
from ccs.system.tmux import Tmux, TmuxError
from ccs.talk import screen, targets, text, turns
from ccs.talk.targets import TalkError, Target
from ccs.talk.wait import MessageWatch

# Versions on which tests/talk/test_race.py passes. A newer one has not earned it: how a dialog
# takes a paste has changed before, and waiting for the turn to end costs only time.
SAFE_WHILE_BUSY = frozenset({"2.1.358"})

TIMEOUT = 600
REDRAWS_IN = 1.5  # a draft or a dialog that is gone within this time was the screen catching up
HOOKS_TAKE = 70  # a prompt is written down only after its hooks, which may take a minute


def send(
    context: Context,
    slug: str,
    body: str,
    *,
    sender: str = targets.PERSON,
    message_id: str = "",
    timeout: float = TIMEOUT,
    command: bool = False,
    socket: str | None = None,
    for_reply: bool = False,
    attachments: Sequence[str] = (),
    exact: bool = False,
    on_delay: Callable[[str], None] = lambda reason: None,
) -> Message:
    """Deliver a message, and return once the transcript shows it. A known id is not pasted again.

    `timeout` bounds the wait for a chance to paste. `for_reply` says that the caller will wait for the turn.
    With `exact`, a session that would turn the message's tabs into spaces is not sent to.
    """
    ledger = context.ledger
    if command and attachments:
        raise UsageError("--attach-file goes with a message, not with --command")
    message = _compose(slug, body, sender, message_id or messages.new_id(), command)
    message = message._replace(attachments=tuple(attachments), exact=exact)
    deadline = time.monotonic() + timeout
    try:
        target = targets.find(context, slug, socket)
    except CcsError:
        if earlier := _earlier(context, message):
            return earlier
        raise
    message = message._replace(slug=target.slug)
    if for_reply and targets.is_caller(target):
        raise UsageError(f"{target.slug} cannot wait for its own reply", "leave out --wait")
    if message.needs_idle and not target.is_claude:
        option = "--command" if command else "--attach-file"
        raise UsageError(f"{option} is for Claude, and {target.slug} runs something else")
    try:
        if target.is_claude:
            return _to_claude(target, message, deadline, on_delay)
        from ccs.talk import other_agents

        with target.lock():
            earlier = _earlier(context, message)
            return earlier or other_agents.send(target, message, deadline, marked=for_reply)
    except TalkError as error:
        _record_refusal(ledger, message, error)
        raise


def may_paste(entry: Entry, *, command: bool) -> bool:
    if entry.in_turn:
        return entry.version in SAFE_WHILE_BUSY and not command
    return entry.between_turns


def _compose(slug: str, body: str, sender: str, message_id: str, command: bool) -> Message:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,64}", message_id):
        raise UsageError("a message's id is 1 to 64 letters, digits, dots, dashes or underscores")
    body = text.prepared(body)
    if command and not re.fullmatch(r"/\w[^\n]{0,700}", body := body.strip()):
        raise UsageError("--command takes one line of up to 700 characters, such as /compact")
    sender = re.sub(r"[^\w.@:-]", "-", sender) or targets.PERSON
    kind = "command" if command else "prompt"
    return Message(id=message_id, slug=slug, sender=sender, kind=kind, text=body, length=len(body))


def _to_claude(target: Target, message: Message, deadline: float, on_delay: Callable[[str], None]) -> Message:
    context, settings = target.context, target.context.settings
    began, blocked_since, told = time.monotonic(), None, False
    if target.pane is None:
        if earlier := _earlier(context, message):
            return earlier
        raise targets.has_stopped(target.slug)
    while True:
        # The lock is let go between tries, so that `answer` and `interrupt` get their turn.
        with target.lock():
            if earlier := _earlier(context, message):
                return earlier
            target, seen = _look(target, message.needs_idle)
            if seen and seen.takes_prompt and (pasted := _paste(target, message, seen)):
                try:
                    return _confirm(context, *pasted)
                except TalkError as error:
                    if error.code == "turn-failed":
                        screen.clear_returned_prompt(target)
                    raise
        now = time.monotonic()
        if obstacle := _obstacle(target, seen):
            blocked_since = blocked_since or now
            if now - blocked_since >= (settings.new_timeout if target.starting else REDRAWS_IN):
                raise obstacle
        else:
            blocked_since = None
        if now >= deadline and (target.starting or not obstacle) and (not seen or now - began > REDRAWS_IN):
            doing = "busy" if target.entry and target.entry.in_turn else "not ready"
            raise TalkError("timeout", f"{target.slug} is still {doing}", f"see `ccs peek {target.slug}`")
        if not told and not obstacle and now - began > REDRAWS_IN:
            on_delay(f"Waiting for {target.slug} to end its turn.")
            told = True
        time.sleep(min(0.02 + (now - began) / 20, 0.25))


def _look(target: Target, command: bool) -> tuple[Target, Screen | None]:
    """The screen too, if the status allows a paste."""
    target = target.refreshed()
    if not target.alive:
        raise targets.has_stopped(target.slug)
    if not (target.entry and may_paste(_up_to_date(target.context.settings, target.entry), command=command)):
        return target, None
    try:
        return target, screens.read(target.keyboard.view())
    except TmuxError:
        if target.refreshed().alive:
            raise
        raise targets.has_stopped(target.slug) from None


def _up_to_date(settings: Settings, entry: Entry) -> Entry:
    """The entry, as busy if the transcript shows a new turn: under load the status can trail it."""
    path = targets.transcript_of(settings, entry) if entry.between_turns else None
    last = next(steps.backwards(path), None) if path else None
    begun = last and last.kind == "prompt" and entry.status_at < last.at <= time.time()
    return entry.as_in_turn() if begun else entry


def _obstacle(target: Target, seen: Screen | None) -> TalkError | None:
    """What only a person can clear away."""
    slug, entry = target.slug, target.entry
    if entry is None:
        return targets.is_at_dialog(slug, "a question at start-up")
    if entry.at_dialog:
        return targets.is_at_dialog(slug, entry.waiting_for)
    if seen and seen.draft:
        advice = f"see `ccs peek {slug}`, and send or clear it with `ccs attach {slug}`"
        return TalkError("needs-input", f"{slug} has a half-typed draft in its input box", advice)
    if seen and not seen.takes_prompt:
        return TalkError("needs-input", f"{slug} is not showing its input box", f"see `ccs peek {slug}`")
    return None


def _paste(target: Target, message: Message, seen: Screen) -> tuple[Message, bool] | None:
    """The message as recorded, and whether Enter followed it. None if the moment passed with no paste."""
    tmux, entry = target.tmux, target.entry
    assert entry
    trace = Trace(
        socket=tmux.socket,
        pane=target.keyboard.pane,
        buffer=tmux_input.new_buffer(),
        pid=entry.pid,
        start=entry.process.start,
        cwd=entry.cwd,
        session_id=entry.session_id,
        offset=steps.size_of(targets.transcript_of(tmux.settings, entry)),
    )
    message = message._replace(trace=trace, sent_at=time.time(), delivery="pasting")
    words = prompt_text.attaching_only(message.text, message.attachments)
    by_editor = _goes_by_editor(target, entry, message, words)
    try:
        if by_editor:
            whole = words if message.kind == "command" else f"{message.tag} {words}"
            pasted = editor.stage(tmux.settings, trace.buffer, f"{whole}\n{LAST_LINE}")
        else:
            pasted = _as_pasted(message, words, seen)
        tmux_input.load(tmux, trace.buffer, pasted)
        entered = _submit(target, message, seen, by_editor)
    finally:
        unread = by_editor and editor.withdraw(tmux.settings, trace.buffer)
    if entered is None:
        return None
    if not entered and _erase_from_question(target, message):
        messages.update(target.context.ledger, message, delivery="refused")
        return None
    if unread and not entered:
        messages.update(target.context.ledger, message, delivery="refused")
        if trace.buffer in screens.read(target.keyboard.view()).draft:
            screen.clear_returned_prompt(target)
        problem = f"Ctrl-G did not open the editor through which {target.slug} gets tabs and image paths"
        raise TalkError("needs-input", problem, f"see `ccs peek {target.slug}` and Claude's key bindings")
    return message, entered


def _goes_by_editor(target: Target, entry: Entry, message: Message, words: str) -> bool:
    if prompt_text.survives_paste(f" {words}"):
        return False
    if editor.serves(target.context.settings, entry.pid):
        return True
    if message.exact and "\t" in words:
        raise CcsError(
            f"not sent: {target.slug} would get spaces for the message's tabs, because this ccs did "
            f"not start it",
            "restart it with `ccs restart`, or give the text with --attach-file",
            code="tabs",
        )
    return False


def _submit(target: Target, message: Message, seen: Screen, by_editor: bool) -> bool | None:
    """Paste the message's buffer. Returns whether Enter followed, or None if nothing was pasted."""
    keyboard, buffer, still = target.keyboard, message.trace.buffer, seen.view.cursor_is_still
    entered = True  # unless tmux says otherwise
    try:
        messages.save(target.context.ledger, message)
        now = target.refreshed().entry
        if now and now.session_id == message.trace.session_id and may_paste(now, command=message.needs_idle):
            if by_editor:
                entered = keyboard.submit_after_key(
                    buffer, editor.KEY, only_if=still, key_if=HAS_TEXT, enter_if=HAS_LAST_LINE
                )
            else:
                shown = HAS_TEXT if message.kind == "command" else HAS_MESSAGE
                entered = keyboard.submit(buffer, only_if=still, enter_if=shown)
    except (TmuxError, TimedOut):
        pass  # the buffer and the transcript tell how far it got
    finally:
        if withdrawn := tmux_input.withdraw(target.tmux, buffer):
            messages.update(target.context.ledger, message, delivery="refused")
    return None if withdrawn else entered


def _as_pasted(message: Message, words: str, seen: Screen) -> str:
    """The tag keeps the start from being a command, and the space keeps the end from eating the Enter."""
    if message.kind == "command":
        return f"{prompt_text.with_images_quoted(words)} "
    tagged = prompt_text.with_images_quoted(f"{message.tag} {words}")
    fits = screens.folds(tagged) or seen.has_room_for(tagged)  # Enter needs the top of the box in sight
    return f"{tagged} " if fits else f"{tagged}{FOLDING} "


def _erase_from_question(target: Target, message: Message) -> bool:
    """A question that opens under the paste takes it as its answer, and the next Enter would give that."""

    def selected() -> Option | None:
        dialog = dialog_on(screens.read(target.keyboard.view()))
        return dialog.selected if dialog else None

    def erased() -> bool:
        return bool((now := selected()) and now.takes_text)

    def holds_paste() -> bool:
        return bool(
            (now := selected()) and now.name.startswith((f"[ccs {message.id}", "[ccs] ccs-", "[Pasted text"))
        )

    if not clock.wait_for(holds_paste, REDRAWS_IN, 0.05):  # on a busy machine it is drawn late
        return False
    clock.wait_for(lambda: erased() or not target.keyboard.press(*["C-u"] * 20), turns.CONFIRMS_IN, 0.1)
    return erased()


def _earlier(context: Context, message: Message) -> Message | None:
    """What became of this id, if it has been pasted before."""
    earlier = messages.load(context.ledger, message.id)
    if earlier is None or not earlier.pasted:
        return None
    if earlier.slug != message.slug:
        raise UsageError(f"the id {message.id} was used for a message to {earlier.slug}", "choose another")
    trace = earlier.trace
    if earlier.delivery == "pasting" and tmux_input.withdraw(
        Tmux(context.settings, trace.socket), trace.buffer
    ):
        # Its sender was killed just before the paste.
        messages.update(context.ledger, earlier, delivery="refused")
        return None
    return (earlier if earlier.confirmed else _confirm(context, earlier))._replace(repeated=True)


def _confirm(context: Context, message: Message, entered: bool = True) -> Message:
    ledger = context.ledger
    just_pasted = message.delivery == "pasting" and abs(time.time() - message.sent_at) < HOOKS_TAKE
    if message.kind != "pane":
        watch = MessageWatch(context, message)

        def delivery() -> str:
            if watch.delivery or not (watch.progress.nameless_queued and entered and just_pasted):
                return watch.delivery
            # With the keyboard held, a prompt that has just left the box for the queue is this one.
            keyboard = tmux_input.Keyboard(Tmux(context.settings, message.trace.socket), message.trace.pane)
            return "queued" if watch.entry and not screens.read(keyboard.view()).draft else ""

        def decided() -> bool:
            watch.read()
            if delivery() or not watch.entry or not entered:
                return True
            in_hooks = watch.entry.in_turn and watch.entry.status_at >= message.sent_at
            return abs(time.time() - message.sent_at) > (HOOKS_TAKE if in_hooks else turns.CONFIRMS_IN)

        clock.wait_for(decided, HOOKS_TAKE, 0.02)
        if watch.delivery == "rejected":
            reason = watch.look().reply
            details = watch.message.summary() | {"failure": "rejected"}
            raise TalkError(
                "turn-failed", f"{message.slug} turned the message down: {reason}", details=details
            )
        if seen := delivery():
            return messages.update(ledger, message, delivery=seen)
    message = messages.update(ledger, message, delivery="unconfirmed")
    why = "the transcript does not show it" if entered else "not into the input box, so Enter was not pressed"
    raise targets.is_unconfirmed(message, "it was not seen to arrive" if message.kind == "pane" else why)


def _record_refusal(ledger: Ledger, message: Message, error: TalkError) -> None:
    if error.code in ("unconfirmed", "turn-failed"):
        return
    message = message._replace(sent_at=time.time(), delivery="refused", outcome=error.code)
    with suppress(LedgerError), ledger:
        earlier = messages.load(ledger, message.id)
        if not (earlier and earlier.pasted):
            messages.save(ledger, message)
    error.cause = f"not sent: {error.cause}"
    error.details = message.summary()
