"""`ccs doctor`"""

from typing import Annotated

import typer

from ccs.cli import checks
from ccs.cli.options import Json
from ccs.core import output
from ccs.core.settings import Settings
from ccs.sessions.context import Context

app = typer.Typer()


@app.command()
def doctor(
    night: Annotated[
        bool, typer.Option("--night", help="Ask instead whether this machine will get through the night.")
    ] = False,
    all_hosts: Annotated[
        bool,
        typer.Option(
            "--all-hosts", help="Also check the machines in CCS_HOSTS, and how they differ from this one."
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Check all that the hub depends on, and give the fix for each fault. Changes nothing."""
    from ccs.doctor import installation
    from ccs.doctor.night import examine_night
    from ccs.versions import running

    settings = Settings()  # unchecked: a bad setting is one of the findings
    examine = examine_night if night else installation.examine
    if all_hosts:
        from ccs.cli import hosts

        raise typer.Exit(
            hosts.doctor(
                settings, lambda: examine(Context(settings))[0], ["--night"] * night, as_json=as_json
            )
        )
    found, code = examine(Context(settings))
    if as_json:
        output.show_json({"version": running.version(), "checks": checks.as_json(found)})
    else:
        checks.show_checks(found)
    raise typer.Exit(code)
