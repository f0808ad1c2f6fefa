"""What Claude's screen shows: an input box, perhaps with a draft in it, or a dialog."""

import re
from typing import NamedTuple

from ccs.system.tmux_input import View, both, either

POINTER = "(❯|>)"
NBSP = "\xa0"  # follows the pointer in the input box, and nowhere else
TEXT_COLUMN = 2

SCROLLED = "─── ↑ [0-9]+ more "  # the top of a box that is too small for its text

# The same knowledge as tmux conditions.
HAS_TEXT = both(f"#{{C/r:^{POINTER}{NBSP}}}", f"#{{e|>:#{{cursor_x}},{TEXT_COLUMN}}}")
_HAS_LONG_TEXT = both(f"#{{C/r:^{SCROLLED}}}", f"#{{e|>:#{{cursor_x}},{TEXT_COLUMN + 1}}}")
HAS_MESSAGE = either(f"#{{C/r:^{POINTER}{NBSP}[[]}}", either(HAS_TEXT, _HAS_LONG_TEXT))

# A last line that shows when the editor's text has reached the box. Claude trims it from the prompt.
LAST_LINE = NBSP * 3
HAS_LAST_LINE = both(f"#{{C/r:^  {LAST_LINE}}}", f"#{{==:#{{cursor_x}},{TEXT_COLUMN + len(LAST_LINE)}}}")

FOLDING = "\n" * 4  # makes any paste fold

_ESCAPE = re.compile(r"(\x1b\[[\d;:]*m|\x1b\][^\x1b\x07]*(?:\x1b\\|\x07)|[\x0e\x0f])")
_COLOUR = re.compile(r"\b[345]8;(?:5;\d+|2;\d+;\d+;\d+)")
_BOX = re.compile(f"[❯>!#]{NBSP}")
_RULE = re.compile("[─▔]{3}")
_SELECTED = re.compile(rf" *{POINTER} +(?=\S)")
_CONTINUED = re.compile(" {5}")  # a further line of what has been typed into an option
_BUTTON = re.compile(rf" *{POINTER}  +(Next|Submit)")
_NUMBERED = re.compile(r"[ ❯>↑↓]*(\d+)\. +(.*)")


class Option(NamedTuple):
    number: int
    label: str
    selected: bool

    @property
    def name(self) -> str:
        """The option's label, without its checkbox."""
        return re.sub(r"^\[.\] ", "", self.label)

    @property
    def takes_text(self) -> bool:
        return self.name.startswith("Type something")


class Dialog(NamedTuple):
    text: str
    question: str  # the part above the options, which stays the same while the pointer moves
    options: list[Option]

    @property
    def selected(self) -> Option | None:
        return next((option for option in self.options if option.selected), None)


class Screen(NamedTuple):
    view: View
    lines: list[str]  # plain, and without the suggestion that an empty box may show
    has_box: bool
    draft: str = ""
    # The box is empty and has the cursor. After Ctrl-Z it is still on screen, above a shell's prompt.
    takes_prompt: bool = False

    def has_room_for(self, text: str) -> bool:
        """Whether the top of the box surely stays in sight. No character is wider than it has bytes."""
        width = max(max(map(len, self.lines)) - 2 * TEXT_COLUMN, 1)
        return len(text.encode()) / width + text.count("\n") <= len(self.lines) / 3

    @property
    def in_insert_mode(self) -> bool:
        """Whether Claude's vim keys are in insert mode, where the first Esc only leaves that mode."""
        return any(line.lstrip().startswith("-- INSERT --") for line in self.lines[self.view.row :])


def read(view: View) -> Screen:
    lines, bright = _without_styles(view.rows)
    top = next((row for row in reversed(range(1, len(lines))) if _opens_box(*lines[row - 1 : row + 1])), None)
    if top is None:
        return Screen(view, _tidy(lines), has_box=False)
    bottom = next((row for row in range(top, len(lines)) if _RULE.match(lines[row])), len(lines))
    at_start = (view.column, view.row) == (TEXT_COLUMN, top)
    typed = "".join(bright[top:bottom])[TEXT_COLUMN:].strip()
    # A suggestion is dim, all but its first letter, which the cursor is drawn on.
    if at_start and len(typed) <= 1 < len(lines[top][TEXT_COLUMN:].strip()):
        lines[top:bottom] = [lines[top][:TEXT_COLUMN], *[""] * (bottom - top - 1)]
    draft = "\n".join(line[TEXT_COLUMN:].rstrip() for line in lines[top:bottom]).strip()
    if lines[top].startswith(("!", "#")):  # shell or memory mode: even an empty box would not take a prompt
        draft = lines[top][0] + draft
    elif not draft and top <= view.row < bottom and (view.column > TEXT_COLUMN or bottom - top > 1):
        draft = "" if at_start else " "
    return Screen(view, _tidy(lines), has_box=True, draft=draft, takes_prompt=at_start and not draft)


def folds(paste: str) -> bool:
    """Whether the box shows it as one line, such as [Pasted text #1 +4 lines]."""
    return len(paste) > 800 or paste.count("\n") >= len(FOLDING)


def dialog_on(screen: Screen) -> Dialog | None:
    """The dialog that has the keyboard. Ask only when Claude is waiting or not yet ready."""
    lines = screen.lines
    if screen.has_box or not any(lines):
        return None
    # Earlier prompts have the same pointer. The selected option has the cursor, unless it is a button.
    cursor = next((row for row, line in enumerate(lines) if _BUTTON.fullmatch(line)), None)
    if cursor is None:
        cursor = screen.view.row
        while cursor and _CONTINUED.match(lines[cursor]):
            cursor -= 1
    options = _options(lines, cursor) if _SELECTED.match(lines[cursor]) else {}
    first = min(options, default=cursor)
    top = next((row + 1 for row in reversed(range(first)) if _RULE.match(lines[row])), 0)

    def text(rows: list[str]) -> str:
        return "\n".join(row for row in rows if row.strip("╌") and not _RULE.match(row))

    return Dialog(text(lines[top:]), text(lines[top:first]), [options[row] for row in sorted(options)])


def _opens_box(above: str, line: str) -> bool:
    return bool(("─" in above and _BOX.match(line)) or re.match(SCROLLED, above))


def _options(lines: list[str], cursor: int) -> dict[int, Option]:
    """The dialog's options by row. Numbers must count on from the selected one, or any list would pass."""
    numbered = {row: found for row, line in enumerate(lines) if (found := _NUMBERED.match(line))}
    start = cursor if cursor in numbered else cursor - 1
    if start not in numbered:
        return _unnumbered_options(lines, cursor)
    rows = [start]
    for step, others in ((-1, reversed(numbered)), (1, iter(numbered))):
        expected = int(numbered[start][1]) + step
        for row in others:
            if (row - start) * step > 0 and int(numbered[row][1]) == expected and expected:
                rows.append(row)
                expected += step
    options = {row: Option(int(numbered[row][1]), numbered[row][2], row == cursor) for row in rows}
    # A question with several answers ends in a button.
    last = max(rows)
    for row in rows:
        button = "".join(lines[row + 1 : row + 2]).strip("❯> ")
        if numbered[row][2].startswith("[") and button in ("Next", "Submit"):
            options[row + 1] = Option(options[last].number + 1, button, row + 1 == cursor)
    return options


def _unnumbered_options(lines: list[str], cursor: int) -> dict[int, Option]:
    indent = len(lines[cursor]) - len(lines[cursor].lstrip("❯> "))
    rows = [cursor]
    for step in (-1, 1):
        row = cursor + step
        while 0 <= row < len(lines) and lines[row] and len(lines[row]) - len(lines[row].lstrip()) >= indent:
            if lines[row][indent] != " ":
                rows.append(row)
            row += step
    return {row: Option(n, lines[row][indent:], row == cursor) for n, row in enumerate(sorted(rows), 1)}


def _without_styles(rows: list[str]) -> tuple[list[str], list[str]]:
    """Each row as plain text, and again without what is dim. A style carries on into the next row."""
    lines, bright, dim = [], [], False
    for row in rows:
        pieces = _ESCAPE.split(row)
        kept = ""
        for text, escape in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
            kept += " " * len(text) if dim else text
            if escape.startswith("\x1b["):
                for code in _COLOUR.sub("colour", escape[2:-1]).split(";"):
                    dim = code == "2" or (dim and code not in ("", "0", "22"))
        lines.append("".join(pieces[::2]))
        bright.append(kept)
    return lines, bright


def _tidy(lines: list[str]) -> list[str]:
    return [line.replace(NBSP, " ").rstrip() for line in lines]
