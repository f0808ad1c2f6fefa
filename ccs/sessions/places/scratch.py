"""Scratch folders: one for each `ccs new --tmp`, empty but for a marker."""

import os
import re
import time

from ccs.core import clock, files
from ccs.core.locks import Lock
from ccs.core.settings import Settings

MARKER = ".ccs.json"
_ID = re.compile("[0-9a-f]{8}")


def lock(settings: Settings) -> Lock:
    """The lock from counting or making scratch folders until a session is in one, and for removing one."""
    return Lock(settings.state_dir, "scratch", 120)


def unused_path(settings: Settings) -> str:
    path = os.path.join(os.path.realpath(settings.scratch_root), os.urandom(4).hex())
    return unused_path(settings) if os.path.lexists(path) else path


def is_scratch(settings: Settings, path: str) -> bool:
    parent, name = os.path.split(path)
    return bool(_ID.fullmatch(name)) and parent == os.path.realpath(settings.scratch_root)


def folders(settings: Settings) -> list[str]:
    root = os.path.realpath(settings.scratch_root)
    paths = (os.path.join(root, name) for name in sorted(files.names_in(root)) if _ID.fullmatch(name))
    return [path for path in paths if os.path.isdir(path) and not os.path.islink(path)]


def is_empty(path: str) -> bool:
    return set(os.listdir(path)) <= {MARKER}


def create(path: str, slug: str, session_id: str) -> None:
    files.make_folder(os.path.dirname(path))
    os.mkdir(path, 0o700)
    marker = {
        "schema": 1,
        "workspaceId": os.path.basename(path),
        "kind": "scratch",
        "issuedAt": clock.format_utc(time.time()),
        "issuedSlug": slug,
        "issuedSessionId": session_id,
    }
    try:
        files.write_state(f"{path}/{MARKER}", marker, durable=False)
    except BaseException:
        os.rmdir(path)
        raise


def remove(path: str) -> None:
    """Remove an empty one. It fails, and leaves all as it was, if anything else is in it."""
    marker = files.read(f"{path}/{MARKER}")
    files.remove(f"{path}/{MARKER}")
    try:
        os.rmdir(path)
    except OSError:
        if marker is not None:
            files.write(f"{path}/{MARKER}", marker)
        raise
