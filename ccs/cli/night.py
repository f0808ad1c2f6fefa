"""Watching over the night: `ccs log`, `top`, `awake`, `notify` and `report`."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, TypedDict

import typer

from ccs.cli import options, render
from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.cli.render import Column, Hint, Part
from ccs.core import clock
from ccs.core.errors import UsageError
from ccs.store import alerts as alert_store
from ccs.store.ledger import KEEP

if TYPE_CHECKING:
    from ccs.relay.report import Report
    from ccs.talk.read import LogRow

app = typer.Typer()

LOG_TEXT_CHARS = 200
NARROW_LOG = 70  # below this many columns, the detail gets a line of its own


class HoldJson(TypedDict):
    holder: str
    until: int
    whileWorking: bool


class AwakeJson(TypedDict):
    awake: bool
    holds: list[HoldJson]


class UndeliveredJson(TypedDict):
    event: str
    slug: str
    reason: str
    problem: str


class NotifyJson(TypedDict):
    destinations: list[str]
    undelivered: list[UndeliveredJson]


class TestAlertJson(TypedDict):
    destination: str
    sent: bool
    error: str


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

    history = History(current_context(), slug, time.time() - options.seconds("--since", since))
    if not follow:
        about = f" about {slug}" if slug else ""
        nothing = Hint(f"Nothing{about} in the last {since}. The log reaches back to `--since 30d`.")
        render.show(history.new_rows(), lambda rows: _log_view(rows) if rows else nothing)
        return
    for rows in history.follow():
        if render.wants_json():
            for row in rows:
                render.show(row)
        elif rows:
            render.draw(_log_view(rows))


def _log_view(rows: "list[LogRow]") -> list[str]:
    room, cells = render.terminal_width(), [*map(_log_cells, rows)]
    columns = [Column(), Column(least=8), Column(least=8)]
    if room is None or room >= NARROW_LOG:
        return render.layout([*columns, Column(least=30)], cells, room)[1:]
    headings = render.layout(columns, [row[:3] for row in cells], room)[1:]
    details = render.layout([Column(least=1)], [row[3:] for row in cells], room - 2)[1:]
    return [
        f"{heading}\n  {detail}" if detail else heading
        for heading, detail in zip(headings, details, strict=True)
    ]


def _log_cells(row: "LogRow") -> list[str]:
    if "messageId" in row:
        state = ", ".join(filter(None, (row["delivery"], row["outcome"])))
        detail = f"from {row['from']} ({state}): {render.shortened(row['text'], LOG_TEXT_CHARS)}"
    else:
        data = " ".join(f"{key}={value}" for key, value in row["data"].items())
        detail = row["detail"] or render.shortened(data, LOG_TEXT_CHARS)
    return [
        time.strftime("%m-%d %H:%M:%S", time.localtime(row["ts"])),
        row["slug"] or "-",
        row["event"],
        detail,
    ]


@app.command()
def top(
    once: Annotated[bool, typer.Option("--once", help="Print the board once, as when piped.")] = False,
    all_hosts: Annotated[
        bool, typer.Option("--all-hosts", help="Also the sessions on the machines in CCS_HOSTS.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show a live board of the sessions, with what needs a person first. Enter attaches, q quits."""
    from ccs.cli import top as picture

    raise typer.Exit(picture.all_hosts(once=once) if all_hosts else picture.this_machine(once=once))


@app.command()
def awake(
    length: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="For this long, such as 90m or 8h.")
    ] = None,
    until: Annotated[
        str | None, typer.Option("--until", metavar="HH:MM", help="Until the clock next shows this time.")
    ] = None,
    while_working: Annotated[
        bool, typer.Option("--while-working", help="Until no session is at work, and at most for a day.")
    ] = False,
    off: Annotated[bool, typer.Option("--off", help="Let it sleep again.")] = False,
    as_json: Json = False,
) -> None:
    """Keep this machine from sleeping, also after the terminal closes. Without options, say whether it is."""
    from ccs.supervise import awake as keeping_awake
    from ccs.supervise.awake import LID, PERSON, QUIET_FOR, WHILE_WORKING_AT_MOST, may_be_working

    settings, now = current_context().settings, time.time()
    if sum([length is not None, until is not None, while_working, off]) > 1:
        raise UsageError("give only one of --for, --until, --while-working and --off")
    if off:
        keeping_awake.release(settings, PERSON)
    elif while_working:
        keeping_awake.hold(settings, PERSON, now + WHILE_WORKING_AT_MOST, while_working=True)
        if not may_be_working(current_context()):
            render.hint(f"No session is at work; unless one starts, this ends in {QUIET_FOR} s.")
    elif until is not None:
        keeping_awake.hold(settings, PERSON, options.until(until))
    elif length is not None:
        keeping_awake.hold(settings, PERSON, now + _awake_seconds(length))

    def describe(hold: HoldJson) -> str:
        end = (
            "while sessions work" if hold["whileWorking"] else f"until {clock.local_time(hold['until'], now)}"
        )
        return f"Awake {end}." if hold["holder"] == PERSON else f"Awake {end}, for {hold['holder']}."

    status = keeping_awake.status(settings)
    holds = [
        HoldJson(holder=holder, until=int(hold.until), whileWorking=hold.while_working)
        for holder, hold in status.holds.items()
    ]
    render.show(
        AwakeJson(awake=status.inhibiting, holds=holds),
        lambda result: map(describe, holds) if result["awake"] else "ccs is not keeping this machine awake.",
    )
    if status.inhibiting:
        render.hint(LID)


def _awake_seconds(length: str) -> float:
    with options.parsing("--for", length):
        if length.strip()[-1:].isdigit():  # `--for 8` would be seconds, and the night lost
            raise ValueError("expected a unit, as in 90m or 8h")
        if not (seconds := clock.parse_duration(length)):
            raise ValueError("expected more than nothing; `ccs awake --off` lets go")
    return seconds


@app.command()
def notify(
    test: Annotated[bool, typer.Option("--test", help="Send a test alert to each destination now.")] = False,
    as_json: Json = False,
) -> None:
    """Show where alerts go (CCS_NOTIFY, CCS_NOTIFY_COMMAND), or test that they arrive."""
    from ccs.alerts import delivery

    def view(result: NotifyJson) -> Iterator[Part]:
        yield "\n".join(f"Alerts go to {name}" for name in names) or "Alerts are not set up."
        for one in result["undelivered"]:
            yield f"Not delivered yet: {one['slug']} {one['event']} ({one['problem'] or 'on its way'})"
        yield Hint("Try them with `ccs notify --test`." if names else f"To get them, {delivery.SET_UP}.")

    settings = current_context().settings
    if test:
        _show_test(delivery.send_test(settings))
        return
    names = [target.name for target in delivery.destinations(settings)]
    undelivered = [
        UndeliveredJson(event=one.event, slug=one.slug, reason=one.reason, problem=one.problem)
        for one in alert_store.undelivered(current_context().ledger)
    ]
    render.show(NotifyJson(destinations=names, undelivered=undelivered), view)


def _show_test(results: list[tuple[str, str]]) -> None:
    render.show(
        [TestAlertJson(destination=name, sent=not why, error=why) for name, why in results],
        "\n".join(f"{name}: {f'FAILED: {why}' if why else 'sent'}" for name, why in results),
    )
    if any(why for _, why in results):
        render.hint("Mend it with `ccs config set NOTIFY ...` or `NOTIFY_COMMAND ...`, then test again.")
        raise typer.Exit(1)


@app.command()
def report(
    since: Annotated[
        str, typer.Option("--since", metavar="TIME", help="How far back: 30m, 12h, up to 30d.")
    ] = "12h",
    as_json: Json = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
) -> None:
    """Show the night: questions waiting, relays and their rounds, a timeline, decisions and trouble."""
    from ccs.relay.report import gather

    def view(result: "Report") -> render.Page:
        from ccs.cli import report as pages  # with rich, which JSON does without

        return pages.markdown(result) if markdown else pages.for_terminal(result)

    if as_json and markdown:
        raise UsageError("give --json or --markdown, not both")
    with options.parsing("--since", since):
        reach = clock.parse_duration(since, "h")
        if not 0 < reach <= KEEP:
            raise ValueError("expected more than nothing and at most 30d, which is all that ccs remembers")
    render.show(gather(current_context(), reach), view)
