"""The service as two launchd jobs: the tick, and a watcher that starts it when the hub dies."""

import os
import plistlib
from collections.abc import Callable
from pathlib import Path

from ccs.claude import program
from ccs.claude.program import Login
from ccs.core import clock
from ccs.core.errors import CcsError
from ccs.core.files import shipped
from ccs.service.description import LOGIN_TIMEOUT, Manager, Service, UnitFile, whole_environment
from ccs.supervise.hub import service_link
from ccs.supervise.hub.service_link import Tick
from ccs.system import launchd, programs
from ccs.system.launchd import Domain


class Launchd(Manager):
    name = "launchd"

    def why_absent(self) -> str:
        return ""

    def placed(self, service: Service) -> Service:
        headless = launchd.is_present(self.settings) and not Domain(self.settings, "gui").exists()
        return service._replace(folder=os.path.dirname(launchd.plist_path(service.label)), headless=headless)

    def files(self, service: Service) -> dict[str, UnitFile]:
        tick, watcher = _labels(service)
        always = service.autostart == "on"
        # A file of its own, because Login Items shows a job under its program's name.
        script = f"{os.path.dirname(service.held)}/{service.label}/ccs-watch"
        launchctl = programs.find(self.settings.launchctl_bin) or "/bin/launchctl"
        tick_text = _plist(
            "hub.plist",
            service,
            Label=tick,
            ProgramArguments=service.command,
            EnvironmentVariables=service.environment,
            RunAtLoad=service.autostart != "off",
            **({"StartInterval": service.interval} if always else {}),
        )
        watcher_text = _plist(
            "watch.plist", service, Label=watcher, ProgramArguments=[script, service.held, launchctl, tick]
        )
        script_text = Path(shipped("service_templates"), "ccs-watch").read_text("utf-8")
        return {
            "service": UnitFile(path=launchd.plist_path(tick), text=tick_text),
            "path": UnitFile(path=launchd.plist_path(watcher), text=watcher_text if always else None),
            "script": UnitFile(path=script, text=script_text if always else None, mode=0o700),
        }

    def not_loaded(self, service: Service) -> list[str]:
        wanted = _labels(service) if service.autostart == "on" else [service.label]
        return [label for label in wanted if not any(d.has(label) for d in Domain.both(self.settings))]

    def login(self, service: Service) -> Login | None:
        """Ask from a job of the same domain, because the keychain answers by session, not by environment."""
        argv = [program.path(self.settings), "auth", "status"]
        domain = self._domain(self.placed(service))
        try:
            said = domain.run_once(f"{service.label}.login-{os.getpid()}", argv, service.environment)
        except CcsError:  # launchd takes no job, so the service's environment is the nearest thing
            return program.login(self.settings, whole_environment(service), LOGIN_TIMEOUT)
        return program.login_in(said or "", service.environment)

    def checkpoint(self, service: Service) -> Callable[[], None]:
        loaded = [
            (d, label) for d in Domain.both(self.settings) for label in _labels(service) if d.has(label)
        ]

        def put_back() -> None:
            for domain, label in loaded:
                _start(domain, label)

        return put_back

    def load_and_tick(self, service: Service) -> Tick | None:
        self.switch_off(service)
        before = service_link.last_tick(self.settings)
        _start(self._domain(service), service.label)
        return clock.wait_for(lambda: self.tick_since(before), self._tick_timeout, every=0.05)

    def try_out(self, service: Service) -> Tick | None:
        """Run it as a job of another name. The loaded one stays, since its bootout could be our own end."""
        job = plistlib.loads(Path(launchd.plist_path(service.label)).read_bytes())
        argv, env = job["ProgramArguments"], job["EnvironmentVariables"]
        keys = {key: value for key, value in job.items() if key not in ("RunAtLoad", "StartInterval")}
        before = service_link.last_tick(self.settings)
        said = self._domain(service).run_once(f"{service.label}.trial", argv, env, keys, self._tick_timeout)
        return None if said is None else self.tick_since(before)

    def end_trial(self, service: Service) -> None:
        """The loaded jobs were never touched."""

    def switch_on(self, service: Service) -> None:
        if service.autostart == "on":
            _start(self._domain(service), service_link.watcher_label(service.label))

    def switch_off(self, service: Service) -> None:
        for domain in Domain.both(self.settings):
            for label in reversed(_labels(service)):
                domain.unload(label)

    def reread(self, service: Service) -> None:
        """launchd reads the files at the next login."""

    @property
    def _tick_timeout(self) -> float:
        return service_link.tick_time_limit(self.settings) + 20

    def _domain(self, service: Service) -> Domain:
        return Domain(self.settings, "user" if service.headless else "gui")


def _start(domain: Domain, label: str) -> None:
    domain.enable(label)
    domain.load(label, launchd.plist_path(label))
    domain.kickstart(label)  # RunAtLoad and KeepAlive can stay pending


def _labels(service: Service) -> list[str]:
    return [service.label, service_link.watcher_label(service.label)]


def _plist(template: str, service: Service, **keys: object) -> str:
    job = plistlib.loads(Path(shipped("service_templates"), template).read_bytes()) | keys
    # Only where it must: a tick outside the GUI session could start a tmux that has no keychain.
    if service.headless:
        job["LimitLoadToSessionType"] = ["Aqua", "Background"]
    return plistlib.dumps(job).decode()
