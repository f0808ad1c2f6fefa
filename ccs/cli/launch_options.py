"""The options of every command that starts claude, and the checks on what was typed for them."""

import re
import sys
from collections.abc import Callable
from typing import Annotated, TypeVar

import typer

from ccs.claude import transcript
from ccs.cli.context import current_context
from ccs.core import output
from ccs.core.errors import UsageError
from ccs.sessions.launch import Launched
from ccs.sessions.places.trusting import Untrusted
from ccs.store.sessions import Options

T = TypeVar("T")

MODES = ("acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan")
MAX_LABEL = 4096  # characters

Name = Annotated[
    str, typer.Option("--name", metavar="NAME", help="The slug to use, for a further session in one place.")
]
Labels = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="KEY=VALUE", help="A label to find the session by. May be repeated."),
]
Model = Annotated[str, typer.Option("--model", metavar="MODEL", help="The model, such as sonnet or opus.")]
PermissionMode = Annotated[
    str, typer.Option("--permission-mode", metavar="MODE", help=f"One of {', '.join(MODES)}.")
]
ClaudeArgs = Annotated[
    list[str] | None,
    typer.Option("--claude-arg", metavar="ARG", help="One more argument for claude. May be repeated."),
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Trust the folder, with any hooks and allow rules in its settings.")
]


def options(
    model: str, permission_mode: str, claude_args: list[str] | None, *, keep_alive: bool = False
) -> Options:
    mode = next((mode for mode in MODES if mode.lower() == permission_mode.lower()), "")
    if permission_mode and not mode:
        raise UsageError(f"--permission-mode {permission_mode} is unknown", f"use one of {', '.join(MODES)}")
    if model.startswith("-"):
        raise UsageError(f"--model needs the name of a model, not {model}")
    return Options(model=model, permission_mode=mode, claude_args=claude_args or (), keep_alive=keep_alive)


def labels(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if len(pair) > MAX_LABEL:
            raise UsageError(f"--label {pair[:40]}… is longer than {MAX_LABEL} characters", "shorten it")
        if pair.find("=") < 1:
            raise UsageError(f"--label {pair} is not KEY=VALUE", "write it like --label task=42")
    return dict(pair.partition("=")[::2] for pair in pairs or ())


def session_id(text: str) -> str:
    if text and not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text.lower()):
        raise UsageError(f"--session-id {text[:80]} is not a UUID", "make one with `uuidgen`")
    return text.lower()


def asking_for_trust(start: Callable[[bool], T], trusting: bool) -> T:
    """Call `start(trusting)`. If the place is not trusted and a person is there, ask, and call it again."""
    try:
        return start(trusting)
    except Untrusted as refusal:
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        output.hint(f"{refusal.cause}.")
        print("Trust it? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise
    return start(True)


def summary(launched: Launched, *, created: bool = True) -> dict[str, object]:
    """What `new`, `adopt` and `restart --json` print."""
    entry, projects = launched.entry, current_context().settings.projects_dir
    return {
        "slug": launched.slug,
        "name": entry.name,
        "sessionId": entry.session_id,
        "path": launched.path,
        "tmux": launched.pane.tmux,
        "transcript": transcript.expected_path(projects, launched.path, entry.session_id),
        "created": created,
        "running": True,
    }
