"""What installing needs of a service manager, and the service's files on disk."""

import hashlib
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ccs.claude.program import Login
from ccs.core import files
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.service.description import Service, record_path
from ccs.supervise.hub import service_link
from ccs.supervise.hub.service_link import Tick

LOGIN_TIMEOUT = 20  # seconds; unlike a rescue, a check can wait for a slow claude


class UnitFile(NamedTuple):
    path: str
    text: str | None  # None if this service has no use for the file
    mode: int = 0o644

    def on_disk(self) -> str | None:
        content = files.read(self.path)
        return None if content is None else content.decode(errors="replace")


class Manager(ABC):
    name: str

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def why_absent(self) -> str:
        """Empty if the manager can be used."""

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
        """The same for new files of a service that is on, from a job that the service may have started."""

    @abstractmethod
    def end_trial(self, service: Service) -> None:
        """Go on with the earlier files, which are back."""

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
        return None if (tick := service_link.last_tick(self.settings)) == before else tick


class Backup:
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


def lock(settings: Settings) -> Lock:
    """Whoever holds it may be waiting for a tick."""
    return Lock(settings.state_dir, "service", service_link.tick_time_limit(settings))


def write_files(units: list[UnitFile]) -> None:
    for unit in units:
        if unit.text is None:
            files.remove(unit.path)
        else:
            files.write(unit.path, unit.text.encode(), mode=unit.mode)


def keep_foreign(settings: Settings, units: list[UnitFile], earlier: Service | None) -> list[str]:
    """Copy aside what the shell ccs or a person wrote, before it is replaced."""
    found = [(unit, unit.on_disk()) for unit in units]
    if earlier and earlier.digest == digest_of_files(text for _, text in found):
        return []
    foreign = [unit.path for unit, text in found if text and text != unit.text]
    folder = f"{settings.state_dir}/replaced-service"
    return [shutil.copy(path, files.make_folder(folder)) for path in foreign]


def record_files(settings: Settings, service: Service, units: list[UnitFile]) -> None:
    written = service._replace(digest=digest_of_files(unit.text for unit in units))
    files.write_state(record_path(settings), written._asdict())


def digest_of_files(texts: Iterable[str | None]) -> str:
    return hashlib.sha256(repr([*texts]).encode()).hexdigest()
