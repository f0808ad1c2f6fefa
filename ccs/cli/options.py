"""Options that several commands share, and the checks on what was typed for them."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, TypeVar

import typer

from ccs.cli import render
from ccs.core import clock
from ccs.core.errors import UsageError
from ccs.store.sessions import Options

T = TypeVar("T")

MODES = ("acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan")
MAX_LABEL = 4096  # characters

# A command only declares this one. Its callback tells the renderer.
Json = Annotated[bool, typer.Option("--json", callback=render.choose_json, help="Print JSON.")]
AlwaysJson = Annotated[bool, typer.Option("--json", help="Print JSON, as it does without this.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do it; without this, only report.")]
AttachFiles = Annotated[
    list[str] | None,
    typer.Option("--attach-file", metavar="PATH", help="Attach this text, image or PDF. Repeatable."),
]
Tmp = Annotated[bool, typer.Option("--tmp", help="A new scratch folder, instead of a target.")]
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


@contextmanager
def parsing(option: str, given: str) -> Iterator[None]:
    """Turn a ValueError into a usage error that names the option and what was typed for it."""
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{option} {given[:80]}: {error}") from None


def seconds(option: str, given: str) -> float:
    with parsing(option, given):
        return clock.parse_duration(given)


def until(given: str) -> float:
    with parsing("--until", given):
        return clock.next_time_of_day(given, time.time())


def for_launch(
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


def asking_for_trust(start: Callable[[bool], T], trusted: bool) -> T:
    """Call `start(trusting)`. If the place is not trusted and a person is there, ask, and call it again."""
    from ccs.sessions.places.trusting import Untrusted

    try:
        return start(trusted)
    except Untrusted as refusal:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        render.hint(f"{refusal.cause}.")
        if render.ask("Trust it? [y/N] ").lower() not in ("y", "yes"):
            raise
    return start(True)
