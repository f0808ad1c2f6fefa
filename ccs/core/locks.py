"""Locks between ccs processes. The kernel releases them, so SIGKILL never leaves one behind."""

import fcntl
import os
from typing import Self

from ccs.core import clock, files
from ccs.core.errors import TimedOut


class Lock:
    """`with Lock(state_dir, name):` waits up to `timeout` seconds for its turn.

    A name with a dot is one of many, and its file goes with it. Others stay, so a rescue needs no free space.
    """

    def __init__(self, state_dir: str, name: str, timeout: float = 60) -> None:
        self.name = name
        self.path = f"{state_dir}/locks/{name}"
        self.timeout = timeout
        self._descriptor: int | None = None

    def try_acquire(self) -> bool:
        files.make_folder(os.path.dirname(self.path))
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A lock that `discard` removed while we were opening it guards nothing.
            if os.fstat(descriptor).st_nlink:
                self._descriptor = descriptor
                return True
        except BlockingIOError:
            pass
        os.close(descriptor)
        return False

    def release(self) -> None:
        if self._descriptor is not None:
            # Not just close: a forked child may hold a copy of the descriptor.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
            self._descriptor = None

    def discard(self) -> None:
        """Release the lock, and remove the file of a one-off name."""
        if self._descriptor is not None and "." in self.name:
            files.remove(self.path)
        self.release()

    def is_held(self) -> bool:
        free = self.try_acquire()
        self.discard()
        return not free

    def __enter__(self) -> Self:
        if not clock.wait_for(self.try_acquire, self.timeout):
            raise TimedOut(f"another ccs has held the {self.name} lock for {self.timeout:g} s", "try again")
        return self

    def __exit__(self, *exception: object) -> None:
        self.discard()
