"""Installing and removing the service. A change that fails is undone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ccs.core import files
from ccs.core.errors import CcsError, describe
from ccs.core.record import Record
from ccs.core.settings import Settings
from ccs.hub import last_tick, recovery
from ccs.hub.agent import on_cron, unit_files
from ccs.hub.agent.manager import Manager, UnitFile
from ccs.hub.agent.platforms import manager_of
from ccs.hub.agent.service import (
    Service,
    planned,
    record_path,
    recorded,
    tick_failed,
    try_launcher,
    unseen_settings,
)
from ccs.system import environments, launcher, systemd
from ccs.system.claude import program, trust
from ccs.system.tmux import Tmux


class Installed(Record):
    platform: str
    service: Service
    files: list[str]
    tick: last_tick.Tick
    lingers: bool | None
    kept: list[str]  # copies of the files that were there, if ccs had not written them


class NoManager(CcsError):
    def __init__(self, why: str, crontab_line: str) -> None:
        super().__init__(
            f"cannot install the service: {why}. cron can run the tick instead: add this line with "
            f"`crontab -e`, and run `ccs hub up` to start the hub now",
            "no-service-manager",
        )
        self.crontab_line = crontab_line


def warnings(settings: Settings) -> list[str]:
    """What this shell has and the service will not."""
    lines = unseen_settings(settings, planned(settings))
    unseen = "\n  ".join(["the service will not see some settings of this shell; keep them with", *lines])
    trust.is_trusted(settings, settings.hub_home)  # claude would replace a file that is not valid
    return [*filter(None, (unseen if lines else "", program.login_only_in_environment(settings)))]


def install(settings: Settings) -> Installed:
    """Write the service, see the manager run one tick from it, then switch it on."""
    from ccs.versions import layout

    Tmux(settings), program.path(settings)  # each says so if its program is missing
    service, manager = planned(settings), manager_of(settings)
    layout.lay_down_running(settings)
    launcher.ensure(settings)
    if why := manager.why_absent():
        raise NoManager(why, on_cron.line(settings, service))
    with unit_files.lock(settings):
        service, earlier = manager.placed(service), recorded(settings)
        units = [*manager.files(service).values()]
        kept = unit_files.keep_foreign(settings, units, earlier)
        recovery.held_file(settings)
        with _undone_on_failure(manager, service, units):
            unit_files.write(units)
            tick = _verified_tick(manager, service)
            manager.switch_on(service)
            unit_files.record(settings, service, units)
        if earlier and manager.files(earlier)["service"].path != units[0].path:
            _remove(manager, earlier)
    paths = [unit.path for unit in units if unit.text]
    lingers = systemd.lingers() if manager.name == "systemd" else None
    return Installed(
        platform=manager.name, service=service, files=paths, tick=tick, lingers=lingers, kept=kept
    )


def uninstall(settings: Settings) -> list[str]:
    """Remove the service and leave every session running. Returns the files that it removed."""
    manager = manager_of(settings)
    with unit_files.lock(settings):
        services = [manager.placed(planned(settings)), recorded(settings)]
        removed = [path for service in services if service for path in _remove(manager, service)]
        files.remove(record_path(settings))
        files.remove(last_tick.path(settings))
        environments.forget_service(settings)
    return removed


def _verified_tick(manager: Manager, service: Service) -> last_tick.Tick:
    try_launcher(service)
    if not (tick := manager.load_and_tick(service)):
        raise CcsError(f"{manager.name} loaded it, but no tick reported back")
    if tick_failed(tick):
        raise CcsError(f"its first tick failed: {tick.message}", exit=4 if tick.exit == 4 else 1)
    return tick


@contextmanager
def _undone_on_failure(manager: Manager, service: Service, units: list[UnitFile]) -> Iterator[None]:
    before, load_again = [*map(unit_files.Saved, units)], manager.checkpoint(service)
    try:
        yield
    except BaseException as error:
        outcome = "Things are as they were."
        try:
            with suppress(CcsError):  # whatever the manager says, the files must go back
                manager.switch_off(service)
            for saved in before:
                saved.put_back()
            load_again()
        except (CcsError, OSError) as second:
            outcome = f"What was there could not be loaded again: {describe(second)}"
        if not isinstance(error, CcsError | OSError):
            raise
        message = f"cannot install the service: {describe(error)}\n{outcome} `ccs doctor` may say more."
        raise CcsError(message, exit=getattr(error, "exit", 1)) from error


def _remove(manager: Manager, service: Service) -> list[str]:
    reachable = not manager.why_absent()
    present = [unit.path for unit in manager.files(service).values() if os.path.lexists(unit.path)]
    if reachable:
        manager.switch_off(service)
    for path in present:
        files.remove(path)
    if reachable and present:
        manager.reread(service)
    return present
