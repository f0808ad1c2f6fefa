"""Writes docs/reference.md from the code: `make reference`."""

import inspect
from pathlib import Path

import typer

from ccs.cli import app
from ccs.core.settings import DECLARATIONS
from ccs.supervise.hub.health import EXIT_CODES

PAGE = Path(__file__).parents[2] / "docs/reference.md"
# These defaults follow a variable, and are shown as they are when it is unset.
FOLLOWING = {"CLAUDE_CONFIG_DIR": "/~/.claude", "XDG_CACHE_HOME": "/~/.cache"}
SHOWN_DEFAULTS = {"CCS_TRUST_FILE": "~/.claude.json", "CCS_MCP_LOG_DIR": "~/.cache/claude-cli-nodejs"}


def commands(command=None, path=()):
    """Each command that can be run, with its words; the first is ccs itself."""
    command = command or typer.main.get_command(app.build())
    children = getattr(command, "commands", {})
    if not children or command.invoke_without_command or not path:
        yield " ".join(path), command
    for name, child in children.items():
        yield from commands(child, (*path, name))


def cell(text):
    return " ".join(str(text).split()).replace("|", "\\|")


def describe(name, command):
    context = typer.Context(command)
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    usage = " ".join(
        ["ccs", *name.split(), *(word for p in arguments for word in p.get_usage_pieces(context))]
    )
    records = [param.get_help_record(context) for param in command.params if param.name != "as_json"]
    rows = [f"| `{cell(flag)}` | {cell(meaning)} |" for flag, meaning in filter(None, records) if meaning]
    table = "\n".join(["| | |", "|---|---|", *rows]) if rows else ""
    text = inspect.cleandoc(command.help).replace("\b\n", "")
    return "\n\n".join(filter(None, [f"### `{usage}`", text, table]))


def settings():
    yield "| Key | Default | Meaning |\n|---|---|---|"
    for key, declared in DECLARATIONS.items():
        default = SHOWN_DEFAULTS.get(key, declared.default)
        default = default if isinstance(default, str) else default(FOLLOWING)[1:]
        yield f"| `{key}` | {default and f'`{cell(default)}`'} | {cell(declared.meaning)} |"


def page():
    template = Path(__file__).with_name("reference.md.in").read_text()
    described = "\n\n".join(describe(name, command) for name, command in commands() if not command.hidden)
    states = ", ".join(f"{code} `{state}`" for state, code in EXIT_CODES.items() if code)
    template = template.replace("@HUB_STATES@", f"| 10 to 15 | `hub up` and `hub status`: {states} |")
    return template.replace("@COMMANDS@", described).replace("@SETTINGS@", "\n".join(settings()))


if __name__ == "__main__":
    PAGE.write_text(page())
