"""`ccs hub ...`"""

from typing import Annotated

import typer

from ccs.cli import agent
from ccs.cli.attach import attach_to
from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.cli.quick import hub as quick
from ccs.core import output
from ccs.supervise.hub import up as ups

app = typer.Typer()
hub = typer.Typer(help="The one session that is always brought back.")
app.add_typer(hub, name="hub")


@hub.command()
def up(
    force: Annotated[bool, typer.Option("--force", "-f", help="Also when it is paused or held.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print nothing if it is healthy.")] = False,
    service: Annotated[bool, typer.Option("--service", hidden=True)] = False,
    as_json: Json = False,
) -> None:
    """Start the hub if it is not running. The service runs this at every tick."""
    raise typer.Exit(quick.up(force=force, quiet=quiet, service=service))


@hub.command()
def status(as_json: Json = False) -> None:
    """Show the hub's state, and exit with its code. Changes nothing."""
    raise typer.Exit(quick.status(as_json=as_json))


@hub.command()
def restart(
    resume: Annotated[bool, typer.Option("--resume", help="Keep its conversation.")] = False,
    as_json: Json = False,
) -> None:
    """Restart the hub on a fresh conversation, also from inside it."""
    settings = current_context().settings
    if outcome := ups.restart(current_context(), resume=resume):
        raise typer.Exit(quick.show_outcome(current_context(), outcome))
    output.show_json({"slug": settings.hub_slug, "scheduled": True})
    output.hint("The hub restarts in a moment.")


@hub.command()
def down(as_json: Json = False) -> None:
    """Stop the hub, and keep it stopped until `hub up -f` or `hub restart`."""
    settings = current_context().settings
    done = ups.down(current_context())
    if as_json:
        output.show_json({"slug": settings.hub_slug, "state": "paused", "scheduled": done is None})
    else:
        output.show("The hub is stopped." if done else "The hub stops in a moment.")
    output.hint("Start it again with `ccs hub up -f`.")


@hub.command()
def attach() -> None:
    """Attach to the hub."""
    settings = current_context().settings
    attach_to(current_context(), settings.hub_slug)


hub.add_typer(agent.app)
