"""The automatic update, a job that a tick starts when a check is due. It only ever moves forward."""

from contextlib import suppress

from ccs.core import logs, this_copy
from ccs.core.errors import CcsError, describe
from ccs.core.settings import Settings
from ccs.system import programs
from ccs.versions import install_root, releases, schedule, sources, update
from ccs.versions.install_root import InstallRoot

# Later releases run this one's job with these lines, so they must keep working.
RUN = """
import sys
sys.path.insert(0, sys.argv[1])
from ccs.core.settings import Settings
from ccs.versions import automatic
automatic.run(Settings())
"""


def run(settings: Settings) -> None:
    root = InstallRoot(settings.install_root)
    lock = root.update_lock(0)
    if this_copy.is_editable() or not lock.try_acquire():  # whoever holds it is doing this job's work
        return
    try:
        if this_copy.is_version():  # mend what a killed update or a deleted version left
            update.lay_down_running(settings)
            install_root.finish_switch(settings)
        # If this release cannot be built for the new Python, a newer one may be.
        if not (schedule.needs_rebuild() and _rebuilt(settings)):
            _check_and_update(settings, root)
    except Exception as error:
        lock.discard()
        _announce_failure(settings, "job", "cannot look for updates", error)
        _run_in_previous_version(root)
        raise
    finally:
        lock.discard()


def _run_in_previous_version(root: InstallRoot) -> None:
    """A version that cannot update itself would otherwise stay for ever."""
    if (previous := root.previous()) and this_copy.launch_lines()[:1] != [previous.id]:
        folder = str(root.folder(previous.id))
        programs.run(previous.python, "-ISc", RUN, folder, timeout=schedule.JOB_SECONDS)


def _rebuilt(settings: Settings) -> bool:
    try:
        update.rebuild(settings)
    except (CcsError, OSError) as error:
        _announce_failure(settings, "rebuild", "cannot rebuild for the new Python", error)
        return False
    return True


def _check_and_update(settings: Settings, root: InstallRoot) -> None:
    with root.staging_folder() as work:
        found = releases.find_update(settings, work)
        is_new = install_root.should_announce(settings, "check", f"{found.state} {found.release or ''}")
        if found.state == "available" and settings.auto_update and not found.blocked:
            update.lay_down_running(settings)
            with suppress(CcsError):  # it has been announced
                update.install_release(settings, found, work, automatic=True)
        elif is_new and found.state == "available":
            if found.release and not root.state().rejection(found.release.name):
                logs.append(settings.hub_log, "update-available", found.detail)
        elif is_new and found.state == "unknown" and found.source:
            # No alert: a laptop is often offline. Having no source at all is for doctor to mention.
            logs.append(settings.hub_log, "update-failed", found.detail)


def _announce_failure(settings: Settings, subject: str, what: str, error: Exception) -> None:
    """Each version raises one alert for each subject."""
    if install_root.should_announce(settings, subject, this_copy.FOLDER):
        reason = sources.without_secrets(describe(error))
        install_root.announce(settings, "update-failed", reason, what)
