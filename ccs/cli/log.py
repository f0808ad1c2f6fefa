"""`ccs log`"""

import shutil
import sys
import time
from typing import Annotated, Any

import typer

from ccs.cli import table
from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.cli.table import Column
from ccs.core import clock, output
from ccs.core.errors import UsageError

app = typer.Typer()

TEXT_CHARS = 200
NARROW = 70  # below this many columns, the detail gets a line of its own


@app.command()
def log(
    slug: Annotated[
        str, typer.Argument(help="Only this session, and what it sent.", show_default=False)
    ] = "",
    since: Annotated[str, typer.Option(metavar="TIME", help="How far back: 30m, 8h, up to 30d.")] = "24h",
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing; with --json, an object a line.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show what happened: events, and messages with their outcomes."""
    from ccs.talk.read import History

    try:
        start = time.time() - clock.parse_duration(since)
    except ValueError as error:
        raise UsageError(f"--since {since}: {error}") from None
    history = History(current_context(), slug, start)
    if follow:
        for rows in history.follow():
            for row in rows if as_json else ():
                output.show_json(row)
            if rows and not as_json:
                _show(rows)
    elif as_json:
        output.show_json(history.news())
    elif rows := history.news():
        _show(rows)
    else:
        about = f" about {slug}" if slug else ""
        output.hint(f"Nothing{about} in the last {since}. The log reaches back to `--since 30d`.")


def _show(rows: list[dict[str, Any]]) -> None:
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    cells = [
        [time.strftime("%m-%d %H:%M:%S", time.localtime(row["ts"])), row["slug"] or "-", *_what(row)]
        for row in rows
    ]
    columns = [Column(title=""), Column(title="", least=8), Column(title="", least=8)]
    if room is None or room >= NARROW:
        output.show("\n".join(table.layout([*columns, Column(title="", least=30)], cells, room)[1:]))
        return
    headings = table.layout(columns, [row[:3] for row in cells], room)[1:]
    details = table.layout([Column(title="", least=1)], [row[3:] for row in cells], room - 2)[1:]
    for heading, detail in zip(headings, details, strict=True):
        output.show(f"{heading}\n  {detail}" if detail else heading)


def _what(row: dict[str, Any]) -> tuple[str, str]:
    if "messageId" in row:
        state = ", ".join(filter(None, (row["delivery"], row["outcome"])))
        return "message", f"from {row['from']} ({state}): {_short(row['text'])}"
    data = row["data"].items()
    return row["event"], row["detail"] or _short(" ".join(f"{key}={value}" for key, value in data))


def _short(text: str) -> str:
    return text if len(text) <= TEXT_CHARS else text[:TEXT_CHARS] + "…"
