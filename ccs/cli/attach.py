"""`ccs attach`"""

import os
import sys
import unicodedata
from typing import Annotated

import typer

from ccs.cli.context import current_context
from ccs.core import output, text
from ccs.core.errors import CcsError, UsageError
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot

app = typer.Typer()


@app.command()
def attach(
    slug: Annotated[
        str | None, typer.Argument(metavar="[SLUG]", help="The session; without it, a menu.")
    ] = None,
) -> None:
    """Attach to a session, or switch to it from inside tmux."""
    attach_to(current_context(), slug)


def attach_to(context: Context, slug: str | None) -> None:
    seen = context.view()
    if slug == context.settings.hub_slug and not seen.find(slug):
        raise CcsError("the hub is not running", "start it with `ccs hub up`", code="not-found")
    if slug := slug or _choose(seen):
        session = seen.require(slug)
        if not (_has_terminal() or "TMUX" in os.environ):
            raise CcsError("there is no terminal to attach", f"see its screen with `ccs peek {slug}`")
        context.tmux.attach(session.pane.session)


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _choose(seen: Snapshot) -> str | None:
    if not _has_terminal():
        raise UsageError("there is no terminal to show a menu on", "name a session: `ccs attach <slug>`")
    if not seen.in_tmux:
        raise CcsError("no session is running", "see `ccs restore`, or `ccs new <path>`", code="not-found")
    menu = {str(number): session for number, session in enumerate(seen.in_tmux.values(), 1)}
    for key, session in menu.items():
        output.hint(f"{key:>3}  {text.one_line(session.slug)}  ({session.claude_status})")
    print("Attach to (Enter cancels): ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip()
    number = unicodedata.normalize("NFKC", answer)  # an input method may have made it full-width
    return menu[number].slug if number in menu else answer or None
