"""`ccs gc`"""

import shutil
import sys
import textwrap

import typer

from ccs.cleanup.gc import Collector, Item
from ccs.cli.context import current_context
from ccs.cli.options import Json, Yes
from ccs.cli.table import Column, layout, width_of
from ccs.core import output, text
from ccs.core.text import one_line

app = typer.Typer()

JSON_KEYS = {"remove": "removed", "keep": "kept", "failed": "failed"}


@app.command()
def gc(yes: Yes = False, as_json: Json = False) -> None:
    """Clear away stopped panes, empty scratch folders and merged worktrees.

    Whatever holds work, or is needed by a process, a restore or a relay, is kept and listed with the reason.
    """
    collector = Collector(current_context(), apply=yes)
    items = collector.run()
    by_action = {action: [item for item in items if item.action == action] for action in JSON_KEYS}
    for warning in collector.warnings:
        output.hint(f"ccs: {warning}")
    if as_json:
        keys = JSON_KEYS if yes else {"remove": "removable", "keep": "kept"}
        lists = {key: [*map(_as_json, by_action[action])] for action, key in keys.items()}
        output.show_json({"applied": yes, **lists})
    else:
        titles = {
            "keep": "Kept",
            "remove": "Removed" if yes else "Would remove",
            "failed": "Could not remove",
        }
        for action, title in titles.items():
            _show(title, by_action[action])
        if not by_action["remove"] and not by_action["failed"]:
            output.hint("Nothing to remove.")
        elif not yes:
            output.hint("Remove them with `ccs gc --yes`.")
    if by_action["failed"]:
        raise typer.Exit(1)


def _as_json(item: Item) -> dict[str, str]:
    return {"kind": item.kind, "name": item.name, "path": item.path, "reason": item.reason}


def _show(title: str, items: list[Item]) -> None:
    """The reason is the point, so where a table would cut it, it gets lines of its own."""
    if not items:
        return
    rows = [
        [item.kind, text.tilde(item.path) if item.kind == "scratch" else item.name, item.reason]
        for item in items
    ]
    lines = ["  " + line for line in layout([Column(title="")] * 3, rows, None)[1:]]
    room = shutil.get_terminal_size().columns
    if sys.stdout.isatty() and max(map(width_of, lines)) > room:
        lines = [
            line
            for kind, name, reason in rows
            for text, indent in ((f"{kind} {name}", "  "), (reason, "      "))
            for line in textwrap.wrap(
                one_line(text), max(room, 20), initial_indent=indent, subsequent_indent=indent
            )
        ]
    output.show("\n".join([f"{title}:", *lines]))
