"""Looking after ccs itself: `ccs config`, `doctor`, `update`, `uninstall`, `version` and `completion`."""

import os
from collections.abc import Callable, Iterator
from typing import Annotated, Literal, NotRequired, TypedDict

import typer

from ccs.cli import render
from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.cli.render import Checks, Column, Hint, Part, Table
from ccs.core import clock, text, this_copy
from ccs.core.check import Check, CheckJson
from ccs.core.errors import CcsError, ErrorJson, UsageError
from ccs.core.settings import Settings, change_in_file, masked
from ccs.sessions.context import Context
from ccs.versions import running

app = typer.Typer()
config = typer.Typer()
app.add_typer(config, name="config")

Key = Annotated[str, typer.Argument(help="With or without CCS_.")]


class SettingJson(TypedDict):
    value: str
    source: str


class ConfigJson(TypedDict):
    configFile: str
    configFileExists: bool
    settings: dict[str, SettingJson]


class ChangedSettingJson(TypedDict):
    configFile: str
    key: str
    value: str | None


class HostJson(TypedDict):
    host: str
    ccs: str | None  # this and the next are versions
    claude: str | None
    drift: list[str]
    error: NotRequired[ErrorJson]


class DoctorJson(TypedDict):
    version: str
    checks: list[CheckJson]
    hosts: NotRequired[list[HostJson]]


class KeptVersionJson(TypedDict):
    id: str
    version: str
    commit: str
    source: str
    time: str
    current: bool
    previous: bool
    pinned: bool
    rejected: str


class RemovedJson(TypedDict):
    removed: list[str]
    next: str


@config.callback(invoke_without_command=True)
def show_config(call: typer.Context, as_json: Json = False) -> None:
    """Show every setting and where its value comes from, or change one."""
    if call.invoked_subcommand:
        return
    settings = current_context().settings
    values = {
        key: SettingJson(value=masked(key, origin.text), source=origin.source)
        for key, origin in settings.origins.items()
    }
    path = settings.config_file
    render.show(
        ConfigJson(configFile=path, configFileExists=os.path.exists(path), settings=values), _config_view
    )


def _config_view(result: ConfigJson) -> Iterator[Part]:
    yield Table(
        [Column("KEY", least=18), Column("VALUE", least=8), Column("SOURCE")],
        [[key, text.tilde(one["value"]) or "-", one["source"]] for key, one in result["settings"].items()],
    )
    missing = "" if result["configFileExists"] else " (not there yet)"
    yield Hint(f"Config file: {text.tilde(result['configFile'])}{missing}")


@config.command("set", context_settings={"ignore_unknown_options": True})
def set_(key: Key, value: str, as_json: Json = False) -> None:
    """Write a setting to the config file, keeping its comments."""
    _change_setting(key, value)


@config.command()
def unset(key: Key, as_json: Json = False) -> None:
    """Remove a setting from the config file."""
    _change_setting(key, None)


def _change_setting(name: str, value: str | None) -> None:
    settings = Settings()  # unchecked: this is how a bad value is mended
    key = change_in_file(settings, name, value)
    shown = None if value is None else masked(key, value)
    render.show(
        ChangedSettingJson(configFile=settings.config_file, key=key, value=shown),
        f"{key} is unset" if shown is None else f"{key}={shown}",
    )
    if os.environ.get(key):
        render.hint(f"{key} is also set in this shell's environment, which wins here.")
    if key.startswith(("CCS_HUB_AGENT_", "CCS_HUB_AUTOSTART", "CCS_INSTALL_ROOT")):
        render.hint("The service takes this up when you run `ccs hub agent --install`.")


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

    settings = Settings()  # unchecked: a bad setting is one of the findings
    examine = examine_night if night else installation.examine
    if all_hosts:
        raise typer.Exit(
            _doctor_all_hosts(settings, lambda: examine(Context(settings))[0], ["--night"] * night)
        )
    found, code = examine(Context(settings))
    result = DoctorJson(version=running.version(), checks=[check.as_json() for check in found])
    render.show(result, lambda result: Checks(result["checks"]))
    raise typer.Exit(code)


def _doctor_all_hosts(settings: Settings, here: Callable[[], list[Check]], flags: list[str]) -> int:
    from ccs.hosts import drift

    def view(result: DoctorJson) -> Checks:
        width = max(len(one["host"]) for one in result["hosts"])
        return Checks(
            [{**one, "name": f"{one['host']:<{width}}  {one['name'][:40]}"} for one in result["checks"]]
        )

    checks: list[CheckJson] = []
    hosts = []
    for report in drift.examine(settings, here, flags):
        checks += [{**check.as_json(), "host": report.host} for check in report.checks]
        ccs, claude = (report.setup.get(name) or None for name in drift.VERSIONS)
        hosts.append(HostJson(host=report.host, ccs=ccs, claude=claude, drift=[*report.drift]))
        if report.error:
            hosts[-1]["error"] = report.error.as_json()
    render.show(DoctorJson(version=running.version(), checks=checks, hosts=hosts), view)
    return int(any(check["status"] == "fail" for check in checks))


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
        raise typer.Exit(_check_for_update(settings))
    if list_:
        _list_versions(settings)
    elif this_copy.is_editable():
        raise CcsError(running.EDITABLE, f"use git in {text.tilde(this_copy.FOLDER)}", code="editable")
    else:
        _change_version(settings, rollback=rollback, to=to, unpin=unpin, force=force)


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
    render.show(
        RemovedJson(removed=removed, next="pipx uninstall ccs"),
        f"Removed the service and {len(removed)} version{'' if len(removed) == 1 else 's'}.\n"
        "Kept your sessions, conversations, settings and the ledger.\n"
        "To finish, run `pipx uninstall ccs`.",
    )


@app.command()
def version(
    short: Annotated[bool, typer.Option("--short", help="Print only the version's number.")] = False,
    as_json: Json = False,
) -> None:
    """Print the version that is running, and its commit."""
    render.show(running.as_json(), lambda _: running.describe(short))


@app.command(context_settings={"allow_extra_args": True})
def completion(
    ctx: typer.Context,
    shell: Annotated[
        Literal["bash", "zsh", "fish"], typer.Argument(metavar="SHELL", help="bash, zsh or fish.")
    ],
) -> None:
    """Print a shell's completion script. No file is edited.

    \b
    ~/.bashrc:                   eval "$(ccs completion bash)"
    ~/.zshrc:                    eval "$(ccs completion zsh)"
    ~/.config/fish/config.fish:  ccs completion fish | source
    """
    from ccs.cli.completion import SCRIPTS, answer

    if ctx.args:  # the words that a script passes on
        answer(ctx.args)
    else:
        render.draw(SCRIPTS[shell].strip())


def _check_for_update(settings: Settings) -> int:
    from ccs.versions import releases

    found = releases.check_for_update(settings)
    render.show(
        found.as_json(), lambda _: [found.detail, Hint(f"Next: {found.fix}")] if found.fix else found.detail
    )
    return found.exit


def _list_versions(settings: Settings) -> None:
    from ccs.versions.install_root import InstallRoot

    store = InstallRoot(settings.install_root)
    current, previous, state = store.current(), store.previous(), store.state()
    rows: list[KeptVersionJson] = [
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
    render.show({"versions": rows}, lambda result: _versions_view(result["versions"]))


def _versions_view(rows: list[KeptVersionJson]) -> render.Page:
    if not rows:
        return Hint("No version is kept yet. `ccs hub agent --install` or `ccs update` lays down the first.")
    columns = [
        Column("ID", least=12, keep_end=True),
        Column("STATE", least=8),
        Column("INSTALLED", optional=True),
        Column("SOURCE", least=16, keep_end=True, optional=True),
    ]
    marks = ("current", "pinned", "previous", "rejected")
    cells = [(row["id"], ", ".join(filter(row.get, marks)), row["time"], row["source"]) for row in rows]
    return Table(columns, [[cell or "-" for cell in line] for line in cells])


def _change_version(settings: Settings, *, rollback: bool, to: str | None, unpin: bool, force: bool) -> None:
    from ccs.versions import install_root
    from ccs.versions.update import update_now

    if rollback:
        change = install_root.roll_back(settings)
    elif to is not None:
        change = install_root.pin(settings, to)
    elif unpin:
        change = install_root.unpin(settings)
    else:
        change = update_now(settings, lambda step: render.hint(f"{step}..."), force=force)
    render.show(change.as_json(), change.detail)
