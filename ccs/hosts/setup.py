"""What shapes a session on this machine, as versions and digests. Other machines ask for it."""

import codecs
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from ccs.claude import program
from ccs.core import files
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.versions import running

COMMAND = "host-setup"  # every release asks every other by this name, for this shape
UNREADABLE = "unreadable"

_NOT_PART_OF_A_SKILL = {".git", ".DS_Store", "__pycache__", "node_modules", ".venv"}
_LARGEST_READ = 4 * 1024 * 1024  # a larger file is compared by its size


def describe(settings: Settings) -> dict[str, Any]:
    """`CLAUDE.md`, `settings` and `skills` each map the names of their parts to digests."""
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    try:
        claude = program.version(settings)
    except CcsError:
        claude = ""
    return {"ccs": running.version(), "claude": claude, **digests(folder)}


def digests(folder: Path) -> dict[str, dict[str, str]]:
    memory = folder / "CLAUDE.md"
    return {
        "CLAUDE.md": {"CLAUDE.md": _of_file(memory)} if os.path.exists(memory) else {},
        "settings": _of_settings(folder / "settings.json"),
        "skills": _of_skills(folder / "skills"),
    }


def _of_settings(path: Path) -> dict[str, str]:
    """Key by key, so that layout and order make no difference."""
    try:
        values = json.loads((files.read(str(path), files.MAX_SETTINGS) or b"").strip() or b"{}")
        return {key: _digest(json.dumps(value, sort_keys=True).encode()) for key, value in values.items()}
    except (OSError, ValueError, AttributeError):
        return {path.name: UNREADABLE}


def _of_skills(folder: Path) -> dict[str, str]:
    try:
        names = sorted(files.names_in(str(folder)))
    except OSError:
        return {folder.name: UNREADABLE}
    return {name: _of_skill(folder / name) for name in names if os.path.isfile(folder / name / "SKILL.md")}


def _of_skill(skill: Path) -> str:
    parts, seen = {}, set()
    for parent, folders, names in os.walk(skill, followlinks=True):  # dotfile managers make links
        is_new = (real := os.path.realpath(parent)) not in seen
        seen.add(real)
        folders[:] = sorted({*folders} - _NOT_PART_OF_A_SKILL) if is_new else []
        for path in (Path(parent, name) for name in {*names} - _NOT_PART_OF_A_SKILL if is_new):
            parts[str(path.relative_to(skill))] = _of_file(path)
    return _digest(json.dumps(parts, sort_keys=True).encode())


def _of_file(path: Path) -> str:
    try:
        if not path.is_file():  # reading a pipe would never end
            return UNREADABLE
        if (size := path.stat().st_size) > _LARGEST_READ:
            return _digest(b"%d bytes" % size)
        return _digest(path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").rstrip())
    except OSError:
        return UNREADABLE


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
