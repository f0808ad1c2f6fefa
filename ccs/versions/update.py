"""Installing the release that a check has found."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from ccs.core.errors import CcsError, describe
from ccs.core.settings import Settings
from ccs.versions import activate, finding, holds, layout, news, pip, releases, smoke, source, stage, wheels
from ccs.versions.activate import Change, Overtaken
from ccs.versions.finding import Finding
from ccs.versions.releases import Release
from ccs.versions.store import State, Store

WAIT_FOR_ANOTHER = 600


def update_now(settings: Settings, progress: stage.Progress, *, force: bool) -> Change:
    """For a person, who may retry a rejected release and, with `force`, take whatever the source has."""
    store = Store(settings.install_root)
    if not store.current():
        progress("Laying down the installed version")
    layout.lay_down_running(settings)
    if store.update_lock(0).is_held():
        progress("Waiting for another update")
    with store.update_lock(WAIT_FOR_ANOTHER), store.workshop() as work:
        activate.finish(settings)
        if store.state().pinned:
            raise CcsError("the version is pinned", "run `ccs update --unpin` first", code="pinned")
        progress("Checking the source")
        found = finding.look(settings, work)
        if found.state == "available" or (force and found.release and found.release.standing != "same"):
            return apply(settings, found, work, progress)
        if found.state == "unknown":
            advice = f"to take it anyway, run `{found.fix}`" if found.release else found.fix
            message = f"{found.detail.rstrip('.')}; {advice}" if found.source else found.detail
            raise CcsError(message, code="update-source")
        return Change(found.installed, found.installed, found.detail)


def apply(
    settings: Settings, found: Finding, work: Path, progress: stage.Progress, *, automatic: bool = False
) -> Change:
    store, chosen, release = Store(settings.install_root), found.source, found.release
    assert chosen and release
    old = store.current()

    def unless_overtaken(state: State) -> None:
        """A build takes a while, and what was decided meanwhile counts."""
        if state.pinned:
            raise Overtaken("the version was pinned meanwhile; run `ccs update --unpin` first")
        if automatic and (why := holds.reason(settings) or state.rejection(release.name)):
            raise Overtaken(why)

    try:
        progress(f"Building {release}")
        wheels.unpack(releases.wheel_of(settings, chosen, release, work), staged := work / "version")
        version = stage.describe(store, staged, release.commit, str(chosen))
        wheels_in = chosen.location if chosen.kind == "folder" else ""
        new = layout.install(
            settings, staged, version, old, change=unless_overtaken, progress=progress, wheels_in=wheels_in
        )
    except Overtaken:
        raise
    except (CcsError, OSError) as error:
        raise _failed(settings, release, error) from error
    news.announce(settings, "updated", f"{found.installed} -> {new.id}")
    return Change(found.installed, new.id, f"Updated {found.installed} to {new.id}.")


def _failed(settings: Settings, release: Release, error: Exception) -> CcsError:
    """Only the release's own fault counts against it: a full disk or a dead network may pass."""
    reason = source.without_secrets(describe(error))
    rejected = isinstance(error, smoke.Unfit | pip.BuildFailed) and os.strerror(errno.ENOSPC) not in reason
    if rejected:
        with suppress(OSError, CcsError), Store(settings.install_root).editing_state() as state:
            state.reject(reason, release.name)
    if news.is_news(settings, "install", f"{release.name} {rejected}"):
        news.announce(settings, "update-failed", f"{release}: {reason}")
    return CcsError(
        f"cannot update to {release}: {reason}", "the installed version stays", code="update-failed"
    )
