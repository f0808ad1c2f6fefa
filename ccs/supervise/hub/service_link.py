"""What the hub and the service know of each other: the file that tells of its death, and the last tick.

The hub holds a file open, and the kernel closes it however the hub ends. A systemd path unit fires
on that. launchd has no such event, so there the file is a FIFO, and a small job waits for its end.
"""

import contextlib
import os
import time
from typing import NamedTuple

from ccs.core import files, logs
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.system import launchd


def held_path(settings: Settings) -> str:
    """The file that the hub holds open. Its folder is the same from ssh, cron and the service."""
    return f"{settings.state_dir}/hub.fifo" if launchd.is_present(settings) else settings.alive_file


def held_file(settings: Settings) -> str:
    """The file, ready for `exec 9<>FILE`. Opened only to write, a FIFO would wait for a reader."""
    path = held_path(settings)
    try:
        files.make_folder(settings.state_dir)
        if launchd.is_present(settings):
            os.mkfifo(path, 0o600)
        else:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        pass
    except OSError:  # a full disk must not stop a rescue
        return os.devnull
    return path


def watcher_label(label: str) -> str:
    return f"{label}.watch"


def restart_watcher(settings: Settings) -> None:
    """After a start, restart launchd's watcher: it may be waiting on a FIFO that has been replaced."""
    label = watcher_label(settings.hub_agent_label)
    if launchd.is_present(settings) and os.path.exists(launchd.plist_path(label)):
        try:
            for domain in launchd.Domain.both(settings):
                if domain.has(label):  # it is not, during the tick that an install waits for
                    domain.kickstart(label, restart=True)
        except (CcsError, OSError) as error:
            logs.fault(settings.state_dir, "watcher", error)


class Tick(NamedTuple):
    at: float
    token: str
    exit: int
    state: str  # empty when the tick failed before it could tell
    message: str
    version: str


def tick_time_limit(settings: Settings) -> float:
    """Seconds for two launches, for Remote Control, and to spare."""
    return 2 * settings.new_timeout + settings.hub_rc_timeout + 75


def tick_file(settings: Settings) -> str:
    return f"{settings.state_dir}/last-tick.json"


def last_tick(settings: Settings) -> Tick | None:
    return files.read_record(Tick, tick_file(settings))


def record_tick(settings: Settings, *, exit: int, state: str, message: str, version: str) -> None:
    tick = Tick(
        at=time.time(), token=os.urandom(8).hex(), exit=exit, state=state, message=message, version=version
    )
    with contextlib.suppress(OSError):
        files.write_state(tick_file(settings), tick._asdict(), durable=False)
