"""The one renderer: results go to stdout, as JSON or as text, and everything else to stderr.

A command hands `show` its result and a view, which turns the result into parts: text, tables, hints and
so on. Other people's text stays text. `ls` and the tick come through here, and importing rich would take
longer than all of `ls`, so it is loaded only for wide characters and styled drawings.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ccs.core.errors import CcsError
from ccs.core.logs import show_warning
from ccs.core.text import CONTROLS, one_line, printable

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

    from ccs.core.check import CheckJson

Result = TypeVar("Result")

GAP = "  "
_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in CONTROLS}
_CHECK_COLOURS = {"ok": 32, "warn": 33, "fail": 31}
_NARROW_CHECKS = 60  # columns; below this, a check's text starts under its name
_json_wanted = False


class Hint(NamedTuple):
    """Text for stderr that goes with the text view, and not with JSON."""

    text: str


class Verbatim(NamedTuple):
    """The content of a file that ccs generates, to the byte."""

    text: str


class Column(NamedTuple):
    title: str = ""
    least: int = 0  # may be cut down to this width; 0 means never cut
    most: int = sys.maxsize  # cut at this width, however much room there is
    keep_end: bool = False  # cut from the left, as suits a path
    optional: bool = False  # left out when cutting is not enough
    right: bool = False  # aligned to the right, as suits a number


class Table(NamedTuple):
    """Aligned columns: whole when piped, fitted on a terminal."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]


class Fields(NamedTuple):
    """Indented lines of a name and a value. Those without a value are left out."""

    values: Mapping[str, str]


class Checks(NamedTuple):
    """For each check a status, a name, and text that wraps under itself."""

    checks: Sequence["CheckJson"]


class Styled(NamedTuple):
    """A drawing that rich makes for the console's width."""

    draw: Callable[["Console"], "RenderableType"]
    piped_width: int | None = None


Part = str | Hint | Verbatim | Table | Fields | Checks | Styled
Page = Part | Iterable[Part]


def choose_json(wanted: bool) -> bool:
    """Set the form of this command's result and of its error. It is also the callback of `--json`."""
    global _json_wanted
    _json_wanted = wanted
    return wanted


def wants_json() -> bool:
    return _json_wanted


def show(result: Result, view: Callable[[Result], Page] | str | None = None) -> None:
    """Print a result. The view may be its finished text; a result without a view is always JSON."""
    if _json_wanted or view is None:
        text = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
        print(text if text.isprintable() else text.translate(_JSON_ESCAPES), flush=True)
    else:
        draw(view if isinstance(view, str) else view(result))


def show_error(error: CcsError, details: Mapping[str, object] = {}) -> None:
    """`details` are further keys of the JSON, which say how far the command got."""
    show_warning(error.message)
    if _json_wanted:
        show({"error": error.as_json(), **details})


def draw(page: Page) -> None:
    match page:
        case str():
            print(printable(page))
        case Hint(text):
            hint(text)
        case Verbatim(text):
            print(text, end="")
        case Table(columns, rows):
            heading, *lines = layout(columns, rows, terminal_width())
            print(_coloured(heading, 1), *lines, sep="\n")
        case Fields(values):
            width = max(map(len, values)) + 1
            draw(f"  {name:<{width}}{one_line(value)}" for name, value in values.items() if value)
        case Checks(checks):
            _draw_checks(checks)
        case Styled(drawing, piped_width):
            from rich.console import Console

            console = Console(width=None if sys.stdout.isatty() else piped_width, highlight=False)
            console.print(drawing(console), no_wrap=True, overflow="crop")
        case _:
            for part in page:
                draw(part)
    sys.stdout.flush()


def hint(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def ask(question: str) -> str:
    """The line that the person types in reply, without the space around it."""
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def terminal_width() -> int | None:
    """None if the output is piped, or the terminal does not know its size."""
    return (os.get_terminal_size(sys.stdout.fileno()).columns or None) if sys.stdout.isatty() else None


def layout(columns: Sequence[Column], rows: Sequence[Sequence[str]], room: int | None) -> list[str]:
    """A table's lines, the heading first."""
    return [GAP.join(row).rstrip() for row in fit(columns, rows, room)]


def fit(columns: Sequence[Column], rows: Sequence[Sequence[str]], room: int | None) -> list[list[str]]:
    """A table's cells, the titles first, cut and padded so that a row with its gaps takes at most `room`."""
    cells = [[column.title for column in columns], *([one_line(cell) for cell in row] for row in rows)]
    widths = {
        index: min(max(width_of(row[index]) for row in cells), column.most)
        for index, column in enumerate(columns)
    }
    if room is not None:
        widths = _narrowed(columns, widths, room)
    return [[_padded(row[index], width, columns[index]) for index, width in widths.items()] for row in cells]


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def paragraphs(text: str, indent: int = 0) -> str:
    """The text indented and, on a terminal, with its lines broken between words."""
    import textwrap

    text = printable(text)
    if room := terminal_width():
        text = "\n".join(_wrapped(text, max(room - indent, 10)))
    return textwrap.indent(text, " " * indent)


def _wrapped(text: str, width: int) -> list[str]:
    if text.isascii() and text.isprintable():
        import textwrap

        return textwrap.wrap(text, width, break_on_hyphens=False) or [""]
    from rich.console import Console
    from rich.text import Text

    return [line.plain.rstrip() for line in Text(text).wrap(Console(), width)]


def _narrowed(columns: Sequence[Column], widths: dict[int, int], room: int) -> dict[int, int]:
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


def _padded(text: str, width: int, column: Column) -> str:
    if width_of(text) > width:
        text = text[-width:] if column.keep_end else text[:width]
        while text and width_of(text) >= width:
            text = text[1:] if column.keep_end else text[:-1]
        text = "…" + text if column.keep_end else text + "…"
    padding = " " * (width - width_of(text))
    return padding + text if column.right else text + padding


def _coloured(text: str, code: int) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else text


def _draw_checks(checks: Sequence["CheckJson"]) -> None:
    room, names = terminal_width(), max(len(check["name"]) for check in checks)
    is_narrow = room is not None and room < _NARROW_CHECKS
    indent = 6 if is_narrow else 6 + names + 2
    for check in checks:
        name, status, fix = one_line(check["name"]), check["status"], one_line(check["fix"])
        lines = [one_line(check["detail"]), *([f"fix: {fix}"] if fix else [])]
        if room:
            lines = [line for text in lines for line in _wrapped(text, max(room - indent, 10))]
        status = _coloured(f"{status:<4}", _CHECK_COLOURS.get(status, 0))
        print(f"{status}  {name:<{names}}  {'' if is_narrow else lines.pop(0)}".rstrip())
        for line in lines:
            print(" " * indent + line)
