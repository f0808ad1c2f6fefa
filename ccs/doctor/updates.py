"""Doctor's report on ccs itself: which version runs, where updates come from, and what the last one did."""

import os
import shutil
import sys
from pathlib import Path

from ccs.core import files, this_copy
from ccs.core.check import Check
from ccs.core.settings import Settings
from ccs.core.text import tilde
from ccs.runtime import launcher
from ccs.versions import running
from ccs.versions.finding import Finding, check
from ccs.versions.store import Store


def report(settings: Settings) -> tuple[list[Check], int]:
    """The checks, and the exit code of `ccs update --check`."""
    checks = [Check(name="running version", status="ok", detail=running.describe(short=False))]
    if this_copy.is_editable():
        return [
            *checks,
            Check(name="update source", status="ok", detail=running.EDITABLE),
            _path(settings),
        ], 0
    store, finding = Store(settings.install_root), check(settings)
    checks.append(_installed(store))
    if finding.source:
        manner = "installed by the service" if settings.auto_update else "only reported"
        checks.append(
            Check(name="update source", status="ok", detail=f"{finding.source}; updates are {manner}")
        )
    name, status = "latest version" if finding.source else "update source", "warn" if finding.exit else "ok"
    checks.append(Check(name=name, status=status, detail=finding.detail, fix=finding.fix))
    return [*checks, _last_update(store, finding), _path(settings)], finding.exit


def _installed(store: Store) -> Check:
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


def _last_update(store: Store, finding: Finding) -> Check:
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
