"""The model and the permission mode to resume with.

`claude --resume` alone is not enough: it drops bypassPermissions, a `model` in the user's settings
beats the conversation's own, and after `/clear` it knows neither.
"""

import os
from collections.abc import Mapping

from ccs.core import files
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.sessions import records
from ccs.sessions.records import Options, Saved
from ccs.system.claude import conversation, transcript
from ccs.system.claude.conversation import Setup

MODES = ("acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan")
ALIASES = ("fable", "haiku", "opus", "sonnet")
SKIP, ALLOW_SKIP = "--dangerously-skip-permissions", "--allow-dangerously-skip-permissions"


def options_for(
    settings: Settings, ledger: Ledger, saved: Saved, file: str, variables: Mapping[str, str]
) -> Options:
    last = conversation.last_setup(file)
    if not (last.permission_mode and last.model) and (earlier := _before_clear(settings, ledger, saved)):
        before = conversation.last_setup(earlier)
        last = (last if last.model or last.model_switched else before).replace(
            permission_mode=last.permission_mode or before.permission_mode
        )
    return choose(saved.options, last, _default_model(variables))


def choose(launched: Options, last: Setup, default_model: str) -> Options:
    """Pure. A model's name as the user gave it is kept where it fits: it may say more, such as `[1m]`."""
    if last.model_switched:  # which also made it the default
        model = ""
    elif last.model and not _may_be(launched.model or default_model, last.model):
        model = last.model
    else:
        model = launched.model
    if not last.permission_mode:
        return launched.replace(model=model)
    return launched.replace(
        model=model,
        permission_mode=last.permission_mode if last.permission_mode in MODES else "",
        claude_args=[ALLOW_SKIP if word == SKIP else word for word in launched.claude_args],
    )


def _may_be(name: str, model: str) -> bool:
    name = name.lower().partition("[")[0]
    return name in model if name in ALIASES or name.startswith("claude-") else True


def _before_clear(settings: Settings, ledger: Ledger, saved: Saved) -> str | None:
    earlier = records.earlier_conversations(ledger, saved.slug).get(saved.session_id)
    return transcript.find(settings.projects_dir, saved.path, earlier) if earlier else None


def _default_model(variables: Mapping[str, str]) -> str:
    folder = variables.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    return str(
        variables.get("ANTHROPIC_MODEL") or files.read_state(f"{folder}/settings.json").get("model", "")
    )
