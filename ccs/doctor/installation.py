"""`ccs doctor`: are ccs, its service and the programs that it needs in working order?"""

import os
import re
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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
from ccs.versions import running
from ccs.versions.install_root import InstallRoot
from ccs.versions.releases import Finding, check_for_update

OLDEST_TMUX = Version("3.2")
OLDEST_CLAUDE = Version("2.1.220")
LEAST_ROOM = 50 * 2**20
_FIXES = {
    "no-rc": "wait, since ticks restart it while it is idle; or run `ccs hub restart --resume`",
    "needs-login": "claude auth login",
    "needs-attention": "ccs hub attach",
}
_PROTECTED = ("Documents", "Desktop", "Downloads")


def attempt(name: str, look: Callable[[], list[Check]]) -> list[Check]:
    try:
        return look()
    except (CcsError, OSError) as error:
        cause, remedy = (error.cause, error.remedy) if isinstance(error, CcsError) else (describe(error), "")
        return [fail(name, cause, remedy or "mend that, then run `ccs doctor` again")]


def check_tmux(context: Context) -> list[Check]:
    path, fix = context.tmux.program, f"install tmux {OLDEST_TMUX} or newer, or set CCS_TMUX_BIN"
    result = programs.run(path, "-V", quick=True, timeout=TIMEOUT)
    if result.code:
        return [fail("tmux", f"{tilde(path)} does not run: {result.err.strip()}", fix)]
    said = result.out.strip().removeprefix("tmux ")
    if _is_older(said, OLDEST_TMUX):
        return [fail("tmux", f"{said} at {tilde(path)} is too old", fix)]
    context.tmux.listing()  # fails if it cannot talk to a running server
    return [ok("tmux", f"{said} at {tilde(path)}")]


def check_claude(context: Context) -> list[Check]:
    settings = context.settings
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


def check_settings(context: Context) -> list[Check]:
    settings = context.settings
    path = tilde(settings.config_file)
    edit = f"edit {path}, or use `ccs config set` or `ccs config unset`"
    found = [
        fail("settings", tilde(problem), "correct or unset that variable" if _of_shell(problem) else edit)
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


def _of_shell(problem: str) -> bool:
    return problem.startswith("CCS_")


def check_ledger(context: Context) -> list[Check]:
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


def check_writable(context: Context) -> list[Check]:
    """Says something only when it is wrong."""
    settings = context.settings
    for folder in map(Path, (settings.state_dir, settings.hub_home)):
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        name = tilde(str(nearest))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            return [fail("state", f"ccs cannot write in {name}", "make it a folder that you own")]
        if (free := shutil.disk_usage(nearest).free) < LEAST_ROOM:
            return [fail("state", f"the disk of {name} has {free >> 20} MB free", "free some space")]
    return []


def check_service(context: Context) -> list[Check]:
    settings = context.settings
    return status.judge(status.observe(settings))


def check_hub(context: Context) -> list[Check]:
    if not programs.find(context.settings.tmux_bin):
        return [warn("hub", "not checked", "mend the check `tmux` first")]
    now = health.status(context)
    word, session = now.health.state, now.seen.in_tmux
    if word != "healthy":
        cause, remedy = now.health.cause, now.health.remedy
        finding = (
            warn if word in ("paused", "no-rc") or now.health.starting or now.health.by_session else fail
        )
        return [finding("hub", f"{word}: {cause}", remedy or _FIXES.get(word, "ccs hub up"))]
    if session and not session.pane.launch:
        detail = "healthy, but this ccs did not start it, so its death would wait for the next tick"
        return [warn("hub", detail, "ccs hub restart --resume")]
    return [ok("hub", f"healthy: {now.health.reason}")]


def check_protected_folders(context: Context) -> list[Check]:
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


def check_updates(settings: Settings) -> tuple[list[Check], int]:
    """The checks, and the exit code of `ccs update --check`."""
    checks = [Check(name="running version", status="ok", detail=running.describe(short=False))]
    if this_copy.is_editable():
        return [
            *checks,
            Check(name="update source", status="ok", detail=running.EDITABLE),
            _path(settings),
        ], 0
    store, finding = InstallRoot(settings.install_root), check_for_update(settings)
    checks.append(_installed(store))
    if finding.source:
        manner = "installed by the service" if settings.auto_update else "only reported"
        checks.append(
            Check(name="update source", status="ok", detail=f"{finding.source}; updates are {manner}")
        )
    name, status = "latest version" if finding.source else "update source", "warn" if finding.exit else "ok"
    checks.append(Check(name=name, status=status, detail=finding.detail, fix=finding.fix))
    return [*checks, _last_update(store, finding), _path(settings)], finding.exit


def _installed(store: InstallRoot) -> Check:
    name = "installed version"
    if not (current := store.current()):
        if os.path.lexists(store.root / "current"):
            detail = f"{tilde(str(store.root))}/current does not lead to a whole version"
            return Check(name=name, status="fail", detail=detail, fix="ccs update")
        return Check(name=name, status="ok", detail="none yet; the service or the first update lays one down")
    if not os.access(current.python, os.X_OK):
        detail = f"{current.id} was built for {current.python}, which is gone"
        return Check(name=name, status="warn", detail=detail, fix="wait for the next tick, which rebuilds it")
    previous = store.previous()
    notes = ["pinned" if store.state().pinned else "", f"previous: {previous.id}" if previous else ""]
    return Check(name=name, status="ok", detail="; ".join(filter(None, [current.id, *notes])))


def _last_update(store: InstallRoot, finding: Finding) -> Check:
    if not (last := store.state().last_update):
        return Check(name="last update", status="ok", detail="none yet")
    detail = f"{last.get('time')} {last.get('event')}: {last.get('detail')}"
    if last.get("event") == "update-failed" and finding.state != "current":
        return Check(name="last update", status="warn", detail=detail, fix=finding.fix or "ccs update")
    return Check(name="last update", status="ok", detail=detail)


def _path(settings: Settings) -> Check:
    name = "ccs on PATH"
    copy = os.fsdecode(files.read(f"{settings.install_root}/copy") or b"").splitlines()
    entry_points = [Path(python).with_name("ccs") for python in [sys.executable, *copy[1:2]] if python]
    ours = {os.path.realpath(path) for path in [*map(str, entry_points), launcher.path(settings)]}
    if copy[1:] and not os.access(copy[1], os.X_OK) and this_copy.is_version():
        detail = "the Python that pipx installed it with is gone; the service does not need it"
        return Check(name=name, status="warn", detail=detail, fix="pipx reinstall ccs")
    if not (first := shutil.which("ccs")):
        return Check(name=name, status="warn", detail="there is no ccs on PATH", fix="pipx ensurepath")
    if os.path.realpath(first) in ours:
        return Check(name=name, status="ok", detail=tilde(first))
    fix = f"remove {tilde(first)}, or put pipx's folder before it on PATH"
    return Check(name=name, status="warn", detail=f"{tilde(first)} shadows this ccs", fix=fix)


CHECKS: dict[str, Callable[[Context], list[Check]]] = {
    "tmux": check_tmux,
    "claude": check_claude,
    "login": claude_code.check_login,
    "settings": check_settings,
    "service": check_service,
    "hub": check_hub,
    "folders": check_protected_folders,
    "claude-files": claude_code.check_files,
    "ledger": check_ledger,
    "state": check_writable,
}


def examine(context: Context) -> tuple[list[Check], int]:
    """Every finding, and the exit code: 1 if any fails, else that of `ccs update --check`."""
    update_code = 0

    def versions(context: Context) -> list[Check]:
        nonlocal update_code
        found, update_code = check_updates(context.settings)
        return found

    looks = {**CHECKS, "updates": versions}
    with ThreadPoolExecutor(len(looks)) as pool:  # most of them wait for another program
        groups = pool.map(lambda name: attempt(name, partial(looks[name], context)), looks)
        found = [check for group in groups for check in group]
    return found, exit_code(found) or update_code
