"""What the launcher asks of the previous version, or of pipx's copy, when it doubts the current one.

The launchers of later releases call these functions too, so their names and arguments must never change.
"""

import os
import time
from contextlib import suppress

from ccs.core import files, logs, this_copy
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.sessions.context import Context
from ccs.store import hub as hub_store
from ccs.supervise.hub import decide, health

HUB_STATES = {"0", *map(str, range(10, 16))}


def second_opinion(root: str, failed_id: str, status: str) -> None:
    """Prints `overdue <last launch>` if this version would start the hub, `force` if it should try to.

    A claude that has just failed to become ready may be at fault itself, and only a start by this version
    can tell. Such a start goes past the brake, so each release gets one.
    """
    settings = _settings(root)
    with hub_store.lock(settings):
        state = hub_store.load(settings)
        seen = health.view_of_hub(Context(settings), state)
    decision = decide.decide(seen, state, settings, force=False, is_tick=False)
    if seen.entry:  # while this process lives, the launcher need not ask again
        with suppress(OSError):
            files.write_if_changed(f"{root}/hub-pid", b"%d\n" % seen.entry.pid)
    since_switch = time.time() - os.lstat(f"{root}/current").st_mtime
    just_launched = 0 <= seen.uptime - state.start_uptime < min(since_switch, settings.new_timeout + 15)
    if just_launched and state.boot == seen.boot and not state.pid:
        from ccs.versions import install_root

        subject = "doubted by the previous" if this_copy.is_version() else "doubted by the copy"
        failed = decision.health.state in ("stopped", "absent", "needs-attention")
        if failed and install_root.should_announce(settings, subject, failed_id):
            print("force")
    elif decision.action == "start":
        print("overdue", state.launch)


def switch_back(root: str, failed_id: str, status: str) -> None:
    """Make this copy the current version, after it has done the tick that `failed_id` could not."""
    from ccs.versions import update

    settings = _settings(root)
    reason = "it could not start the hub" if status in HUB_STATES else f"its tick failed (exit {status})"
    try:
        update.replace_failed(settings, failed_id, reason)
    except (OSError, CcsError) as error:  # the launcher falls back again at the next tick
        logs.fault(settings.state_dir, "update", error)


def _settings(root: str) -> Settings:
    settings = Settings()
    settings.install_root = root
    return settings
