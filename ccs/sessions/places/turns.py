"""Launches take turns, because claudes that start together undo edits to `~/.claude.json`.

A starting claude takes that file's lock some twenty times. After as few as three misses in a row
it writes without it, over whatever the lock's holder is writing. Even two at once sometimes get there.
"""

from __future__ import annotations

import os
import time
from contextlib import contextmanager, suppress

from ccs.core import clock, files
from ccs.core.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ccs.core.settings import Settings

QUIET = 5  # seconds without a launch or a write, after which the one ahead is stuck on something else


@contextmanager
def turn(settings: Settings, *, urgent: bool = False) -> Iterator[None]:
    """Hold it from recording the trust until claude is ready. It delays a launch, and never refuses one.

    Only the head of the queue may pass a launch that is stuck, so those behind it still start one by one.
    """
    queue, lock = Lock(settings.state_dir, "launch-queue"), Lock(settings.state_dir, "launch")

    def is_stuck(patience: float) -> bool:
        age = _age(lock.path)
        return age > patience and (
            _age(settings.trust_file) > patience or age > settings.new_timeout + patience
        )

    def take_turn() -> bool:
        if not (taken := lock.try_acquire()) and is_stuck(QUIET):
            files.remove(lock.path)  # its holder is left with a lock on nothing
        return taken

    try:
        with suppress(OSError):  # a full disk must not stop a rescue
            if not urgent:
                clock.wait_for(lambda: queue.try_acquire() or is_stuck(2 * QUIET), float("inf"), every=0.02)
            clock.wait_for(take_turn, float("inf"), every=0.005)
            os.utime(lock.path)
        queue.release()
        yield
    finally:
        queue.release()
        lock.release()


def _age(path: str) -> float:
    try:
        return abs(time.time() - os.stat(path).st_mtime)
    except FileNotFoundError:
        return float("inf")
