"""Tables that fit the terminal. `ls` draws one, and importing rich would take longer than all of `ls`."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from ccs.core.text import one_line

GAP = "  "


class Column(NamedTuple):
    title: str
    least: int = 0  # may be cut down to this width; 0 means never cut
    keep_end: bool = False  # cut from the left, as suits a path
    optional: bool = False  # left out when cutting is not enough


def show_table(columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns: whole when piped, fitted on a terminal."""
    terminal = sys.stdout.isatty()
    room = (os.get_terminal_size(sys.stdout.fileno()).columns or None) if terminal else None
    heading, *lines = layout(columns, rows, room)
    if terminal and not os.environ.get("NO_COLOR"):
        heading = f"\x1b[1m{heading}\x1b[0m"
    print(heading, *lines, sep="\n", flush=True)


def layout(columns: Sequence[Column], rows: Sequence[Sequence[str]], room: int | None) -> list[str]:
    cells = [[column.title for column in columns], *([one_line(cell) for cell in row] for row in rows)]
    widths = {index: max(width_of(row[index]) for row in cells) for index in range(len(columns))}
    if room is not None:
        widths = _fit(columns, widths, room)
    return [
        GAP.join(_pad(row[index], width, columns[index].keep_end) for index, width in widths.items()).rstrip()
        for row in cells
    ]


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _fit(columns: Sequence[Column], widths: dict[int, int], room: int) -> dict[int, int]:
    def excess(widths: dict[int, int]) -> int:
        return sum(widths.values()) + len(GAP) * (len(widths) - 1) - room

    least = {index: min(width, columns[index].least or width) for index, width in widths.items()}
    for index in reversed(widths):
        if columns[index].optional and excess(least) > 0:
            del least[index]
    fitted = {index: min(widths[index], room) for index in least}
    for _ in range(excess(fitted)):
        # Optional columns give way first; after them, whichever has the most to spare.
        spare = {index: width - least[index] for index, width in fitted.items()}
        fitted[max(spare, key=lambda i: (spare[i] > 0 and columns[i].optional, spare[i], fitted[i]))] -= 1
    return fitted


def _pad(text: str, width: int, keep_end: bool) -> str:
    if width_of(text) > width:
        text = text[-width:] if keep_end else text[:width]
        while text and width_of(text) >= width:
            text = text[1:] if keep_end else text[:-1]
        text = "…" + text if keep_end else text + "…"
    return text + " " * (width - width_of(text))
