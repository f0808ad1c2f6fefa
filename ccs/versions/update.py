"""Installing a version: a release that a check has found, or the copy of ccs that is running."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from ccs.core import files, logs, this_copy
from ccs.core.errors import CcsError, describe
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.runtime import launcher
from ccs.versions import build, install_root, releases, running, schedule, sources, wheels
from ccs.versions.install_root import Change, InstallRoot, Overtaken, State, StateChange, Version, rejecting
from ccs.versions.releases import Finding, Release
from ccs.versions.sources import Repository

LOCK_TIMEOUT = 600  # seconds to wait for another update


def update_now(settings: Settings, progress: build.Progress, *, force: bool) -> Change:
    """Run `ccs update`, which retries a rejected release and, with `force`, takes whatever is offered."""
    root = InstallRoot(settings.install_root)
    if not root.current():
        progress("Laying down the installed version")
    lay_down_running(settings)
    if root.update_lock(0).is_held():
        progress("Waiting for another update")
    with root.update_lock(LOCK_TIMEOUT), root.staging_folder() as work:
        install_root.finish_switch(settings)
        if root.state().pinned:
            raise CcsError("the version is pinned", "run `ccs update --unpin` first", code="pinned")
        progress("Checking the source")
        found = releases.find_update(settings, work)
        if found.state == "available" or (force and found.release and found.release.standing != "same"):
            return install_release(settings, found, work, progress)
        if found.state == "unknown":
            advice = f"to take it anyway, run `{found.fix}`" if found.release else found.fix
            raise CcsError(found.detail.rstrip("."), advice if found.source else "", code="update-source")
        return Change(found.installed, found.installed, found.detail)


def install_release(
    settings: Settings,
    found: Finding,
    work: Path,
    progress: build.Progress = build.quietly,
    *,
    automatic: bool = False,
) -> Change:
    root, chosen, release = InstallRoot(settings.install_root), found.source, found.release
    assert chosen and release
    old = root.current()

    def unless_overtaken(state: State) -> State:
        """A build takes a while, and what was decided meanwhile counts."""
        if state.pinned:
            raise Overtaken("the version was pinned meanwhile", "run `ccs update --unpin` first")
        if automatic and (why := schedule.update_blocker(settings) or state.rejection(release.name)):
            raise Overtaken(why)
        return state

    try:
        progress(f"Building {release}")
        wheels.unpack(releases.wheel_of(settings, chosen, release, work), staged := work / "version")
        version = build.new_record(root, staged, release.commit, str(chosen))
        wheels_in = chosen.location if chosen.kind == "folder" else ""
        new = _install(
            settings, staged, version, old, change=unless_overtaken, progress=progress, wheels_in=wheels_in
        )
    except Overtaken:
        raise
    except (CcsError, OSError) as error:
        raise _record_failure(settings, release, error) from error
    install_root.announce(settings, "updated", f"{found.installed} -> {new.id}")
    return Change(found.installed, new.id, f"Updated {found.installed} to {new.id}.")


def _record_failure(settings: Settings, release: Release, error: Exception) -> CcsError:
    """Only the release's own fault counts against it: a full disk or a dead network may pass."""
    reason = sources.without_secrets(describe(error))
    rejected = isinstance(error, build.Unfit | wheels.BuildFailed) and os.strerror(errno.ENOSPC) not in reason
    if rejected:
        with suppress(OSError, CcsError):
            InstallRoot(settings.install_root).change_state(rejecting(reason, release.name))
    if install_root.should_announce(settings, "install", f"{release.name} {rejected}"):
        install_root.announce(settings, "update-failed", reason, str(release))
    return CcsError(
        f"cannot update to {release}: {reason}", "the installed version stays", code="update-failed"
    )


def lay_down_running(settings: Settings) -> None:
    """Make the running copy the current version, once for each installation. It needs no network."""
    launcher.ensure(settings)
    if this_copy.is_editable():
        return
    root = InstallRoot(settings.install_root)
    marker = Path(this_copy.seen_marker(settings.install_root))
    with Lock(settings.install_root, "lay-down", 300):
        if root.current() and (this_copy.is_version() or marker.exists()):
            return
        try:
            _lay_down(settings, root)
        except OSError as error:
            raise CcsError(f"cannot copy ccs to {root.path}: {describe(error)}") from error
        if not this_copy.is_version():
            files.write(str(marker), b"")


def take_over() -> bool:
    """Switch to the copy that pipx has just installed. False if that copy must run the command itself."""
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
    """Replace a failed version with the running copy, which is the previous version or pipx's."""
    root = InstallRoot(settings.install_root)
    failed, previous = root.current(), root.previous()
    if not failed or failed.id != failed_id:
        return
    if not this_copy.is_version():  # so the previous one has failed too
        names = failed.names | (previous.names if previous else set())
        new = _install_running(settings, failed, failed.source, rejecting(reason, *names))
    elif previous:
        new = previous
        install_root.switch(settings, new, instead_of=failed, change=rejecting(reason, *failed.names))
    else:
        return
    if new != failed:
        install_root.announce(settings, "update-failed", f"{reason}; back on {new.id}", failed.id)


def rebuild(settings: Settings) -> None:
    """Build the current version again for the Python that the launcher found."""
    root = InstallRoot(settings.install_root)
    if not (old := root.current()) or root.folder(old.id) != Path(this_copy.FOLDER):
        return
    with root.staging_folder() as work:
        build.copy_running(staged := work / "version")
        new = build.new_record(root, staged, old.commit, old.source)
        build.complete(staged, new)
        build.smoke_test(staged, new, work)
        install_root.switch(settings, new, instead_of=old, staged=staged)
    install_root.announce(settings, "updated", f"{old.id} -> {new.id} (rebuilt for {new.python})")


def _install(
    settings: Settings,
    staged: Path,
    version: Version,
    instead_of: Version | None,
    *,
    change: StateChange,
    progress: build.Progress = build.quietly,
    wheels_in: str = "",
) -> Version:
    """Complete the ccs in `staged`, try it and switch to it. An identical kept version is reused."""
    root = InstallRoot(settings.install_root)
    for kept in root.all():
        is_twin = kept._replace(id=version.id, time=version.time, source=version.source) == version
        if is_twin and build.digest_of(root.folder(kept.id)) == kept.digest:  # or it has been damaged
            try:
                build.smoke_test(root.folder(kept.id), kept, staged.parent)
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


def _lay_down(settings: Settings, root: InstallRoot) -> None:
    origin = None
    with suppress(CcsError):  # a checkout cannot be followed without git, but ccs can run
        origin = sources.of_running_copy(settings)

    def start_afresh(state: State) -> State:
        if this_copy.is_version():
            return state
        return state._replace(origin=origin._asdict() if origin else state.origin, pinned=False)

    old = root.current()
    new = _install_running(settings, old, str(origin or ""), start_afresh)
    if old and old != new:
        install_root.announce(settings, "updated", f"{old.id} -> {new.id} (installed by hand)")


def _install_running(
    settings: Settings, instead_of: Version | None, origin: str, change: StateChange
) -> Version:
    root = InstallRoot(settings.install_root)
    with root.staging_folder() as work:
        build.copy_running(staged := work / "version")
        version = build.new_record(root, staged, _running_commit(settings), origin)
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
