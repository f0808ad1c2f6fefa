"""The views of `ccs report`: for a terminal, down to 40 columns, and as Markdown."""

import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from rich.console import Console, Group
from rich.text import Text

from ccs.cli import relay as relays
from ccs.cli import render
from ccs.cli.relay import duration, headline, moment, round_cells
from ccs.cli.render import Column, Styled
from ccs.core.text import one_line
from ccs.relay.report import DecisionJson, Report, Span, TimelineJson, cells_of
from ccs.relay.status import RelayJson

# Each has a sign of its own, for terminals without colour.
SIGNS = {
    "working": ("█", "green"),
    "idle": ("·", "dim"),
    "waiting": ("?", "bold yellow"),
    "limited": ("~", "cyan"),
}
ROUND_COLUMNS = [*relays.ROUND_COLUMNS, Column("TOKENS", optional=True)]
DECISION_CHARS = 400
STATE_STYLES = {"running": "green", "held": "bold yellow", "stopped": "yellow", "done": "green"}
PIPED_WIDTH, MARKDOWN_WIDTH, WIDE_FROM = 100, 80, 64
TICK_EVERY = 14  # columns, at least
STEPS = (1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800)


class Item(NamedTuple):
    lead: str
    text: str
    more: str = ""


def for_terminal(report: Report) -> Styled:
    def draw(console: Console) -> Group:
        lines = [*_page(report, console)]
        for line in lines:
            line.rstrip()
        return Group(*lines)

    return Styled(draw, PIPED_WIDTH)


def markdown(report: Report) -> str:
    blocks = [f"# Report: {_title(report)}", "## Questions waiting"]
    blocks.append(_bullets(_questions(report)))
    for relay in report["relays"]:
        titles = [column.title.capitalize() for column in ROUND_COLUMNS]
        rows = [titles, ["---"] * len(titles), *([*map(_escaped, row)] for row in _rounds(relay))]
        blocks += [f"## Relay {_escaped(relay['name'])}", _escaped(" ".join(headline(relay)))]
        blocks += ["\n".join(f"| {' | '.join(row)} |" for row in rows), _totals(relay)]
    drawing = "\n".join(line.plain.rstrip() for line in _timeline(report, MARKDOWN_WIDTH))
    blocks += ["## Timeline", "\n".join(f"    {line}" for line in drawing.splitlines())]
    for heading, items in _lists(report).items():
        blocks += [f"## {heading}", _bullets(items)]
    return "\n\n".join(filter(None, blocks))


def _page(report: Report, console: Console) -> Iterator[Text]:
    def wrapped(text: str, lead: str = "", style: str = "") -> Iterator[Text]:
        lines = Text(one_line(text), style).wrap(console, max(console.width - len(lead), 10))
        for index, line in enumerate(lines):
            yield Text.assemble((" " * len(lead) if index else lead, "dim"), line)

    def listed(heading: str, items: list[Item], style: str = "bold") -> Iterator[Text]:
        yield from (Text(), Text(heading, style) if items else Text(f"{heading}: none", "dim"))
        for lead, text, more in items:
            yield from wrapped(text, f"{lead}  ")
            yield from wrapped(more, " " * (len(lead) + 2), "bold") if more else ()

    yield from wrapped(_title(report), style="dim")
    yield from listed("Questions waiting", _questions(report), "bold yellow")
    if report["questions"]:
        yield from wrapped(f'Answer with `ccs reply {report["questions"][0]["id"]} "TEXT"`.', style="dim")
    for relay in report["relays"]:
        first, *rest = headline(relay)
        yield Text()
        yield from wrapped(f"Relay {first}", style=f"bold {STATE_STYLES[relay['state']]}")
        for line in "\n".join(rest).splitlines():
            yield from wrapped(line)
        yield from _round_lines(_rounds(relay), console.width)
        yield from wrapped(totals, style="dim") if (totals := _totals(relay)) else ()
    yield from (Text(), Text("Timeline", "bold"), *_timeline(report, console.width))
    for heading, items in _lists(report).items():
        yield from listed(heading, items)


def _round_lines(rows: list[list[str]], width: int) -> Iterator[Text]:
    """Where a round does not fit on a line, it takes two: no figure is left out."""
    columns = ROUND_COLUMNS
    is_wide = max(map(render.width_of, render.layout(columns, rows, None))) <= width
    heading, *lines = render.layout(columns if is_wide else columns[:4], rows, width)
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


def _timeline(report: Report, width: int) -> Iterator[Text]:
    sessions, end = report["sessions"], report["until"] / 1000
    if not sessions:
        yield Text("No session ran.", "dim")
        return
    start = min(one["spans"][0]["from"] for one in sessions) / 1000
    names = render.layout([Column(least=1)], [[one["slug"]] for one in sessions], width // 3)[1:]
    label = max(map(render.width_of, names)) + 1
    total = 8 if width >= WIDE_FROM else 0
    count = max(width - label - total, 1)
    yield Text(" " * label + _axis(start, end, count) + "worked".rjust(total)[:total], "dim")
    for name, session in zip(names, sessions, strict=True):
        row = [Span(one["state"], one["from"] / 1000, one["to"] / 1000) for one in session["spans"]]
        cells = (SIGNS.get(state, " ") for state in cells_of(row, start, end, count))
        worked = _worked(session).rjust(total)[:total]
        yield Text.assemble(name, " " * (label - render.width_of(name)), *cells, (worked, "dim"))
    yield Text(" ").join(Text.assemble(look, (f" {state}", "dim")) for state, look in SIGNS.items())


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


def _title(report: Report) -> str:
    times = (
        time.strftime("%a %b %d %H:%M", time.localtime(at / 1000))
        for at in (report["since"], report["until"])
    )
    return " to ".join(times)


def _questions(report: Report) -> list[Item]:
    items = []
    for one in report["questions"]:
        where = "held for you" if one["state"] == "held" else f"with {one['commander']}"
        details = f" Details: `ccs inbox {one['id']}`" if one["file"] else ""
        heading = f"{one['slug'] or 'a shell'} asked at {moment(one['askedAt'])}; {where}"
        items.append(Item(f"#{one['id']}", heading, one_line(one["text"]) + details))
    return items


def _rounds(relay: RelayJson) -> list[list[str]]:
    return [[*round_cells(one), _count(one["tokens"])] for one in relay["rounds"]]


def _totals(relay: RelayJson) -> str:
    used = [tokens for one in relay["rounds"] if (tokens := one["tokens"])]
    kinds = {"input": "in", "output": "out", "cacheWrite": "cache write", "cacheRead": "cache read"}
    parts = (f"{_short(sum(one[kind] for one in used))} {word}" for kind, word in kinds.items())
    return f"Tokens: {', '.join(parts)}." if used else ""


def _lists(report: Report) -> dict[str, list[Item]]:
    """The lists that follow the timeline, by heading."""
    return {
        "Cut off": [
            Item(moment(one["at"]), f"{one['slug']} was cut off in a turn") for one in report["cutOff"]
        ],
        "Decisions": [*map(_decision, report["decisions"])],
        "Restarts": [Item(moment(one["at"]), f"{one['slug']} {one['what']}") for one in report["restarts"]],
        "Alerts": [
            Item(moment(one["at"]), f"{one['slug'] or 'ccs'} {one['kind']}: {one['reason']}")
            for one in report["alerts"]
        ],
    }


def _worked(session: TimelineJson) -> str:
    return duration(seconds) if (seconds := session["seconds"]["working"]) else "-"


def _count(tokens: dict[str, int] | None) -> str:
    return _short(tokens["total"]) if tokens else "-"


def _short(number: int) -> str:
    if number < 1000:
        return str(number)
    return f"{number / 1e3:.1f}k" if number < 999_950 else f"{number / 1e6:.1f}M"


def _decision(one: DecisionJson) -> Item:
    if one["questionId"] is None:
        return Item(moment(one["at"]), f"{one['by']} {_cut(one['what'])} ({one['slug']})")
    asked = f"#{one['questionId']} {one['slug'] or 'a shell'}: {_cut(one['question'] or '')}"
    return Item(moment(one["at"]), asked, f"{one['by']}: {_cut(one['what'])}")


def _cut(text: str) -> str:
    return render.shortened(one_line(text), DECISION_CHARS)
