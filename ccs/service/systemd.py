"""The service as three systemd units: the tick, a timer, and a path unit on the file that the hub holds."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_dir

from ccs.claude import program
from ccs.claude.program import Login
from ccs.core import clock
from ccs.core.errors import CcsError
from ccs.core.files import shipped
from ccs.service.description import LOGIN_TIMEOUT, TICK, Manager, Service, UnitFile, whole_environment
from ccs.supervise.hub import service_link
from ccs.supervise.hub.service_link import Tick
from ccs.system import programs
from ccs.system.programs import Result

_TEMPLATES = {
    "on": {"service": "hub.service", "timer": "hub.timer", "path": "hub.path"},
    "login": {"service": "hub.service", "timer": "hub-at-login.timer"},
    "off": {"service": "hub.service"},
}
_PARTS = ("timer", "path", "service")  # the order in which to stop them
_NO_MANAGER = "this machine has no `systemd --user`"


class Systemd(Manager):
    name = "systemd"

    def why_absent(self) -> str:
        if not programs.find("systemctl"):
            return _NO_MANAGER
        result = _systemctl("show", "--property=Version")
        if not result.code:
            return ""
        if os.path.isdir("/run/systemd/system"):  # as after `su`, which opens no login session
            starts_it = f"sudo loginctl enable-linger {os.getuid()}"
            return f"your `systemd --user` is not running (`{starts_it}` starts it)"
        return _NO_MANAGER

    def lingers(self) -> bool | None:
        try:
            result = programs.run("loginctl", "show-user", str(os.getuid()), "--property=Linger", timeout=10)
        except CcsError:
            return None
        return {"Linger=yes": True, "Linger=no": False}.get(result.out.strip())

    def placed(self, service: Service) -> Service:
        return service._replace(folder=_unit_folder())

    def files(self, service: Service) -> dict[str, UnitFile]:
        assignments = (_quoted(f"{name}={value}") for name, value in service.environment.items())
        values = {
            "command": " ".join([_quoted(service.launcher), *TICK]),
            "environment": "\n".join(f"Environment={assignment}" for assignment in assignments),
            "timeout": service.timeout,
            "interval": service.interval,
            "held": _literal(service.held),
        }
        texts = {
            part: Path(shipped("service_templates"), name).read_text("utf-8").format_map(values)
            for part, name in _TEMPLATES[service.autostart].items()
        }
        return {
            part: UnitFile(path=f"{service.folder}/{_unit(service, part)}", text=texts.get(part))
            for part in reversed(_PARTS)
        }

    def not_loaded(self, service: Service) -> list[str]:
        broken = [] if _property(_unit(service), "LoadState") == "loaded" else [_unit(service)]
        return broken + [unit for unit in _triggers(service) if _switches(unit) != (True, True)]

    def login(self, service: Service) -> Login | None:
        return program.login(
            self.settings, _manager_environment() | whole_environment(service), LOGIN_TIMEOUT
        )

    def checkpoint(self, service: Service) -> Callable[[], None]:
        before = {unit: _switches(unit) for unit in _units(service)}

        def put_back() -> None:
            _systemctl_output("daemon-reload")
            for unit, (enabled, active) in before.items():
                if enabled:
                    _systemctl_output("enable", unit)
                if active:
                    _systemctl_output("start", "--no-block", unit)

        return put_back

    def load_and_tick(self, service: Service) -> Tick | None:
        # The new file comes first: under the one that it replaces, a stop might kill the tmux server.
        # Earlier triggers stay on, so that an install that is cut short leaves the hub guarded.
        self.reread(service)
        unit = _unit(service)
        if (mode := _property(unit, "KillMode")) != "process":
            raise CcsError(
                f"{unit} has KillMode={mode}, which would end what a tick starts", "is it a drop-in?"
            )
        clock.wait_for(lambda: _property(unit, "ActiveState") != "activating", service.timeout, every=0.1)
        if _property(unit, "ActiveState") == "active":  # as a unit with RemainAfterExit stays
            _systemctl_output("stop", unit)
        before = service_link.last_tick(self.settings)
        result = _systemctl("start", unit, timeout=service.timeout + 30)
        ended = _properties(unit, "Result", "ExecMainStatus")
        is_ccs_exit = ended["Result"] == "exit-code" and int(ended["ExecMainStatus"]) < 126
        if result.code and not is_ccs_exit:
            raise CcsError(
                f"systemd could not run {unit} ({ended['Result']}, status {ended['ExecMainStatus']})",
                f"`journalctl --user -u {unit}` may say more",
            )
        return self.tick_since(before)

    def try_out(self, service: Service) -> Tick | None:
        tick = self.load_and_tick(service)
        self.switch_on(service)
        return tick

    def end_trial(self, service: Service) -> None:
        self.reread(service)
        _stop_sparing_tmux(_unit(service))  # it may hang
        self.switch_on(service)

    def switch_on(self, service: Service) -> None:
        triggers = _triggers(service)
        _disable(service, keep=triggers)
        if triggers:
            _systemctl_output("enable", *triggers)
            _systemctl_output("restart", *triggers)
        _systemctl("reset-failed", *_units(service))

    def switch_off(self, service: Service) -> None:
        _disable(service, keep=[])
        _stop_sparing_tmux(_unit(service))
        _systemctl("reset-failed", *_units(service))

    def reread(self, service: Service) -> None:
        _systemctl_output("daemon-reload")
        for part, file in self.files(service).items():
            unit = _unit(service, part)
            if file.text and Path(file.path).exists() and (state := _property(unit, "LoadState")) != "loaded":
                raise CcsError(f"systemd cannot load {file.path} ({state})")


def _unit(service: Service, part: str = "service") -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]', '-', service.label).strip('-') or 'ccs'}.{part}"


def _units(service: Service) -> list[str]:
    return [_unit(service, part) for part in _PARTS]


def _triggers(service: Service) -> list[str]:
    """The units that should start the tick."""
    return [_unit(service, part) for part in _TEMPLATES[service.autostart] if part != "service"]


def _property(unit: str, name: str) -> str:
    return _properties(unit, name)[name]


def _switches(unit: str) -> tuple[bool, bool]:
    """Whether the unit is enabled, and whether it is active."""
    seen = _properties(unit, "UnitFileState", "ActiveState")
    return seen["UnitFileState"] == "enabled", seen["ActiveState"] == "active"


def _disable(service: Service, keep: list[str]) -> None:
    for unit in _units(service):
        if unit in keep:
            continue
        # Not `systemctl disable`, which needs the unit's file, and that may be gone or replaced.
        for wants in Path(service.folder).glob("*.wants"):
            (wants / unit).unlink(missing_ok=True)
        if unit != _unit(service) and _property(unit, "ActiveState") == "active":
            _systemctl_output("stop", unit)


def _stop_sparing_tmux(unit: str) -> None:
    if _property(unit, "KillMode") == "process":
        _systemctl_output("stop", unit)


def _systemctl(*arguments: str, timeout: float = 30) -> Result:
    # systemctl finds the manager through this. `sudo` and cron leave it out, and `su` keeps the last user's.
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    if not (os.path.isdir(runtime) and os.stat(runtime).st_uid == os.getuid()):
        runtime = f"/run/user/{os.getuid()}"
    env = {**os.environ, "XDG_RUNTIME_DIR": runtime}
    return programs.run("systemctl", "--user", *arguments, timeout=timeout, env=env)


def _systemctl_output(verb: str, *units: str) -> str:
    return _systemctl(verb, *units).checked(f"`systemctl --user {verb}` failed")


def _properties(unit: str, *names: str) -> dict[str, str]:
    lines = _systemctl_output("show", f"--property={','.join(names)}", unit).splitlines()
    return dict.fromkeys(names, "") | dict(line.split("=", 1) for line in lines if "=" in line)


def _manager_environment() -> dict[str, str]:
    """What the manager gives every unit; nothing if there is no manager."""
    try:
        lines = _systemctl_output("show-environment").splitlines()
    except CcsError:
        return {}
    # A value with special characters comes as $'...'.
    pairs = (line.partition("=") for line in lines)
    return {name: value[2:-1] if value.startswith("$'") else value for name, _, value in pairs}


def _unit_folder() -> str:
    """Where the manager looks. An XDG_CONFIG_HOME that only the shell has set means nothing to it."""
    chosen, usual = f"{user_config_dir()}/systemd/user", os.path.expanduser("~/.config/systemd/user")
    with suppress(CcsError):
        if chosen != usual and chosen in _systemctl_output("show", "--property=UnitPath"):
            return chosen
    return usual


def enable_linger() -> None:
    result = programs.run("loginctl", "--no-ask-password", "enable-linger")
    result.checked("cannot turn linger on")


def _literal(text: str) -> str:
    """Escape text for a setting that takes one path, where only specifiers are expanded."""
    return text.replace("%", "%%")


def _quoted(text: str) -> str:
    """Quote one word of `Environment=`, or of an `ExecStart=:`, whose colon already turns `$` off."""
    return '"' + _literal(text).replace("\\", "\\\\").replace('"', '\\"') + '"'
