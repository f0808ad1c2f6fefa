"""Claude's command line: a user's own flags, and those that ccs starts and resumes it with."""

import hashlib
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ccs.claude import editor, hooks, program
from ccs.claude.conversation import Setup
from ccs.core import files
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.store.sessions import Environment, Options

# Each would make a session that ccs cannot name, find or restore.
RESERVED = (
    *("--name", "--resume", "--continue", "--session-id", "--fork-session", "--print"),
    *("--bg", "--background", "--worktree", "--tmux", "--from-pr", "--teleport", "--cloud", "--desktop"),
    "--",
)
RESERVED_LETTERS = "nrcpw"
SETTINGS, NOTE, NOTE_FILE = "--settings", "--append-system-prompt", "--append-system-prompt-file"
MODEL, PERMISSION_MODE = "--model", "--permission-mode"
MAX_BYTES = files.MB
OF_THIS_PROCESS = ("/dev/stdin", "/dev/fd/", "/proc/self/")
MAX_ARGUMENT = 120 * 1024  # bytes; Linux refuses one of 128 KB
MODES = ("acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan")
ALIASES = ("fable", "haiku", "opus", "sonnet")
SKIP, ALLOW_SKIP = "--dangerously-skip-permissions", "--allow-dangerously-skip-permissions"


class UserFlags(NamedTuple):
    settings: list[dict[str, Any]]
    notes: list[str]
    others: list[str]


def checked_options(options: Options) -> Options:
    """The options as they are saved: nothing reserved, and no path that depends on where we are."""
    values, others = _split(options.claude_args)
    for word in others:
        is_short = word.startswith("-") and not word.startswith("--")
        if word.partition("=")[0] in RESERVED or (is_short and word[1:2] in tuple(RESERVED_LETTERS)):
            raise UsageError(
                f"--claude-arg {word} is refused: ccs itself names, places and resumes sessions",
                "see `ccs new --help`",
            )
    if others and not others[0].startswith("-"):
        raise UsageError(f"--claude-arg {others[0]} is not a flag", "a prompt goes after `--`")
    for flag, value in values:
        if flag in (SETTINGS, NOTE, NOTE_FILE):
            is_path = flag == NOTE_FILE or (flag == SETTINGS and not _is_inline(value))
            others += [flag, os.path.abspath(os.path.expanduser(value)) if is_path else value]
    last = dict(values)
    saved = options._replace(
        claude_args=others,
        model=options.model or last.get(MODEL, ""),
        permission_mode=options.permission_mode or last.get(PERMISSION_MODE, ""),
    )
    user_flags(saved.claude_args)
    return saved


def user_flags(arguments: Sequence[str]) -> UserFlags:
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
        raise UsageError(f"{flag} {path} cannot be read again at a restore", "name a regular file")
    try:
        data = files.read(path, MAX_BYTES)
    except OSError as error:
        raise UsageError(f"cannot read {flag} {path}: {error.strerror}") from error
    if data is None:
        raise CcsError(f"cannot read {flag} {path}: there is no such file", code="not-found")
    return data.decode("utf-8-sig", "replace")


class LaunchPlan(NamedTuple):
    slug: str
    path: str
    session_id: str
    options: Options
    environment: Environment
    launch: str = ""  # given when it is started
    resume: bool = False
    prompt: str = ""
    attachments: Sequence[str] = ()  # files that the prompt attaches
    remote_control: bool = False
    held_file: str = ""  # kept open until claude dies, which a service manager can watch for


def new_launch() -> str:
    return os.urandom(8).hex()


def new_session_id() -> str:
    digits = os.urandom(16).hex()  # a version 4 UUID; `uuid` is slow to import during a rescue
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def command_line(settings: Settings, plan: LaunchPlan, launcher: str) -> list[str]:
    options, user = plan.options, user_flags(plan.options.claude_args)
    claude = program.path(settings, plan.environment.variables.get("PATH", ""))
    argv = [claude, *(["--remote-control"] if plan.remote_control else [])]
    argv += ["-n", plan.slug, "--resume" if plan.resume else "--session-id", plan.session_id]
    argv += ["--settings", _settings_file(settings, plan, user.settings, launcher)]
    if note := "\n\n".join(filter(None, [*_notes(settings, plan), options.note, *user.notes])):
        # What came from a file stays out of `ps`.
        by_file = NOTE_FILE in options.claude_args
        argv += [NOTE_FILE, _shared_file(settings, os.fsencode(note), "md")] if by_file else [NOTE, note]
    if options.model:
        argv += ["--model", options.model]
    if options.permission_mode:
        argv += ["--permission-mode", options.permission_mode]
    argv += user.others
    if any("\0" in word or len(os.fsencode(word)) > MAX_ARGUMENT for word in argv):
        raise UsageError("a note or flag for claude holds a NUL byte or is longer than 120 KB")
    return argv


def _notes(settings: Settings, plan: LaunchPlan) -> list[str]:
    if plan.slug == settings.hub_slug:
        return []
    in_scratch = os.path.dirname(plan.path) == os.path.realpath(settings.scratch_root)
    return [settings.scratch_note if in_scratch else "", settings.done_note]


def _settings_file(
    settings: Settings, plan: LaunchPlan, from_user: list[dict[str, Any]], launcher: str
) -> str:
    options, hook = plan.options, shlex.quote(launcher) + " hook"
    rules = {"allow": [*options.allow], "ask": [*options.ask], "deny": [*options.deny]}
    ours: dict[str, Any] = {
        "hooks": hooks.as_settings(hook, is_hub=plan.slug == settings.hub_slug),
        "env": editor.variables(settings, from_user),
        "permissions": {kind: listed for kind, listed in rules.items() if listed},
        # The agent view would move the conversation into a daemon, out of tmux's and our sight.
        "disableAgentView": True,
    }
    if settings.remote_control == "off":  # a resumed conversation reconnects without any flag
        ours["disableRemoteControl"] = True
    merged: dict[str, Any] = {}
    for layer in [*from_user, ours]:
        merged = _merge(merged, layer)
    return _shared_file(settings, json.dumps(merged, indent=2).encode(), "json")


def _shared_file(settings: Settings, data: bytes, ending: str) -> str:
    """A private file that is named by its content, so it never changes under a running claude."""
    path = f"{settings.state_dir}/claude-settings/{hashlib.sha256(data).hexdigest()[:16]}.{ending}"
    files.write_if_changed(path, data)
    return path


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merge(base.get(key), value) for key, value in over.items()}
    return base + over if isinstance(base, list) and isinstance(over, list) else over


def for_resume(launched: Options, last: Setup, default_model: str) -> Options:
    """The options to resume with. The user's name for a model is kept where it fits, as in `opus[1m]`."""
    if last.model_switched:  # which also made it the default
        model = ""
    elif last.model and not _may_be(launched.model or default_model, last.model):
        model = last.model
    else:
        model = launched.model
    if not last.permission_mode:
        return launched._replace(model=model)
    return launched._replace(
        model=model,
        permission_mode=last.permission_mode if last.permission_mode in MODES else "",
        claude_args=[ALLOW_SKIP if word == SKIP else word for word in launched.claude_args],
    )


def _may_be(name: str, model: str) -> bool:
    name = name.lower().partition("[")[0]
    return name in model if name in ALIASES or name.startswith("claude-") else True


def default_model(variables: Mapping[str, str]) -> str:
    folder = program.config_folder(variables)
    return str(
        variables.get("ANTHROPIC_MODEL") or files.read_state(f"{folder}/settings.json").get("model", "")
    )


def launch_rules(options: Options) -> list[dict[str, Any]]:
    """The permission rules that a launch adds to those of Claude's settings files, layer by layer."""
    given = [layer.get("permissions") for layer in user_flags(options.claude_args).settings]
    own = {"allow": [*options.allow], "ask": [*options.ask], "deny": [*options.deny]}
    by_flag = {"allow": _tool_rules(options, "allowed"), "deny": _tool_rules(options, "disallowed")}
    return [*(layer for layer in given if isinstance(layer, dict)), own, by_flag]


def _tool_rules(options: Options, kind: str) -> list[str]:
    rules, in_list = [], False
    for word in options.claude_args:
        if word.startswith("-"):
            flag, _, word = word.partition("=")
            in_list = flag in (f"--{kind}Tools", f"--{kind}-tools")
        if in_list:
            rules += [rule.strip() for rule in word.split(",")]
    return rules
