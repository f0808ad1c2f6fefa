"""The hooks that every launch gives claude."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "Stop",
    "StopFailure",
    "SessionEnd",
)
TIMEOUT = 5
SHELL_TOOLS = "Bash|Monitor|PowerShell"


def as_settings(command: str, *, every_start: bool) -> dict[str, Any]:
    # Claude obeys exit status 2, which is also what a shell gives for a script that has been removed.
    hook = {"type": "command", "command": f"{command} 2>/dev/null || true", "timeout": TIMEOUT}
    # A launch's conversation is on record already, and a hook there would slow every start by a seventh.
    matchers = {} if every_start else {"SessionStart": {"matcher": "clear"}}
    events = {event: [{**matchers.get(event, {}), "hooks": [hook]}] for event in EVENTS}
    # Only the hub, which is told of every start, has its shell commands screened.
    return events | ({"PreToolUse": [{"matcher": SHELL_TOOLS, "hooks": [hook]}]} if every_start else {})


def asking(reason: str) -> dict[str, Any]:
    """The answer to PreToolUse that makes Claude ask the person, whatever its allow rules say."""
    decision = {"permissionDecision": "ask", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}
