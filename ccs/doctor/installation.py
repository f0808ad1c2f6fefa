"""`ccs doctor`: are ccs, its service and the programs that it needs in working order?"""

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.version import Version

from ccs.claude import program, trust
from ccs.core import files, this_copy
from ccs.core.check import Check, exit_code, fail, ok, warn
from ccs.core.errors import CcsError, TimedOut, describe
from ccs.core.settings import Settings
from ccs.core.text import tilde
from ccs.doctor import claude_code
from ccs.runtime import launcher
from ccs.service import status
from ccs.service.description import planned, recorded, unseen_settings
from ccs.sessions.context import Context
from ccs.supervise.hub import health
from ccs.system import launchd, programs
from ccs.system.tmux import TIMEOUT
from ccs.versions import releases, running
from ccs.versions.install_root import InstallRoot

OLDEST_TMUX = Version("3.2")
OLDEST_CLAUDE = Version("2.1.220")
LEAST_ROOM = 50 * 2**20
_HUB_FIXES = {
    "no-rc": "wait, since ticks restart it while it is idle; or run `ccs hub restart --resume`",
    "needs-login": "claude auth login",
    "needs-attention": "ccs hub attach",
}
# macOS guards these very names. platformdirs would follow XDG variables to other folders.
_PROTECTED = ("Documents", "Desktop", "Downloads")


def examine(context: Context) -> tuple[list[Check], int]:
    """Every finding, in the order in which to mend them, and the exit code.

    That is 1 if any check fails, and otherwise that of `ccs update --check`.
    """
    settings, update_code = context.settings, 0

    def check_updates() -> list[Check]:
        nonlocal update_code
        finding = releases.check_for_update(settings)
        update_code = finding.exit
        return [*_check_versions(settings, finding), _check_path(settings)]

    found = run_checks(
        {
            "tmux": lambda: _check_tmux(context),
            "claude": lambda: _check_claude(settings),
            "login": lambda: claude_code.check_login(settings),
            "settings": lambda: _check_settings(settings),
            "service": lambda: check_service(settings),
            "hub": lambda: _check_hub(context),
            "folders": lambda: _check_protected_folders(context),
            "claude-files": lambda: claude_code.check_files(context),
            "ledger": lambda: _check_ledger(context),
            "state": lambda: _check_writable(settings),
            "updates": check_updates,
        }
    )
    return found, exit_code(found) or update_code


def run_checks(checks: Mapping[str, Callable[[], list[Check]]]) -> list[Check]:
    """Run checks side by side, since most wait for a program. One that cannot look hides no other."""

    def attempt(name: str) -> list[Check]:
        try:
            return checks[name]()
        except (CcsError, OSError) as error:
            cause, remedy = (
                (error.cause, error.remedy) if isinstance(error, CcsError) else (describe(error), "")
            )
            return [fail(name, cause, remedy or "mend that, then run `ccs doctor` again")]

    with ThreadPoolExecutor(len(checks)) as pool:
        return [check for group in pool.map(attempt, checks) for check in group]


def _check_tmux(context: Context) -> list[Check]:
    path, fix = context.tmux.program, f"install tmux {OLDEST_TMUX} or newer, or set CCS_TMUX_BIN"
    result = programs.run(path, "-V", quick=True, timeout=TIMEOUT)
    if result.code:
        return [fail("tmux", f"{tilde(path)} does not run: {result.err.strip()}", fix)]
    said = result.out.strip().removeprefix("tmux ")
    if _is_older(said, OLDEST_TMUX):
        return [fail("tmux", f"{said} at {tilde(path)} is too old", fix)]
    context.tmux.listing()  # fails if it cannot talk to a running server
    return [ok("tmux", f"{said} at {tilde(path)}")]


def _check_claude(settings: Settings) -> list[Check]:
    path, said = tilde(program.path(settings)), program.version(settings)
    if not said:
        return [fail("claude", f"{path} does not run, or does not say its version", program.INSTALL)]
    trust.is_trusted(settings, settings.hub_home)  # fails if Claude's own file is not valid JSON
    if _is_older(said, OLDEST_CLAUDE):
        detail = f"{said} at {path} is older than any that ccs was tested with ({OLDEST_CLAUDE})"
        return [warn("claude", detail, "claude update")]
    return [ok("claude", f"{said} at {path}")]


def _is_older(said: str, oldest: Version) -> bool:
    """tmux says `3.3a`, `next-3.6` or, built from its newest source, `master`."""
    number = re.search(r"\d+(\.\d+)+", said)
    return number is not None and Version(number[0]) < oldest


def _check_settings(settings: Settings) -> list[Check]:
    path = tilde(settings.config_file)
    edit = f"edit {path}, or use `ccs config set` or `ccs config unset`"
    found = [
        fail(
            "settings",
            tilde(problem),
            "correct or unset that variable" if problem in settings.shell_problems else edit,
        )
        for problem in settings.problems
    ]
    found += [warn("settings", tilde(warning), f"edit {path}") for warning in settings.warnings]
    if lines := unseen_settings(settings, recorded(settings) or planned(settings)):
        found.append(
            warn("settings", "this shell has settings that the service does not see", "; ".join(lines))
        )
    return found or [
        ok("settings", f"{path} is valid" if os.path.exists(settings.config_file) else "no config file")
    ]


def check_service(settings: Settings) -> list[Check]:
    return status.judge(status.observe(settings))


def _check_hub(context: Context) -> list[Check]:
    if not programs.find(context.settings.tmux_bin):
        return [warn("hub", "not checked", "mend the check `tmux` first")]
    now = health.status(context)
    word, session = now.health.state, now.seen.in_tmux
    if word != "healthy":
        cause, remedy = now.health.cause, now.health.remedy
        finding = (
            warn if word in ("paused", "no-rc") or now.health.starting or now.health.by_session else fail
        )
        return [finding("hub", f"{word}: {cause}", remedy or _HUB_FIXES.get(word, "ccs hub up"))]
    if session and not session.pane.launch:
        detail = "healthy, but this ccs did not start it, so its death would wait for the next tick"
        return [warn("hub", detail, "ccs hub restart --resume")]
    return [ok("hub", f"healthy: {now.health.reason}")]


def _check_protected_folders(context: Context) -> list[Check]:
    """macOS guards some folders, and what it allows a terminal it does not allow tmux."""
    if not (launchd.is_present(context.settings) and programs.find(context.settings.tmux_bin)):
        return []
    if not context.tmux.listing()[0]:
        return []
    closed = [f"~/{name}" for name in _PROTECTED if not _can_list(context, name)]
    if not closed:
        return [ok("folders", f"sessions can read {', '.join(_PROTECTED)}")]
    fix = "keep work elsewhere, or allow tmux in System Settings > Privacy & Security > Full Disk Access"
    return [warn("folders", f"sessions cannot read {', '.join(closed)}", fix)]


def _can_list(context: Context, name: str) -> bool:
    probe = f"[ ! -d ~/{name} ] || ls ~/{name} >/dev/null 2>&1"
    try:
        return "open" in context.tmux.run(["if-shell", probe, "display-message -p open"])
    except TimedOut:  # macOS is asking at the screen
        return False


def _check_ledger(context: Context) -> list[Check]:
    settings = context.settings
    path = Path(context.ledger.path)
    if damage := path.exists() and context.ledger.damage():
        fix = f"move it away, and ccs begins a new one: mv {tilde(str(path))} {tilde(str(path))}.old"
        return [fail("ledger", f"{tilde(str(path))} is damaged: {damage}", fix)]
    names = files.names_in(settings.state_dir)
    aside = sorted(n for n in names if n.startswith(f"{path.name}.damaged-") and not n.endswith("-journal"))
    if aside:
        detail = f"a damaged ledger was set aside as {tilde(settings.state_dir)}/{aside[-1]}"
        fix = "see what `ccs restore --all` still finds, then delete that file"
        return [warn("ledger", f"{detail}, so ccs has forgotten the sessions that had stopped", fix)]
    return [ok("ledger", f"{tilde(str(path))} is sound" if path.exists() else "there is none yet")]


def _check_writable(settings: Settings) -> list[Check]:
    """Report a folder that ccs cannot write in, and nothing when all is well."""
    for folder in map(Path, (settings.state_dir, settings.hub_home)):
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        name = tilde(str(nearest))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            return [fail("state", f"ccs cannot write in {name}", "make it a folder that you own")]
        if (free := shutil.disk_usage(nearest).free) < LEAST_ROOM:
            return [fail("state", f"the disk of {name} has {free >> 20} MB free", "free some space")]
    return []


def _check_versions(settings: Settings, finding: releases.Finding) -> list[Check]:
    checks = [ok("running version", running.describe(short=False))]
    if this_copy.is_editable():
        return [*checks, ok("update source", running.EDITABLE)]
    root = InstallRoot(settings.install_root)
    checks.append(_check_installed(root))
    if finding.source:
        manner = "installed by the service" if settings.auto_update else "only reported"
        checks.append(ok("update source", f"{finding.source}; updates are {manner}"))
    name = "latest version" if finding.source else "update source"
    latest = warn(name, finding.detail, finding.fix) if finding.exit else ok(name, finding.detail)
    return [*checks, latest, _check_last_update(root, finding)]


def _check_installed(root: InstallRoot) -> Check:
    name = "installed version"
    if not (current := root.current()):
        if os.path.lexists(root.path / "current"):
            detail = f"{tilde(str(root.path))}/current does not lead to a whole version"
            return fail(name, detail, "ccs update")
        return ok(name, "none yet; the service or the first update lays one down")
    if not os.access(current.python, os.X_OK):
        detail = f"{current.id} was built for {current.python}, which is gone"
        return warn(name, detail, "wait for the next tick, which rebuilds it")
    previous = root.previous()
    notes = ["pinned" if root.state().pinned else "", f"previous: {previous.id}" if previous else ""]
    return ok(name, "; ".join(filter(None, [current.id, *notes])))


def _check_last_update(root: InstallRoot, finding: releases.Finding) -> Check:
    if not (last := root.state().last_update):
        return ok("last update", "none yet")
    detail = f"{last.get('time')} {last.get('event')}: {last.get('detail')}"
    if last.get("event") == "update-failed" and finding.state != "current":
        return warn("last update", detail, finding.fix or "ccs update")
    return ok("last update", detail)


def _check_path(settings: Settings) -> Check:
    name = "ccs on PATH"
    copy = os.fsdecode(files.read(f"{settings.install_root}/copy") or b"").splitlines()
    entry_points = [Path(python).with_name("ccs") for python in [sys.executable, *copy[1:2]] if python]
    ours = {os.path.realpath(path) for path in [*map(str, entry_points), launcher.path(settings)]}
    if copy[1:] and not os.access(copy[1], os.X_OK) and this_copy.is_version():
        detail = "the Python that pipx installed it with is gone; the service does not need it"
        return warn(name, detail, "pipx reinstall ccs")
    if not (first := shutil.which("ccs")):
        return warn(name, "there is no ccs on PATH", "pipx ensurepath")
    if os.path.realpath(first) in ours:
        return ok(name, tilde(first))
    fix = f"remove {tilde(first)}, or put pipx's folder before it on PATH"
    return warn(name, f"{tilde(first)} shadows this ccs", fix)
