"""The install root: the versions kept in it, switching between them, and what updates remember."""

import fcntl
import os
import re
import shutil
import sys
import time
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, TypedDict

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
SEE_THE_LIST = "see `ccs update --list`"
OUR_FILES = ("bin/ccs", "current", "previous", "copy", "state.json", "checked.json", "tick-limit", "hub-pid")
EDITABLE_FILES = ("dev/bin/ccs", "dev/copy")


class Version(NamedTuple):
    """One installed copy of ccs, as its `ccs-version.toml` describes it."""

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
        """The names that a source may have for it: its commit in git, its number in a wheel."""
        return {self.commit, self.version} - {""}

    def write_into(self, folder: Path) -> None:
        files.write(str(folder / RECORD_FILE), tomli_w.dumps(self._asdict()).encode())
        files.write(str(folder / LAUNCH_FILE), os.fsencode(f"{self.id}\n{self.python}\n{self.python_tag}\n"))


class State(NamedTuple):
    """What updates remember, in `state.json`."""

    origin: Mapping[str, str] = {}  # the source that ccs was installed from
    checkout: Mapping[str, str] = {}  # what the checkout in CCS_UPDATE_SOURCE follows
    pinned: bool = False
    rejected: Mapping[str, str] = {}  # why, by commit or version
    last_update: Mapping[str, str] = {}  # time, event, detail
    reported: Mapping[str, str] = {}  # what was last announced on each subject
    units_of: str = ""  # the version that has been asked to refresh the service
    followed: str = ""  # the git source that was last seen to hold the installed commit

    def rejection(self, *names: str) -> str:
        """Why the release with these names is not installed automatically; empty if it may be."""
        return next((why for name, why in self.rejected.items() if _is_among(name, names)), "")

    def with_rejection(self, reason: str, *names: str) -> "State":
        recent = dict([*self.rejected.items()][-REMEMBERED_REJECTIONS:])
        return self._replace(rejected=recent | dict.fromkeys(names, reason))

    def without_rejection(self, *names: str) -> "State":
        others = {name: why for name, why in self.rejected.items() if not _is_among(name, names)}
        return self._replace(rejected=others)


StateChange = Callable[[State], State]
ChangeJson = TypedDict("ChangeJson", {"changed": bool, "from": str, "to": str, "pinned": bool})


class Change(NamedTuple):
    """What an update, a rollback or a pin did. `before` and `after` are ids of versions."""

    before: str
    after: str
    detail: str
    pinned: bool = False

    def as_json(self) -> ChangeJson:
        changed = self.before != self.after
        return {"changed": changed, "from": self.before, "to": self.after, "pinned": self.pinned}


class Overtaken(CcsError):
    """A pin, a blocker or another update came first while a switch was being prepared."""

    code = "update-raced"


def _is_among(name: str, names: Iterable[str]) -> bool:
    """Commits match by prefix, since a wheel knows only the start of its commit."""
    pairs = (sorted((name, other), key=len) for other in names)
    return any(a == b or (re.fullmatch("[0-9a-f]{7,}", a) and b.startswith(a)) for a, b in pairs)


class InstallRoot:
    def __init__(self, path: str) -> None:
        self.path = Path(path)

    def folder(self, version_id: str) -> Path:
        return self.path / "versions" / version_id

    def find(self, version_id: str) -> Version | None:
        """The version with this id. Anything else in `versions/`, such as a backup of one, gives None."""
        folder = self.folder(version_id)
        try:
            record = tomllib.loads((folder / RECORD_FILE).read_text(encoding="utf-8"))
            version = Version(**{name: record[name] for name in Version._fields})
        except (OSError, ValueError, KeyError):
            return None
        return version if version.id == version_id and not folder.is_symlink() else None

    def all(self) -> list[Version]:
        """Every kept version, newest first."""
        found = filter(None, map(self.find, files.names_in(str(self.path / "versions"))))
        return sorted(found, key=lambda version: version.time, reverse=True)

    def current(self) -> Version | None:
        return self._linked("current")

    def previous(self) -> Version | None:
        return self._linked("previous")

    def point(self, link: str, version: Version | None) -> None:
        if not version:
            files.remove(str(self.path / link))
            return
        fresh = self.path / f"{link}.tmp"
        fresh.unlink(missing_ok=True)
        fresh.symlink_to(f"versions/{version.id}")
        fresh.replace(self.path / link)

    def state(self) -> State:
        saved = files.read_state(str(self.path / "state.json"))
        defaults = State()._asdict().items()
        return State(
            **{key: saved[key] for key, empty in defaults if isinstance(saved.get(key), type(empty))}
        )

    def save(self, state: State) -> None:
        """The caller holds `switch_lock`. Keys that only a newer version knows are kept."""
        path = str(self.path / "state.json")
        files.write_state(path, files.read_state(path) | state._asdict())

    def change_state(self, change: StateChange) -> None:
        with self.switch_lock():
            self.save(change(self.state()))

    def switch_lock(self) -> Lock:
        """The lock for each change to the links, the state or the list of versions."""
        return Lock(str(self.path), "switch", 30)

    def update_lock(self, timeout: float) -> Lock:
        """The lock that is held for the whole of an update."""
        return Lock(str(self.path), "update", timeout)

    @contextmanager
    def staging_folder(self) -> Iterator[Path]:
        """An empty folder on the versions' file system. Those of killed processes are cleared first."""
        for leftover in self.own_entries("staging"):
            if not Lock(str(self.path), f"staging.{leftover.name}").is_held():
                shutil.rmtree(leftover, ignore_errors=True)
        folder = self.path / "staging" / os.urandom(6).hex()
        files.make_folder(str(self.path))
        with Lock(str(self.path), f"staging.{folder.name}"):
            try:
                yield Path(files.make_folder(str(folder)))
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def own_entries(self, folder: str) -> list[Path]:
        """The entries of a folder that ccs named, since the root may also hold other things."""
        names = files.names_in(str(self.path / folder))
        return [self.path / folder / name for name in names if re.fullmatch(r"[0-9a-f]{12}|\d+-\d+", name)]

    def prune(self, keep: int) -> None:
        """Remove the oldest versions beyond `keep`, except those that a process is running."""
        with self.staging_folder() as trash, self.switch_lock():
            for version in surplus(self.all(), [self.current(), self.previous()], keep):
                with suppress(OSError), open(self.folder(version.id) / LAUNCH_FILE, "ab") as in_use:
                    fcntl.flock(in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self.folder(version.id).rename(trash / version.id)  # so that none is ever half there

    def _linked(self, link: str) -> Version | None:
        try:
            return self.find((self.path / link).readlink().name)
        except OSError:
            return None


def surplus(newest_first: list[Version], needed: list[Version | None], keep: int) -> list[Version]:
    spare = [version for version in newest_first if version not in needed]
    return spare[max(keep - (len(newest_first) - len(spare)), 0) :]


def switch(
    settings: Settings,
    version: Version,
    *,
    instead_of: Version | None,
    staged: Path | None = None,
    change: StateChange = lambda state: state,
) -> None:
    """Make a version current. Each step leaves a working ccs, so it may be killed between any two."""
    root = InstallRoot(settings.install_root)
    with root.switch_lock():
        if root.current() != instead_of:
            raise Overtaken("another ccs changed the version meanwhile", "try again")
        state = change(root.state()).without_rejection(*version.names)
        if not instead_of and not state.units_of:  # whoever installs the service is about to write them
            state = state._replace(units_of=version.id)
        root.save(state)
        if staged:
            files.make_folder(str(root.path / "versions"))
            staged.rename(root.folder(version.id))
        elif not root.find(version.id):
            raise CcsError(f"{version.id} has been removed", SEE_THE_LIST)
        root.point("previous", _choose_previous(version, [instead_of, root.previous(), *root.all()], state))
        root.point("current", version)
    finish_switch(settings)


def _choose_previous(current: Version, candidates: list[Version | None], state: State) -> Version | None:
    """The first candidate that is other code than `current` and has not been rejected."""
    others = (version for version in candidates if version and version.digest != current.digest)
    return next((version for version in others if not state.rejection(*version.names)), None)


def finish_switch(settings: Settings) -> None:
    """Prune, and renew the launcher and the service. Each check repeats this, in case it was cut short."""
    root = InstallRoot(settings.install_root)
    with suppress(OSError, CcsError):
        root.prune(settings.keep_versions)
    with suppress(OSError, CcsError):
        with root.switch_lock():
            if not (current := root.current()):
                return
            launcher.install(launcher.script_of(str(root.folder(current.id))), launcher.path(settings))
        # A little longer than a tick gives itself.
        seconds = 2 * settings.new_timeout + settings.hub_rc_timeout + 90
        files.write_if_changed(str(root.path / "tick-limit"), b"%d\n" % seconds)
        if root.state().units_of != current.id:
            jobs.start(settings, jobs.RefreshService(), timeout=120)
            root.change_state(lambda state: state._replace(units_of=current.id))


def rejecting(reason: str, *names: str) -> StateChange:
    return lambda state: state.with_rejection(reason, *names)


def roll_back(settings: Settings) -> Change:
    root = InstallRoot(settings.install_root)
    current, previous = root.current(), root.previous()
    if not current or not previous or previous == current:
        raise CcsError("there is no previous version to go back to", SEE_THE_LIST, code="no-previous")
    _check_python(root, previous)
    switch(settings, previous, instead_of=current, change=rejecting("it was rolled back", *current.names))
    announce(settings, "updated", f"{current.id} -> {previous.id} (rolled back)")
    detail = f"Back on {previous.id}. {current.id} is not installed again by itself; a newer one is."
    return Change(current.id, previous.id, detail, root.state().pinned)


def pin(settings: Settings, wanted: str) -> Change:
    root = InstallRoot(settings.install_root)
    current, version = root.current(), version_named(root.all(), wanted)
    _check_python(root, version)
    switch(settings, version, instead_of=current, change=lambda state: state._replace(pinned=True))
    before = current.id if current else ""
    if current != version:
        announce(settings, "updated", f"{before or 'nothing'} -> {version.id} (pinned)")
    return Change(before, version.id, f"Pinned to {version.id} until `ccs update --unpin`.", pinned=True)


def unpin(settings: Settings) -> Change:
    root = InstallRoot(settings.install_root)
    was_pinned = root.state().pinned
    root.change_state(lambda state: state._replace(pinned=False))
    name = current.id if (current := root.current()) else ""
    return Change(name, name, "Unpinned; updates go on." if was_pinned else "No version was pinned.")


def version_named(versions: list[Version], wanted: str) -> Version:
    """The one version that has this id or number, or whose id or commit starts this way."""
    wanted = wanted.strip().lower()
    matches = (
        [version for version in versions if wanted == version.id]
        or [version for version in versions if wanted in (version.version, version.version.partition("+")[0])]
        or [v for v in versions if wanted and (v.id.startswith(wanted) or v.commit.startswith(wanted))]
    )
    if len(matches) != 1:
        found = "several kept versions match" if matches else "no kept version matches"
        raise UsageError(f"{found} `{wanted}`", SEE_THE_LIST)
    return matches[0]


def _check_python(root: InstallRoot, version: Version) -> None:
    """Refuse a version whose Python is gone: it could not even run the command that undoes the switch."""
    if version.python_tag != sys.implementation.cache_tag:
        from ccs.versions import build

        try:
            build.check_imports(root.folder(version.id), version)
        except CcsError as error:
            why = f"was built for another Python ({version.python_tag}) and no longer runs"
            raise CcsError(f"{version.id} {why}", SEE_THE_LIST, code="other-python") from error


def remove_all(settings: Settings) -> list[str]:
    """Remove what ccs put under the install root, and nothing else. Returns the versions' ids."""
    root = InstallRoot(settings.install_root)
    for kind in (jobs.Update, jobs.RefreshService):
        jobs.cancel(settings, kind)
    with root.update_lock(60), root.staging_folder() as trash, root.switch_lock():
        for name in (*OUR_FILES, *EDITABLE_FILES):
            for path in [root.path / name, *root.path.glob(f"{name}.tmp*")]:  # and a killed writer's
                files.remove(str(path))
        ids = [version.id for version in root.all()]
        for version_id in ids:
            root.folder(version_id).rename(trash / version_id)
        for made in [*root.own_entries("mirrors"), *root.own_entries("seen")]:
            made.rename(trash / made.name)
    shutil.rmtree(root.path / "locks", ignore_errors=True)
    for name in ("bin", "dev/bin", "dev", "versions", "mirrors", "seen", "staging", ""):
        with suppress(OSError):
            (root.path / name).rmdir()
    return ids


def announce(settings: Settings, event: EventName, detail: str, subject: str = "") -> None:
    """Tell doctor, the hub's log and the ledger. `update-failed` raises an alert for each `subject`."""
    detail = f"{subject}: {detail}" if subject else detail
    last = {"time": clock.format_utc(time.time()), "event": event, "detail": detail}
    with suppress(OSError, CcsError):
        InstallRoot(settings.install_root).change_state(lambda state: state._replace(last_update=last))
    with suppress(OSError, CcsError), closing(Context(settings).ledger) as ledger:
        events.add(ledger, "", event, detail, **({"subject": subject} if subject else {}))
    logs.append(settings.hub_log, event, detail)


def should_announce(settings: Settings, subject: str, outcome: str) -> bool:
    """Record a subject's outcome and say whether it is new, so that a lasting one is announced once."""
    root = InstallRoot(settings.install_root)
    if root.state().reported.get(subject, "") == outcome:
        return False
    with suppress(OSError, CcsError):
        root.change_state(lambda state: state._replace(reported={**state.reported, subject: outcome}))
    return True
