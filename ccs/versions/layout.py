"""The life of the install root: laying down the running copy as a version, rebuilding it, removing all."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from ccs.core import files, output, this_copy
from ccs.core.errors import CcsError, describe
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.runtime import jobs, launcher
from ccs.versions import activate, news, running, smoke, source, stage
from ccs.versions.git_source import Repository
from ccs.versions.store import State, Store, Version

OUR_FILES = ("bin/ccs", "current", "previous", "copy", "state.json", "checked.json", "tick-limit", "hub-pid")
EDITABLE_FILES = ("dev/bin/ccs", "dev/copy")


def lay_down_running(settings: Settings) -> None:
    """Make the running copy the current version, unless it has had its turn. Needs no network."""
    launcher.ensure(settings)
    if this_copy.is_editable():
        return
    store = Store(settings.install_root)
    marker = Path(this_copy.seen_marker(settings.install_root))
    with Lock(settings.install_root, "lay-down", 300):
        if store.current() and (this_copy.is_version() or marker.exists()):
            return
        try:
            _lay_down(settings, store)
        except OSError as error:
            raise CcsError(f"cannot copy ccs to {store.root}: {describe(error)}") from error
        if not this_copy.is_version():
            files.write(str(marker), b"")


def take_over() -> bool:
    """pipx has installed ccs again, and that wins. False if this copy has to run the command itself."""
    settings = Settings()
    output.hint("ccs: switching to the copy that was just installed...")
    try:
        lay_down_running(settings)
    except smoke.Unfit as error:
        output.hint(f"ccs: keeping the current version; the one just installed fails: {error.message}")
        with suppress(OSError):
            files.write(this_copy.seen_marker(settings.install_root), b"")
    except (CcsError, OSError) as error:
        output.hint(f"ccs: the service still runs the version before this one: {describe(error)}")
        return False
    return True


def replace_failed(settings: Settings, failed_id: str, reason: str) -> None:
    """The running copy, which is the previous version or else pipx's, takes the current version's place."""
    store = Store(settings.install_root)
    failed, previous = store.current(), store.previous()
    if not failed or failed.id != failed_id:
        return
    if not this_copy.is_version():  # so the previous one has failed too
        names = failed.names | (previous.names if previous else set())
        new = _install_running(settings, failed, failed.source, lambda state: state.reject(reason, *names))
    elif previous:
        new = previous
        activate.switch(settings, new, instead_of=failed, change=lambda s: s.reject(reason, *failed.names))
    else:
        return
    if new != failed:
        news.announce(settings, "update-failed", f"{failed.id}: {reason}; back on {new.id}")


def rebuild(settings: Settings) -> None:
    """Build the current version again for the Python that the launcher found."""
    store = Store(settings.install_root)
    if not (old := store.current()) or store.folder(old.id) != Path(this_copy.FOLDER):
        return
    with store.workshop() as work:
        stage.copy_running(staged := work / "version")
        new = stage.describe(store, staged, old.commit, old.source)
        stage.complete(staged, new, stage.quietly)
        smoke.thorough(staged, new, work)
        activate.switch(settings, new, instead_of=old, staged=staged)
    news.announce(settings, "updated", f"{old.id} -> {new.id} (rebuilt for {new.python})")


def install(
    settings: Settings,
    staged: Path,
    version: Version,
    instead_of: Version | None,
    *,
    change: Callable[[State], None],
    progress: stage.Progress = stage.quietly,
    wheels_in: str = "",
) -> Version:
    """Complete the ccs in `staged`, try it and switch to it; or to a kept twin, if that works."""
    store = Store(settings.install_root)
    for kept in store.all():
        is_twin = replace(kept, id=version.id, time=version.time, source=version.source) == version
        if is_twin and stage.digest_of(store.folder(kept.id)) == kept.digest:  # or it has been damaged
            try:
                smoke.thorough(store.folder(kept.id), kept, staged.parent)
            except CcsError:
                continue
            activate.switch(settings, kept, instead_of=instead_of, change=change)
            return kept
    stage.complete(staged, version, progress, wheels_in)
    progress("Trying it")
    if instead_of:
        smoke.thorough(staged, version, staged.parent)
    else:  # nothing to protect yet: only see that the copy is complete
        smoke.imports(staged, version)
    activate.switch(settings, version, instead_of=instead_of, staged=staged, change=change)
    return version


def remove_all(settings: Settings) -> list[str]:
    """Remove what ccs put under the install root, and nothing else. Returns the versions' ids."""
    store = Store(settings.install_root)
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


def _lay_down(settings: Settings, store: Store) -> None:
    origin = None
    with suppress(CcsError):  # a checkout cannot be followed without git, but ccs can run
        origin = source.of_running_copy(settings)

    def start_afresh(state: State) -> None:
        if not this_copy.is_version():
            state.origin, state.pinned = asdict(origin) if origin else state.origin, False

    old = store.current()
    new = _install_running(settings, old, str(origin or ""), start_afresh)
    if old and old != new:
        news.announce(settings, "updated", f"{old.id} -> {new.id} (installed by hand)")


def _install_running(
    settings: Settings, instead_of: Version | None, origin: str, change: Callable[[State], None]
) -> Version:
    store = Store(settings.install_root)
    with store.workshop() as work:
        stage.copy_running(staged := work / "version")
        version = stage.describe(store, staged, _running_commit(settings), origin)
        return install(settings, staged, version, instead_of, change=change)


def _running_commit(settings: Settings) -> str:
    """An installer notes no commit for a folder, but the checkout knows the one in the version."""
    commit, noted = running.commit(), running.direct_url()
    if "dir_info" in noted:
        with suppress(CcsError, OSError):
            checkout = Repository(settings.git_bin, source.parse(noted["url"]).location)
            names = [commit] if commit else [f"refs/tags/{v}{running.version()}" for v in ("v", "")]
            return next(filter(None, map(checkout.commit_of, names)), commit)
    return commit
