"""Making a version current: after an update, a rollback or a pin."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ccs.core import files
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.runtime import jobs, launcher
from ccs.versions import news
from ccs.versions.store import State, Store, Version

LIST_THEM = "see `ccs update --list`"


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
    store = Store(settings.install_root)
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
        store.point("previous", standby(version, [instead_of, store.previous(), *store.all()], state))
        store.point("current", version)
    finish(settings)


def standby(current: Version, candidates: list[Version | None], state: State) -> Version | None:
    """The first candidate that is other code than `current` and has not been rejected."""
    others = (version for version in candidates if version and version.digest != current.digest)
    return next((version for version in others if not state.rejection(*version.names)), None)


def finish(settings: Settings) -> None:
    """What follows a switch. Every check does it again, and so makes up for a kill or a full disk."""
    store = Store(settings.install_root)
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
    store = Store(settings.install_root)
    current, previous = store.current(), store.previous()
    if not current or not previous or previous == current:
        raise CcsError("there is no previous version to go back to", LIST_THEM, code="no-previous")
    _check_python(store, previous)
    reason = "it was rolled back"
    switch(settings, previous, instead_of=current, change=lambda state: state.reject(reason, *current.names))
    news.announce(settings, "updated", f"{current.id} -> {previous.id} (rolled back)")
    detail = f"Back on {previous.id}. {current.id} is not installed again by itself; a newer one is."
    return Change(current.id, previous.id, detail, store.state().pinned)


def pin(settings: Settings, wanted: str) -> Change:
    store = Store(settings.install_root)
    current, version = store.current(), named(store.all(), wanted)
    _check_python(store, version)
    switch(settings, version, instead_of=current, change=lambda state: setattr(state, "pinned", True))
    before = current.id if current else ""
    if current != version:
        news.announce(settings, "updated", f"{before or 'nothing'} -> {version.id} (pinned)")
    return Change(before, version.id, f"Pinned to {version.id} until `ccs update --unpin`.", pinned=True)


def named(versions: list[Version], wanted: str) -> Version:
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
    store = Store(settings.install_root)
    with store.editing_state() as state:
        was_pinned, state.pinned = state.pinned, False
    name = current.id if (current := store.current()) else ""
    return Change(name, name, "Unpinned; updates go on." if was_pinned else "No version was pinned.")


def _check_python(store: Store, version: Version) -> None:
    """With libraries for a Python that is gone, it could not even run the command that undoes this."""
    if version.python_tag != sys.implementation.cache_tag:
        from ccs.versions import smoke

        try:
            smoke.imports(store.folder(version.id), version)
        except CcsError as error:
            why = f"was built for another Python ({version.python_tag}) and no longer runs"
            raise CcsError(f"{version.id} {why}", LIST_THEM, code="other-python") from error
