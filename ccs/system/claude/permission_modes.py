"""Which permission mode a claude is in, which rules it has, and so whether it will stop at a prompt."""

import json
import os
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from ccs.core import files
from ccs.core.settings import Settings
from ccs.system.claude import transcript
from ccs.system.claude.registry import Entry

ASKING = ("default", "manual", "acceptEdits", "plan")
MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def of_session(settings: Settings, entry: Entry) -> str:
    """As of its last prompt; before the first, as it was started. Empty for Claude's own default."""
    if path := transcript.find(settings.projects_dir, entry.cwd, entry.session_id):
        for record in transcript.records_backwards(path, "permission-mode", "user"):
            if isinstance(mode := record.get("permissionMode"), str):
                return mode
    return _from_flags(entry.pid) or configured(settings, entry.cwd)


def configured(settings: Settings, folder: str) -> str:
    """What Claude's settings files give a new session in this folder; empty if none says."""
    project, user = Path(folder, ".claude"), Path(os.path.dirname(settings.sessions_dir))
    for path in (project / "settings.local.json", project / "settings.json", user / "settings.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            return str(
                json.loads(files.read(str(path), files.MAX_SETTINGS) or b"")["permissions"]["defaultMode"]
            )
    return ""


def file_rules(settings: Settings, folder: str) -> list[dict[str, Any]]:
    """The `permissions` of each settings file that a session in this folder reads."""
    project, user = Path(folder, ".claude"), Path(os.path.dirname(settings.sessions_dir))
    paths = [
        user / "settings.json",
        user / "remote-settings.json",
        project / "settings.json",
        project / "settings.local.json",
    ]
    for managed in map(Path, MANAGED_FOLDERS):
        paths += [managed / "managed-settings.json", *managed.glob("managed-settings.d/*.json")]
    layers = []
    for path in paths:
        with suppress(OSError, ValueError, KeyError, TypeError):
            layers.append(dict(json.loads(files.read(str(path), files.MAX_SETTINGS) or b"")["permissions"]))
    return layers


def reads_unasked(settings: Settings, folder: str, path: str) -> bool:
    """Whether a session in this folder surely may read the file: it is inside, and no rule may cover it."""
    real = os.path.realpath(path)
    if not Path(real).is_relative_to(os.path.realpath(folder)):
        return False
    lists = (layer.get(kind) for layer in file_rules(settings, folder) for kind in ("deny", "ask"))
    rules = [str(rule) for listed in lists if isinstance(listed, list) for rule in listed]
    return not any(_may_cover(rule, one) for rule in rules for one in (real, os.path.abspath(path)))


def _may_cover(rule: str, path: str) -> bool:
    """Errs towards yes: the pattern may match at any depth, in any case, and `*` crosses folders."""
    if not (rule.startswith("Read(") and rule.endswith(")")):
        return rule in ("Read", "*")
    pattern = rule[5:-1].removeprefix("~/").removeprefix("./").replace("**/", "*").strip("/").casefold()
    return fnmatchcase(f"{path.casefold()}/", f"*/{pattern}/*")


def _from_flags(pid: int) -> str:
    try:
        words = psutil.Process(pid).cmdline()
    except psutil.Error:
        return ""
    flags = words[: words.index("--")] if "--" in words else words
    if "--dangerously-skip-permissions" in flags:
        return "bypassPermissions"
    parts = [part for word in flags for part in word.split("=", 1)]
    return dict(pairwise(parts)).get("--permission-mode", "")
