"""One description of the service, what a manager has to do with it, and its crontab line."""

import getpass
import math
import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from ccs.claude import program
from ccs.claude.program import Login
from ccs.core import files
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import DECLARATIONS, Settings
from ccs.runtime import launcher
from ccs.supervise.hub import service_link
from ccs.supervise.hub.health import EXIT_CODES
from ccs.supervise.hub.service_link import Tick
from ccs.system import programs

TICK = ("hub", "up", "--quiet", "--service")
SYSTEM_FOLDERS = ("/usr/bin", "/bin")
# Settings that say where things are. Any other reaches a tick only through the config file.
_CARRIED = ("CCS_TMUX_SOCKET", "CCS_INSTALL_ROOT", "CCS_HUB_HOME", "CCS_SCRATCH_ROOT")
LONGEST_COMMAND = 998  # bytes; cron refuses a longer one
LOGIN_TIMEOUT = 20  # seconds; unlike a rescue, a check can wait for a slow claude


class Service(NamedTuple):
    label: str
    autostart: str
    interval: int
    timeout: int
    launcher: str
    environment: dict[str, str]
    held: str  # the file that the hub holds open
    folder: str = ""  # where the manager reads its units
    headless: bool = False  # installed on a Mac with nobody at the screen
    digest: str = ""  # of the files as they were last written

    @property
    def command(self) -> list[str]:
        return [self.launcher, *TICK]


def planned(settings: Settings) -> Service:
    """The service that the settings and this shell ask for."""
    service = Service(
        label=settings.hub_agent_label,
        autostart=settings.hub_autostart,
        interval=math.ceil(settings.hub_agent_interval),
        timeout=timeout(settings),
        launcher=launcher.path(settings),
        environment=_environment(settings),
        held=service_link.held_path(settings),
    )
    for text in (service.launcher, *service.environment.values()):
        if not _fits_in_unit(text):
            raise UsageError(
                f"a service cannot name {text!r}, which holds a control character or is not UTF-8",
                "choose another folder",
            )
    return service


def timeout(settings: Settings) -> int:
    """Room for the launcher to try the current version, the previous one and pipx's copy, if each hangs."""
    return 3 * math.ceil(service_link.tick_time_limit(settings) + 20)


def tick_failed(tick: service_link.Tick) -> bool:
    """Whether the tick ended in an error, rather than in some state of the hub."""
    return tick.exit not in EXIT_CODES.values()


def try_launcher(service: Service) -> None:
    """Raise if the launcher does not run. A manager would give no reason for that."""
    result = programs.run(service.launcher, "version", env=whole_environment(service))
    result.checked(f"{service.launcher} does not run")


def recorded(settings: Settings) -> Service | None:
    """The service as this ccs installed it."""
    return files.read_record(Service, record_path(settings))


def record_path(settings: Settings) -> str:
    return f"{settings.state_dir}/service.json"


def whole_environment(service: Service) -> dict[str, str]:
    """All that a tick can count on: the unit's variables, and the home that every manager adds."""
    return {"HOME": os.path.expanduser("~"), **service.environment}


def unseen_settings(settings: Settings, service: Service) -> list[str]:
    """A `config set` line for each setting that this shell has and a tick will not."""
    of_tick = Settings(whole_environment(service)).origins
    return [
        f"ccs config set {key} " + (f'"${key}"' if DECLARATIONS[key].secret else shlex.quote(origin.text))
        for key, origin in settings.origins.items()
        if origin.source == "env" and key not in service.environment and origin.text != of_tick[key].text
    ]


def _program_folders(settings: Settings) -> list[str]:
    names = (settings.claude_bin, settings.tmux_bin, settings.git_bin, settings.ghq_bin, "node", "ccs")
    return [os.path.dirname(path) for path in map(programs.find, names) if path]


def _joined_path(folders: list[str]) -> str:
    usable = (folder for folder in folders if os.path.isabs(folder) and _fits_in_unit(folder))
    return ":".join(dict.fromkeys([*usable, *SYSTEM_FOLDERS]))


def _environment(settings: Settings) -> dict[str, str]:
    shell = program.without_session()
    variables = {
        "PATH": _joined_path([*shell.get("PATH", "").split(":"), *_program_folders(settings)]),
        "USER": shell.get("USER") or getpass.getuser(),  # on macOS, claude finds its login by it
        # Always named: the manager may have XDG variables that this shell has not.
        "CCS_CONFIG_FILE": settings.config_file,
        "XDG_STATE_HOME": os.path.dirname(settings.state_dir),
    }
    for name in ("CLAUDE_CONFIG_DIR", "TMUX_TMPDIR"):
        if value := os.path.expanduser(shell.get(name, "")):
            # Not normalised: claude names its keychain entry after the very text.
            variables[name] = os.path.join(os.getcwd(), value) if not os.path.isabs(value) else value
    for key in _CARRIED:
        if settings.origins[key].source == "env":
            variables[key] = getattr(settings, key.removeprefix("CCS_").lower())
    return variables


def _fits_in_unit(text: str) -> bool:
    return not any(ord(c) < 0x20 or c == "\x7f" or 0xD800 <= ord(c) < 0xE000 for c in text)


def crontab_line(settings: Settings, service: Service) -> str:
    variables = whole_environment(service)
    command = _command(service, variables)
    if len(command.encode()) > LONGEST_COMMAND:  # as under WSL, whose PATH holds all of Windows's
        command = _command(service, variables | {"PATH": _joined_path(_program_folders(settings))})
    return f"{_schedule(service)} {command}"


def is_in_crontab() -> bool:
    try:
        lines = programs.run("crontab", "-l", timeout=10).out.splitlines()
    except CcsError:
        return False
    return any(" ".join(TICK) in line and not line.lstrip().startswith("#") for line in lines)


def _schedule(service: Service) -> str:
    if service.autostart == "login":
        return "@reboot"
    minutes = max(service.interval // 60, 1)
    schedule = f"*/{minutes} * * * *" if minutes < 60 else "0 * * * *"
    return f"# {schedule}" if service.autostart == "off" else schedule


def _command(service: Service, variables: dict[str, str]) -> str:
    assignments = (f"{name}={_word(value)}" for name, value in variables.items())
    return " ".join([*assignments, *map(_word, service.command), ">/dev/null 2>&1"])


def _word(text: str) -> str:
    """Quote a word for both sh and cron, which ends a command at `%` and halves two backslashes."""
    return "\\%".join(shlex.quote(part).replace("\\", "\\''") for part in text.split("%"))


class UnitFile(NamedTuple):
    path: str
    text: str | None  # None if this service has no use for the file
    mode: int = 0o644

    def on_disk(self) -> str | None:
        content = files.read(self.path)
        return None if content is None else content.decode(errors="replace")


class Manager(ABC):
    """What installing and checking the service need of systemd or launchd."""

    name: str

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def why_absent(self) -> str:
        """Why the manager cannot be used; empty if it can."""

    def lingers(self) -> bool | None:
        """Whether the manager runs while nobody is logged in; None where there is no logind to ask."""
        return None

    @abstractmethod
    def placed(self, service: Service) -> Service:
        """The service, with where this manager wants it."""

    @abstractmethod
    def files(self, service: Service) -> dict[str, UnitFile]:
        """Every file that a service of this label can have, by its part: `service`, `timer`, `path`."""

    @abstractmethod
    def not_loaded(self, service: Service) -> list[str]:
        """The parts that should be running or waiting, and are not."""

    @abstractmethod
    def login(self, service: Service) -> Login | None:
        """Claude's login as a tick would find it; None if claude cannot tell."""

    @abstractmethod
    def checkpoint(self, service: Service) -> Callable[[], None]:
        """A function that loads again what is loaded now, once the files are back as they are now."""

    @abstractmethod
    def load_and_tick(self, service: Service) -> Tick | None:
        """Load the service from its file and have the manager run it. Returns the tick that it recorded."""

    @abstractmethod
    def try_out(self, service: Service) -> Tick | None:
        """Run a tick from rewritten files. The caller may be a job that the service itself started."""

    @abstractmethod
    def end_trial(self, service: Service) -> None:
        """After a failed `try_out`, go on with the earlier files, which have been put back."""

    @abstractmethod
    def switch_on(self, service: Service) -> None:
        """Start whatever triggers later ticks, now and at every login."""

    @abstractmethod
    def switch_off(self, service: Service) -> None:
        """Unload everything, sparing the tmux server."""

    @abstractmethod
    def reread(self, service: Service) -> None:
        """Tell the manager that files have changed. Safe during a tick; fails if it rejects them."""

    def tick_since(self, before: Tick | None) -> Tick | None:
        """The last tick, if it is a later one than `before`."""
        return None if (tick := service_link.last_tick(self.settings)) == before else tick
