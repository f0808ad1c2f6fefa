"""`ccs peek`: a session's screen, its dialog, and text that Claude has left in the input box."""

import time
from typing import NamedTuple

from ccs.claude import screen
from ccs.claude.screen import Dialog, Screen
from ccs.core import clock
from ccs.sessions.context import Context
from ccs.talk import targets
from ccs.talk.targets import Target

DRAWN_IN = 3  # Claude holds a dialog back for a moment after a key
RETURNS_IN = 1.5
CLEARS_IN = 10


class Sight(NamedTuple):
    slug: str
    status: str
    lines: list[str]
    waiting_for: str = ""
    draft: str = ""
    dialog: Dialog | None = None
    program: str = ""  # when it is not Claude


def peek(context: Context, name: str, socket: str | None = None, history: int = 0) -> Sight:
    target = targets.find(context, name, socket)
    keyboard = target.keyboard
    if not (target.is_claude and target.alive):
        dead, program = keyboard.describe("pane_dead", "pane_current_command")
        lines = target.tmux.screen(keyboard.pane, history=history).split("\n")
        stopped = target.is_claude or dead == "1"
        return Sight(
            target.slug, "stopped" if stopped else "running", lines, program="" if stopped else program
        )
    target, seen, dialog = once_drawn(target)
    entry = target.entry
    status = (entry and entry.status) or "starting"
    waiting_for = (entry and entry.waiting_for) or ("a question at start-up" if dialog else "")
    return Sight(target.slug, status, seen.lines, waiting_for, seen.draft, dialog)


def once_drawn(target: Target) -> tuple[Target, Screen, Dialog | None]:
    """A look that gives the screen time to draw the dialog that the status announces."""
    deadline = time.monotonic() + DRAWN_IN
    while True:
        seen, target = screen.read(target.keyboard.view()), target.refreshed()
        dialog = open_dialog(target, seen)
        if dialog or not expects_dialog(target) or time.monotonic() > deadline:
            return target, seen, dialog
        time.sleep(0.05)


def expects_dialog(target: Target) -> bool:
    return target.alive and (not (target.entry and target.entry.ready) or target.entry.at_dialog)


def open_dialog(target: Target, seen: Screen) -> Dialog | None:
    """The open dialog, if Claude's status and the screen agree that there is one."""
    if target.entry and target.entry.ready:
        return screen.dialog_on(seen) if target.entry.at_dialog else None
    dialog = screen.dialog_on(seen) if target.alive else None
    return dialog if dialog and dialog.options else None


def last_lines(lines: list[str], count: int) -> str:
    """The screen's last lines, or all for 0, without the empty stretch above the input box."""
    kept = [line.rstrip() for above, line in zip(["", *lines], lines, strict=False) if (above + line).strip()]
    return "\n".join("\n".join(kept).rstrip().split("\n")[-count:])


def clear_returned_prompt(target: Target) -> str:
    """Erase the prompt that Esc or a hook put back. The caller has just seen the input box empty."""

    def draft() -> str:
        return screen.read(target.keyboard.view()).draft if target.refreshed().entry else ""

    returned = clock.wait_for(draft, RETURNS_IN, 0.05)
    entry = target.refreshed().entry
    if not (returned and entry):
        return ""
    if entry.between_turns:
        target.keyboard.press("C-c")
        time.sleep(1)  # a second Ctrl-C this soon would end Claude
    else:  # Ctrl-C would stop whatever is still at work, so it goes line by line
        clock.wait_for(lambda: not draft() or not target.keyboard.press(*["C-u"] * 50), CLEARS_IN, 0.1)
    return returned if clock.wait_for(lambda: not draft(), CLEARS_IN, 0.05) else ""
