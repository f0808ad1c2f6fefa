"""What claude is started with: its arguments, and a settings file that holds ccs's hooks."""

from __future__ import annotations

import hashlib
import json
import os
import shlex

from ccs.core import files
from ccs.core.errors import UsageError
from ccs.core.record import Record
from ccs.sessions import claude_args
from ccs.sessions.records import Options
from ccs.system import launcher
from ccs.system.claude import editor, hooks, program
from ccs.system.environments import Environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ccs.core.settings import Settings

MAX_ARGUMENT = 120 * 1024  # bytes; Linux refuses one of 128 KB


class Plan(Record):
    slug: str
    path: str
    session_id: str
    launch: str
    options: Options
    environment: Environment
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


def build(settings: Settings, plan: Plan) -> list[str]:
    options, user = plan.options, claude_args.read(plan.options.claude_args)
    claude = program.path(settings, plan.environment.variables.get("PATH", ""))
    argv = [claude, *(["--remote-control"] if plan.remote_control else [])]
    argv += ["-n", plan.slug, "--resume" if plan.resume else "--session-id", plan.session_id]
    argv += ["--settings", _settings_file(settings, plan, user.settings)]
    if note := "\n\n".join(filter(None, [*_notes(settings, plan), options.note, *user.notes])):
        argv += ["--append-system-prompt", note]
    if options.model:
        argv += ["--model", options.model]
    if options.permission_mode:
        argv += ["--permission-mode", options.permission_mode]
    argv += user.others
    if any("\0" in word or len(os.fsencode(word)) > MAX_ARGUMENT for word in argv):
        raise UsageError("a note or flag for claude holds a NUL byte or is longer than 120 KB")
    return argv


def _notes(settings: Settings, plan: Plan) -> list[str]:
    if plan.slug == settings.hub_slug:
        return []
    in_scratch = os.path.dirname(plan.path) == os.path.realpath(settings.scratch_root)
    return [settings.scratch_note if in_scratch else "", settings.done_note]


def _settings_file(settings: Settings, plan: Plan, from_user: list[dict[str, Any]]) -> str:
    options, hook = plan.options, shlex.quote(launcher.ensure(settings)) + " hook"
    rules = {"allow": [*options.allow], "ask": [*options.ask], "deny": [*options.deny]}
    ours: dict[str, Any] = {
        "hooks": hooks.as_settings(hook, every_start=plan.slug == settings.hub_slug),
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
    data = json.dumps(merged, indent=2).encode()
    # Named by content: sessions share it, and it never changes under a running claude.
    path = f"{settings.state_dir}/claude-settings/{hashlib.sha256(data).hexdigest()[:16]}.json"
    files.write_if_changed(path, data)
    return path


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merge(base.get(key), value) for key, value in over.items()}
    return base + over if isinstance(base, list) and isinstance(over, list) else over
