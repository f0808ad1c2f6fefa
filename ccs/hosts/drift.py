"""`doctor --all-hosts`: every machine's own checks, and how its setup differs from this one's."""

import codecs
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict, TypeGuard

from ccs.claude import program
from ccs.core import files
from ccs.core.check import Check, fail, ok, warn
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.hosts import remote
from ccs.hosts.remote import HostError
from ccs.hosts.request import HERE
from ccs.versions import running

Digests = dict[str, str]  # of each part of a file or folder, by the part's name
# What shapes a session on one machine. Of a ccs that is too old to say, only its version is known.
Setup = TypedDict(
    "Setup",
    {"ccs": str, "claude": str, "CLAUDE.md": Digests, "settings": Digests, "skills": Digests},
    total=False,
)

SETUP_COMMAND = "host-setup"  # every release asks every other by this name, for a `Setup`
UNREADABLE = "unreadable"  # in place of a digest
VERSIONS: tuple[Literal["ccs", "claude"], ...] = ("ccs", "claude")
FILES: dict[Literal["CLAUDE.md", "settings", "skills"], str] = {
    "CLAUDE.md": "~/.claude/CLAUDE.md",
    "settings": "~/.claude/settings.json",
    "skills": "~/.claude/skills",
}
_NOT_PART_OF_A_SKILL = {".git", ".DS_Store", "__pycache__", "node_modules", ".venv"}
_LARGEST_READ = 4 * 1024 * 1024  # a larger file is compared by its size
_DOCTOR_TAKES = 50  # seconds; its slowest check waits 30 for the source of updates
_NAMES_SHOWN = 8


def local_setup(settings: Settings) -> Setup:
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    try:
        claude = program.version(settings)
    except CcsError:
        claude = ""
    return {"ccs": running.version(), "claude": claude, **digests(folder)}


def digests(folder: Path) -> Setup:
    """The part of a setup that is in Claude's folder."""
    memory = folder / "CLAUDE.md"
    return {
        "CLAUDE.md": {"CLAUDE.md": _file_digest(memory)} if os.path.exists(memory) else {},
        "settings": _settings_digests(folder / "settings.json"),
        "skills": _skill_digests(folder / "skills"),
    }


def _settings_digests(path: Path) -> Digests:
    """A digest for each top-level key, so that layout and order make no difference."""
    try:
        values = json.loads((files.read(str(path), files.MAX_SETTINGS) or b"").strip() or b"{}")
        return {key: _digest(json.dumps(value, sort_keys=True).encode()) for key, value in values.items()}
    except (OSError, ValueError, AttributeError):
        return {path.name: UNREADABLE}


def _skill_digests(folder: Path) -> Digests:
    try:
        names = sorted(files.names_in(str(folder)))
    except OSError:
        return {folder.name: UNREADABLE}
    return {
        name: _folder_digest(folder / name) for name in names if os.path.isfile(folder / name / "SKILL.md")
    }


def _folder_digest(skill: Path) -> str:
    parts, seen = {}, set()
    for parent, folders, names in os.walk(skill, followlinks=True):  # dotfile managers make links
        is_new = (real := os.path.realpath(parent)) not in seen
        seen.add(real)
        folders[:] = sorted({*folders} - _NOT_PART_OF_A_SKILL) if is_new else []
        for path in (Path(parent, name) for name in {*names} - _NOT_PART_OF_A_SKILL if is_new):
            parts[str(path.relative_to(skill))] = _file_digest(path)
    return _digest(json.dumps(parts, sort_keys=True).encode())


def _file_digest(path: Path) -> str:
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


class Report(NamedTuple):
    host: str
    checks: Sequence[Check]
    setup: Setup  # without what could not be learnt
    drift: Sequence[str] = ()  # which of VERSIONS and FILES differ from this machine's
    error: HostError | None = None


def examine(settings: Settings, here: Callable[[], list[Check]], flags: Sequence[str] = ()) -> list[Report]:
    """A report for each machine, this one first. `flags` make `doctor` there run the checks of `here`."""
    answers = remote.everywhere(
        remote.others(settings),
        lambda: Report(host=HERE, checks=here(), setup=local_setup(settings)),
        lambda host: _ask(settings, host, flags),
    )
    ours, *theirs = (
        _failed(answer) if isinstance(answer, HostError) else answer for answer in answers.values()
    )
    return [ours, *(report if report.error or ours.error else _compared(ours, report) for report in theirs)]


def compare(host: str, ours: Setup, theirs: Setup) -> dict[str, Check]:
    """A finding for each thing that both sides could state."""
    findings: dict[str, Check] = {}
    for name in (name for name in VERSIONS if name in theirs):
        mine, other = ours[name] or "none", theirs[name] or "none"
        update = (
            "`claude update` on both" if name == "claude" else f"`ccs update`, `ccs --host {host} update`"
        )
        findings[name] = (
            ok(f"drift {name}", f"{mine} on both")
            if mine == other
            else warn(f"drift {name}", f"{other} on {host}, {mine} here", f"run {update}")
        )
    for file in (file for file in FILES if file in theirs):
        difference = _difference(host, ours[file], theirs[file], named=file != "CLAUDE.md")
        findings[file] = (
            warn(f"drift {file}", difference, f"unless that is meant, bring {FILES[file]} into line")
            if difference
            else ok(f"drift {file}", "the same on both" if ours[file] else "none on either")
        )
    return findings


def _difference(host: str, ours: Digests, theirs: Digests, *, named: bool) -> str:
    unreadable = {name for side in (ours, theirs) for name in side if side[name] == UNREADABLE}
    groups = {
        "different": {name for name in ours.keys() & theirs if ours[name] != theirs[name]} - unreadable,
        "only here": ours.keys() - theirs.keys() - unreadable,
        f"only on {host}": theirs.keys() - ours.keys() - unreadable,
        "cannot be read on both": unreadable,
    }
    return "; ".join(f"{how}: {_listed(names)}" if named else how for how, names in groups.items() if names)


def _listed(names: set[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(name[:80] for name in sorted(names)[:_NAMES_SHOWN]) + more


def _compared(ours: Report, theirs: Report) -> Report:
    findings = compare(theirs.host, ours.setup, theirs.setup)
    drift = [name for name, finding in findings.items() if finding.status != "ok"]
    return theirs._replace(checks=[*theirs.checks, *findings.values()], drift=drift)


def _failed(error: HostError) -> Report:
    return Report(host=error.host, checks=[fail("host", error.reason, error.remedy)], setup={}, error=error)


def _ask(settings: Settings, host: str, flags: Sequence[str]) -> Report:
    limit = settings.host_timeout + _DOCTOR_TAKES
    answer, _ = remote.ask(settings, host, "doctor", *flags, "--json", limit=limit)
    checks = _checks_in(host, answer)
    try:
        described, _ = remote.ask(settings, host, SETUP_COMMAND, limit=limit)
    except HostError as error:
        if error.code != "too-old":
            raise
        checks.append(warn("drift", "its ccs is too old to compare claude and its files", error.remedy))
        return Report(host=host, checks=checks, setup={"ccs": str(answer.get("version") or "")})
    if not _is_setup(described):
        raise remote.not_understood(host)
    return Report(host=host, checks=checks, setup=described)


def _checks_in(host: str, answer: Any) -> list[Check]:
    """The checks in what `doctor --json` printed there."""
    try:
        checks = [
            Check(
                name=str(found["name"]),
                status=found["status"],
                detail=str(found["detail"]),
                fix=f"on {host}: {found['fix']}" if found["fix"] else "",
            )
            for found in answer["checks"]
        ]
    except (KeyError, TypeError):
        raise remote.not_understood(host) from None
    if not checks or any(check.status not in ("ok", "warn", "fail") for check in checks):
        raise remote.not_understood(host)
    return checks


def _is_setup(value: object) -> TypeGuard[Setup]:
    return (
        isinstance(value, dict)
        and all(isinstance(value.get(name), str) for name in VERSIONS)
        and all(isinstance(value.get(name), dict) for name in FILES)
    )
