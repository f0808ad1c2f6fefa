"""Claude's record of trusted folders, in a file that every running claude also writes."""

import contextlib
import json
import os
import time
from typing import Any

from ccs.core import clock, files
from ccs.core.errors import CcsError, TimedOut
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.system import git

ACCEPTED = "hasTrustDialogAccepted"
MAX_BYTES = 256 * files.MB
ABANDONED_AFTER = 10  # seconds; about when claude itself gives up on a lock


def trusted_through(settings: Settings, place: str) -> list[str]:
    """The trusted folders that make claude start in this real path without asking, nearest first."""
    config = _read(settings.trust_file)
    return [folder for folder in covering(place) if _accepts(config, folder)]


def is_trusted(settings: Settings, place: str) -> bool:
    return bool(trusted_through(settings, place))


def covering(place: str) -> list[str]:
    """The folders whose trust reaches this one: its parents, but none above its repository."""
    folders = [place]
    while not os.path.lexists(f"{folders[-1]}/.git") and folders[-1] != "/":
        folders.append(os.path.dirname(folders[-1]))
    checkout = git.checkout_at(folders[-1])
    return [*folders, checkout.repo] if checkout and checkout.is_linked else folders


def record(settings: Settings, place: str) -> None:
    """Give this real path an entry of its own, whatever covers it."""
    with Lock(settings.state_dir, "trust"), _ClaudeLock(settings.trust_file + ".lock"):
        config = _read(settings.trust_file)
        if _accepts(config, place):
            return
        projects = config.setdefault("projects", {})
        known = projects.get(place)
        projects[place] = {**(known if isinstance(known, dict) else {}), ACCEPTED: True}
        text = json.dumps(config, indent=2, ensure_ascii=False)
        files.rewrite(settings.trust_file, text.encode(errors="backslashreplace"))


def _read(path: str) -> dict[str, Any]:
    data = files.read(path, MAX_BYTES)
    try:
        config = {} if data is None else json.loads(data)
        if not isinstance(config, dict) or not isinstance(config.get("projects", {}), dict):
            raise ValueError("it is not an object with an object of projects")
    except ValueError as error:
        raise CcsError(
            f"{path} is not valid JSON ({error}), so ccs left it alone",
            "repair it, or run `claude` once to have it restored",
        ) from error
    return config


def _accepts(config: dict[str, Any], folder: str) -> bool:
    project = config.get("projects", {}).get(folder)
    return isinstance(project, dict) and project.get(ACCEPTED) is True


class _ClaudeLock:
    """The lock that claude takes around its own writes: a folder beside the file."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __enter__(self) -> None:
        files.make_folder(os.path.dirname(self.path))
        if not clock.wait_for(self._take, 2 * ABANDONED_AFTER):
            raise TimedOut(f"cannot record trust: {self.path} stays locked", "try again")
        self._taken_at = time.monotonic()

    def __exit__(self, *exception: object) -> None:
        if time.monotonic() - self._taken_at > ABANDONED_AFTER:
            return  # after so long a stall the folder may be another's, and if not, it counts as abandoned
        with contextlib.suppress(FileNotFoundError):
            os.rmdir(self.path)

    def _take(self) -> bool:
        try:
            os.mkdir(self.path)
        except FileExistsError:
            try:
                if abs(time.time() - os.stat(self.path).st_mtime) > ABANDONED_AFTER:
                    os.rmdir(self.path)
            except FileNotFoundError:
                pass
            return False
        return True
