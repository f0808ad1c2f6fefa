"""`ccs ls` and `ccs agents`"""

import time
from typing import Annotated, Any

import typer

from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.cli.quick import ls as quick
from ccs.cli.table import Column, show_table
from ccs.core import output, text
from ccs.core.errors import UsageError
from ccs.core.settings import Settings
from ccs.sessions import listing
from ccs.sessions.context import Context
from ccs.sessions.listing import Row
from ccs.sessions.model import Snapshot

app = typer.Typer()

Long = Annotated[
    bool, typer.Option("--long", "-l", help="Add memory, time since its last activity, and last request.")
]
NEXT = "`ccs restore` shows any that fell; `ccs new <path>` starts one."
SHOWN = 120  # characters of a request in a table


@app.command()
def ls(
    long: Long = False,
    mcp: Annotated[
        bool, typer.Option("--mcp", help="Show whether each one's MCP servers connected.")
    ] = False,
    label: Annotated[
        list[str] | None,
        typer.Option(
            "--label", metavar="KEY=VALUE", help="Only those with this label; if repeated, with all."
        ),
    ] = None,
    all_hosts: Annotated[
        bool, typer.Option("--all-hosts", help="Also those on the machines in CCS_HOSTS.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the managed sessions, the hub included."""
    if long and mcp:
        raise UsageError("-l does not go with --mcp", "run one and then the other")
    if all_hosts and mcp:
        raise UsageError("--mcp does not go with --all-hosts", "ask one machine: `ccs --host HOST ls --mcp`")
    labels = _labels(label) if label else {}
    if all_hosts:
        from ccs.cli import hosts

        raise typer.Exit(hosts.ls(long=long, labels=labels, as_json=as_json))
    if not (long or mcp or label):
        quick.plain(as_json=as_json)
        return
    settings, snapshot = _take()
    rows = [row for row in listing.managed(settings, snapshot) if labels.items() <= row.labels.items()]
    if not rows and not as_json:
        output.hint("No session has that label." if labels else f"No sessions. {NEXT}")
    elif mcp:
        _show_mcp(current_context(), rows, as_json=as_json)
    else:
        _show(rows, long=long, as_json=as_json)


@app.command()
def agents(long: Long = False, as_json: Json = False) -> None:
    """List the managed sessions, and every other claude of yours that is running."""
    settings, snapshot = _take()
    rows = [*listing.managed(settings, snapshot), *listing.unmanaged(settings, snapshot)]
    if rows or as_json:
        _show(rows, long=long, as_json=as_json)
    else:
        output.hint(f"No claude is running. {NEXT}")


def _labels(pairs: list[str]) -> dict[str, str]:
    from ccs.cli import launch_options  # with all that a launch needs

    return launch_options.labels(pairs)


def _take() -> tuple[Settings, Snapshot]:
    settings = current_context().settings
    taken = current_context().view()
    for warning in taken.warnings:
        output.hint(f"ccs: {warning}")
    return settings, taken


def _show(listed: list[Row], *, long: bool, as_json: bool) -> None:
    listed = listing.with_details(current_context().settings, listed) if long else listed
    rows = [listing.as_json(row, time.time()) for row in listed]
    if as_json:
        output.show_json(rows)
    elif not long:
        quick.show_rows(rows)
    else:
        columns = [
            Column(title="SLUG", least=10),
            Column(title="STATUS", optional=True),
            Column(title="RSS", optional=True),
            Column(title="AGE"),
            Column(title="STATE"),
            Column(title="REQUEST", least=10),
        ]
        show_table(columns, [_long_cells(row) for row in rows])


def _long_cells(row: dict[str, Any]) -> list[str]:
    closed = f"[{row['closed']}] " if row["closed"] else ""
    request = text.one_line(row["request"] or "-")
    request = request[:SHOWN] + "…" if request[SHOWN:] else request
    memory = "-" if row["rssMb"] is None else f"{row['rssMb']}M"
    return [row["slug"] or "-", row["status"], memory, row["age"], row["state"], closed + request]


def _show_mcp(context: Context, rows: list[Row], *, as_json: bool) -> None:
    facts, cells = [], []
    for row in rows:
        outcomes = listing.mcp_outcomes(context, row)
        failed = [server for server, connected in outcomes.items() if not connected]
        facts.append({"slug": row.slug, "sessionId": row.session_id, "failed": failed})
        cells.append([row.slug, "NG" if failed else "ok" if outcomes else "-", ", ".join(failed)])
    if as_json:
        output.show_json(facts)
    else:
        show_table(
            [Column(title="SLUG", least=12), Column(title="MCP"), Column(title="FAILED", least=12)], cells
        )
