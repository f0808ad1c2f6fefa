"""`ccs hub ...`, with `ccs hub agent`"""

import sys
from typing import Annotated, Literal, TypedDict

import typer

from ccs.cli import hub_status, render
from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.cli.render import Checks, Verbatim
from ccs.core.check import CheckJson, exit_code
from ccs.core.errors import CcsError, UsageError, describe
from ccs.core.logs import show_warning
from ccs.core.settings import Settings
from ccs.core.text import tilde
from ccs.sessions.context import Context
from ccs.supervise.hub import up as lifecycle

app = typer.Typer()
hub = typer.Typer(help="The one session that is always brought back.")
app.add_typer(hub, name="hub")


class ScheduledJson(TypedDict):
    slug: str
    scheduled: bool  # it happens in a moment, since the hub itself asked


class DownJson(ScheduledJson):
    state: str


class TickJson(TypedDict):
    at: float
    exit: int
    state: str
    message: str


class ServiceJson(TypedDict):
    platform: str
    installed: bool
    files: list[str]
    linger: bool | None


class ServiceStatusJson(ServiceJson):
    working: bool
    lastTick: TickJson | None
    checks: list[CheckJson]


class InstalledJson(ServiceJson):
    hub: str
    kept: list[str]


class UninstalledJson(TypedDict):
    installed: bool
    removed: list[str]


class ServiceFileJson(TypedDict):
    path: str | None
    text: str


@hub.command()
def up(
    force: Annotated[bool, typer.Option("--force", "-f", help="Also when it is paused or held.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print nothing if it is healthy.")] = False,
    service: Annotated[bool, typer.Option("--service", hidden=True)] = False,
    as_json: Json = False,
) -> None:
    """Start the hub if it is not running. The service runs this at every tick."""
    raise typer.Exit(hub_status.up(force=force, quiet=quiet, service=service))


@hub.command()
def status(as_json: Json = False) -> None:
    """Show the hub's state, and exit with its code. Changes nothing."""
    raise typer.Exit(hub_status.status())


@hub.command()
def restart(
    resume: Annotated[bool, typer.Option("--resume", help="Keep its conversation.")] = False,
    as_json: Json = False,
) -> None:
    """Restart the hub on a fresh conversation, also from inside it."""
    settings = current_context().settings
    if outcome := lifecycle.restart(current_context(), resume=resume):
        raise typer.Exit(hub_status.show_outcome(current_context(), outcome))
    render.show(ScheduledJson(slug=settings.hub_slug, scheduled=True))
    render.hint("The hub restarts in a moment.")


@hub.command()
def down(as_json: Json = False) -> None:
    """Stop the hub, and keep it stopped until `hub up -f` or `hub restart`."""
    settings = current_context().settings
    done = lifecycle.down(current_context())
    render.show(
        DownJson(slug=settings.hub_slug, state="paused", scheduled=done is None),
        "The hub is stopped." if done else "The hub stops in a moment.",
    )
    render.hint("Start it again with `ccs hub up -f`.")


@hub.command()
def attach() -> None:
    """Attach to the hub."""
    from ccs.cli import sessions

    sessions.attach(current_context().settings.hub_slug)


@hub.command()
def agent(
    install: Annotated[
        bool, typer.Option("--install", help="Write the service, load it, and see it run one tick.")
    ] = False,
    uninstall: Annotated[
        bool, typer.Option("--uninstall", help="Remove the service. Sessions keep running.")
    ] = False,
    print_: Annotated[bool, typer.Option("--print", help="Print the service; install nothing.")] = False,
    unit: Annotated[
        Literal["service", "timer", "path"] | None, typer.Option(help="With --print: which file.")
    ] = None,
    autostart: Annotated[
        Literal["on", "login", "off"] | None, typer.Option(help="With --print: instead of CCS_HUB_AUTOSTART.")
    ] = None,
    platform: Annotated[
        Literal["launchd", "systemd", "cron"] | None,
        typer.Option(help="With --print: instead of this machine's."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Say whether the service that keeps the hub alive is working, or install or remove it."""
    if install + uninstall + print_ > 1:
        raise UsageError("give only one of --install, --uninstall and --print")
    if (unit or platform) and not print_:
        raise UsageError("--unit and --platform go with --print", "see `ccs hub agent --help`")
    if autostart and not print_:
        raise UsageError(
            "--autostart goes with --print",
            f"run `ccs config set HUB_AUTOSTART {autostart}` before --install",
        )
    settings = current_context().settings
    if install:
        _install(current_context())
    elif uninstall:
        _uninstall(settings)
    elif print_:
        from ccs.service.install import printed

        path, text = printed(settings, platform, unit or "service", autostart)
        render.show(ServiceFileJson(path=path, text=text), lambda file: Verbatim(file["text"]))
    else:
        _service_status(settings)


def _service_status(settings: Settings) -> None:
    from ccs.service import status

    seen = status.observe(settings)
    found = status.judge(seen)
    working = not exit_code(found)
    tick = seen.tick
    result = ServiceStatusJson(
        platform=seen.platform,
        installed=seen.installed,
        files=[*seen.files],
        linger=seen.lingers,
        working=working,
        lastTick=TickJson(at=tick.at, exit=tick.exit, state=tick.state, message=tick.message)
        if tick
        else None,
        checks=[check.as_json() for check in found],
    )
    render.show(result, lambda result: Checks(result["checks"]))
    raise typer.Exit(0 if working else 1)


def _install(context: Context) -> None:
    from ccs.service import install, status

    for warning in install.warnings(context.settings):  # first, since they may explain a failure
        show_warning(warning)
    try:
        done = install.install(context)
    except install.NoManager as error:
        if render.wants_json():
            raise CcsError(error.cause, f"{error.remedy}\n{error.crontab_line}", code=error.code) from error
        render.show_error(error)
        render.draw(error.crontab_line)
        raise typer.Exit(error.exit) from error
    result = InstalledJson(
        platform=done.platform,
        installed=True,
        files=done.files,
        linger=done.lingers,
        hub=done.tick.state,
        kept=done.kept,
    )
    render.show(
        result,
        f"Installed: {done.platform} runs the tick {status.schedule(done.service)}.\n"
        f"The hub is {done.tick.state}: {done.tick.message}.",
    )
    for path in done.kept:
        render.hint(f"A file that ccs had not written was replaced. Its copy is {tilde(path)}")
    if done.service.headless:
        show_warning(f"{status.HEADLESS}; log in there, then run `{status.INSTALL}` again")
    if done.lingers is False:
        show_warning(status.NO_LINGER)
        _offer_linger()


def _offer_linger() -> None:
    from ccs.service import systemd

    may_ask = not render.wants_json() and sys.stdin.isatty() and sys.stderr.isatty()
    if not (may_ask and typer.confirm("Turn linger on?", default=True, err=True)):
        render.hint("Turn it on with `loginctl enable-linger`.")
        return
    try:
        systemd.enable_linger()
        render.hint("Linger is on.")
    except CcsError as error:
        show_warning(f'{describe(error)}; run `sudo loginctl enable-linger "$USER"`')


def _uninstall(settings: Settings) -> None:
    from ccs.service import description, install

    removed = install.uninstall(settings)
    render.show(
        UninstalledJson(installed=False, removed=removed),
        "The service is removed. Sessions keep running." if removed else "No service is installed.",
    )
    if description.is_in_crontab():
        render.hint("Your crontab still runs the tick; remove that line with `crontab -e`.")
