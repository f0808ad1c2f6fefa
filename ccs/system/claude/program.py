"""Asking the claude program about itself."""

from __future__ import annotations

import os

from ccs.core import quick_json
from ccs.core.errors import TimedOut
from ccs.core.record import Record
from ccs.system import programs
from ccs.system.claude import environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from ccs.core.settings import Settings

INSTALL = "install Claude Code (https://claude.com/claude-code), or set CCS_CLAUDE_BIN"
LOGIN_SCREENS = ("Select login method", "Paste code here", "Please run /login")
SUBSCRIPTION = "claude.ai"  # the only kind of login that can have Remote Control


class Login(Record):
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


def version(settings: Settings) -> str:
    """Such as `2.1.358`; empty if it does not say."""
    result = programs.run([path(settings), "--version"], timeout=15, env=environment.without_session())
    return next(iter(result.out.split()), "") if result.code == 0 else ""


def login(settings: Settings, env: Mapping[str, str] | None = None, timeout: float = 5) -> Login | None:
    """The login that a claude started with `env` would find; None if claude cannot tell."""
    env = environment.without_session() if env is None else env
    try:
        # From the root folder, so that no project's settings have a say.
        result = programs.run([path(settings), "auth", "status"], timeout=timeout, env=env, cwd="/")
    except TimedOut:
        return None
    return login_in(result.out, env)


def login_in(answer: str, env: Mapping[str, str]) -> Login | None:
    """The login that `claude auth status` describes."""
    try:
        status = quick_json.loads(answer)
        logged_in = status["loggedIn"] is True
    except (ValueError, KeyError, TypeError):
        return None
    method = str(status.get("authMethod", ""))
    folder = env.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    holders = filter(os.path.exists, (f"{folder}/.credentials.json", f"{folder}/settings.json"))
    return Login(
        logged_in=logged_in,
        # 2.1.220 names the subscription also where a key is used instead of it.
        method="api_key" if method == SUBSCRIPTION and status.get("apiKeySource") else method,
        expires_at=str(status.get("loginExpiresAt") or ""),
        changed_at=max(map(os.path.getmtime, holders), default=0),
    )


def login_only_in_environment(settings: Settings) -> str:
    """A warning if the service, which stores no credential, would find claude logged out; else empty."""
    env = environment.without_session()
    names = [name for name in environment.LOGIN_VARIABLES if env.pop(name, None)]
    bare = login(settings, env) if names else None
    if bare is None or bare.logged_in:
        return ""
    return (
        f"claude is logged in only through {', '.join(names)} in this shell, which the service will not see; "
        "run `claude auth login`, or put it under `env` in Claude's settings.json"
    )
