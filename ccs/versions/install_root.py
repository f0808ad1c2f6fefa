"""The install root: the versions kept in it, switching between them, and what updates remember."""

import fcntl
import os
import re
import shutil
import sys
import time
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from pathlib import Path

import tomli_w

from ccs.core import clock, files, logs
from ccs.core.errors import CcsError, UsageError
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.core.this_copy import LAUNCH_FILE
from ccs.runtime import jobs, launcher
from ccs.sessions.context import Context
from ccs.store import events
from ccs.store.events import EventName
from ccs.versions.running import RECORD_FILE

REMEMBERED_REJECTIONS = 200
LIST_THEM = "see `ccs update --list`"
OUR_FILES = ("bin/ccs", "current", "previous", "copy", "state.json", "checked.json", "tick-limit", "hub-pid")
EDITABLE_FILES = ("dev/bin/ccs", "dev/copy")


@dataclass(frozen=True)
class Version:
    id: str
    version: str
    commit: str  # empty if nothing says
    source: str  # without its password
    time: datetime
    digest: str  # of ccs's own files
    python: str
    python_tag: str

    @property
    def names(self) -> set[str]:
        """What a source may call it: git goes by commit, wheels by version."""
        return {self.commit, self.version} - {""}

    def write_into(self, folder: Path) -> None:
        files.write(str(folder / RECORD_FILE), tomli_w.dumps(asdict(self)).encode())
        files.write(str(folder / LAUNCH_FILE), os.fsencode(f"{self.id}\n{self.python}\n{self.python_tag}\n"))


@dataclass
class State:
    origin: dict[str, str] = field(default_factory=dict)  # the source that ccs was installed from
    checkout: dict[str, str] = field(default_factory=dict)  # what the checkout in CCS_UPDATE_SOURCE follows
    pinned: bool = False
    rejected: dict[str, str] = field(default_factory=dict)  # why, by commit or version
    last_update: dict[str, str] = field(default_factory=dict)  # time, event, detail
    reported: dict[str, str] = field(default_factory=dict)  # the last word on each subject
    units_of: str = ""  # the version that has been asked to refresh the service
    followed: str = ""  # the git source that was last seen to hold the installed commit

    def rejection(self, *names: str) -> str:
        return next((why for name, why in self.rejected.items() if _is_among(name, names)), "")

    def forgive(self, *names: str) -> None:
        self.rejected = {name: why for name, why in self.rejected.items() if not _is_among(name, names)}

    def reject(self, reason: str, *names: str) -> None:
        self.rejected = dict([*self.rejected.items()][-REMEMBERED_REJECTIONS:]) | dict.fromkeys(names, reason)


def _is_among(name: str, names: Iterable[str]) -> bool:
    """A wheel knows only the start of its commit."""
    pairs = (sorted((name, other), key=len) for other in names)
    return any(a == b or (re.fullmatch("[0-9a-f]{7,}", a) and b.startswith(a)) for a, b in pairs)


class InstallRoot:
    def __init__(self, root: str) -> None:
        self.root = Path(root)

    def folder(self, version_id: str) -> Path:
        return self.root / "versions" / version_id

    def find(self, version_id: str) -> Version | None:
        """None also for whatever else someone keeps in `versions/`, such as a copy of a version."""
        folder = self.folder(version_id)
        try:
            record = tomllib.loads((folder / RECORD_FILE).read_text(encoding="utf-8"))
            version = Version(**{known.name: record[known.name] for known in fields(Version)})
        except (OSError, ValueError, KeyError):
            return None
        return version if version.id == version_id and not folder.is_symlink() else None

    def all(self) -> list[Version]:
        """Newest first."""
        found = filter(None, map(self.find, files.names_in(str(self.root / "versions"))))
        return sorted(found, key=lambda version: version.time, reverse=True)

    def current(self) -> Version | None:
        return self._linked("current")

    def previous(self) -> Version | None:
        return self._linked("previous")

    def point(self, link: str, version: Version | None) -> None:
        if not version:
            files.remove(str(self.root / link))
            return
        fresh = self.root / f"{link}.tmp"
        fresh.unlink(missing_ok=True)
        fresh.symlink_to(f"versions/{version.id}")
        fresh.replace(self.root / link)

    def state(self) -> State:
        saved, state = files.read_state(str(self.root / "state.json")), State()
        for name, default in vars(state).items():
            if isinstance(saved.get(name), type(default)):
                setattr(state, name, saved[name])
        return state

    def save(self, state: State) -> None:
        """Under `switch_lock`. Keys that only a newer version knows are kept."""
        path = str(self.root / "state.json")
        files.write_state(path, files.read_state(path) | vars(state))

    @contextmanager
    def editing_state(self) -> Iterator[State]:
        with self.switch_lock():
            yield (state := self.state())
            self.save(state)

    def switch_lock(self) -> Lock:
        """Held for a moment around each change to the links, the state or the list of versions."""
        return Lock(str(self.root), "switch", 30)

    def update_lock(self, timeout: float) -> Lock:
        """Held for the whole of an update."""
        return Lock(str(self.root), "update", timeout)

    @contextmanager
    def workshop(self) -> Iterator[Path]:
        """An empty folder on the versions' file system. Those of killed processes are cleared first."""
        for leftover in self.made_in("staging"):
            if not Lock(str(self.root), f"staging.{leftover.name}").is_held():
                shutil.rmtree(leftover, ignore_errors=True)
        folder = self.root / "staging" / os.urandom(6).hex()
        files.make_folder(str(self.root))
        with Lock(str(self.root), f"staging.{folder.name}"):
            try:
                yield Path(files.make_folder(str(folder)))
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def made_in(self, folder: str) -> list[Path]:
        """Only what has one of ccs's own names, since the root may be a folder that holds other things."""
        names = files.names_in(str(self.root / folder))
        return [self.root / folder / name for name in names if re.fullmatch(r"[0-9a-f]{12}|\d+-\d+", name)]

    def prune(self, keep: int) -> None:
        with self.workshop() as bin_, self.switch_lock():
            for version in surplus(self.all(), [self.current(), self.previous()], keep):
                with suppress(OSError), open(self.folder(version.id) / LAUNCH_FILE, "ab") as in_use:
                    fcntl.flock(in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self.folder(version.id).rename(bin_ / version.id)  # so that none is ever half there

    def _linked(self, link: str) -> Version | None:
        try:
            return self.find((self.root / link).readlink().name)
        except OSError:
            return None


def surplus(newest_first: list[Version], needed: list[Version | None], keep: int) -> list[Version]:
    spare = [version for version in newest_first if version not in needed]
    return spare[max(keep - (len(newest_first) - len(spare)), 0) :]


def announce(settings: Settings, event: EventName, detail: str) -> None:
    """The ledger's `update-failed` is what raises an alert."""
    with suppress(OSError, CcsError), InstallRoot(settings.install_root).editing_state() as state:
        state.last_update = {"time": clock.format_utc(time.time()), "event": event, "detail": detail}
    with suppress(OSError, CcsError), closing(Context(settings).ledger) as ledger:
        events.add(ledger, "", event, detail)
    logs.append(settings.hub_log, event, detail)


def should_announce(settings: Settings, subject: str, word: str) -> bool:
    """Whether the last word on a subject was another, so that a lasting state is reported once."""
    store = InstallRoot(settings.install_root)
    if store.state().reported.get(subject, "") == word:
        return False
    with suppress(OSError, CcsError), store.editing_state() as state:
        state.reported[subject] = word
    return True


class Overtaken(CcsError):
    """Someone decided otherwise while this switch was being prepared. No version is at fault."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="update-raced")


@dataclass(frozen=True)
class Change:
    before: str
    after: str
    detail: str
    pinned: bool = False

    def as_json(self) -> dict[str, str | bool]:
        changed = self.before != self.after
        return {"changed": changed, "from": self.before, "to": self.after, "pinned": self.pinned}


def switch(
    settings: Settings,
    version: Version,
    *,
    instead_of: Version | None,
    staged: Path | None = None,
    change: Callable[[State], None] = lambda state: None,
) -> None:
    """Each step leaves a working ccs, so it may be killed between any two. `change` edits the state."""
    store = InstallRoot(settings.install_root)
    with store.switch_lock():
        if store.current() != instead_of:
            raise Overtaken("another ccs changed the version meanwhile; try again")
        state = store.state()
        change(state)
        state.forgive(*version.names)
        if not instead_of and not state.units_of:  # whoever installs the service is about to write them
            state.units_of = version.id
        store.save(state)
        if staged:
            files.make_folder(str(store.root / "versions"))
            staged.rename(store.folder(version.id))
        elif not store.find(version.id):
            raise CcsError(f"{version.id} has been removed", LIST_THEM)
        store.point("previous", choose_previous(version, [instead_of, store.previous(), *store.all()], state))
        store.point("current", version)
    finish_switch(settings)


def choose_previous(current: Version, candidates: list[Version | None], state: State) -> Version | None:
    """The first candidate that is other code than `current` and has not been rejected."""
    others = (version for version in candidates if version and version.digest != current.digest)
    return next((version for version in others if not state.rejection(*version.names)), None)


def finish_switch(settings: Settings) -> None:
    """What follows a switch. Every check does it again, and so makes up for a kill or a full disk."""
    store = InstallRoot(settings.install_root)
    with suppress(OSError, CcsError):
        store.prune(settings.keep_versions)
    with suppress(OSError, CcsError):
        with store.switch_lock():
            if not (current := store.current()):
                return
            launcher.install(launcher.script_of(str(store.folder(current.id))), launcher.path(settings))
        # A little longer than a tick gives itself.
        seconds = 2 * settings.new_timeout + settings.hub_rc_timeout + 90
        files.write_if_changed(str(store.root / "tick-limit"), b"%d\n" % seconds)
        if store.state().units_of != current.id:
            jobs.start(settings, jobs.RefreshService(), timeout=120)
            with store.editing_state() as state:
                state.units_of = current.id


def roll_back(settings: Settings) -> Change:
    store = InstallRoot(settings.install_root)
    current, previous = store.current(), store.previous()
    if not current or not previous or previous == current:
        raise CcsError("there is no previous version to go back to", LIST_THEM, code="no-previous")
    _check_python(store, previous)
    reason = "it was rolled back"
    switch(settings, previous, instead_of=current, change=lambda state: state.reject(reason, *current.names))
    announce(settings, "updated", f"{current.id} -> {previous.id} (rolled back)")
    detail = f"Back on {previous.id}. {current.id} is not installed again by itself; a newer one is."
    return Change(current.id, previous.id, detail, store.state().pinned)


def pin(settings: Settings, wanted: str) -> Change:
    store = InstallRoot(settings.install_root)
    current, version = store.current(), version_named(store.all(), wanted)
    _check_python(store, version)
    switch(settings, version, instead_of=current, change=lambda state: setattr(state, "pinned", True))
    before = current.id if current else ""
    if current != version:
        announce(settings, "updated", f"{before or 'nothing'} -> {version.id} (pinned)")
    return Change(before, version.id, f"Pinned to {version.id} until `ccs update --unpin`.", pinned=True)


def version_named(versions: list[Version], wanted: str) -> Version:
    """`wanted` is an id or a version's number, or the start of an id or of a commit."""
    wanted = wanted.strip().lower()
    matches = (
        [version for version in versions if wanted == version.id]
        or [version for version in versions if wanted in (version.version, version.version.partition("+")[0])]
        or [v for v in versions if wanted and (v.id.startswith(wanted) or v.commit.startswith(wanted))]
    )
    if len(matches) != 1:
        found = "several kept versions match" if matches else "no kept version matches"
        raise UsageError(f"{found} `{wanted}`", LIST_THEM)
    return matches[0]


def unpin(settings: Settings) -> Change:
    store = InstallRoot(settings.install_root)
    with store.editing_state() as state:
        was_pinned, state.pinned = state.pinned, False
    name = current.id if (current := store.current()) else ""
    return Change(name, name, "Unpinned; updates go on." if was_pinned else "No version was pinned.")


def _check_python(store: InstallRoot, version: Version) -> None:
    """With libraries for a Python that is gone, it could not even run the command that undoes this."""
    if version.python_tag != sys.implementation.cache_tag:
        from ccs.versions import build

        try:
            build.check_imports(store.folder(version.id), version)
        except CcsError as error:
            why = f"was built for another Python ({version.python_tag}) and no longer runs"
            raise CcsError(f"{version.id} {why}", LIST_THEM, code="other-python") from error


def remove_all(settings: Settings) -> list[str]:
    """Remove what ccs put under the install root, and nothing else. Returns the versions' ids."""
    store = InstallRoot(settings.install_root)
    for kind in (jobs.Update, jobs.RefreshService):
        jobs.cancel(settings, kind)
    with store.update_lock(60), store.workshop() as bin_, store.switch_lock():
        for name in (*OUR_FILES, *EDITABLE_FILES):
            for path in [store.root / name, *store.root.glob(f"{name}.tmp*")]:  # and a killed writer's
                files.remove(str(path))
        ids = [version.id for version in store.all()]
        for version_id in ids:
            store.folder(version_id).rename(bin_ / version_id)
        for made in [*store.made_in("mirrors"), *store.made_in("seen")]:
            made.rename(bin_ / made.name)
    shutil.rmtree(store.root / "locks", ignore_errors=True)
    for name in ("bin", "dev/bin", "dev", "versions", "mirrors", "seen", "staging", ""):
        with suppress(OSError):
            (store.root / name).rmdir()
    return ids
