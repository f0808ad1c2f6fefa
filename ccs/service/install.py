"""Installing, refreshing, printing and removing the service. A change that fails is undone."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ccs.claude import program, trust
from ccs.core import files
from ccs.core.errors import CcsError, UsageError, describe
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.runtime import environments, launcher
from ccs.service import description
from ccs.service.description import (
    Manager,
    Service,
    UnitFile,
    planned,
    record_path,
    recorded,
    tick_failed,
    timeout,
    try_launcher,
    unseen_settings,
    whole_environment,
)
from ccs.service.launchd import Launchd
from ccs.service.systemd import Systemd
from ccs.sessions.context import Context
from ccs.supervise.hub import service_link
from ccs.system import launchd
from ccs.versions import install_root, running


def manager_of(settings: Settings, platform: str | None = None) -> Manager:
    is_launchd = platform == "launchd" if platform else launchd.is_present(settings)
    return Launchd(settings) if is_launchd else Systemd(settings)


def printed(settings: Settings, platform: str | None, part: str, autostart: str | None) -> tuple[str, str]:
    """The path at which one part of the service would be installed, and its text."""
    launcher.ensure(settings)
    service = planned(settings)._replace(autostart=autostart or settings.hub_autostart)
    if platform == "cron":
        return "", description.crontab_line(settings, service) + "\n"
    manager = manager_of(settings, platform)
    if manager.name == "launchd":
        service = service._replace(held=f"{settings.state_dir}/hub.fifo")
    units = manager.files(manager.placed(service))
    file = units.get(part, units["service"])  # launchd's timer is a key of the service's plist
    if file.text is None:
        raise UsageError(f"with autostart {service.autostart} there is no {part} unit", "try --autostart on")
    return file.path, file.text


class Installed(NamedTuple):
    platform: str
    service: Service
    files: list[str]
    tick: service_link.Tick
    lingers: bool | None
    kept: list[str]  # copies of the files that were there, if ccs had not written them


class NoManager(CcsError):
    code = "no-service-manager"

    def __init__(self, why: str, crontab_line: str) -> None:
        super().__init__(
            f"cannot install the service: {why}",
            "cron can run the tick instead: add this line with `crontab -e`, "
            "and run `ccs hub up` to start the hub now",
        )
        self.crontab_line = crontab_line


def warnings(settings: Settings) -> list[str]:
    """What this shell has and the service will not."""
    lines = unseen_settings(settings, planned(settings))
    unseen = "\n  ".join(["the service will not see some settings of this shell; keep them with", *lines])
    trust.is_trusted(settings, settings.hub_home)  # claude would replace a file that is not valid
    return [*filter(None, (unseen if lines else "", program.login_only_in_environment(settings)))]


def install(context: Context) -> Installed:
    """Write the service, see the manager run one tick from it, then switch it on."""
    settings = context.settings
    from ccs.versions import update

    context.tmux, program.path(settings)  # each says so if its program is missing
    service, manager = planned(settings), manager_of(settings)
    update.lay_down_running(settings)
    launcher.ensure(settings)
    if why := manager.why_absent():
        raise NoManager(why, description.crontab_line(settings, service))
    with _lock(settings):
        service, earlier = manager.placed(service), recorded(settings)
        units = [*manager.files(service).values()]
        kept = _keep_foreign(settings, units, earlier)
        service_link.held_file(settings)
        with _undone_on_failure(manager, service, units):
            _write_files(units)
            tick = _verified_tick(manager, service)
            manager.switch_on(service)
            _record_files(settings, service, units)
        if earlier and manager.files(earlier)["service"].path != units[0].path:
            _remove(manager, earlier)
    paths = [unit.path for unit in units if unit.text]
    return Installed(manager.name, service, files=paths, tick=tick, lingers=manager.lingers(), kept=kept)


def uninstall(settings: Settings) -> list[str]:
    """Remove the service and leave every session running. Returns the files that it removed."""
    manager = manager_of(settings)
    with _lock(settings):
        services = [manager.placed(planned(settings)), recorded(settings)]
        removed = [path for service in services if service for path in _remove(manager, service)]
        files.remove(record_path(settings))
        files.remove(service_link.tick_file(settings))
        environments.forget_service(settings)
    return removed


def _verified_tick(manager: Manager, service: Service) -> service_link.Tick:
    try_launcher(service)
    if not (tick := manager.load_and_tick(service)):
        raise CcsError(f"{manager.name} loaded it, but no tick reported back")
    if tick_failed(tick):
        raise CcsError(f"its first tick failed: {tick.message}", exit=4 if tick.exit == 4 else 1)
    return tick


@contextmanager
def _undone_on_failure(manager: Manager, service: Service, units: list[UnitFile]) -> Iterator[None]:
    before, load_again = [*map(_Backup, units)], manager.checkpoint(service)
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


def refresh(settings: Settings) -> None:
    """Rewrite the installed files if this version writes them differently. They keep their environment."""
    with _lock(settings):
        manager, installed = manager_of(settings), recorded(settings)
        # One that a person has switched off stays as it is.
        if not installed or manager.why_absent() or manager.not_loaded(installed):
            return
        try:
            _rewrite(manager, installed)
        except BaseException as error:  # also the job's deadline, and a template that cannot be filled in
            detail = f"its service files do not work, so the old ones stay: {describe(error)}"
            install_root.announce(settings, "update-failed", detail, running.version())
            raise


def _rewrite(manager: Manager, installed: Service) -> None:
    service = installed._replace(timeout=timeout(Settings(whole_environment(installed))))
    units = [*manager.files(service).values()]
    if _digest_of_files(unit.text for unit in units) == installed.digest or not os.path.isfile(units[0].path):
        return
    _keep_foreign(manager.settings, units, installed)
    before = [*map(_Backup, units)]
    try:
        _write_files(units)
        if service.autostart != "on":  # a tick would start a hub that nobody asked for
            manager.reread(service)
        elif not manager.try_out(service):
            raise CcsError("no tick reported back")
        if off := manager.not_loaded(service):
            raise CcsError(f"{', '.join(off)} did not start")
    except BaseException:
        for saved in before:
            saved.put_back()
        manager.end_trial(installed)
        raise
    _record_files(manager.settings, service, units)


class _Backup:
    """A file as it is now: absent, a link (a masked unit, or one kept with dotfiles), or its content."""

    def __init__(self, unit: UnitFile) -> None:
        self.path = unit.path
        self.link = os.readlink(self.path) if os.path.islink(self.path) else None
        self.content = None if self.link else files.read(self.path)
        self.mode = 0 if self.content is None else os.stat(self.path).st_mode & 0o777

    def put_back(self) -> None:
        if self.content is not None:
            files.write_if_changed(self.path, self.content, mode=self.mode)
        elif os.path.lexists(self.path):
            os.unlink(self.path)
        if self.link:
            os.symlink(self.link, self.path)


def _lock(settings: Settings) -> Lock:
    """The lock on changes to the service. Its timeout is long, since its holder may wait for a tick."""
    return Lock(settings.state_dir, "service", service_link.tick_time_limit(settings))


def _write_files(units: list[UnitFile]) -> None:
    for unit in units:
        if unit.text is None:
            files.remove(unit.path)
        else:
            files.write(unit.path, unit.text.encode(), mode=unit.mode)


def _keep_foreign(settings: Settings, units: list[UnitFile], earlier: Service | None) -> list[str]:
    """Copy aside what the shell ccs or a person wrote, before it is replaced."""
    found = [(unit, unit.on_disk()) for unit in units]
    if earlier and earlier.digest == _digest_of_files(text for _, text in found):
        return []
    foreign = [unit.path for unit, text in found if text and text != unit.text]
    folder = f"{settings.state_dir}/replaced-service"
    return [shutil.copy(path, files.make_folder(folder)) for path in foreign]


def _record_files(settings: Settings, service: Service, units: list[UnitFile]) -> None:
    written = service._replace(digest=_digest_of_files(unit.text for unit in units))
    files.write_state(record_path(settings), written._asdict())


def _digest_of_files(texts: Iterable[str | None]) -> str:
    return hashlib.sha256(repr([*texts]).encode()).hexdigest()
