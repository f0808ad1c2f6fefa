"""`ccs kill`"""

import shlex
from typing import Annotated

import typer

from ccs.cli import launch_options
from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.core import output
from ccs.core.errors import UsageError
from ccs.sessions import kill as killing
from ccs.sessions.kill import Closed

app = typer.Typer()


@app.command()
def kill(
    slugs: Annotated[list[str] | None, typer.Argument(metavar="[SLUG]...", help="The sessions.")] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(
            "--label", metavar="KEY=VALUE", help="The sessions with this label; if repeated, with all."
        ),
    ] = None,
    own: Annotated[bool, typer.Option("--self", help="The session that this command runs in.")] = False,
    force: Annotated[
        bool,
        typer.Option("--force", "-f", help="Also one at work, this one, or with --self uncommitted changes."),
    ] = False,
    as_json: Json = False,
) -> None:
    """End sessions and all that they started. No file is deleted, and `restore SLUG` undoes it."""
    if bool(slugs) + bool(label) + own != 1:
        raise UsageError("give one of: slugs, --label KEY=VALUE, or --self", "see the sessions with `ccs ls`")
    settings = current_context().settings
    if own:
        closed = [killing.callers_own(current_context(), force=force)]
    else:
        closed = killing.kill(current_context(), slugs or [], launch_options.labels(label), force=force)
    if as_json:
        output.show_json({"closed": [_facts(one) for one in closed]})
    else:
        for one in closed:
            what = (
                f"Closing {one.slug or 'this session'} in a few seconds" if one.own else f"Closed {one.slug}"
            )
            output.show(f"{what}. To resume: {_resume_command(one)}")
    for one in closed:
        if one.own:
            killing.close_later(settings, one)


def _facts(one: Closed) -> dict[str, object]:
    facts = {"slug": one.slug or None, "sessionId": one.session_id, "path": one.path}
    return {**facts, "resume": _resume_command(one), "pending": one.own}


def _resume_command(one: Closed) -> str:
    if one.slug:
        return f"ccs restore {shlex.quote(one.slug)} --yes"
    return f"cd {shlex.quote(one.path)} && claude --resume {one.session_id}"
