"""Relays and their rounds as text, for `ccs relay` and `ccs report`."""

import sys
import textwrap
import time
from typing import Any

from ccs.cli.table import Column, show_table
from ccs.core import output
from ccs.core import text as texts
from ccs.core.clock import local_time

Summary = dict[str, Any]

ROUND_COLUMNS = [
    Column(title="ROUND", least=8, keep_end=True),
    Column(title="START"),
    Column(title="END"),
    Column(title="OUTCOME"),
    Column(title="CHECKS", least=6, optional=True),
    Column(title="HANDOVER", optional=True),
]


def show_list(summaries: list[Summary]) -> None:
    if not summaries:
        output.hint("No relays. Start one with `ccs relay start`.")
        return
    columns = [
        *(Column(title="NAME", least=8), Column(title="STATE"), Column(title="ROUND")),
        Column(title="WHY", least=10, optional=True),
    ]
    rows = [
        [
            one["name"],
            one["state"],
            f"{one['round']}/{one['maxRounds']}",
            one["reason"] or one["detail"],
        ]
        for one in summaries
    ]
    show_table(columns, rows)


def show_one(summary: Summary) -> None:
    output.show(fitted("\n".join(headline(summary))) + "\n")
    show_table(ROUND_COLUMNS, [round_cells(one) for one in summary["rounds"]])


def headline(summary: Summary) -> list[str]:
    """Its state, and what to do about it."""
    name, state, count = summary["name"], summary["state"], summary["round"]
    if state == "running":
        until = f", none to begin after {moment(summary['until'])}" if summary["until"] else ""
        where = f"in round {count} of at most {summary['maxRounds']}{until}"
        return [f"{name} is running, {where}: {summary['detail']}."]
    lines = [f"{name} is {state}: {summary['reason']}.", *filter(None, [summary["detail"]])]
    if state != "done":
        used_up = count >= summary["maxRounds"] and any(
            one["outcome"] == "next" for one in summary["rounds"][-1:]
        )
        lines.append(
            f"Go on with `ccs relay resume {name}{f' --max-rounds {count + 5}' if used_up else ''}`."
        )
    return lines


def round_cells(round: Summary) -> list[str]:
    failed = sum(not check["passed"] for check in round["checks"])
    passed = any(check["passed"] for check in round["checks"][-1:])
    checks = ", ".join(filter(None, [f"{failed} failed" if failed else "", "passed" if passed else ""]))
    handover = "-" if round["handoverSeconds"] is None else length(round["handoverSeconds"])
    times = [moment(round["startedAt"]), moment(round["endedAt"])]
    return [round["slug"], *times, round["outcome"] or "running", checks or "-", handover]


def fitted(text: str, indent: int = 0) -> str:
    """On a terminal, with its lines broken between words."""
    text = texts.printable(text)
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.text import Text

        lines = Text(text).wrap(console := Console(), max(console.width - indent, 10))
        text = "\n".join(line.plain.rstrip() for line in lines)
    return textwrap.indent(text, " " * indent)


def moment(millis: int | None) -> str:
    return local_time(millis / 1000, time.time()) if millis else "-"


def length(seconds: float) -> str:
    """`0.8s`, `42s`, `7m05s` or `3h20m`."""
    if seconds < 60:
        return f"{seconds:.1f}s" if seconds < 10 else f"{int(seconds)}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"
