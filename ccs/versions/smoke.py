"""Trying a version before anything depends on it. The running version judges, not the new one."""

import errno
import json
import os
import signal
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ccs.core.errors import CcsError, TimedOut
from ccs.core.settings import Settings
from ccs.runtime import launcher
from ccs.system import programs
from ccs.system.programs import Result
from ccs.versions.store import Store, Version

SECONDS = 60

IMPORT_EVERYTHING = """
import importlib, pkgutil, sys
sys.path.insert(0, sys.argv[1])
import ccs
for module in pkgutil.walk_packages(ccs.__path__, "ccs."):
    importlib.import_module(module.name)
print("imported")
"""
STAND_INS = {"current": "raise RuntimeError", "previous": "def main(): print('rescued')"}


class Unfit(CcsError):
    """The version itself is at fault, so trying it again would be pointless."""


def imports(folder: Path, version: Version) -> None:
    result = _run("importing its modules", version.python, "-ISc", IMPORT_EVERYTHING, str(folder))
    if not result.out.endswith("imported\n"):
        raise _unfit("a module does not import", result)


def thorough(folder: Path, version: Version, work: Path) -> None:
    imports(folder, version)
    trial, script = _trial_root(folder, work)
    trial.folder(version.id).symlink_to(folder)
    trial.point("current", version)
    status = _run("`hub status`", script, "hub", "status", "--json")
    # A clear error, such as a missing tmux, is the machine's. The launcher deals with one that is not.
    if not _keys_of(status) & {"state", "error"} or status.code not in (0, 1, 4, *range(10, 16)):
        raise _unfit("`hub status` fails", status)
    listing = _run("`update --list`", script, "update", "--list", "--json")
    if listing.code or "versions" not in _keys_of(listing):
        raise _unfit("it could not be updated or rolled back", listing)
    _launcher_rescues(folder, version, work)


def _launcher_rescues(folder: Path, version: Version, work: Path) -> None:
    """Nothing stands behind the launcher, so a new one has to show that it survives a crashing version."""
    trial, script = _trial_root(folder, work)
    for link, code in STAND_INS.items():
        (trial.folder(link) / "ccs").mkdir(parents=True)
        (trial.folder(link) / "ccs/__init__.py").touch()
        (trial.folder(link) / "ccs/__main__.py").write_text(code)
        replace(version, id=link).write_into(trial.folder(link))
        trial.point(link, trial.find(link))
    tick = _run("its launcher", script, "hub", "up", "--quiet", "--service")
    if "rescued" not in tick.out:
        raise _unfit("its launcher does not fall back to the previous version", tick)


def _trial_root(folder: Path, work: Path) -> tuple[Store, str]:
    trial = Store(str(work / f"trial-{os.urandom(4).hex()}"))
    (trial.root / "versions").mkdir(parents=True)
    if not os.path.isfile(source := launcher.script_of(str(folder))):
        raise Unfit("it has no launcher")
    launcher.install(source, script := str(trial.root / "bin/ccs"))
    return trial, script


def _run(what: str, *argv: str) -> Result:
    try:
        return programs.run(*argv, timeout=SECONDS, env=_environment())
    except TimedOut:
        raise Unfit(f"{what} hangs") from None


def _environment() -> dict[str, str]:
    """The settings as a tick has them. A bad line would stop every command before it has shown anything."""
    given = {key: origin.text for key, origin in Settings().origins.items() if origin.source != "default"}
    others = {key: value for key, value in os.environ.items() if not key.startswith(("CCS_", "_CCS_"))}
    return others | given | {"CCS_CONFIG_FILE": os.devnull}


def _keys_of(result: Result) -> set[str]:
    with suppress(ValueError, AttributeError):
        return set(json.loads(result.out).keys())
    return set()


def _unfit(what: str, result: Result) -> CcsError:
    reason = "".join(result.err.strip().splitlines()[-1:])[-300:] or f"exit status {result.code}"
    interrupted = result.code in (-signal.SIGKILL, -signal.SIGTERM) or os.strerror(errno.ENOSPC) in result.err
    return (CcsError if interrupted else Unfit)(f"{what}: {reason}")
