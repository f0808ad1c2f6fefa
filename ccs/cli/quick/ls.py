"""Plain `ls`."""

import os
import sys
from typing import Any

from ccs.cli.context import current_context
from ccs.core import output, text
from ccs.sessions import listing


def plain(*, as_json: bool) -> int:
    taken = current_context().view()
    rows = [listing.as_json(row, taken.at) for row in listing.managed(current_context().settings, taken)]
    for warning in taken.warnings:
        output.hint(f"ccs: {warning}")
    if as_json:
        output.show_json(rows)
    elif not rows:
        output.hint("No sessions. `ccs restore` shows any that fell; `ccs new <path>` starts one.")
    else:
        show_rows(rows)
    return 0


def show_rows(rows: list[dict[str, Any]]) -> None:
    from ccs.cli.table import Column, show_table

    narrow = sys.stdout.isatty() and os.get_terminal_size(sys.stdout.fileno()).columns < 64
    columns = [
        Column(title="SLUG", least=12),
        Column(title="STATUS", optional=True),
        Column(title="SESSION ID", least=10, optional=True),
        Column(title="PATH", least=12, keep_end=True),
        # Last, since scripts count on the places of the others. A reset time goes before the id does.
        Column(title="STATE", least=12 if narrow else 36),
    ]
    show_table(columns, [_cells(row) for row in rows])


def _cells(row: dict[str, Any]) -> list[str]:
    state = f"{row['state']} - {row['reason']}" if row["reason"] else row["state"]
    return [row["slug"] or "-", row["status"], row["sessionId"] or "-", text.tilde(row["path"]), state]
