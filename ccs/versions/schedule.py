"""When automatic updates happen: a tick starts a check when one is due, unless other work blocks it."""

import sys
import time

from ccs.core import files, this_copy
from ccs.core.settings import Settings

JOB_SECONDS = 1200
REBUILD_INTERVAL = 600  # until the rebuild, compiled libraries may not load
BLOCKER_SECONDS = 24 * 3600  # so that a blocker whose owner died does not stop updates for ever


def check_if_due(settings: Settings) -> None:
    if this_copy.is_editable():
        return
    stamp = f"{settings.install_root}/checked.json"
    last, now = files.read_state(stamp), time.time()
    interval = settings.update_interval
    python = f"{sys.executable} {sys.implementation.cache_tag}"
    if needs_rebuild():
        interval = min(interval, REBUILD_INTERVAL) if last.get("python") == python else 0
    if not is_due(last.get("at"), now, interval):
        return
    from ccs.runtime import jobs

    try:
        files.write_state(stamp, {"at": now, "python": python}, durable=False)  # first: failures count
    except OSError:  # no room for this means no room for a version
        return
    jobs.start(settings, jobs.Update(), timeout=JOB_SECONDS)


def is_due(last: object, now: float, interval: float) -> bool:
    """Whether `interval` has passed. A clock that was set back delays this by two intervals at most."""
    return not isinstance(last, int | float) or not abs(now - last) < interval


def needs_rebuild() -> bool:
    """Whether the launcher had to run this version on another Python than the one it was built for."""
    return this_copy.is_version() and ("ccs_other_python" in sys._xoptions or not this_copy.fits_python())


def block_updates(settings: Settings, name: str, reason: str) -> None:
    """Place or renew a blocker, for work that should end on the version that it began with.

    It stops neither a person's `ccs update` nor a rescue. `name` is a file name, and `reason` reads like
    `relay docs is running`.
    """
    files.write_state(
        f"{_blockers_folder(settings)}/{name}.json", {"at": time.time(), "reason": reason}, durable=False
    )


def unblock_updates(settings: Settings, name: str) -> None:
    files.remove(f"{_blockers_folder(settings)}/{name}.json")


def update_blocker(settings: Settings) -> str:
    """Why automatic updates are blocked; empty if they are not."""
    for name in sorted(files.names_in(_blockers_folder(settings))):
        blocker = files.read_state(f"{_blockers_folder(settings)}/{name}")
        if not is_due(blocker.get("at"), time.time(), BLOCKER_SECONDS):
            return str(blocker.get("reason") or name)
    return ""


def _blockers_folder(settings: Settings) -> str:
    return f"{settings.state_dir}/update-holds"
