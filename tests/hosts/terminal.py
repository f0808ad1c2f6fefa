"""A person's terminal: a tmux server of its own, standing in for a terminal emulator."""

import itertools

from tests.rig import until

_NUMBERS = itertools.count()


class Terminal:
    def __init__(self, machine, command, width=120):
        self._machine, self._socket = machine, f"terminal-{next(_NUMBERS)}"
        script = f'unset TMUX; {command}; echo "left with $?"; exec cat'
        self.tmux("new-session", "-d", "-x", width, "-y", 40, "sh", "-c", script)
        self.tmux("resize-window", "-x", width, "-y", 40)  # tmux 3.2 ignores the size above

    def tmux(self, *words):
        return self._machine.tmux("-L", self._socket, *words).out

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def showing(self, *texts):
        __tracebackhide__ = True
        seen = []

        def look():
            seen[:] = [self.tmux("capture-pane", "-p")]
            return all(text in seen[0] for text in texts)

        try:
            until(look, f"{texts} on the screen", interval=0.1)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{seen[0]}") from None
        return seen[0]
