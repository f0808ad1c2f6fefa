"""`ccs report`"""

from typing import Annotated

import typer

from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.core import clock, output
from ccs.core.errors import UsageError
from ccs.relay import report as reports
from ccs.store.ledger import KEEP

app = typer.Typer()


@app.command()
def report(
    since: Annotated[
        str, typer.Option("--since", metavar="TIME", help="How far back: 30m, 12h, up to 30d.")
    ] = "12h",
    as_json: Json = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
) -> None:
    """Show the night: questions waiting, relays and their rounds, a timeline, decisions and trouble."""
    if as_json and markdown:
        raise UsageError("give --json or --markdown, not both")
    try:
        reach = clock.parse_duration(since, "h")
        if not 0 < reach <= KEEP:
            raise ValueError("expected more than nothing and at most 30d, which is all that ccs remembers")
    except ValueError as error:
        raise UsageError(f"--since {since[:80]}: {error}") from error
    facts = reports.gather(current_context(), reach)
    if as_json:
        output.show_json(facts)
        return
    from ccs.cli import report_pages

    if markdown:
        output.show(report_pages.markdown(facts))
    else:
        report_pages.show(facts)
