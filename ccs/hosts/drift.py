"""Every machine's own checks, and how each differs from this one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ccs.core.check import Check, fail, ok, warn
from ccs.core.settings import Settings
from ccs.hosts import setup, survey
from ccs.hosts.call import HostError
from ccs.hosts.request import HERE

Setup = dict[str, Any]

VERSIONS = ("ccs", "claude")
FILES = {
    "CLAUDE.md": "~/.claude/CLAUDE.md",
    "settings": "~/.claude/settings.json",
    "skills": "~/.claude/skills",
}
_DOCTOR_TAKES = 50  # seconds; its slowest check waits 30 for the source of updates
_NAMES_SHOWN = 8


class Report(NamedTuple):
    host: str
    checks: Sequence[Check]
    setup: Setup  # without what could not be learnt
    drift: Sequence[str] = ()  # which of VERSIONS and FILES differ from this machine's
    error: HostError | None = None


def examine(settings: Settings, here: Callable[[], list[Check]], flags: Sequence[str] = ()) -> list[Report]:
    """`flags` make `doctor` elsewhere give what `here` does."""
    answers = survey.everywhere(
        survey.others(settings),
        lambda: Report(host=HERE, checks=here(), setup=setup.describe(settings)),
        lambda host: _ask(settings, host, flags),
    )
    ours, *theirs = (
        _failed(answer) if isinstance(answer, HostError) else answer for answer in answers.values()
    )
    return [ours, *(report if report.error or ours.error else _compared(ours, report) for report in theirs)]


def compare(host: str, ours: Setup, theirs: Setup) -> dict[str, Check]:
    """A finding for each thing that both sides could state."""
    findings = {}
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
    for name in (name for name in FILES if name in theirs):
        difference = _difference(host, ours[name], theirs[name], named=name != "CLAUDE.md")
        findings[name] = (
            warn(f"drift {name}", difference, f"unless that is meant, bring {FILES[name]} into line")
            if difference
            else ok(f"drift {name}", "the same on both" if ours[name] else "none on either")
        )
    return findings


def _difference(host: str, ours: dict[str, str], theirs: dict[str, str], *, named: bool) -> str:
    unreadable = {name for side in (ours, theirs) for name in side if side[name] == setup.UNREADABLE}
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
    answer, _ = survey.ask(settings, host, "doctor", *flags, "--json", limit=limit)
    try:
        checks = [_as_check(host, found) for found in answer["checks"]]
    except (KeyError, TypeError):
        raise survey.not_understood(host) from None
    if not checks or any(check.status not in ("ok", "warn", "fail") for check in checks):
        raise survey.not_understood(host)
    try:
        described, _ = survey.ask(settings, host, setup.COMMAND, limit=limit)
    except HostError as error:
        if error.code != "too-old":
            raise
        checks.append(warn("drift", "its ccs is too old to compare claude and its files", error.remedy))
        return Report(host=host, checks=checks, setup={"ccs": str(answer.get("version") or "")})
    if not _is_setup(described):
        raise survey.not_understood(host)
    return Report(host=host, checks=checks, setup=described)


def _as_check(host: str, found: dict[str, Any]) -> Check:
    name, detail, fix = str(found["name"]), str(found["detail"]), found["fix"]
    return Check(name=name, status=found["status"], detail=detail, fix=f"on {host}: {fix}" if fix else "")


def _is_setup(value: object) -> bool:
    kinds = dict.fromkeys(VERSIONS, str) | dict.fromkeys(FILES, dict)
    return isinstance(value, dict) and all(isinstance(value.get(name), kind) for name, kind in kinds.items())
