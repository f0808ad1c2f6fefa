"""What Claude's settings files allow: the permission mode, the rules, and what a folder's own would run."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import psutil

from ccs.claude import transcript
from ccs.claude.registry import Entry
from ccs.core import files
from ccs.core.settings import Settings

ASKING_MODES = ("default", "manual", "acceptEdits", "plan")
MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
SHARED, LOCAL, MCP = ".claude/settings.json", ".claude/settings.local.json", ".mcp.json"
MAX_BYTES = 1 << 20
MAX_FOLDERS = 2000
# Claude keeps gaining such settings, so they are known by the words in their names.
_POWERFUL = re.compile(
    "^env$|^allow|^skip|hook|helper|command|wrapper|refresh|credential|server|plugin|marketplace"
    "|permission|sandbox|automode",
    re.IGNORECASE,
)
_RESTRICTING = re.compile(r"(permissions\.)?(ask$|deny$|denied|disable|blocked)")
CAUTIOUS_MODES = ("default", "manual", "plan")
# What claude itself writes to the local file when its user answers "don't ask again".
ANSWERS = frozenset({"permissions.allow", "permissions.additionalDirectories"})
# Not skills and commands: claude asks before it uses one that has hooks or allows tools.
AGENTS = ".claude/agents"
_FRONT_MATTER = re.compile(r"\s*---(.*?)(?:\n---|\Z)", re.DOTALL)
_IN_AGENT = re.compile(
    rf"""(?:^|[{{,])[ \t"']*(hooks|mcpServers|permissionMode)["' \t]*:"""
    rf"""(?![ \t"']*(?:{"|".join(CAUTIOUS_MODES)})["' \t]*$)""",
    re.MULTILINE,
)
NEVER_ASKS = ("auto", "bypassPermissions")


def mode_of(settings: Settings, entry: Entry) -> str:
    """The permission mode at the session's last prompt, or else its start. Empty for Claude's default."""
    if path := transcript.find(settings.projects_dir, entry.cwd, entry.session_id):
        for record in transcript.records_backwards(path, "permission-mode", "user"):
            if isinstance(mode := record.get("permissionMode"), str):
                return mode
    return _from_flags(entry.pid) or configured_mode(settings, entry.cwd)


def configured_mode(settings: Settings, folder: str) -> str:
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


def reads_unasked(settings: Settings, folder: str, path: str, more: Sequence[dict[str, Any]] = ()) -> bool:
    """Whether a session in this folder surely may read the file: it is inside, and no rule may cover it."""
    real = os.path.realpath(path)
    if not Path(real).is_relative_to(os.path.realpath(folder)):
        return False
    lists = (layer.get(kind) for layer in [*file_rules(settings, folder), *more] for kind in ("deny", "ask"))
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


def powers(folder: str) -> dict[str, list[str]]:
    """For each file that runs commands or widens permissions, the keys that do it."""
    found = {name: _in_json(f"{folder}/{name}") for name in (SHARED, LOCAL, MCP)}
    found |= {os.path.relpath(path, folder): keys for path, keys in _in_agents(f"{folder}/{AGENTS}")}
    return {name: keys for name, keys in found.items() if keys}


def _in_json(path: str) -> list[str]:
    if not os.path.exists(path):
        return []
    try:
        settings = json.loads(_text(path).strip() or "{}")
    except (OSError, ValueError, RecursionError):
        settings = None
    if not isinstance(settings, dict):
        return ["cannot be read"]
    flat: dict[str, Any] = dict(settings)
    if isinstance(flat.get("permissions"), dict):
        flat |= {f"permissions.{key}": value for key, value in flat.pop("permissions").items()}
    if flat.get("permissions.defaultMode") in CAUTIOUS_MODES:
        del flat["permissions.defaultMode"]
    return [key for key, value in flat.items() if _is_power(key, value)]


def _is_power(key: str, value: Any) -> bool:
    if _RESTRICTING.match(key):
        return value is False  # which would lift the user's own restriction
    names_a_command = isinstance(value, dict) and "command" in value
    return bool(value) and (names_a_command or bool(_POWERFUL.search(key)))


def _in_agents(top: str) -> Iterator[tuple[str, list[str]]]:
    """Claude starts an agent without asking, and with the hooks, servers and mode that it names."""
    walk = os.walk(top, followlinks=True)
    for folder, _, names in islice(walk, MAX_FOLDERS):
        for path in (f"{folder}/{name}" for name in sorted(names) if name.lower().endswith(".md")):
            try:
                header = _FRONT_MATTER.match(_text(path))
            except OSError:
                yield path, ["cannot be read"]
            else:
                yield path, _IN_AGENT.findall(header[1]) if header else []
    if next(walk, None):
        yield top, ["too large to check"]


def _text(path: str) -> str:
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_BYTES:
        raise OSError(f"{path} is not a small file")
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def may_run(call: str, mode: str, rules: list[dict[str, Any]]) -> bool:
    """Whether Claude runs this command unasked. `rules` are the `permissions` of each settings file."""

    def listed(kind: str) -> bool:
        lists = (layer[kind] for layer in rules if isinstance(layer.get(kind), list))
        return any(_covers(str(rule), call) for listed in lists for rule in listed)

    return not (listed("deny") or listed("ask")) and (listed("allow") or mode in NEVER_ASKS)


def _covers(rule: str, call: str) -> bool:
    if not (rule.startswith("Bash(") and rule.endswith(")")):
        return rule == "Bash"
    pattern = rule[5:-1].replace("[", "[[]").replace("?", "[?]")
    return fnmatchcase(call, pattern[:-2] + " *" if pattern.endswith(":*") else pattern)
