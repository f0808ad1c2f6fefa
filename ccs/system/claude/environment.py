"""The variables that tie a process to one session, and must not reach another."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# Set by ccs on each claude that it starts, and inherited by its hooks and tools.
SLUG_VARIABLE = "CCS_SLUG"
LAUNCH_VARIABLE = "CCS_LAUNCH"

# By name, because every other CLAUDE_CODE_* variable is one of the user's settings.
SESSION_VARIABLES = frozenset(
    {
        SLUG_VARIABLE,
        LAUNCH_VARIABLE,
        "AI_AGENT",
        "CLAUDECODE",
        "CLAUDE_CODE_BRIDGE_SESSION_ID",
        "CLAUDE_CODE_CHILD_NOTES_DIR",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
        "CLAUDE_EFFORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
        "TMUX",
        "TMUX_PANE",
    }
)
# Claude sets these for its tools; outside a session they are the user's own.
TOOL_VARIABLES = {
    "GIT_EDITOR": "true",
    "COREPACK_ENABLE_AUTO_PIN": "0",
    "NoDefaultCurrentDirectoryInExePath": "1",
}

# Ways to be logged in that live in the environment, where a service will not find them.
LOGIN_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
)


def is_in_session() -> bool:
    """Whether this process is a hook or a tool of some claude, or a relay's check."""
    return "CLAUDECODE" in os.environ or LAUNCH_VARIABLE in os.environ


def without_session(environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The caller's environment, less what the session that it runs in added."""
    clean = {name: value for name, value in environ.items() if name not in SESSION_VARIABLES}
    if "CLAUDECODE" in environ:
        clean = {name: value for name, value in clean.items() if TOOL_VARIABLES.get(name) != value}
    if "PATH" in clean:
        clean["PATH"] = ":".join(folder for folder in clean["PATH"].split(":") if "/rm-guard/" not in folder)
    return clean
