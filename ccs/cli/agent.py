"""`ccs hub agent`"""

import sys
from typing import Annotated, Literal

import typer

from ccs.cli import checks
from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.core import output, text
from ccs.core.check import exit_code
from ccs.core.errors import CcsError, UsageError, describe
from ccs.core.settings import Settings
from ccs.sessions.context import Context

app = typer.Typer()


@app.command()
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
        _install(current_context(), as_json)
    elif uninstall:
        _uninstall(settings, as_json)
    elif print_:
        _print(settings, platform, unit or "service", autostart, as_json)
    else:
        _status(settings, as_json)


def _status(settings: Settings, as_json: bool) -> None:
    from ccs.service import status

    seen = status.observe(settings)
    found = status.judge(seen)
    working = not exit_code(found)
    if as_json:
        tick = seen.tick and {key: getattr(seen.tick, key) for key in ("at", "exit", "state", "message")}
        facts = {"platform": seen.platform, "installed": seen.installed, "working": working}
        more = {"files": seen.files, "linger": seen.lingers, "lastTick": tick}
        output.show_json({**facts, **more, "checks": checks.as_json(found)})
    else:
        checks.show_checks(found)
    raise typer.Exit(0 if working else 1)


def _install(context: Context, as_json: bool) -> None:
    from ccs.service import install, status

    for warning in install.warnings(context.settings):  # first, since they may explain a failure
        output.hint(f"ccs: {warning}")
    try:
        done = install.install(context)
    except install.NoManager as error:
        if as_json:
            raise CcsError(f"{error.message}\n{error.crontab_line}", code=error.code) from error
        output.show_error(error, as_json=False)
        output.show(error.crontab_line)
        raise typer.Exit(error.exit) from error
    if as_json:
        facts = {"platform": done.platform, "installed": True, "files": done.files, "linger": done.lingers}
        output.show_json({**facts, "hub": done.tick.state, "kept": done.kept})
    else:
        output.show(f"Installed: {done.platform} runs the tick {status.schedule(done.service)}.")
        output.show(f"The hub is {done.tick.state}: {done.tick.message}.")
    for path in done.kept:
        output.hint(f"A file that ccs had not written was replaced. Its copy is {text.tilde(path)}")
    if done.service.headless:
        output.hint(f"ccs: {status.HEADLESS}; log in there, then run `{status.INSTALL}` again")
    if done.lingers is False:
        output.hint(f"ccs: {status.NO_LINGER}")
        _offer_linger(may_ask=not as_json and sys.stdin.isatty() and sys.stderr.isatty())


def _offer_linger(*, may_ask: bool) -> None:
    from ccs.service import systemd

    if not (may_ask and typer.confirm("Turn linger on?", default=True, err=True)):
        output.hint("Turn it on with `loginctl enable-linger`.")
        return
    try:
        systemd.enable_linger()
        output.hint("Linger is on.")
    except CcsError as error:
        output.hint(f'ccs: {describe(error)}; run `sudo loginctl enable-linger "$USER"`')


def _uninstall(settings: Settings, as_json: bool) -> None:
    from ccs.service import description, install

    removed = install.uninstall(settings)
    if as_json:
        output.show_json({"installed": False, "removed": removed})
    else:
        output.show(
            "The service is removed. Sessions keep running." if removed else "No service is installed."
        )
    if description.is_in_crontab():
        output.hint("Your crontab still runs the tick; remove that line with `crontab -e`.")


def _print(settings: Settings, platform: str | None, unit: str, autostart: str | None, as_json: bool) -> None:
    from ccs.service import install

    path, text = install.printed(settings, platform, unit, autostart)
    if as_json:
        output.show_json({"path": path, "text": text})
    else:
        print(text, end="", flush=True)
