"""The claude program: its version, its login, and the variables that tie a process to one session."""

import json
import os
import time
from collections.abc import Mapping
from typing import NamedTuple

from ccs.core import clock
from ccs.core.errors import CcsError, TimedOut
from ccs.core.settings import Settings
from ccs.system import programs
from ccs.system.processes import LAUNCH_VARIABLE, SLUG_VARIABLE

INSTALL = "install Claude Code (https://claude.com/claude-code), or set CCS_CLAUDE_BIN"
LOGIN_SCREENS = ("Select login method", "Paste code here", "Please run /login")
SUBSCRIPTION = "claude.ai"  # the only kind of login that can have Remote Control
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


class Login(NamedTuple):
    logged_in: bool
    method: str  # Claude's word: claude.ai, api_key, none, ...
    expires_at: str
    changed_at: float  # when a file that can hold the login was last written

    @property
    def allows_remote_control(self) -> bool:
        return self.logged_in and self.method == SUBSCRIPTION

    @property
    def stamp(self) -> str:
        """Differs after a new login, also where the credentials are in a keychain."""
        return f"{self.logged_in} {self.method} {self.expires_at}"


def path(settings: Settings, first_in: str = "") -> str:
    return programs.require(settings.claude_bin, INSTALL, essential=True, first_in=first_in)


def config_folder(env: Mapping[str, str]) -> str:
    """Where a claude that is started with these variables keeps its settings and its login."""
    return env.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def version(settings: Settings) -> str:
    """Such as `2.1.358`; empty if it does not say."""
    result = programs.run(path(settings), "--version", quick=True, timeout=15, env=without_session())
    return next(iter(result.out.split()), "") if result.code == 0 else ""


def require_working(settings: Settings, first_in: str = "") -> None:
    """Raise if claude cannot run at all, as in the middle of an upgrade."""
    result = programs.run(
        path(settings, first_in), "--version", quick=True, timeout=15, env=without_session()
    )
    if result.code:
        raise CcsError(f"`claude --version` ends with status {result.code}", "install Claude Code again")


def changed_at(settings: Settings) -> float:
    """When the machine booted, or claude or its login last changed. Any of these may have mended a crash."""
    program = programs.find(settings.claude_bin)
    installed = [os.lstat(program).st_ctime, os.stat(program).st_ctime] if program else []
    return max(time.time() - clock.uptime(), _login_changed_at(os.environ), *installed)


def login(settings: Settings, env: Mapping[str, str] | None = None, timeout: float = 5) -> Login | None:
    """The login that a claude started with `env` would find; None if claude cannot tell."""
    env = without_session() if env is None else env
    try:
        # From the root folder, so that no project's settings have a say.
        result = programs.run(path(settings), "auth", "status", quick=True, timeout=timeout, env=env, cwd="/")
    except TimedOut:
        return None
    return login_in(result.out, env)


def is_login_screen(screen: str) -> bool:
    return any(sign in screen for sign in LOGIN_SCREENS)


def login_in(answer: str, env: Mapping[str, str]) -> Login | None:
    """The login that `claude auth status` describes."""
    try:
        status = json.loads(answer)
        logged_in = status["loggedIn"] is True
    except (ValueError, KeyError, TypeError):
        return None
    method = str(status.get("authMethod", ""))
    return Login(
        logged_in=logged_in,
        # 2.1.220 names the subscription also where a key is used instead of it.
        method="api_key" if method == SUBSCRIPTION and status.get("apiKeySource") else method,
        expires_at=str(status.get("loginExpiresAt") or ""),
        changed_at=_login_changed_at(env),
    )


def _login_changed_at(env: Mapping[str, str]) -> float:
    folder = config_folder(env)
    holders = filter(os.path.exists, (f"{folder}/.credentials.json", f"{folder}/settings.json"))
    return max(map(os.path.getmtime, holders), default=0)


def login_only_in_environment(settings: Settings) -> str:
    """A warning if the service, which stores no credential, would find claude logged out; else empty."""
    env = without_session()
    names = [name for name in LOGIN_VARIABLES if env.pop(name, None)]
    bare = login(settings, env) if names else None
    if bare is None or bare.logged_in:
        return ""
    return (
        f"claude is logged in only through {', '.join(names)} in this shell, which the service will not see; "
        "run `claude auth login`, or put it under `env` in Claude's settings.json"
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
