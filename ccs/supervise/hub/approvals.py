"""Calls that the hub may make only once the person has approved them.

Claude's patterns match a command's text, which can be spelled in many ways, so ccs also goes by the
arguments that it gets. The PreToolUse hook has Claude ask about such a call, the PermissionRequest hook
notes that it did ask, and the call is refused unless it runs within the command that was asked about.
"""

import os
import shlex
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from ccs.claude.hooks import HookEvent
from ccs.core import files
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.sessions.callers import Caller
from ccs.sessions.context import Context
from ccs.store import questions as question_store
from ccs.supervise.hub import rules
from ccs.system import processes

_OPERATORS = "();<>|&"


def screen(context: Context, event: HookEvent) -> str:
    """Why the person must be asked before the hub runs this shell command. Empty if they need not be.

    It also voids what was noted of the command before, which the person may have declined.
    """
    command = event.command
    files.write_state(_note_file(context.settings), {"screened": command}, durable=False)
    words = _words(command)
    redirected = any(word.startswith("<") and not word.startswith("<<") for word in words)
    reasons = (
        _widening(call)
        or _file_to_ask_about(context.settings, call, event.cwd, redirected=redirected)
        or _held_question(context, call)
        for call in _calls(words)
    )
    return next((f"This {reason}." for reason in reasons if reason), "")


def record_prompt(settings: Settings, launch: str, event: HookEvent) -> None:
    """Note that Claude is putting this command to the person. If it then runs, they have approved it."""
    command, hook = event.command, processes.find(os.getpid())
    if command and hook:
        screened = files.read_state(_note_file(settings)).get("screened")
        note = {"screened": screened, "asked": command, "launch": launch, "at": processes.started_at(hook)}
        files.write_state(_note_file(settings), note, durable=False)


def enforce(arguments: Sequence[str]) -> None:
    """Refuse the hub a call that needs an approval and has none. Other callers pass."""
    widening = _widening(arguments)
    if not (widening or _files_named(arguments)):
        return

    from ccs.sessions import callers

    context = Context(settings := Settings())
    caller = context.caller
    if caller.role is not callers.Role.HUB:
        return
    settings = caller.settings or settings
    if reason := _file_to_ask_about(settings, arguments, os.getcwd(), redirected=_input_is_a_file()):
        require(settings, caller, reason)
    # Not to the letter, so that a loop over machines works, and so does a hub without the PreToolUse hook.
    if widening and not any(map(_widening, _calls(_words(_prompt_for(settings, caller).get("asked", ""))))):
        raise _refusal(widening)


def require(settings: Settings, hub: Caller, reason: str) -> None:
    """Raises unless the person has approved this very call. `reason` says what the call does."""
    if not is_approved(settings, hub):
        raise _refusal(reason)


def is_approved(settings: Settings, hub: Caller) -> bool:
    note, own = _prompt_for(settings, hub), [*map(_comparable, sys.argv[1:])]
    if not note or note["screened"] != note["asked"]:  # without that hook, a declined call stays noted
        return False
    return any([*map(_comparable, call[: len(own)])] == own for call in _calls(_words(note["asked"])))


def _prompt_for(settings: Settings, hub: Caller) -> dict[str, Any]:
    """The note of the prompt, unless this command was running before it, as one in the background may be."""
    note = files.read_state(_note_file(settings))
    return note if note.get("launch") == hub.launch and note["at"] <= hub.command_began else {}


def _refusal(reason: str) -> CcsError:
    return CcsError(
        f"this call {reason}, and the person has not approved it",
        "run it as a command of its own, with full paths and no variables, so that Claude asks them. If this "
        "comes again, `ccs hub restart --resume` renews the hub's hooks; with hooks off, the person must run "
        "it from a shell",
        code="not-approved",
    )


def _widening(call: Sequence[str]) -> str:
    # Also after `--`, which may be an option's value.
    if flag := next((word for word in call if word.partition("=")[0] in rules.ASKED_FLAGS), ""):
        return f"uses {flag.partition('=')[0]}"
    command, *rest = [word for word in call if not word.startswith("-")] or [""]
    if command == "config" and rest[:1] in (["set"], ["unset"]):
        return "changes a setting"
    if command in rules.TAKE_PANES and any(word[:1] == "%" and word[1:].isdecimal() for word in rest):
        return "names a pane"
    return ""


def _files_named(call: Sequence[str]) -> list[tuple[str, str]]:
    named = []
    for word, following in zip(call, [*call[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        if flag in rules.FILE_FLAGS:
            named.append((flag, value if equals else following))
    return named


def _file_to_ask_about(settings: Settings, call: Sequence[str], cwd: str, *, redirected: bool) -> str:
    for flag, path in _files_named(call):
        if flag in rules.ASKED_FLAGS:
            return f"attaches the file {path}"
        if path == "-":
            if redirected:  # what writes to a pipe is a command of its own, which Claude has judged
                return "hands on a file from standard input"
            continue

        from ccs.claude import permissions

        is_plain = "$" not in path and not path.startswith("~")  # or a shell has yet to expand it
        if not (is_plain and permissions.reads_unasked(settings, settings.hub_home, os.path.join(cwd, path))):
            return f"hands on the file {path}"
    return ""


def _held_question(context: Context, call: Sequence[str]) -> str:
    command, number, *_ = [*(word for word in call if not word.startswith("-")), "", ""]
    if command != "reply" or not number.isdecimal():
        return ""
    question = question_store.load_question(context.ledger, min(int(number[:20]), 2**53))
    if not question or question.state != question_store.HELD:
        return ""
    return f"answers in your name a question that is held for you: {question.text[:300]!r}"


def _input_is_a_file() -> bool:
    status = os.fstat(sys.stdin.fileno())
    return stat.S_ISREG(status.st_mode) and status.st_nlink > 0  # a here-document's file has no name


def _words(command: str) -> list[str]:
    """Near enough to a shell's reading: a call that is misread here is refused, not let through."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    with suppress(ValueError):  # an apostrophe in a here-document or a comment
        while (word := lexer.get_token()) is not None:
            words.append(word)
    return [word for word in words if word != "\n"]  # what is left of a continued line


def _calls(words: list[str]) -> list[list[str]]:
    """The arguments of each `ccs` among the words."""
    return [
        [*takewhile(lambda word: not word or word.strip(_OPERATORS), words[place + 1 :])]
        for place, program in enumerate(words)
        if os.path.basename(program) == "ccs"
    ]


def _comparable(word: str) -> str:
    """The words without backslashes, since in double quotes a shell drops some that shlex keeps."""
    return os.path.expanduser(word.replace("\\", ""))


def _note_file(settings: Settings) -> str:
    return f"{settings.state_dir}/hub-command.json"
