"""Codex, opencode and the like. They have no registry and no transcript, so the screen is all there is."""

import bisect
import difflib
import itertools
import os
import re
import time

from ccs.core import clock
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.store import messages
from ccs.store.ledger import Ledger
from ccs.store.messages import Message, Trace
from ccs.system import process_trees, processes, tmux_input
from ccs.system.tmux import Tmux, TmuxError
from ccs.system.tmux_input import Keyboard
from ccs.talk import targets
from ccs.talk.targets import TalkError, Target
from ccs.talk.turns import CONFIRMS_IN, Turn

STARTS_IN = 10  # seconds for a program to take over its terminal
STILL_FOR = 0.5  # a banner has been drawn when the screen has been still this long
NEVER_STILL = 5  # a spinner does not hold a message up for longer
POLL = 0.5  # each look is a call of tmux
RECENT_LINES = 200
ALL_LINES = 100_000
FIRST_HALF = "CCSDONE"
ENDING_CHARS = 40
_PLACEHOLDER = re.compile(r"\[pasted\b[^\]\n]*\]", re.I)


def send(target: Target, message: Message, deadline: float, *, marked: bool) -> Message:
    """Paste, see the paste on screen, and only then press Enter. The caller holds the keyboard."""
    tmux, keyboard = target.tmux, target.keyboard
    program, before = _await_program(target, deadline)
    request, marker = f"{message.tag} {message.text}", ""
    if marked:
        instruction, marker = end_marker(os.urandom(4).hex())
        request += f" {instruction}"
    trace = Trace(
        socket=tmux.socket,
        pane=keyboard.pane,
        buffer=tmux_input.new_buffer(),
        pid=program.process.pid,
        start=program.process.start,
        marker=marker,
        ending=ending_of(request),
        screen_before=before,
    )
    message = message._replace(kind="pane", trace=trace, sent_at=time.time(), delivery="pasting")
    tmux_input.load(tmux, trace.buffer, request + " ")
    try:
        messages.save(target.context.ledger, message)
        if _program_in(target.slug, keyboard) == program:
            keyboard.paste(trace.buffer, only_if="1")
    finally:
        if withdrawn := tmux_input.withdraw(tmux, trace.buffer):
            messages.update(target.context.ledger, message, delivery="refused")
    if withdrawn:
        raise TalkError("needs-input", f"{target.slug} is not taking input", f"see `ccs peek {target.slug}`")
    if _enter(keyboard, message, program):
        return messages.update(target.context.ledger, message, delivery="accepted")
    message = messages.update(target.context.ledger, message, delivery="unconfirmed")
    raise targets.is_unconfirmed(message, "its screen did not show it being taken")


def last_request(target: Target) -> Message | None:
    """The newest message, unless the pane's id has come to mean another program since."""
    message = messages.newest(target.context.ledger, target.slug)
    if not message or message.kind != "pane" or message.trace.socket != target.tmux.socket:
        return None
    assert target.pane
    return message if target.pane.dead or _runs(message.trace.pid, message.trace.start) else None


def reply_on_screen(keyboard: Keyboard, message: Message | None) -> tuple[str, bool]:
    """What follows the request, and whether its end marker does."""
    capture = keyboard.tmux.screen(keyboard.pane, history=ALL_LINES)
    return reply_to(message, capture) if message else (capture, False)


class PaneWatch:
    """Watches a pane until the end marker shows, or the screen has been still for `quiet_for` seconds."""

    def __init__(
        self, keyboard: Keyboard, ledger: Ledger, message: Message | None, trace: Trace, quiet_for: float
    ) -> None:
        self.keyboard, self.ledger, self.message, self.trace = keyboard, ledger, message, trace
        self.slug, self.quiet_for = keyboard.pane, quiet_for
        self._screen = ""
        self._changed_at = self._next_look = time.monotonic()

    @classmethod
    def of_message(
        cls, settings: Settings, ledger: Ledger, message: Message, quiet_for: float
    ) -> "PaneWatch":
        keyboard = Keyboard(Tmux(settings, message.trace.socket), message.trace.pane)
        return cls(keyboard, ledger, message, message.trace, quiet_for)

    @classmethod
    def of_target(cls, target: Target, quiet_for: float) -> "PaneWatch":
        if message := last_request(target):
            return cls(target.keyboard, target.context.ledger, message, message.trace, quiet_for)
        process = _program_in(target.slug, target.keyboard).process
        return cls(
            target.keyboard,
            target.context.ledger,
            None,
            Trace(pid=process.pid, start=process.start),
            quiet_for,
        )

    def look(self) -> Turn:
        now = time.monotonic()
        if now < self._next_look:
            return Turn("working")
        self._next_look = now + POLL
        if self.message and not self.message.confirmed:
            return Turn("unconfirmed")
        try:
            turn = self._judge(now)
        except TmuxError:
            if _runs(self.trace.pid, self.trace.start):
                raise
            turn = Turn("stopped")
        if self.message and turn.over:
            self.message = messages.update(self.ledger, self.message, outcome=turn.state)
        return turn

    def _judge(self, now: float) -> Turn:
        alive = _runs(self.trace.pid, self.trace.start)
        shown = self.keyboard.tmux.screen(self.keyboard.pane, history=RECENT_LINES)
        if shown != self._screen:
            self._screen, self._changed_at = shown, now
        quiet = now - self._changed_at >= self.quiet_for
        if alive and not quiet and not has_marker(self.trace.marker, shown):
            return Turn("working")
        reply, marked = reply_on_screen(self.keyboard, self.message)
        if marked or alive:
            return Turn("done", reply, completed_by="marker" if marked else "quiet")
        return Turn("stopped", reply)


def _program_in(name: str, keyboard: Keyboard) -> process_trees.Program:
    dead, pid, terminal, leader = keyboard.describe(
        "pane_dead", "pane_pid", "pane_tty", "pane_current_command"
    )
    program = process_trees.program_on(terminal, int(pid), leader) if dead == "0" else None
    if program is None:
        raise targets.has_stopped(name)
    if program.may_be_shell:
        problem = f"{name} runs {program.name}, where a message could be run as a shell command"
        raise CcsError(problem, "start the agent there first", code="bare-shell")
    if program.name == "claude":  # with a registry entry it would not have come here
        raise TalkError("needs-input", f"the claude in {name} is not ready", f"see `ccs peek {name}`")
    return program


def _await_program(target: Target, deadline: float) -> tuple[process_trees.Program, str]:
    """The program once it reads keys and has drawn its screen, and that screen."""
    began = changed_at = time.monotonic()
    before = ""
    while True:
        program, now = _program_in(target.slug, target.keyboard), time.monotonic()
        shown = target.tmux.screen(target.keyboard.pane)
        if shown != before or not program.reads_keys:
            before, changed_at = shown, now
        if program.reads_keys and (now - changed_at >= STILL_FOR or now - began >= NEVER_STILL):
            return program, shown
        # The terminal itself echoes what `make` or `sleep` leaves unread, and the shell gets it afterwards.
        if not program.reads_keys and (now - began >= STARTS_IN or now >= deadline):
            problem = f"{target.slug} runs {program.name}, which is not reading keys"
            raise TalkError("timeout", problem, f"see `ccs peek {target.slug}`")
        time.sleep(0.1)


def _enter(keyboard: Keyboard, message: Message, program: process_trees.Program) -> bool:
    def screen() -> str:
        return keyboard.tmux.screen(keyboard.pane)

    try:
        if not clock.wait_for(lambda: shows_paste(message, screen()), CONFIRMS_IN, 0.05):
            return False
        time.sleep(0.2)  # some agents take an Enter right after a paste for part of it
        pasted = screen()
        if not shows_paste(message, pasted) or _program_in(message.slug, keyboard) != program:
            return False
        return keyboard.press("Enter") and clock.wait_for(lambda: screen() != pasted, CONFIRMS_IN, 0.05)
    except CcsError:  # it has gone
        return False


def _runs(pid: int, start: str) -> bool:
    process = processes.find(pid)
    return process is not None and process.start == start


def end_marker(token: str) -> tuple[str, str]:
    """The instruction and the marker. It is given in halves, so the echo of the request cannot match."""
    halves = f"{FIRST_HALF} and {token}"
    return (
        f"-- When you have finished, print {halves} joined into one word, on a last line",
        FIRST_HALF + token,
    )


def ending_of(request: str) -> str:
    return _letters(request[-2000:])[-ENDING_CHARS:]


def has_marker(marker: str, capture: str) -> bool:
    return bool(marker) and marker in _letters(capture)


def shows_paste(message: Message, screen: str) -> bool:
    """Whether the screen newly shows the paste's tag, its end, or the placeholder for a long paste."""
    before = message.trace.screen_before
    signs = filter(None, (_letters(message.tag), message.trace.ending))
    if any(_letters(screen).count(sign) > _letters(before).count(sign) for sign in signs):
        return True
    return len(_PLACEHOLDER.findall(screen)) > len(_PLACEHOLDER.findall(before))


def reply_to(message: Message, capture: str) -> tuple[str, bool]:
    """What lies between the request and its end marker, and whether that marker was there."""
    lines = [line.rstrip() for line in capture.split("\n")]
    lines = lines[_after_request(message, lines) :]
    marker = _find(message.trace.marker, lines) if message.trace.marker else None
    if marker:
        rest = lines[marker[0]].partition(FIRST_HALF)[0] if FIRST_HALF in lines[marker[0]] else ""
        lines = [*lines[: marker[0]], rest.rstrip() if _letters(rest) else ""]
    return "\n".join(lines).strip("\n"), marker is not None


def _after_request(message: Message, lines: list[str]) -> int:
    if tag := _find(_letters(message.tag), lines):
        ending = _find(message.trace.ending, lines[tag[0] :])
        return tag[0] + ending[1] + 1 if ending else tag[1] + 1
    # It was not echoed, or it has scrolled away: leave out what was on the screen before it.
    before = [line.rstrip() for line in message.trace.screen_before.split("\n")]
    old = difflib.SequenceMatcher(None, before, lines).find_longest_match()
    start = old.b + old.size if _letters("".join(lines[old.b : old.b + old.size])) else 0
    if message.trace.marker and (ending := _find(message.trace.ending, lines[start:])):
        return start + ending[1] + 1
    echoes = (row for row in range(start, min(start + 3, len(lines))) if _PLACEHOLDER.search(lines[row]))
    return next(echoes, start - 1) + 1


def _find(wanted: str, lines: list[str]) -> tuple[int, int] | None:
    """The first and the last of the lines that these letters first appear on."""
    rows = [_letters(line) for line in lines]
    start = "".join(rows).find(wanted)
    if start < 0:
        return None
    ends = [*itertools.accumulate(map(len, rows))]
    return bisect.bisect_right(ends, start), bisect.bisect_left(ends, start + len(wanted))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)
