"""The typer application. Only the module of the command that was asked for is imported."""

import importlib
from typing import Annotated

import typer

from ccs.cli import render
from ccs.core.errors import UsageError

# Each command, in the order of the help, with the module whose `app` declares it.
COMMANDS = {
    **dict.fromkeys(("new", "resolve", "ls", "agents", "attach", "kill"), "sessions"),
    **dict.fromkeys(("restore", "restart", "adopt"), "restore"),
    "gc": "sessions",
    **dict.fromkeys(("send", "wait", "read", "peek", "answer", "interrupt"), "talk"),
    **dict.fromkeys(("log", "top", "awake", "notify"), "night"),
    "relay": "relay",
    **dict.fromkeys(("ask", "inbox", "reply"), "questions"),
    "report": "night",
    "hub": "hub",
    **dict.fromkeys(("config", "doctor", "update", "uninstall", "version", "completion"), "maintenance"),
}


def run(arguments: list[str]) -> int:
    if not arguments or arguments[0] == "help":
        arguments = [*arguments[1:], "--help"]
    try:
        code = build(arguments[0])(arguments, prog_name="ccs", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "ccs"
        raise UsageError(error.format_message().removesuffix("."), f"see `{command} --help`") from error
    except typer.Abort:
        raise KeyboardInterrupt from None
    return code if isinstance(code, int) else 0


def build(command: str = "") -> typer.Typer:
    """The application with only this command; with all of them if it is not one."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in [command] if command in COMMANDS else COMMANDS:
        declared, only = importlib.import_module(f"ccs.cli.{COMMANDS[name]}").app, typer.Typer()
        only.registered_commands = [
            one for one in declared.registered_commands if one.callback.__name__ == name
        ]
        only.registered_groups = [one for one in declared.registered_groups if one.name == name]
        app.add_typer(only)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from ccs.versions import running

        render.draw(running.describe(False))
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", "-V", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
    host: Annotated[  # only for the help: `routes` has taken it out of the arguments
        str | None,
        typer.Option(
            "--host",
            metavar="HOST",
            help="Run the command on another machine, as ssh knows it. "
            "--prompt-file, --file and --out still name files here.",
        ),
    ] = None,
) -> None:
    """Gets Claude Code sessions through the night."""
