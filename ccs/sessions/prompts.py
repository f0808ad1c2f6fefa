"""A session's first prompt, with its limits, and the files that a prompt attaches."""

import os
import re
import stat
import sys
import unicodedata

from ccs.core.errors import CcsError, UsageError, describe
from ccs.system.claude import prompt_text

MAX_BYTES = 100 * 1024
MAX_ATTACHED_TEXT = 256 * 1024  # Claude leaves out a larger file, and says nothing
_TOO_LONG = "is over 100 KB; start the session without it, then use `ccs send`"


def checked(prompt: str) -> str:
    if len(prompt.encode(errors="replace")) > MAX_BYTES:
        raise UsageError(f"the prompt {_TOO_LONG}")
    return prompt if prompt.strip() else ""


def read(path: str) -> str:
    """The text of a file, or for `-` of standard input, with plain line ends and no BOM."""
    name = "the prompt on standard input" if path == "-" else f"the prompt file {path}"
    if path == "-" and sys.stdin is None:
        raise _refusal("standard input is closed; name a file instead")
    try:
        source = sys.stdin.fileno() if path == "-" else path
        with open(source, encoding="utf-8-sig", closefd=path != "-") as file:
            text = file.read(2 * MAX_BYTES)
    except OSError as error:
        raise _refusal(f"cannot read {name}: {error.strerror or describe(error)}") from error
    except UnicodeDecodeError as error:
        raise _refusal(f"{name} is not UTF-8 text; save it as UTF-8") from error
    if len(text) == 2 * MAX_BYTES or len(text.strip().encode()) > MAX_BYTES:
        raise _refusal(f"{name} {_TOO_LONG}")
    if "\0" in text:
        raise _refusal(f"{name} is not UTF-8 text (it holds a NUL byte); save it as UTF-8")
    if not text.strip():
        raise _refusal(f"{name} is empty; write the prompt in it, or leave it out")
    return text.strip()


def attachment(given: str) -> str:
    """The absolute path of a file for --attach-file. Refuses one that Claude would silently leave out."""
    path = os.path.join(os.path.realpath(os.path.dirname(given)), os.path.basename(given))
    try:
        problem = _unattachable_content(path) or _unattachable_name(path)
    except OSError as error:
        problem = f"{error.strerror or describe(error)}; check the path"
    if problem:
        raise CcsError(f"cannot attach {given}: {problem}", "attach-file")
    return path


def _unattachable_content(path: str) -> str:
    if not stat.S_ISREG(os.stat(path).st_mode):
        return "it is not a regular file; name a file"
    with open(path, "rb") as file:
        data = file.read(MAX_ATTACHED_TEXT + 1)
    if not data:
        return "it is empty; leave it out"
    if re.search(rf"(?:{prompt_text.IMAGE_ENDING}|\.pdf)$", path, re.I):
        return ""
    if b"\0" in data:
        return "it is not text, an image or a PDF; name its path in the message instead"
    if len(data) > MAX_ATTACHED_TEXT:
        return "Claude attaches no text over 256 KB; name its path in the message instead"
    return ""


def _unattachable_name(path: str) -> str:
    remedy = "copy the file to a plainer path"
    for char in path:
        if char in '"#' or not (char.isprintable() or unicodedata.category(char) == "Zs"):
            return f"Claude cannot take a path with {char!r} in it; {remedy}"
    is_misread = (
        path != path.rstrip()
        or path.endswith(" (agent)")
        or prompt_text.attaching_only(path) != path
        or not prompt_text.survives_paste(f'{path}"')
        or not os.path.exists(unicodedata.normalize("NFC", path))
    )
    return f"Claude would read {path!r} as another path; {remedy}" if is_misread else ""


def _refusal(message: str) -> CcsError:
    return CcsError(message, "prompt-file")
