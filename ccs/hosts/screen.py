"""What of another machine's output may reach this terminal."""

import codecs
import re

from ccs.core.text import printable

# What draws tables, progress bars and a typed answer: colour, a line up or erased, the cursor hidden.
_DRAWING = re.compile(r"(\x1b\[(?:[0-9;]{0,40}m|[0-9]?[AK]|\?25[hl])|[\r\x08])")
_UNFINISHED = re.compile(r"\x1b(\[[0-9;?]{0,40})?\Z")

# What a full-screen program undoes as it ends: its screen, the mouse, focus and paste reports, the cursor.
RESET = b"\x1b[?1049l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?25h\x1b[0m"


class Filter:
    """Takes the control codes out of a stream, wherever its chunks happen to end."""

    def __init__(self, *, drawing: bool) -> None:
        self._drawing = drawing
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def __call__(self, chunk: bytes) -> bytes:
        text = self._held + self._decoder.decode(chunk)
        if not self._drawing:
            return printable(text).encode()
        end = unfinished.start() if (unfinished := _UNFINISHED.search(text)) else len(text)
        self._held = text[end:]
        pieces = _DRAWING.split(text[:end])
        pieces[::2] = map(printable, pieces[::2])
        return "".join(pieces).encode()
