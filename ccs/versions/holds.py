"""Holds on automatic updates, for work that should end on the version it began with.

A hold lapses unless it is placed again, so one whose owner died does not stop updates for ever.
It stops neither a person's `ccs update` nor a rescue.
"""

import time

from ccs.core import files
from ccs.core.settings import Settings
from ccs.versions import schedule

LAPSES_AFTER = 24 * 3600


def place(settings: Settings, name: str, reason: str) -> None:
    """Place or renew a hold. `name` is a file name; `reason` reads like `relay docs is running`."""
    files.write_state(
        f"{_folder(settings)}/{name}.json", {"at": time.time(), "reason": reason}, durable=False
    )


def lift(settings: Settings, name: str) -> None:
    files.remove(f"{_folder(settings)}/{name}.json")


def reason(settings: Settings) -> str:
    """Why updates are held; empty if they are not."""
    for name in sorted(files.names_in(_folder(settings))):
        hold = files.read_state(f"{_folder(settings)}/{name}")
        if not schedule.is_due(hold.get("at"), time.time(), LAPSES_AFTER):
            return str(hold.get("reason") or name)
    return ""


def _folder(settings: Settings) -> str:
    return f"{settings.state_dir}/update-holds"
