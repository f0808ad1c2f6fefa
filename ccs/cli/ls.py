"""`ccs ls` and `ccs agents`, of this machine or of all. `routes` reaches them without typer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypedDict

from ccs.cli import render
from ccs.cli.context import current_context
from ccs.cli.render import Column, Hint, Table
from ccs.core.logs import show_warning
from ccs.core.text import one_line, tilde

if TYPE_CHECKING:
    from ccs.hosts.listing import Merged
    from ccs.sessions.listing import Row

NEXT = "`ccs restore` shows any that fell; `ccs new <path>` starts one."
REQUEST_CHARS = 120
NARROW = 64  # columns


class McpRow(TypedDict):
    slug: str
    sessionId: str
    failed: list[str]


def managed(*, long: bool = False, labels: Mapping[str, str] = {}) -> int:
    rows = _look(long=long, labels=labels)
    render.show(rows, lambda rows: _table(rows, long=long) if rows else _none_found(labels))
    return 0


def agents(*, long: bool) -> None:
    rows = _look(long=long, unmanaged=True)
    render.show(rows, lambda rows: _table(rows, long=long) if rows else Hint(f"No claude is running. {NEXT}"))


def mcp(labels: Mapping[str, str]) -> None:
    from ccs.sessions import listing

    found: list[McpRow] = []
    cells = []
    for row in _look(labels=labels):
        slug, outcomes = row["slug"] or "", listing.mcp_outcomes(current_context(), row)
        failed = [server for server, connected in outcomes.items() if not connected]
        found.append({"slug": slug, "sessionId": row["sessionId"], "failed": failed})
        cells.append([slug, "NG" if failed else "ok" if outcomes else "-", ", ".join(failed)])
    columns = [Column("SLUG", least=12), Column("MCP"), Column("FAILED", least=12)]
    render.show(found, lambda found: Table(columns, cells) if found else _none_found(labels))


def all_hosts(*, long: bool = False, labels: Mapping[str, str] = {}) -> int:
    from ccs.hosts import listing
    from ccs.hosts.request import HERE

    def view(rows: "list[Row]") -> render.Page:
        if rows:
            return _table([*map(listing.with_defaults, rows)], long=long, here=HERE)
        if labels:
            return Hint("No session on any machine has that label.")
        return Hint("No sessions on any machine. Start one with `ccs [--host HOST] new <path>`.")

    merged = listing.from_all_hosts(current_context().settings, listing.Query(long=long, labels=labels))
    render.show(merged.rows, view)
    return warn_of_hosts(merged)


def warn_of_hosts(merged: "Merged") -> int:
    """Returns the exit code: 1 if any machine gave no answer."""
    for problem in (*merged.warnings, *(failure.message for failure in merged.failures)):
        show_warning(one_line(problem))
    return int(bool(merged.failures))


def _look(*, long: bool = False, labels: Mapping[str, str] = {}, unmanaged: bool = False) -> "list[Row]":
    from ccs.sessions import listing  # not at the top: `--all-hosts` first sets the other machines to work

    rows, warnings = listing.look(current_context(), long=long, labels=labels, unmanaged=unmanaged)
    for warning in warnings:
        show_warning(warning)
    return rows


def _none_found(labels: Mapping[str, str]) -> Hint:
    return Hint("No session has that label." if labels else f"No sessions. {NEXT}")


def _table(rows: "list[Row]", *, long: bool, here: str = "") -> Table:
    """`here` is this machine's name, if the rows are of several. Other columns then give way to HOST."""
    several = bool(here)
    columns = [Column("HOST", least=6)] if several else []
    columns += [Column("SLUG", least=10 if long or several else 12), Column("STATUS", optional=True)]
    if long:
        columns += [
            Column("RSS", optional=True),
            Column("AGE", optional=several),
            Column("STATE"),
            Column("REQUEST", least=10, optional=several),
        ]
    else:
        is_tight = several or (render.terminal_width() or NARROW) < NARROW
        columns += [
            Column("SESSION ID", least=10, optional=True),
            Column("PATH", least=12, keep_end=True, optional=several),
            # Last, since scripts count on the places of the others. A reset time goes before the id does.
            Column("STATE", least=12 if is_tight else 36),
        ]
    cells = (_cells(row, long, here) for row in rows)
    return Table(columns, [[row[column.title] or "-" for column in columns] for row in cells])


def _cells(row: "Row", long: bool, here: str) -> dict[str, str | None]:
    host, path, memory = row.get("host", ""), row.get("path") or "", row.get("rssMb")
    closed = f"[{row['closed']}] " if row.get("closed") else ""
    request = render.shortened(one_line(row.get("request") or "-"), REQUEST_CHARS)
    return {
        "HOST": host,
        "SLUG": row["slug"],
        "STATUS": row.get("status"),
        "SESSION ID": row.get("sessionId"),
        "PATH": tilde(path) if host == here else path,  # other machines' homes are not known
        "RSS": f"{memory}M" if memory else None,
        "AGE": row.get("age"),
        "STATE": row["state"] if long else " - ".join(filter(None, [row["state"], row["reason"]])),
        "REQUEST": row["reason"] if "error" in row else closed + request,
    }
