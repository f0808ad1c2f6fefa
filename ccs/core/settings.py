"""Every setting, declared once. Its value comes from the environment, else the file, else the default."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, TypeVar

from ccs.core import config_file, files
from ccs.core import setting_kinds as kind
from ccs.core.errors import UsageError, describe
from ccs.core.locks import Lock

T = TypeVar("T")
Default = str | Callable[[Mapping[str, str]], str]
MASK = "****"


class Declaration(NamedTuple):
    parse: Callable[[str], Any]
    default: Default
    meaning: str
    secret: bool = False


class Origin(NamedTuple):
    text: str
    source: str  # env, config or default


def setting(parse: Callable[[str], T], default: Default, meaning: str, *, secret: bool = False) -> T:
    """Declare a setting. On a `Settings` object the attribute holds its parsed value."""
    return Declaration(parse=parse, default=default, meaning=meaning, secret=secret)  # type: ignore[return-value]


def _under(variable: str, otherwise: str, name: str) -> Callable[[Mapping[str, str]], str]:
    def default(environ: Mapping[str, str]) -> str:
        folder = os.path.expanduser(environ.get(variable) or otherwise)
        return os.path.abspath(os.path.join(folder, name))

    return default


_MCP_LOGS: Default = (
    "~/Library/Caches/claude-cli-nodejs"
    if sys.platform == "darwin"
    else _under("XDG_CACHE_HOME", "~/.cache", "claude-cli-nodejs")
)


class Settings:
    prefix = setting(kind.made_of("_-/"), "cc/", "Start of the tmux name of every managed session")
    claude_bin = setting(kind.name_or_path, "claude", "The claude program")
    tmux_bin = setting(kind.name_or_path, "tmux", "The tmux program")
    ghq_bin = setting(kind.name_or_path, "ghq", "The ghq program")
    git_bin = setting(kind.name_or_path, "git", "The git program")
    launchctl_bin = setting(kind.name_or_path, "launchctl", "The launchctl program")
    tmux_socket = setting(kind.name_or_path, "", "tmux's socket, as a path or a name; empty is tmux's own")
    tmux_gui = setting(
        kind.choice("auto", "off"), "auto", "On macOS, start tmux in the GUI session, for the keychain"
    )
    repo_roots = setting(kind.paths, "", "Colon-separated folders of repositories, for users without ghq")

    sessions_dir = setting(
        kind.path, _under("CLAUDE_CONFIG_DIR", "~/.claude", "sessions"), "Claude's registry of sessions"
    )
    projects_dir = setting(
        kind.path, _under("CLAUDE_CONFIG_DIR", "~/.claude", "projects"), "Claude's transcripts"
    )
    trust_file = setting(
        kind.path, _under("CLAUDE_CONFIG_DIR", "~", ".claude.json"), "Where Claude records trusted folders"
    )
    mcp_log_dir = setting(kind.path, _MCP_LOGS, "Claude's logs of MCP servers")

    scratch_root = setting(kind.path, "~/.cc-scratch", "Where scratch folders are made")
    scratch_slots = setting(kind.count(1), "20", "Most scratch sessions running at once")
    scratch_note = setting(
        kind.note,
        "This folder is a scratch workspace made for this session. Keep your results in it.",
        "Added to the system prompt of scratch sessions; empty turns it off",
    )
    done_note = setting(
        kind.note,
        "When the user says that the work is over, report what was done, "
        "then run `ccs kill --self` to close this session.",
        "Added to the system prompt of every session but the hub; empty turns it off",
    )
    new_timeout = setting(kind.seconds(0.1), "30", "Seconds that claude gets to become ready")
    adopt_timeout = setting(kind.seconds(0.1), "20", "Seconds that an adopted claude gets to exit")
    restore_max_age = setting(
        kind.seconds(unit="d"), "7", "Days after which `restore` needs `--all` or a name; 0 is no limit"
    )
    restore_on_boot = setting(kind.switch, "off", "Run `restore --last --yes` once after each boot")

    remote_control = setting(
        kind.choice("auto", "on", "off"),
        "auto",
        "Remote Control: `auto` for the hub if the login allows it, `on` for all sessions, or `off`",
    )
    hub_slug = setting(kind.made_of("_-"), "hub", "The hub's slug")
    hub_home = setting(kind.path, "~/.cc-hub", "The hub's folder")
    hub_rc_timeout = setting(kind.seconds(), "45", "Seconds that a new hub gets to register Remote Control")
    hub_backoff_window = setting(kind.seconds(), "600", "A death within this many seconds counts as a crash")
    hub_backoff_max = setting(kind.count(0), "3", "Crashes in a row that trip the brake; 0 disables it")
    hub_autostart = setting(
        kind.choice("on", "login", "off"), "on", "The service ticks always, only at `login`, or not at all"
    )
    hub_agent_label = setting(kind.made_of("._-"), "local.ccs.hub", "The service's name")
    hub_agent_interval = setting(kind.seconds(1), "300", "Seconds between ticks")

    install_root = setting(kind.path, "~/.local/share/ccs", "Where versions and the launcher are kept")
    update_source = setting(
        kind.text, "", "Where updates come from; empty is where ccs was installed from", secret=True
    )
    auto_update = setting(kind.switch, "on", "Install updates by itself; `off` only reports them")
    update_interval = setting(kind.seconds(), "3600", "Least seconds between checks for an update")
    keep_versions = setting(kind.count(2), "5", "Versions to keep")

    notify = setting(kind.text, "", "Apprise URLs that receive alerts", secret=True)
    notify_command = setting(kind.text, "", "A command that receives each alert as JSON", secret=True)
    notify_after = setting(kind.seconds(), "60", "Seconds that a session needs input before an alert")
    stall_after = setting(kind.seconds(1), "30m", "Time busy without progress that counts as stalled")
    continue_after_limit = setting(
        kind.choice("unattended", "all", "off"),
        "unattended",
        "Which sessions are nudged after a usage limit resets: `unattended`, `all` or `off`",
    )
    hosts = setting(kind.words, "", "Other machines, as ssh knows them, separated by commas or spaces")
    host_timeout = setting(kind.seconds(0.1), "10", "Seconds that another machine gets to answer over ssh")

    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        """Never fails: a bad value is listed in `problems`, and the default stands in for it."""
        named_file = os.path.expanduser(environ.get("CCS_CONFIG_FILE", ""))
        self.config_file = os.path.abspath(
            named_file or _under("XDG_CONFIG_HOME", "~/.config", "ccs/config")(environ)
        )
        self.state_dir = _under("XDG_STATE_HOME", "~/.local/state", "ccs")(environ)
        self.problems: list[str] = []
        self.shell_problems: set[str] = set()  # those of them that come from a variable
        self.warnings: list[str] = []
        self.origins: dict[str, Origin] = {}
        in_file = self._read_file()
        for key, declaration in DECLARATIONS.items():
            offers = [("env", key, environ[key].strip())] if key in environ else []
            if key in in_file:
                offers.append(("config", f"{self._line(in_file[key])}: {key}", in_file[key].value.strip()))
            self._settle(key, declaration, offers, environ)

    @property
    def hub_log(self) -> str:
        return f"{self.hub_home}/hub.log"

    @property
    def alive_file(self) -> str:
        return f"{self.state_dir}/hub.alive"

    def checked(self) -> Self:
        if self.problems:
            raise UsageError("\n".join(self.problems))
        return self

    def _settle(
        self, key: str, declared: Declaration, offers: list[tuple[str, str, str]], environ: Mapping[str, str]
    ) -> None:
        default = declared.default if isinstance(declared.default, str) else declared.default(environ)
        offers = [offer for offer in offers if offer[2] or declared.parse is kind.note]
        for source, where, text in [*offers, ("default", key, default)]:
            try:
                if "\0" in text:
                    raise ValueError("expected text without a NUL byte")
                setattr(self, key.removeprefix("CCS_").lower(), declared.parse(text))
            except ValueError as error:
                self.problems.append(f"{where}={'…' if declared.secret else text[:80]}: {error}")
                if source == "env":
                    self.shell_problems.add(self.problems[-1])
            else:
                self.origins[key] = Origin(text=text, source=source)
                return

    def _read_file(self) -> dict[str, config_file.Assignment]:
        try:
            assignments = config_file.parse(config_file.read_text(self.config_file))
        except OSError as error:
            self.problems.append(f"cannot read the config file: {describe(error)}")
            return {}
        for assignment in assignments:
            if assignment.problem:
                self.problems.append(f"{self._line(assignment)}: {assignment.problem}")
            elif assignment.key not in DECLARATIONS and len(self.warnings) < MAX_COMPLAINTS:
                self.warnings.append(f"{self._line(assignment)}: {unknown_key(assignment.key)}")
        del self.problems[MAX_COMPLAINTS:]
        return {assignment.key: assignment for assignment in assignments if not assignment.problem}

    def _line(self, assignment: config_file.Assignment) -> str:
        return f"{self.config_file}, line {assignment.line}"


MAX_COMPLAINTS = 20
DECLARATIONS = {
    config_file.full_key(name): value
    for name, value in vars(Settings).items()
    if isinstance(value, Declaration)
}


def unknown_key(key: str) -> str:
    from difflib import get_close_matches

    return f"unknown setting {key[:80]}; the nearest is {get_close_matches(key[:80], DECLARATIONS, 1, 0)[0]}"


def change_in_file(settings: Settings, name: str, value: str | None) -> str:
    """Set a key, or unset it for None. Returns the key's full name."""
    key = config_file.full_key(name)
    with Lock(settings.state_dir, "config"):
        text = config_file.read_text(settings.config_file)
        is_stray = value is None and any(found.key == key for found in config_file.parse(text))
        if key not in DECLARATIONS and not is_stray:
            raise UsageError(unknown_key(key))
        if value and value.strip():
            try:
                DECLARATIONS[key].parse(value.strip())
            except ValueError as error:
                raise UsageError(f"cannot set {key} to {masked(key, value)}: {error}") from error
        if (changed := config_file.with_value(text, key, value)) != text:
            files.rewrite(settings.config_file, changed.encode(errors="surrogateescape"))
    return key


def masked(key: str, value: str) -> str:
    """The value as it may be printed or logged."""
    if not value or not DECLARATIONS[key].secret:
        return value
    if key == "CCS_UPDATE_SOURCE":
        return re.sub(r"(?<=://)[^/\s]*(?=@)|(?<=\?)\S+", MASK, value)
    if key == "CCS_NOTIFY_COMMAND":
        program, *arguments = value.split()
        return MASK if "=" in program else f"{program} {MASK}" if arguments else program
    # Any part of an alert's URL may be its secret: an ntfy topic is.
    return " ".join(f"{scheme}://{MASK}" for scheme in re.findall(r"(?:^|[\s,])(\w+)://", value)) or MASK
