"""`--all-hosts` on `ls`, `top` and `doctor`. Each returns the exit code: 1 if any machine gave no answer."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence

from ccs.cli.context import current_context
from ccs.cli.table import Column, show_table
from ccs.core import output, text
from ccs.core.check import Check
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.hosts import listing
from ccs.hosts.listing import Merged, Query, Row
from ccs.hosts.request import HERE
from ccs.sessions.context import Context

_FIRST = [
    Column(title="HOST", least=6),
    Column(title="SLUG", least=10),
    Column(title="STATUS", optional=True),
]
_PLAIN = [
    Column(title="SESSION ID", least=10, optional=True),
    Column(title="PATH", least=12, keep_end=True, optional=True),
    Column(title="STATE", least=12),
]
_LONG = [
    Column(title="RSS", optional=True),
    Column(title="AGE", optional=True),
    Column(title="STATE"),
    Column(title="REQUEST", least=10, optional=True),
]


def ls(*, long: bool = False, labels: Mapping[str, str] = {}, as_json: bool) -> int:
    merged = listing.take(current_context().settings, Query(long=long, labels=labels))
    if as_json:
        output.show_json(merged.rows)
    elif merged.rows:
        _show_rows(_drawable(merged.rows), long=long)
    elif labels:
        output.hint("No session on any machine has that label.")
    else:
        output.hint("No sessions on any machine. Start one with `ccs [--host HOST] new <path>`.")
    return _conclude(merged)


def top(*, once: bool, as_json: bool) -> int:
    from ccs.cli import board_view, live_board

    settings, query = current_context().settings, Query(long=True)
    if as_json or once or not (sys.stdin.isatty() and sys.stdout.isatty()):
        merged = listing.take(settings, query)
        if as_json:
            output.show_json(board_view.ordered([*map(_complete, merged.rows)]))
        else:
            live_board.show_once(lambda: (_drawable(merged.rows), ""))
        return _conclude(merged)

    watcher = listing.Watcher(settings, query, live_board.LOOK_EVERY)

    def look_everywhere() -> tuple[list[Row], str]:
        merged = watcher.look()
        return _drawable(merged.rows), "; ".join(merged.warnings)

    live_board.run(look_everywhere, lambda row: _attach(current_context(), row))
    return _conclude(watcher.last)


def doctor(
    settings: Settings, here: Callable[[], list[Check]], flags: Sequence[str], *, as_json: bool
) -> int:
    from ccs.cli import checks
    from ccs.hosts import drift
    from ccs.versions import running

    reports = drift.examine(settings, here, flags)
    if as_json:
        found = [{"host": one.host, **check} for one in reports for check in checks.as_json([*one.checks])]
        machines = [
            {
                "host": one.host,
                **{name: one.setup.get(name) or None for name in drift.VERSIONS},
                "drift": one.drift,
                **({"error": one.error.as_json()} if one.error else {}),
            }
            for one in reports
        ]
        output.show_json({"version": running.version(), "checks": found, "hosts": machines})
    else:
        width = max(len(one.host) for one in reports)
        named = [
            (f"{one.host:<{width}}  {check.name[:40]}", check) for one in reports for check in one.checks
        ]
        checks.show_checks([check._replace(name=name) for name, check in named])
    return int(any(check.status == "fail" for one in reports for check in one.checks))


def _show_rows(rows: list[Row], *, long: bool) -> None:
    """The columns of `ls` on one machine, after HOST."""
    columns, rest = (_LONG, _long_cells) if long else (_PLAIN, _plain_cells)
    cells = [[row["host"], row["slug"], row.get("status"), *rest(row)] for row in rows]
    show_table([*_FIRST, *columns], [[cell or "-" for cell in line] for line in cells])


def _plain_cells(row: Row) -> list[str | None]:
    # Other machines' homes are not known.
    path = text.tilde(row.get("path") or "") if row["host"] == HERE else row.get("path")
    return [row.get("sessionId"), path, " - ".join(filter(None, [row["state"], row["reason"]]))]


def _long_cells(row: Row) -> list[str | None]:
    closed = f"[{row['closed']}] " if row.get("closed") else ""
    request = row["reason"] if "error" in row else (row.get("request") or "-")[:120]
    return [row.get("rssMb") and f"{row['rssMb']}M", row.get("age"), row["state"], closed + request]


def _complete(row: Row) -> Row:
    """With the keys that the rows of an older ccs lack."""
    state = row.get("state") or row.get("status") or ""
    return {
        **row,
        "state": state,
        "reason": row.get("reason") or "",
        "since": row.get("since") or int(time.time()),
    }


def _drawable(rows: list[Row]) -> list[Row]:
    return [{**_complete(row), "slug": row["slug"] or "-"} for row in rows]


def _attach(context: Context, row: Row) -> None:
    from ccs.cli import attach
    from ccs.hosts import forward

    if row["slug"] == "-":
        raise CcsError(f"{row['host']} has not answered")
    if row["host"] == HERE:
        attach.attach_to(context, row["slug"])
    elif code := forward.run(context, row["host"], ["attach", "--", row["slug"]]):
        raise CcsError(f"attaching on {row['host']} ended with status {code}")


def _conclude(merged: Merged) -> int:
    for problem in (*merged.warnings, *(failure.message for failure in merged.failures)):
        output.hint(f"ccs: {text.one_line(problem)}")
    return int(bool(merged.failures))
