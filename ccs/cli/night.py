"""`ccs top`, `ccs awake` and `ccs notify`"""

import sys
import time
from typing import Annotated, Any

import typer

from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.core import clock, output
from ccs.core.clock import local_time
from ccs.core.errors import UsageError
from ccs.sessions.context import Context
from ccs.store import alerts as alert_store

app = typer.Typer()


@app.command()
def top(
    once: Annotated[bool, typer.Option("--once", help="Print the board once, as when piped.")] = False,
    all_hosts: Annotated[
        bool, typer.Option("--all-hosts", help="Also the sessions on the machines in CCS_HOSTS.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show a live board of the sessions, with what needs a person first. Enter attaches, q quits."""
    if all_hosts:
        from ccs.cli import hosts

        raise typer.Exit(hosts.top(once=once, as_json=as_json))
    from ccs.cli import attach, board_view, live_board

    if as_json:
        output.show_json(board_view.ordered(_look(current_context())[0]))
    elif once or not (sys.stdin.isatty() and sys.stdout.isatty()):
        live_board.show_once(lambda: _look(current_context()))
    else:
        live_board.run(
            lambda: _look(current_context()), lambda row: attach.attach_to(current_context(), row["slug"])
        )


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
    from ccs.supervise import awake as awakes
    from ccs.supervise.awake import LID, PERSON, QUIET_FOR, WHILE_WORKING_AT_MOST, may_be_working

    settings, now = current_context().settings, time.time()
    if sum([length is not None, until is not None, while_working, off]) > 1:
        raise UsageError("give only one of --for, --until, --while-working and --off")
    if off:
        awakes.release(settings, PERSON)
    elif while_working:
        awakes.hold(settings, PERSON, now + WHILE_WORKING_AT_MOST, while_working=True)
        if not may_be_working(current_context()):
            output.hint(f"No session is at work; unless one starts, this ends in {QUIET_FOR} s.")
    elif length is not None or until is not None:
        awakes.hold(settings, PERSON, _end_of_hold(length, until, now))
    status = awakes.status(settings)
    if as_json:
        holds = [
            {"holder": holder, "until": int(hold.until), "whileWorking": hold.while_working}
            for holder, hold in status.holds.items()
        ]
        output.show_json({"awake": status.inhibiting, "holds": holds})
    elif status.inhibiting:
        for holder, hold in status.holds.items():
            end = "while sessions work" if hold.while_working else f"until {local_time(hold.until, now)}"
            output.show(f"Awake {end}{'' if holder == PERSON else f', for {holder}'}.")
    else:
        output.show("ccs is not keeping this machine awake.")
    if status.inhibiting:
        output.hint(LID)


@app.command()
def notify(
    test: Annotated[bool, typer.Option("--test", help="Send a test alert to each destination now.")] = False,
    as_json: Json = False,
) -> None:
    """Show where alerts go (CCS_NOTIFY, CCS_NOTIFY_COMMAND), or test that they arrive."""
    from ccs.alerts import delivery

    settings = current_context().settings
    if test:
        _show_test(delivery.send_test(settings), as_json)
        return
    names = [target.name for target in delivery.destinations(settings)]
    waiting = [alert._asdict() for alert in alert_store.undelivered(current_context().ledger)]
    if as_json:
        keys = ("event", "slug", "reason", "problem")
        output.show_json(
            {"destinations": names, "undelivered": [{k: one[k] for k in keys} for one in waiting]}
        )
        return
    output.show("\n".join(f"Alerts go to {name}" for name in names) or "Alerts are not set up.")
    for one in waiting:
        output.show(f"Not delivered yet: {one['slug']} {one['event']} ({one['problem'] or 'on its way'})")
    output.hint("Try them with `ccs notify --test`." if names else f"To get them, {delivery.SET_UP}.")


def _show_test(results: list[tuple[str, str]], as_json: bool) -> None:
    if as_json:
        output.show_json([{"destination": name, "sent": not why, "error": why} for name, why in results])
    else:
        output.show("\n".join(f"{name}: {f'FAILED: {why}' if why else 'sent'}" for name, why in results))
    if any(why for _, why in results):
        output.hint("Mend it with `ccs config set NOTIFY ...` or `NOTIFY_COMMAND ...`, then test again.")
        raise typer.Exit(1)


def _look(context: Context) -> tuple[list[dict[str, Any]], str]:
    from ccs.sessions import listing

    snapshot = context.view()
    rows = listing.with_details(context.settings, listing.managed(context.settings, snapshot))
    return [listing.as_json(row, snapshot.at) for row in rows], "; ".join(snapshot.warnings)


def _end_of_hold(length: str | None, until: str | None, now: float) -> float:
    try:
        if until is not None:
            return clock.next_time_of_day(until, now)
        if (length or "").strip()[-1:].isdigit():  # `--for 8` would be seconds, and the night lost
            raise ValueError("expected a unit, as in 90m or 8h")
        if not (seconds := clock.parse_duration(length or "")):
            raise ValueError("expected more than nothing; `ccs awake --off` lets go")
        return now + seconds
    except ValueError as error:
        raise UsageError(
            f"--for {length}: {error}" if until is None else f"--until {until}: {error}"
        ) from None
