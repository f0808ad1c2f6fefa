"""Installing a version: a release that a check has found, or the copy of ccs that is running."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from ccs.core import files, logs, this_copy
from ccs.core.errors import CcsError, describe
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.runtime import launcher
from ccs.versions import build, install_root, releases, running, schedule, sources, wheels
from ccs.versions.install_root import Change, InstallRoot, Overtaken, State, Version
from ccs.versions.releases import Finding, Release
from ccs.versions.sources import Repository

WAIT_FOR_ANOTHER = 600


def update_now(settings: Settings, progress: build.Progress, *, force: bool) -> Change:
    """For a person, who may retry a rejected release and, with `force`, take whatever the source has."""
    store = InstallRoot(settings.install_root)
    if not store.current():
        progress("Laying down the installed version")
    lay_down_running(settings)
    if store.update_lock(0).is_held():
        progress("Waiting for another update")
    with store.update_lock(WAIT_FOR_ANOTHER), store.workshop() as work:
        install_root.finish_switch(settings)
        if store.state().pinned:
            raise CcsError("the version is pinned", "run `ccs update --unpin` first", code="pinned")
        progress("Checking the source")
        found = releases.find_update(settings, work)
        if found.state == "available" or (force and found.release and found.release.standing != "same"):
            return install_release(settings, found, work, progress)
        if found.state == "unknown":
            advice = f"to take it anyway, run `{found.fix}`" if found.release else found.fix
            message = f"{found.detail.rstrip('.')}; {advice}" if found.source else found.detail
            raise CcsError(message, code="update-source")
        return Change(found.installed, found.installed, found.detail)


def install_release(
    settings: Settings, found: Finding, work: Path, progress: build.Progress, *, automatic: bool = False
) -> Change:
    store, chosen, release = InstallRoot(settings.install_root), found.source, found.release
    assert chosen and release
    old = store.current()

    def unless_overtaken(state: State) -> None:
        """A build takes a while, and what was decided meanwhile counts."""
        if state.pinned:
            raise Overtaken("the version was pinned meanwhile; run `ccs update --unpin` first")
        if automatic and (why := schedule.update_blocker(settings) or state.rejection(release.name)):
            raise Overtaken(why)

    try:
        progress(f"Building {release}")
        wheels.unpack(releases.wheel_of(settings, chosen, release, work), staged := work / "version")
        version = build.new_record(store, staged, release.commit, str(chosen))
        wheels_in = chosen.location if chosen.kind == "folder" else ""
        new = _install(
            settings, staged, version, old, change=unless_overtaken, progress=progress, wheels_in=wheels_in
        )
    except Overtaken:
        raise
    except (CcsError, OSError) as error:
        raise _failed(settings, release, error) from error
    install_root.announce(settings, "updated", f"{found.installed} -> {new.id}")
    return Change(found.installed, new.id, f"Updated {found.installed} to {new.id}.")


def _failed(settings: Settings, release: Release, error: Exception) -> CcsError:
    """Only the release's own fault counts against it: a full disk or a dead network may pass."""
    reason = sources.without_secrets(describe(error))
    rejected = isinstance(error, build.Unfit | wheels.BuildFailed) and os.strerror(errno.ENOSPC) not in reason
    if rejected:
        with suppress(OSError, CcsError), InstallRoot(settings.install_root).editing_state() as state:
            state.reject(reason, release.name)
    if install_root.should_announce(settings, "install", f"{release.name} {rejected}"):
        install_root.announce(settings, "update-failed", f"{release}: {reason}")
    return CcsError(
        f"cannot update to {release}: {reason}", "the installed version stays", code="update-failed"
    )


def lay_down_running(settings: Settings) -> None:
    """Make the running copy the current version, unless it has had its turn. Needs no network."""
    launcher.ensure(settings)
    if this_copy.is_editable():
        return
    store = InstallRoot(settings.install_root)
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
    logs.show_warning("switching to the copy that was just installed...")
    try:
        lay_down_running(settings)
    except build.Unfit as error:
        logs.show_warning(f"keeping the current version; the one just installed fails: {error.message}")
        with suppress(OSError):
            files.write(this_copy.seen_marker(settings.install_root), b"")
    except (CcsError, OSError) as error:
        logs.show_warning(f"the service still runs the version before this one: {describe(error)}")
        return False
    return True


def replace_failed(settings: Settings, failed_id: str, reason: str) -> None:
    """The running copy, which is the previous version or else pipx's, takes the current version's place."""
    store = InstallRoot(settings.install_root)
    failed, previous = store.current(), store.previous()
    if not failed or failed.id != failed_id:
        return
    if not this_copy.is_version():  # so the previous one has failed too
        names = failed.names | (previous.names if previous else set())
        new = _install_running(settings, failed, failed.source, lambda state: state.reject(reason, *names))
    elif previous:
        new = previous
        install_root.switch(
            settings, new, instead_of=failed, change=lambda s: s.reject(reason, *failed.names)
        )
    else:
        return
    if new != failed:
        install_root.announce(settings, "update-failed", f"{failed.id}: {reason}; back on {new.id}")


def rebuild(settings: Settings) -> None:
    """Build the current version again for the Python that the launcher found."""
    store = InstallRoot(settings.install_root)
    if not (old := store.current()) or store.folder(old.id) != Path(this_copy.FOLDER):
        return
    with store.workshop() as work:
        build.copy_running(staged := work / "version")
        new = build.new_record(store, staged, old.commit, old.source)
        build.complete(staged, new, build.quietly)
        build.smoke_test(staged, new, work)
        install_root.switch(settings, new, instead_of=old, staged=staged)
    install_root.announce(settings, "updated", f"{old.id} -> {new.id} (rebuilt for {new.python})")


def _install(
    settings: Settings,
    staged: Path,
    version: Version,
    instead_of: Version | None,
    *,
    change: Callable[[State], None],
    progress: build.Progress = build.quietly,
    wheels_in: str = "",
) -> Version:
    """Complete the ccs in `staged`, try it and switch to it; or to a kept twin, if that works."""
    store = InstallRoot(settings.install_root)
    for kept in store.all():
        is_twin = replace(kept, id=version.id, time=version.time, source=version.source) == version
        if is_twin and build.digest_of(store.folder(kept.id)) == kept.digest:  # or it has been damaged
            try:
                build.smoke_test(store.folder(kept.id), kept, staged.parent)
            except CcsError:
                continue
            install_root.switch(settings, kept, instead_of=instead_of, change=change)
            return kept
    build.complete(staged, version, progress, wheels_in)
    progress("Trying it")
    if instead_of:
        build.smoke_test(staged, version, staged.parent)
    else:  # nothing to protect yet: only see that the copy is complete
        build.check_imports(staged, version)
    install_root.switch(settings, version, instead_of=instead_of, staged=staged, change=change)
    return version


def _lay_down(settings: Settings, store: InstallRoot) -> None:
    origin = None
    with suppress(CcsError):  # a checkout cannot be followed without git, but ccs can run
        origin = sources.of_running_copy(settings)

    def start_afresh(state: State) -> None:
        if not this_copy.is_version():
            state.origin, state.pinned = asdict(origin) if origin else state.origin, False

    old = store.current()
    new = _install_running(settings, old, str(origin or ""), start_afresh)
    if old and old != new:
        install_root.announce(settings, "updated", f"{old.id} -> {new.id} (installed by hand)")


def _install_running(
    settings: Settings, instead_of: Version | None, origin: str, change: Callable[[State], None]
) -> Version:
    store = InstallRoot(settings.install_root)
    with store.workshop() as work:
        build.copy_running(staged := work / "version")
        version = build.new_record(store, staged, _running_commit(settings), origin)
        return _install(settings, staged, version, instead_of, change=change)


def _running_commit(settings: Settings) -> str:
    """An installer notes no commit for a folder, but the checkout knows the one in the version."""
    commit, noted = running.commit(), running.direct_url()
    if "dir_info" in noted:
        with suppress(CcsError, OSError):
            checkout = Repository(settings.git_bin, sources.parse(noted["url"]).location)
            names = [commit] if commit else [f"refs/tags/{v}{running.version()}" for v in ("v", "")]
            return next(filter(None, map(checkout.commit_of, names)), commit)
    return commit
