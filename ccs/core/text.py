"""Text that is fit to show or to name a file by, whoever wrote it."""

import os
import re

# What a terminal obeys instead of showing: C0 and C1 controls, and the overrides of text direction.
CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_KEEPING_LINES = dict.fromkeys(code for code in CONTROLS if chr(code) not in "\n\t")


def digest(text: str, length: int) -> str:
    """A short, stable name for any text, fit for a file, a lock or an id."""
    import hashlib  # slow to import, and a healthy tick needs none

    return hashlib.sha256(os.fsencode(text)).hexdigest()[:length]


def printable(text: str) -> str:
    return text.translate(_KEEPING_LINES)


def without_styles(text: str) -> str:
    """The text without the escape sequences that colour it or move the cursor."""
    return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", text)


def one_line(text: str) -> str:
    return text if text.isprintable() else " ".join(printable(text).split())


def tilde(path: str) -> str:
    home = os.path.expanduser("~")
    return "~" + path[len(home) :] if path == home or path.startswith(home + "/") else path
