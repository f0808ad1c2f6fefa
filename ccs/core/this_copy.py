"""Which copy of ccs is running: an editable checkout, the one pipx installed, or a version.

What is named here is read by every other release too, so it must never change.
"""

import os
import sys

FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
DEFAULT_ROOT = "~/.local/share/ccs"

# In each version, for readers that cannot afford TOML: its id, its Python and that Python's tag.
LAUNCH_FILE = "ccs-launch"

# Put into sys._xoptions by a tick that has done its chores. Without it, the tick's exit code is not believed.
TICKED = "ccs_ticked"


def launch_lines(folder: str = FOLDER) -> list[str]:
    """The three lines of a version's launch file; none if the folder is not a version."""
    try:
        with open(f"{folder}/{LAUNCH_FILE}", "rb", buffering=0) as file:
            lines = os.fsdecode(file.readall()).split("\n")[:-1]
    except OSError:
        return []
    return lines[:3] if len(lines) >= 3 else []


def is_version() -> bool:
    return os.path.exists(f"{FOLDER}/{LAUNCH_FILE}")


def fits_python() -> bool:
    """Whether this copy's libraries were installed for the running Python's minor version."""
    return launch_lines()[2:] in ([], [sys.implementation.cache_tag])


def is_editable() -> bool:
    return not os.path.isdir(f"{FOLDER}/ccs/_data")


def seen_marker(root: str) -> str:
    """A file that exists once this installation has become a version. Installing again changes its name."""
    made = os.stat(f"{FOLDER}/ccs/_data")  # a folder, because uv links files from its cache
    return f"{root}/seen/{made.st_ino}-{made.st_mtime_ns}"
