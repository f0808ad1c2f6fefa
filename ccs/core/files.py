"""Files that are private to their owner and are never seen half written."""

import contextlib
import errno
import json
import os
import stat
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO, NamedTuple, TypeVar

Record = TypeVar("Record", bound=NamedTuple)

MB = 1 << 20
MAX_SETTINGS = 16 * MB  # for one of Claude's settings files
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def make_folder(path: str) -> str:
    os.makedirs(path, 0o700, exist_ok=True)
    return path


def read(path: str, limit: int | None = None) -> bytes | None:
    """The file's content, or None if there is no such file. Give a `limit` for one that is not ccs's own.

    A pipe or a device may never end, so it is an OSError, as is a file over the limit. /dev/null is empty.
    """
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.stat(os.devnull)):
            return b""
        _require_regular(path, status)
        with open(path, "rb") as file:
            data = file.read() if limit is None else _at_most(file, limit + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if limit is not None and len(data) > limit:
        raise OSError(errno.EFBIG, f"larger than {limit // MB} MB", path)
    return data


def _at_most(file: BinaryIO, size: int) -> bytes:
    """Read up to `size` bytes in pieces, because one read would reserve the whole size."""
    pieces = []
    while size > 0 and (piece := file.read(min(size, MB))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def _require_regular(path: str, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "not a regular file", path)


def write(path: str, data: bytes, *, mode: int = 0o600, durable: bool = True) -> None:
    """Replace the file in one step. `durable` also makes it survive a power cut."""
    make_folder(os.path.dirname(path))
    sibling = f"{path}.tmp.{os.urandom(4).hex()}"
    try:
        with open(os.open(sibling, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.replace(sibling, path)
    except BaseException as error:
        remove(sibling)
        if isinstance(error, OSError):
            error.filename = path
        raise


def write_if_changed(path: str, data: bytes, *, mode: int = 0o600) -> bool:
    changed = read(path) != data
    if changed:
        write(path, data, mode=mode)
    return changed


def rewrite(path: str, data: bytes) -> None:
    """Replace a file that belongs to the user, keeping its mode and any symlink to it."""
    target = os.path.realpath(path)
    if os.path.exists(target):
        _require_regular(path, os.stat(target))  # or root would replace /dev/null
    write(target, data, mode=os.stat(target).st_mode & 0o7777 if os.path.exists(target) else 0o600)


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def names_in(folder: str) -> list[str]:
    """A folder's entries; none if it has not been made yet."""
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def read_state(path: str) -> dict[str, Any]:
    """One of ccs's own small JSON files. Missing or damaged reads as empty, so it cannot stop a rescue."""
    try:
        state = json.loads(read(path) or b"{}")
    except (OSError, ValueError):
        return {}
    return state if isinstance(state, dict) else {}


def write_state(path: str, state: dict[str, Any], *, durable: bool = True) -> None:
    write(path, json.dumps(state).encode() + b"\n", durable=durable)


def record_from(kind: type[Record], stored: Mapping[str, Any]) -> Record:
    """A record from its stored fields, without those that only another version of ccs knows."""
    make: Callable[..., Record] = kind
    return make(**{name: value for name, value in stored.items() if name in kind._fields})


def read_record(kind: type[Record], path: str) -> Record | None:
    """Read a record from a JSON file. None if the file is missing, damaged or incomplete."""
    stored = read_state(path)
    return record_from(kind, stored) if stored.keys() >= {*kind._fields} - {*kind._field_defaults} else None


def shipped(name: str) -> str:
    """A wheel has them inside the package; a checkout, and so an editable install, beside it."""
    packed = os.path.join(_PACKAGE, "_data")
    return os.path.join(packed if os.path.isdir(packed) else os.path.dirname(_PACKAGE), name)
