"""The hooks that every launch gives claude, and what they are told."""

from typing import Any, NamedTuple

from ccs.claude import transcript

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


class HookEvent(NamedTuple):
    """What Claude tells a hook."""

    name: str
    session_id: str
    cwd: str = ""
    is_clear: bool = False  # a SessionStart that `/clear` caused
    ends_session: bool = False  # a SessionEnd after which no other conversation follows
    is_quit: bool = False  # a SessionEnd that the person asked for
    waiting_for: str = ""  # of a PermissionRequest, in the registry's words
    command: str = ""  # of a shell tool
    error: str = ""  # of a StopFailure

    @property
    def ends_turn(self) -> bool:
        return self.name in ("Stop", "StopFailure", "SessionEnd")

    @property
    def names_current_conversation(self) -> bool:
        """`/clear` tells of its conversation at once, and `/resume` with the next prompt or at the end."""
        return self.ends_session or self.name in ("SessionStart", "UserPromptSubmit")


def parse(fields: dict[str, Any]) -> HookEvent:
    name, reason = fields["hook_event_name"], fields.get("reason")
    return HookEvent(
        name=name,
        session_id=fields["session_id"],
        cwd=fields.get("cwd", ""),
        is_clear=fields.get("source") == "clear",
        ends_session=name == "SessionEnd" and reason not in ("clear", "resume"),
        is_quit=reason in ("prompt_input_exit", "logout"),
        waiting_for="input needed" if fields.get("tool_name") == "AskUserQuestion" else "permission prompt",
        command=str(fields.get("tool_input", {}).get("command", "")),
        error=transcript.error_of(str(fields.get("error") or ""), str(fields.get("last_assistant_message"))),
    )


def as_settings(command: str, *, is_hub: bool) -> dict[str, Any]:
    # Claude obeys exit status 2, which is also what a shell gives for a script that has been removed.
    hook = {"type": "command", "command": f"{command} 2>/dev/null || true", "timeout": TIMEOUT}
    # A launch's conversation is on record already, and a hook there would slow every start by a seventh.
    matchers = {} if is_hub else {"SessionStart": {"matcher": "clear"}}
    events = {event: [{**matchers.get(event, {}), "hooks": [hook]}] for event in EVENTS}
    # Only the hub, which is told of every start, has its shell commands screened.
    return events | ({"PreToolUse": [{"matcher": SHELL_TOOLS, "hooks": [hook]}]} if is_hub else {})


def asking(reason: str) -> dict[str, Any]:
    """The answer to PreToolUse that makes Claude ask the person, whatever its allow rules say."""
    decision = {"permissionDecision": "ask", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}
