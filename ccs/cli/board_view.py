"""The picture of `ccs top`: a function from the rows of `ls -l` to something that rich can draw."""

from collections.abc import Callable, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.text import Text

from ccs.core.clock import format_duration
from ccs.core.text import one_line
from ccs.sessions.model import DIED

Row = dict[str, Any]

# In the order of the board. Each has a sign of its own, for terminals without colour.
LOOKS = {
    "unreachable": ("!", "bold red"),  # this and the next two stand for a machine that gave no answer
    "no-ccs": ("!", "bold red"),
    "error": ("!", "bold red"),
    "needs-input": ("!", "bold yellow"),
    "needs-login": ("!", "bold red"),
    "failed": ("!", "bold red"),
    "stalled": ("!", "bold magenta"),
    DIED: ("!", "bold red"),
    "limited": ("~", "cyan"),
    "working": ("*", "green"),
    "starting": ("+", "blue"),
    "connecting": ("+", "blue"),
    "idle": (" ", "none"),
    "stopped": (" ", "dim"),
}
ONE_LINE_FROM = 110  # columns; below this, a session takes two lines
GAP = "  "


def ordered(rows: Sequence[Row]) -> list[Row]:
    """What needs a person first, and of that what has waited longest."""
    ranks = [*LOOKS]
    return sorted(
        rows, key=lambda row: (ranks.index(_kind(row)), _needs_person(row) and row["since"], name_of(row))
    )


def name_of(row: Row) -> str:
    return one_line(f"{row['host']}:{row['slug']}" if row.get("host") else row["slug"])


def draw(
    rows: Sequence[Row],
    now: float,
    width: int,
    *,
    height: int | None = None,
    selected: str = "",
    notice: str = "",
) -> RenderableType:
    """With a `height` it is the live board, which scrolls to keep the row named `selected` in view."""
    rows = ordered(rows)
    heading, blocks = (_wide if width >= ONE_LINE_FROM else _narrow)(rows, now, width)
    at = next((index for index, row in enumerate(rows) if name_of(row) == selected), None)
    for line in blocks[at] if at is not None else ():
        line.truncate(width, overflow="ellipsis", pad=True)
        line.stylize("reverse")
    if at is not None:
        blocks[at][0].plain = ">" + blocks[at][0].plain[1:]
    top = [_summary(rows), *heading] if rows else [Text("No sessions. See `ccs restore`.")]
    bottom = [Text(one_line(notice), "red")] if notice else []
    if height is not None:
        room = max((height - len(top) - len(bottom) - 1) // len(blocks[0]), 1) if blocks else 1
        first = max((at or 0) - room + 1, 0)
        hidden = f"  +{len(blocks) - room} more" if len(blocks) > room else ""
        blocks = blocks[first : first + room]
        bottom.append(Text(f"↑↓ move  Enter attach  q quit{hidden}", "dim"))
    lines = [*top, *(line for block in blocks for line in block), *bottom]
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return Group(*lines)


def _wide(rows: list[Row], now: float, width: int) -> tuple[list[Text], list[list[Text]]]:
    # Each column's title, text, and widest.
    columns: list[tuple[str, Callable[[Row], str], int]] = [
        ("HOST", lambda row: row.get("host") or "", width // 8),
        ("SLUG", lambda row: row["slug"], width // 5),
        ("STATE", lambda row: row["state"], 11),
        ("FOR", lambda row: format_duration(now - row["since"]), 6),
        ("MEM", _memory, 6),
        ("TOKENS", _tokens, 6),
        ("REASON", lambda row: row["reason"], max(width // 4, 26)),
        ("LAST REQUEST", lambda row: row.get("request") or "-", width),
    ]
    heading, lines = Text("   ", "bold"), [_sign(row) for row in rows]
    for title, text_of, widest in columns:
        texts = [one_line(text_of(row)[: 4 * width]) for row in rows]
        if not any(texts):
            continue
        size = min(max(map(cell_len, [title, *texts])), widest, max(width - heading.cell_len, 1))
        numeric = title in ("FOR", "MEM", "TOKENS")
        gap = GAP * (title != "LAST REQUEST")
        heading += _cell(title, size, right=numeric) + gap
        for row, line, text in zip(rows, lines, texts, strict=True):
            style = LOOKS[_kind(row)][1] if title in ("STATE", "REASON") else ""
            line.append(_cell(text, size, style, right=numeric) + gap)
    return [heading], [[line] for line in lines]


def _narrow(rows: list[Row], now: float, width: int) -> tuple[list[Text], list[list[Text]]]:
    blocks = []
    for row in rows:
        style = LOOKS[_kind(row)][1]
        state = f" {row['state']} {format_duration(now - row['since']):>3}"
        first = (
            _sign(row)
            + _cell(name_of(row), width - 3 - cell_len(state), "bold")
            + Text(one_line(state).rjust(len(state)), style)
        )
        figures = "".join(f" {figure}" for figure in (_memory(row), _tokens(row)) if figure != "-")
        said = [(row["reason"], style), (row.get("request") or "", "dim")]
        parts = [Text.assemble((one_line(text[: 4 * width]), look)) for text, look in said if text]
        second = Text("   ") + _cell(Text(" · ").join(parts), width - 3 - len(figures))
        blocks.append([first, second + Text(figures, "dim")])
    return [], blocks


def _summary(rows: list[Row]) -> Text:
    waiting = sum(map(_needs_person, rows))
    working = sum(row["state"] == "working" for row in rows)
    first = (
        (f"{waiting} need{'s' * (waiting == 1)} you", "bold yellow")
        if waiting
        else ("nothing needs you", "green")
    )
    return Text.assemble(first, f", {working} working, {len(rows)} in all")


def _kind(row: Row) -> str:
    if row["state"] == "stopped" and row["reason"] == DIED:
        return DIED
    return str(row["state"]) if row["state"] in LOOKS else "idle"  # a newer ccs on another host may know more


def _needs_person(row: Row) -> bool:
    return LOOKS[_kind(row)][0] == "!"


def _sign(row: Row) -> Text:
    return Text.assemble(" ", LOOKS[_kind(row)], " ")


def _cell(text: str | Text, width: int, style: str = "", *, right: bool = False) -> Text:
    cell = Text.assemble((text.rjust(width) if right else text, style)) if isinstance(text, str) else text
    cell.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return cell


def _memory(row: Row) -> str:
    megabytes = row.get("rssMb")
    return "-" if not megabytes else f"{megabytes:.0f}M" if megabytes < 1000 else f"{megabytes / 1024:.1f}G"


def _tokens(row: Row) -> str:
    count = row.get("contextTokens") or 0
    if count >= 999_500:
        return f"{count / 1e6:.1f}m"
    return f"{count / 1000:.0f}k" if count >= 1000 else str(count or "-")
