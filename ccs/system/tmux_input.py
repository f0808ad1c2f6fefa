"""Typing into one pane.

Keys go with a condition, a tmux format that the server checks against the pane at the very moment
that it writes them. What ccs saw a few milliseconds earlier may be gone by then.
"""

import os
from typing import NamedTuple

from ccs.system.tmux import Tmux, TmuxError

# How long Enter waits for the paste to show, step by step: 8 s, within the deadline of a tmux call.
_PAUSES = [0.01] * 5 + [0.03] * 10 + [0.1] * 10 + [0.35] * 19
# The same for two waits in one call, in fewer steps, because tmux takes no command over 16 KB.
_PAUSES_BEFORE_KEY = [0.02] * 5 + [0.1] * 4 + [0.5] * 5
_PAUSES_AFTER_KEY = [0.03] * 5 + [0.1] * 8 + [0.5] * 10


class View(NamedTuple):
    """A pane at one instant."""

    rows: list[str]  # with their escape codes
    column: int  # of the cursor
    row: int

    @property
    def cursor_is_still(self) -> str:
        return both(f"#{{==:#{{cursor_x}},{self.column}}}", f"#{{==:#{{cursor_y}},{self.row}}}")


def both(first: str, second: str) -> str:
    return f"#{{&&:{first},{second}}}"


def either(first: str, second: str) -> str:
    return f"#{{||:{first},{second}}}"


def new_buffer() -> str:
    return f"ccs-{os.urandom(8).hex()}"


def load(tmux: Tmux, buffer: str, text: str) -> None:
    tmux.run(["load-buffer", "-b", buffer, "-"], input=text.encode())


def withdraw(tmux: Tmux, buffer: str) -> bool:
    """Delete the buffer. Pasting does so too, so True proves that it never was pasted and never will be."""
    # Told to delete a buffer that is gone, tmux 3.2 deletes the newest instead. Appending makes one.
    try:
        size = tmux.run(
            ["set-buffer", "-a", "-b", buffer, "."],
            ["list-buffers", "-f", f"#{{==:#{{buffer_name}},{buffer}}}", "-F", "#{buffer_size}"],
            ["delete-buffer", "-b", buffer],
        )
    except TmuxError:
        return False
    return size.strip() not in ("", "1")


class Keyboard:
    def __init__(self, tmux: Tmux, pane: str) -> None:
        self.tmux = tmux
        self.pane = pane

    def view(self) -> View:
        cursor, *rows = self.tmux.run(
            ["display-message", "-p", "-t", self.pane, "#{cursor_x} #{cursor_y}"],
            ["capture-pane", "-p", "-e", "-t", self.pane],
        ).split("\n")
        column, row = map(int, cursor.split())
        return View(rows[:-1], column, row)

    def describe(self, *fields: str) -> list[str]:
        wanted = "\n".join(f"#{{{field}}}" for field in fields)
        return self.tmux.run(["display-message", "-p", "-t", self.pane, wanted]).split("\n")[: len(fields)]

    def press(self, *keys: str, only_if: str = "1") -> bool:
        return bool(self._run_if(only_if, self._keys(*keys)))

    def paste(self, buffer: str, *, only_if: str) -> bool:
        return bool(self._run_if(only_if, self._paste(buffer)))

    def submit(self, buffer: str, *, only_if: str, enter_if: str) -> bool:
        """In one call: paste, wait until `enter_if` holds, press Enter. Returns whether Enter was pressed."""
        enter = self._once(enter_if, _PAUSES, self._enter())
        return "entered" in self._run_if(only_if, f"{self._paste(buffer)} ; {enter}")

    def submit_after_key(self, buffer: str, key: str, *, only_if: str, key_if: str, enter_if: str) -> bool:
        """Like `submit`, with one more key between the paste and Enter, pressed once `key_if` holds."""
        enter = self._once(enter_if, _PAUSES_AFTER_KEY, self._enter())
        rest = self._once(key_if, _PAUSES_BEFORE_KEY, f"{self._keys(key)} ; {enter}")
        return "entered" in self._run_if(only_if, f"{self._paste(buffer)} ; {rest}")

    def _once(self, condition: str, pauses: list[float], commands: str) -> str:
        test = f"if-shell -F -t {self.pane} '{condition}'"
        waits = [f"{test} '' 'run-shell -d {pause}'" for pause in pauses]
        return " ; ".join([*waits, f"{test} {{ {commands} }}"])

    def _enter(self) -> str:
        return f"{self._keys('Enter')} ; display-message -p entered"

    def _run_if(self, condition: str, commands: str) -> str:
        takes_input = both("#{==:#{pane_dead},0}", "#{==:#{pane_input_off},0}")
        script = f"{commands} ; display-message -p done"
        return self.tmux.run(["if-shell", "-F", "-t", self.pane, both(takes_input, condition), script])

    def _paste(self, buffer: str) -> str:
        # In copy mode tmux leaves the brackets out, and each line would be a prompt of its own.
        return f"copy-mode -q -t {self.pane} ; paste-buffer -d -p -b {buffer} -t {self.pane}"

    def _keys(self, *keys: str) -> str:
        target = f"-t {self.pane}"
        send = f"send-keys {target} {' '.join(keys)}"
        # With synchronize-panes, the keys would also reach the other panes of the window.
        alone = f"set -p {target} synchronize-panes off ; {send} ; set -pu {target} synchronize-panes"
        return f"copy-mode -q {target} ; if-shell -F {target} '#{{pane_synchronized}}' '{alone}' '{send}'"
