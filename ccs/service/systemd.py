"""The service as three systemd units: the tick, a timer, and a path unit on the file that the hub holds."""

import re
from collections.abc import Callable
from pathlib import Path

from ccs.claude import program
from ccs.claude.program import Login
from ccs.core import clock
from ccs.core.errors import CcsError
from ccs.core.files import shipped
from ccs.service.description import TICK, Service, whole_environment
from ccs.service.manager import LOGIN_TIMEOUT, Manager, UnitFile
from ccs.supervise.hub import service_link
from ccs.supervise.hub.service_link import Tick
from ccs.system import systemd

_TEMPLATES = {
    "on": {"service": "hub.service", "timer": "hub.timer", "path": "hub.path"},
    "login": {"service": "hub.service", "timer": "hub-at-login.timer"},
    "off": {"service": "hub.service"},
}
_PARTS = ("timer", "path", "service")  # the order in which to stop them


class Systemd(Manager):
    name = "systemd"

    def why_absent(self) -> str:
        return systemd.why_absent()

    def placed(self, service: Service) -> Service:
        return service._replace(folder=systemd.unit_folder())

    def files(self, service: Service) -> dict[str, UnitFile]:
        assignments = (systemd.quoted(f"{name}={value}") for name, value in service.environment.items())
        values = {
            "command": " ".join([systemd.quoted(service.launcher), *TICK]),
            "environment": "\n".join(f"Environment={assignment}" for assignment in assignments),
            "timeout": service.timeout,
            "interval": service.interval,
            "held": systemd.literal(service.held),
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
        broken = [] if _load_state(_unit(service)) == "loaded" else [_unit(service)]
        return broken + [unit for unit in _triggers(service) if _switches(unit) != (True, True)]

    def login(self, service: Service) -> Login | None:
        return program.login(self.settings, systemd.environment() | whole_environment(service), LOGIN_TIMEOUT)

    def checkpoint(self, service: Service) -> Callable[[], None]:
        before = {unit: _switches(unit) for unit in (_unit(service, part) for part in _PARTS)}

        def put_back() -> None:
            systemd.do("daemon-reload")
            for unit, (enabled, active) in before.items():
                if enabled:
                    systemd.do("enable", unit)
                if active:
                    systemd.do("start", "--no-block", unit)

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
            systemd.do("stop", unit)
        before = service_link.last_tick(self.settings)
        result = systemd.systemctl("start", unit, timeout=service.timeout + 30)
        ended = systemd.properties(unit, "Result", "ExecMainStatus")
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
            systemd.do("enable", *triggers)
            systemd.do("restart", *triggers)
        systemd.systemctl("reset-failed", *(_unit(service, part) for part in _PARTS))

    def switch_off(self, service: Service) -> None:
        _disable(service, keep=[])
        _stop_sparing_tmux(_unit(service))
        systemd.systemctl("reset-failed", *(_unit(service, part) for part in _PARTS))

    def reread(self, service: Service) -> None:
        systemd.do("daemon-reload")
        for part, file in self.files(service).items():
            unit = _unit(service, part)
            if file.text and Path(file.path).exists() and (state := _load_state(unit)) != "loaded":
                raise CcsError(f"systemd cannot load {file.path} ({state})")


def _unit(service: Service, part: str = "service") -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]', '-', service.label).strip('-') or 'ccs'}.{part}"


def _triggers(service: Service) -> list[str]:
    return [_unit(service, part) for part in _TEMPLATES[service.autostart] if part != "service"]


def _property(unit: str, name: str) -> str:
    return systemd.properties(unit, name)[name]


def _load_state(unit: str) -> str:
    return _property(unit, "LoadState")


def _switches(unit: str) -> tuple[bool, bool]:
    """Whether the unit is enabled, and whether it is active."""
    seen = systemd.properties(unit, "UnitFileState", "ActiveState")
    return seen["UnitFileState"] == "enabled", seen["ActiveState"] == "active"


def _disable(service: Service, keep: list[str]) -> None:
    for unit in (_unit(service, part) for part in _PARTS):
        if unit in keep:
            continue
        # Not `systemctl disable`, which needs the unit's file, and that may be gone or replaced.
        for wants in Path(service.folder).glob("*.wants"):
            (wants / unit).unlink(missing_ok=True)
        if unit != _unit(service) and _property(unit, "ActiveState") == "active":
            systemd.do("stop", unit)


def _stop_sparing_tmux(unit: str) -> None:
    if _property(unit, "KillMode") == "process":
        systemd.do("stop", unit)
