"""`ccs update`, `ccs uninstall` and `ccs version`."""

from typing import Annotated

import typer

from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.cli.table import Column, show_table
from ccs.core import clock, output, text, this_copy
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.versions import running

app = typer.Typer()

COLUMNS = (
    Column(title="ID", least=12, keep_end=True),
    Column(title="STATE", least=8),
    Column(title="INSTALLED", optional=True),
    Column(title="SOURCE", least=16, keep_end=True, optional=True),
)


@app.command()
def update(
    check: Annotated[
        bool,
        typer.Option("--check", help="Only look. Exit 0: current; 10: newer available; 11: cannot tell."),
    ] = False,
    list_: Annotated[bool, typer.Option("--list", help="List the versions that are kept.")] = False,
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Go back to the previous version, until there is a newer one.")
    ] = False,
    to: Annotated[
        str | None, typer.Option("--to", metavar="ID", help="Switch to a kept version, and pin it.")
    ] = None,
    unpin: Annotated[bool, typer.Option("--unpin", help="Let updates go on after --to.")] = False,
    force: Annotated[
        bool, typer.Option("--force", "-f", help="Take what the source has, even if older or rewritten.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Update ccs now. The service also does this by itself."""
    if sum((check, list_, rollback, to is not None, unpin, force)) > 1:
        raise UsageError("give only one of --check, --list, --rollback, --to, --unpin and --force")
    settings = current_context().settings
    if check:
        raise typer.Exit(_check(settings, as_json))
    if list_:
        _list(settings, as_json)
    elif this_copy.is_editable():
        raise CcsError(running.EDITABLE, f"use git in {text.tilde(this_copy.FOLDER)}", code="editable")
    else:
        _change(settings, rollback=rollback, to=to, unpin=unpin, force=force, as_json=as_json)


@app.command()
def uninstall(as_json: Json = False) -> None:
    """Remove the service and the versions. Sessions, conversations, settings and the ledger stay."""
    from ccs.service import install
    from ccs.supervise import awake
    from ccs.versions import install_root

    settings = Settings()  # unchecked: a bad line must not stand in the way of leaving
    install.uninstall(settings)
    for holder in awake.status(settings).holds:
        awake.release(settings, holder)
    removed = install_root.remove_all(settings)
    if as_json:
        output.show_json({"removed": removed, "next": "pipx uninstall ccs"})
    else:
        output.show(f"Removed the service and {len(removed)} version{'' if len(removed) == 1 else 's'}.")
        output.show("Kept your sessions, conversations, settings and the ledger.")
        output.show("To finish, run `pipx uninstall ccs`.")


@app.command()
def version(
    short: Annotated[bool, typer.Option("--short", help="Print only the version's number.")] = False,
    as_json: Json = False,
) -> None:
    """Print the version that is running, and its commit."""
    if as_json:
        output.show_json(running.as_json())
    else:
        output.show(running.describe(short))


def _check(settings: Settings, as_json: bool) -> int:
    from ccs.versions import releases

    found = releases.check_for_update(settings)
    if as_json:
        output.show_json(found.as_json())
    else:
        output.show(found.detail)
        if found.fix:
            output.hint(f"Next: {found.fix}")
    return found.exit


def _list(settings: Settings, as_json: bool) -> None:
    from ccs.versions.install_root import InstallRoot

    store = InstallRoot(settings.install_root)
    current, previous, state = store.current(), store.previous(), store.state()
    rows = [
        {
            "id": kept.id,
            "version": kept.version,
            "commit": kept.commit,
            "source": kept.source,
            "time": clock.format_utc(kept.time.timestamp()),
            "current": kept == current,
            "previous": kept == previous and kept != current,
            "pinned": kept == current and state.pinned,
            "rejected": state.rejection(*kept.names),
        }
        for kept in store.all()
    ]
    if as_json:
        output.show_json({"versions": rows})
    elif rows:
        marks = ("current", "pinned", "previous", "rejected")
        cells = [(row["id"], ", ".join(filter(row.get, marks)), row["time"], row["source"]) for row in rows]
        show_table(COLUMNS, [[str(cell or "-") for cell in line] for line in cells])
    else:
        output.hint("No version is kept yet. `ccs hub agent --install` or `ccs update` lays down the first.")


def _change(
    settings: Settings, *, rollback: bool, to: str | None, unpin: bool, force: bool, as_json: bool
) -> None:
    from ccs.versions import install_root
    from ccs.versions.update import update_now

    if rollback:
        change = install_root.roll_back(settings)
    elif to is not None:
        change = install_root.pin(settings, to)
    elif unpin:
        change = install_root.unpin(settings)
    else:
        change = update_now(settings, lambda step: output.hint(f"{step}..."), force=force)
    if as_json:
        output.show_json(change.as_json())
    else:
        output.show(change.detail)
