"""The report on a terminal, down to 40 columns, and as Markdown."""

import re
import sys
import time
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from ccs.cli import relay_view, table
from ccs.cli import report_sections as sections
from ccs.cli.report_sections import Facts, Item
from ccs.core.text import one_line
from ccs.relay import report
from ccs.relay.report import Span

# Each has a sign of its own, for terminals without colour.
LOOKS = {
    "working": ("█", "green"),
    "idle": ("·", "dim"),
    "waiting": ("?", "bold yellow"),
    "limited": ("~", "cyan"),
}
STATE_STYLES = {"running": "green", "held": "bold yellow", "stopped": "yellow", "done": "green"}
PIPED_WIDTH, MARKDOWN_WIDTH, WIDE_FROM = 100, 80, 64
TICK_EVERY = 14  # columns, at least
STEPS = (1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800)


def show(facts: Facts) -> None:
    console = Console(width=None if sys.stdout.isatty() else PIPED_WIDTH, highlight=False)
    for line in _page(facts, console):
        line.rstrip()
        console.print(line, no_wrap=True, overflow="crop")


def markdown(facts: Facts) -> str:
    blocks = [f"# Report: {sections.title(facts)}", "## Questions waiting"]
    blocks.append(_bullets(sections.questions(facts)))
    for relay in facts["relays"]:
        titles = [column.title.capitalize() for column in sections.ROUND_COLUMNS]
        rows = [titles, ["---"] * len(titles), *([*map(_escaped, row)] for row in sections.rounds(relay))]
        blocks += [f"## Relay {_escaped(relay['name'])}", _escaped(" ".join(relay_view.headline(relay)))]
        blocks += ["\n".join(f"| {' | '.join(row)} |" for row in rows), sections.totals(relay)]
    drawing = "\n".join(line.plain.rstrip() for line in _timeline(facts, MARKDOWN_WIDTH))
    blocks += ["## Timeline", "\n".join(f"    {line}" for line in drawing.splitlines())]
    for heading, items in sections.lists(facts).items():
        blocks += [f"## {heading}", _bullets(items)]
    return "\n\n".join(filter(None, blocks))


def _page(facts: Facts, console: Console) -> Iterator[Text]:
    def wrapped(text: str, lead: str = "", style: str = "") -> Iterator[Text]:
        lines = Text(one_line(text), style).wrap(console, max(console.width - len(lead), 10))
        for index, line in enumerate(lines):
            yield Text.assemble((" " * len(lead) if index else lead, "dim"), line)

    def listed(heading: str, items: list[Item], style: str = "bold") -> Iterator[Text]:
        yield from (Text(), Text(heading, style) if items else Text(f"{heading}: none", "dim"))
        for lead, text, more in items:
            yield from wrapped(text, f"{lead}  ")
            yield from wrapped(more, " " * (len(lead) + 2), "bold") if more else ()

    yield from wrapped(sections.title(facts), style="dim")
    yield from listed("Questions waiting", sections.questions(facts), "bold yellow")
    if facts["questions"]:
        yield from wrapped(f'Answer with `ccs reply {facts["questions"][0]["id"]} "TEXT"`.', style="dim")
    for relay in facts["relays"]:
        first, *rest = relay_view.headline(relay)
        yield Text()
        yield from wrapped(f"Relay {first}", style=f"bold {STATE_STYLES[relay['state']]}")
        for line in "\n".join(rest).splitlines():
            yield from wrapped(line)
        yield from _rounds(sections.rounds(relay), console.width)
        yield from wrapped(totals, style="dim") if (totals := sections.totals(relay)) else ()
    yield from (Text(), Text("Timeline", "bold"), *_timeline(facts, console.width))
    for heading, items in sections.lists(facts).items():
        yield from listed(heading, items)


def _rounds(rows: list[list[str]], width: int) -> Iterator[Text]:
    """Where a round does not fit on a line, it takes two: no figure is left out."""
    columns = sections.ROUND_COLUMNS
    is_wide = max(map(table.width_of, table.layout(columns, rows, None))) <= width
    heading, *lines = table.layout(columns if is_wide else columns[:4], rows, width)
    yield Text(heading, "dim")
    for line, (*_, checks, handover, tokens) in zip(lines, rows, strict=True):
        yield Text(line)
        parts = {f"check {checks}": checks, f"handover {handover}": handover, f"{tokens} tokens": tokens}
        for rest in (
            () if is_wide else _packed([part for part, cell in parts.items() if cell != "-"], width - 2)
        ):
            yield Text(f"  {rest}", "dim")


def _packed(parts: list[str], width: int) -> list[str]:
    lines: list[str] = []
    for part in parts:
        if lines and len(lines[-1]) + 2 + len(part) <= width:
            lines[-1] += f"; {part}"
        else:
            lines.append(part)
    return lines


def _timeline(facts: Facts, width: int) -> Iterator[Text]:
    sessions, end = facts["sessions"], facts["until"] / 1000
    if not sessions:
        yield Text("No session ran.", "dim")
        return
    start = min(one["spans"][0]["from"] for one in sessions) / 1000
    names = table.layout([table.Column(title="", least=1)], [[one["slug"]] for one in sessions], width // 3)[
        1:
    ]
    label = max(map(table.width_of, names)) + 1
    total = 8 if width >= WIDE_FROM else 0
    count = max(width - label - total, 1)
    yield Text(" " * label + _axis(start, end, count) + "worked".rjust(total)[:total], "dim")
    for name, session in zip(names, sessions, strict=True):
        row = [Span(one["state"], one["from"] / 1000, one["to"] / 1000) for one in session["spans"]]
        cells = (LOOKS.get(state, " ") for state in report.cells_of(row, start, end, count))
        worked = sections.worked(session).rjust(total)[:total]
        yield Text.assemble(name, " " * (label - table.width_of(name)), *cells, (worked, "dim"))
    yield Text(" ").join(Text.assemble(look, (f" {state}", "dim")) for state, look in LOOKS.items())


def _axis(start: float, end: float, count: int) -> str:
    """Round times of day, each beginning at its column."""
    per_cell = max(end - start, 1e-3) / count
    step = next((step for step in STEPS if step >= per_cell * min(TICK_EVERY, count / 3)), STEPS[-1])
    form = "%H:%M:%S" if step < 60 else "%H:%M" if step < 21600 else "%a %H:%M" if step < 86400 else "%b %d"
    axis, offset = "", time.localtime(start).tm_gmtoff
    for tick in range(int(start + offset) // step * step + step - offset, int(end) + 1, step):
        column, mark = int((tick - start) / per_cell), time.strftime(f"|{form}", time.localtime(tick))
        if (column > len(axis) or not axis) and column + len(mark) <= count:
            axis = axis.ljust(column) + mark
    return (axis or time.strftime(f"|{form}", time.localtime(start)))[:count].ljust(count)


def _bullets(items: list[Item]) -> str:
    lines = (
        f"- **{_escaped(lead)}** {_escaped(text)}" + (f"\n  > {_escaped(more)}" if more else "")
        for lead, text, more in items
    )
    return "\n".join(lines) or "None."


def _escaped(text: str) -> str:
    """A worker's words stay words: no link, image, tag or table cell. ccs's own commands stay code."""
    parts = re.split(r"(`ccs [\w -]+`)", one_line(text))
    return "".join(
        part if index % 2 else re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", part)
        for index, part in enumerate(parts)
    )
