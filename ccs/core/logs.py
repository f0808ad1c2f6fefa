"""Warnings on stderr, and JSON-lines logs of bounded size. Writing to a log never fails its caller."""

import json
import os
import sys
import time

from ccs.core import clock, files
from ccs.core.errors import CcsError, describe
from ccs.core.text import printable

MAX_BYTES = 512 * 1024  # then the log moves to `<name>.1`, replacing the one before
MAX_DETAIL = 4000


def show_warning(text: str) -> None:
    print(printable(f"ccs: {text}"), file=sys.stderr, flush=True)


def append(path: str, event: str, detail: str, **more: str) -> None:
    line = {"ts": clock.format_utc(time.time()), "event": event, "detail": detail[-MAX_DETAIL:], **more}
    try:
        files.make_folder(os.path.dirname(path))
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as log:
            log.write(
                json.dumps(line, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
                + b"\n"
            )
            if log.tell() > MAX_BYTES:
                os.replace(path, path + ".1")
    except OSError:
        pass


def record(state_dir: str, where: str, detail: str) -> None:
    """Add a line to ccs's own log."""
    append(f"{state_dir}/ccs.log", where, detail)


def fault(state_dir: str, where: str, error: BaseException) -> None:
    """Record an error that nobody is there to see: in a hook, a job or a tick's chore."""
    if isinstance(error, CcsError | OSError):
        detail = describe(error)
    else:
        import traceback

        detail = "".join(traceback.format_exception(error))
    record(state_dir, where, detail)
