"""`ccs top`: a picture of the rows of `ls -l`, and the keys and the clock that keep it live."""

import os
import re
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from ccs.cli import render
from ccs.cli.context import current_context
from ccs.cli.render import GAP, Column, Styled
from ccs.core.clock import format_duration
from ccs.core.errors import CcsError, describe
from ccs.core.logs import show_warning
from ccs.core.text import one_line
from ccs.sessions import listing
from ccs.sessions.listing import Row
from ccs.sessions.model import DIED, SessionState, State

Look = Callable[[], tuple[list[Row], list[str]]]  # the rows, and warnings for below them

NO_ANSWER = ("unreachable", "no-ccs", "error")  # the states of a row that stands for a whole machine
# In the order in which they are listed. Each has a sign of its own, for terminals without colour.
STYLES = {
    **dict.fromkeys(NO_ANSWER, ("!", "bold red")),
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
LOOK_EVERY = 2
_KEY = re.compile(rb"\x1b[\[O][0-9;]*[A-Za-z~]|.", re.DOTALL)
_MOVES = {
    b"k": -1,
    b"\x1b[A": -1,
    b"\x1bOA": -1,
    b"j": 1,
    b"\x1b[B": 1,
    b"\x1bOB": 1,
    b"\x1b[5~": -10,
    b"\x1b[6~": 10,
}
_ENTER, _QUIT = (b"\r", b"\n"), (b"q", b"\x1b", b"\x04")


def this_machine(*, once: bool) -> int:
    def look() -> tuple[list[Row], list[str]]:
        return listing.look(current_context(), long=True)

    if _is_live(once):
        _run_live(look, _attach_here)
    else:
        _show_once(*look())
    return 0


def all_hosts(*, once: bool) -> int:
    from ccs.cli import ls
    from ccs.hosts import listing as hosts
    from ccs.hosts.request import HERE

    settings, query = current_context().settings, hosts.Query(long=True)
    if not _is_live(once):
        merged = hosts.from_all_hosts(settings, query)
        _show_once([*map(hosts.with_defaults, merged.rows)], [])
        return ls.warn_of_hosts(merged)
    watcher = hosts.Watcher(settings, query, LOOK_EVERY)

    def look() -> tuple[list[Row], list[str]]:
        merged = watcher.look()
        return [*map(hosts.with_defaults, merged.rows)], merged.warnings

    def attach(row: Row) -> None:
        from ccs.hosts import forward

        if not row["slug"]:
            raise CcsError(f"{row['host']} has not answered")
        if row["host"] == HERE:
            _attach_here(row)
        elif code := forward.run(current_context(), row["host"], ["attach", "--", row["slug"]]):
            raise CcsError(f"attaching on {row['host']} ended with status {code}")

    _run_live(look, attach)
    return ls.warn_of_hosts(watcher.last)


def _is_live(once: bool) -> bool:
    return not once and not render.wants_json() and sys.stdin.isatty() and sys.stdout.isatty()


def _show_once(rows: list[Row], warnings: list[str]) -> None:
    picture = Styled(lambda console: draw(rows, time.time(), console.width, notice="; ".join(warnings)))
    render.show(ordered(rows), lambda _: picture)


def _attach_here(row: Row) -> None:
    from ccs.cli import sessions

    sessions.attach(row["slug"])


def ordered(rows: Sequence[Row]) -> list[Row]:
    """What needs a person first, and of that what has waited longest."""
    ranks = [*STYLES]
    return sorted(
        rows, key=lambda row: (ranks.index(_kind(row)), _needs_person(row) and row["since"], name_of(row))
    )


def name_of(row: Row) -> str:
    slug = row["slug"] or "-"
    return one_line(f"{row['host']}:{slug}" if row.get("host") else slug)


def draw(
    rows: Sequence[Row],
    now: float,
    width: int,
    *,
    height: int | None = None,
    selected: str = "",
    notice: str = "",
) -> RenderableType:
    """With a `height` it is live, and scrolls to keep the row named `selected` in view."""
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
    columns = [
        Column("HOST", most=width // 8),
        Column("SLUG", most=width // 5),
        Column("STATE", most=11),
        *(Column(title, most=6, right=True) for title in ("FOR", "MEM", "TOKENS")),
        Column("REASON", most=max(width // 4, 26)),
        Column("LAST REQUEST", least=1, most=width),
    ]
    cells = [_cells(row, now) for row in rows]
    columns = [column for column in columns if any(row[column.title] for row in cells)]
    texts = [[row[column.title][: 4 * width] for column in columns] for row in cells]
    heading, *fitted = render.fit(columns, texts, width - 3)
    blocks = []
    for row, line in zip(rows, fitted, strict=True):
        styles = (STYLES[_kind(row)][1] if column.title in ("STATE", "REASON") else "" for column in columns)
        blocks.append([_sign(row) + Text(GAP).join(map(Text, line, styles))])
    return [Text("   " + GAP.join(heading), "bold")], blocks


def _cells(row: Row, now: float) -> dict[str, str]:
    return {
        "HOST": row.get("host") or "",
        "SLUG": row["slug"] or "-",
        "STATE": row["state"],
        "FOR": format_duration(now - row["since"]),
        "MEM": _memory(row),
        "TOKENS": _tokens(row),
        "REASON": row["reason"],
        "LAST REQUEST": row.get("request") or "-",
    }


def _narrow(rows: list[Row], now: float, width: int) -> tuple[list[Text], list[list[Text]]]:
    blocks = []
    for row in rows:
        style = STYLES[_kind(row)][1]
        state = f" {row['state']} {format_duration(now - row['since']):>3}"
        first = (
            _sign(row)
            + _filling(Text.assemble((name_of(row), "bold")), width - 3 - render.width_of(state))
            + Text(one_line(state).rjust(len(state)), style)
        )
        figures = "".join(f" {figure}" for figure in (_memory(row), _tokens(row)) if figure != "-")
        said = [(row["reason"], style), (row.get("request") or "", "dim")]
        parts = [Text.assemble((one_line(text[: 4 * width]), look)) for text, look in said if text]
        second = Text("   ") + _filling(Text(" · ").join(parts), width - 3 - len(figures))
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
    return row["state"] if row["state"] in STYLES else "idle"  # a newer ccs on another host may know more


def _needs_person(row: Row) -> bool:
    return row["state"] in NO_ANSWER or SessionState(cast(State, row["state"]), 0, row["reason"]).needs_person


def _sign(row: Row) -> Text:
    return Text.assemble(" ", STYLES[_kind(row)], " ")


def _filling(text: Text, width: int) -> Text:
    text.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return text


def _memory(row: Row) -> str:
    megabytes = row.get("rssMb")
    return "-" if not megabytes else f"{megabytes:.0f}M" if megabytes < 1000 else f"{megabytes / 1024:.1f}G"


def _tokens(row: Row) -> str:
    count = row.get("contextTokens") or 0
    if count >= 999_500:
        return f"{count / 1e6:.1f}m"
    return f"{count / 1000:.0f}k" if count >= 1000 else str(count or "-")


def _run_live(look: Look, attach: Callable[[Row], None]) -> None:
    """Go on until `q`. `attach` runs in a child, so it may exec and the picture still comes back."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the terminal is put back
    selected, problem = "", ""
    while row := _choose(look, selected, problem):
        selected = name_of(row)
        problem = "" if _in_child(attach, row) else f"cannot attach to {selected}"


def _choose(look: Look, selected: str, problem: str) -> Row | None:
    console = Console()
    rows, warnings = look()
    looked_at = time.monotonic()
    with _single_keys(), Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            rows = ordered(rows)
            names = [name_of(row) for row in rows]
            # Until a key moves it, the mark stays on the first row, whichever session that is.
            at = names.index(selected) if selected in names else 0
            picture = draw(
                rows,
                time.time(),
                console.width,
                height=console.height,
                selected=names[at] if rows else "",
                notice=problem or "; ".join(warnings),
            )
            live.update(picture, refresh=True)
            for key in _keys(timeout=1):
                problem = ""
                if key in _QUIT:
                    return None
                if rows and key in _ENTER:
                    return rows[at]
                if rows and key in _MOVES:
                    at = min(max(at + _MOVES[key], 0), len(rows) - 1)
                    selected = names[at]
            if time.monotonic() - looked_at >= LOOK_EVERY:
                try:
                    rows, warnings = look()
                except (CcsError, OSError) as error:
                    warnings = [f"out of date: {describe(error)}"]
                looked_at = time.monotonic()


def _keys(timeout: float) -> list[bytes]:
    if not select.select([sys.stdin], [], [], timeout)[0]:
        return []
    return _KEY.findall(os.read(sys.stdin.fileno(), 256) or b"q")  # nothing: the terminal has gone


@contextmanager
def _single_keys() -> Iterator[None]:
    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)


def _in_child(attach: Callable[[Row], None], row: Row) -> bool:
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        attach(row)
        os._exit(0)
    except (CcsError, OSError) as error:
        show_warning(describe(error))
    finally:
        os._exit(1)
