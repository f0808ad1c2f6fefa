"""A user's own flags for claude. Claude keeps only the last of a repeated flag, so some are merged."""

from __future__ import annotations

import json
import os

from ccs.core import files
from ccs.core.errors import CcsError, UsageError
from ccs.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ccs.sessions.records import Options

# Each would make a session that ccs cannot name, find or restore.
RESERVED = (
    *("--name", "--resume", "--continue", "--session-id", "--fork-session", "--print"),
    *(
        "--bg",
        "--background",
        "--worktree",
        "--tmux",
        "--from-pr",
        "--teleport",
        "--cloud",
        "--desktop",
        "--",
    ),
)
RESERVED_LETTERS = "nrcpw"
SETTINGS, NOTE, NOTE_FILE = "--settings", "--append-system-prompt", "--append-system-prompt-file"
MODEL, PERMISSION_MODE = "--model", "--permission-mode"
MAX_BYTES = files.MB
OF_THIS_PROCESS = ("/dev/stdin", "/dev/fd/", "/proc/self/")


class UserFlags(Record):
    settings: list[dict[str, Any]]
    notes: list[str]
    others: list[str]


def checked(options: Options) -> Options:
    """The options as they are saved: nothing reserved, and no path that depends on where we are."""
    values, others = _split(options.claude_args)
    for word in others:
        is_short = word.startswith("-") and not word.startswith("--")
        if word.partition("=")[0] in RESERVED or (is_short and word[1:2] in tuple(RESERVED_LETTERS)):
            raise UsageError(
                f"--claude-arg {word} is refused: ccs itself names, places and resumes sessions; "
                "see `ccs new --help`"
            )
    if others and not others[0].startswith("-"):
        raise UsageError(f"--claude-arg {others[0]} is not a flag; a prompt goes after `--`")
    for flag, value in values:
        if flag in (SETTINGS, NOTE, NOTE_FILE):
            is_path = flag == NOTE_FILE or (flag == SETTINGS and not _is_inline(value))
            others += [flag, os.path.abspath(os.path.expanduser(value)) if is_path else value]
    last = dict(values)
    saved = options.replace(
        claude_args=others,
        model=options.model or last.get(MODEL, ""),
        permission_mode=options.permission_mode or last.get(PERMISSION_MODE, ""),
    )
    read(saved.claude_args)
    return saved


def read(arguments: Sequence[str]) -> UserFlags:
    values, others = _split(arguments)
    return UserFlags(
        settings=[_settings(value) for flag, value in values if flag == SETTINGS],
        notes=[_text(flag, value) if flag == NOTE_FILE else value for flag, value in values if NOTE in flag],
        others=others,
    )


def _split(arguments: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    values, others = [], []
    words = iter(arguments)
    for word in words:
        flag, equals, attached = word.partition("=")
        if flag not in (SETTINGS, NOTE, NOTE_FILE, MODEL, PERMISSION_MODE):
            others.append(word)
        elif (value := attached if equals else next(words, None)) is None:
            raise UsageError(f"--claude-arg {flag} needs a value: give it as the next --claude-arg")
        else:
            values.append((flag, value))
    return values, others


def _is_inline(value: str) -> bool:
    return value.lstrip().startswith("{")


def _settings(value: str) -> dict[str, Any]:
    try:
        settings = json.loads(value if _is_inline(value) else _text(SETTINGS, value))
        if not isinstance(settings, dict):
            raise ValueError("expected an object")
    except ValueError as error:
        raise UsageError(
            f"{SETTINGS} {'' if _is_inline(value) else value + ' '}is not valid JSON: {error}"
        ) from error
    return settings


def _text(flag: str, path: str) -> str:
    if path.startswith(OF_THIS_PROCESS):
        raise UsageError(f"{flag} {path} cannot be read again at a restore; name a regular file")
    try:
        data = files.read(path, MAX_BYTES)
    except OSError as error:
        raise UsageError(f"cannot read {flag} {path}: {error.strerror}") from error
    if data is None:
        raise CcsError(f"cannot read {flag} {path}: there is no such file", "not-found")
    return data.decode("utf-8-sig", "replace")
