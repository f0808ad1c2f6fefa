"""Building a version aside, and trying it before anything depends on it. Nothing in use is touched."""

import csv
import errno
import hashlib
import json
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import Distribution, PathDistribution, distributions
from itertools import count
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ccs.core import this_copy
from ccs.core.errors import CcsError, TimedOut
from ccs.core.settings import Settings
from ccs.runtime import launcher
from ccs.system import programs
from ccs.system.programs import Result
from ccs.versions import running, wheels
from ccs.versions.install_root import InstallRoot, Version

Progress = Callable[[str], None]
TRIAL_SECONDS = 60
IMPORT_EVERYTHING = """
import importlib, pkgutil, sys
sys.path.insert(0, sys.argv[1])
import ccs
for module in pkgutil.walk_packages(ccs.__path__, "ccs."):
    importlib.import_module(module.name)
print("imported")
"""
STAND_INS = {"current": "raise RuntimeError", "previous": "def main(): print('rescued')"}


def quietly(step: str) -> None:
    """Report no progress, for work that nobody watches."""


def copy_running(folder: Path) -> None:
    with _first_error_only():
        for name in ("ccs", f"ccs-{running.version()}.dist-info"):
            shutil.copytree(Path(this_copy.FOLDER, name), folder / name)


def new_record(root: InstallRoot, folder: Path, commit: str, source: str) -> Version:
    """The record for the ccs in `folder`, with an id that nothing in `versions/` has."""
    version = _distribution(folder).version
    commit = commit or running.commit_in(version)
    digest = digest_of(folder)
    has_edits = "." in version.partition("+")[2]  # a build of a changed working tree ends in `.dirty`
    marks = [commit[:12], digest[:12] if has_edits or not commit else ""]
    base = "-".join(filter(None, [version.partition("+")[0], *marks]))
    ids = (base if number == 1 else f"{base}.{number}" for number in count(1))
    return Version(
        id=next(name for name in ids if not os.path.lexists(root.folder(name))),
        version=version,
        commit=commit,
        source=source.encode(errors="replace").decode(),
        time=datetime.now(UTC),
        digest=digest,
        python=wheels.PYTHON,
        python_tag=sys.implementation.cache_tag,
    )


def complete(folder: Path, version: Version, progress: Progress = quietly, wheels_in: str = "") -> None:
    """Add the libraries, the bytecode and the record."""
    requirements = _required_by(_distribution(folder))
    at_hand = _find_libraries(requirements, sys.path) if this_copy.fits_python() else None
    # What pipx installed is taken as it is: laying it down must not need the network.
    if at_hand is not None and (not this_copy.is_version() or all(map(_is_whole, at_hand))):
        progress("Reusing the libraries")
        with _first_error_only():
            _share_libraries(at_hand, folder)
    else:
        progress("Installing the libraries")
        wheels.install_libraries(map(str, requirements), folder, folder.parent, wheels_in)
    progress("Compiling")
    # Its exit status says nothing: a library may ship files for other Pythons. The smoke test judges.
    compiled = programs.run(version.python, "-ISm", "compileall", "-q", str(folder), timeout=300)
    if os.strerror(errno.ENOSPC) in compiled.out:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    version.write_into(folder)


def _distribution(folder: Path) -> PathDistribution:
    return PathDistribution(next(folder.glob("ccs-*.dist-info")))


def digest_of(folder: Path) -> str:
    digest, package = hashlib.sha256(), folder / "ccs"
    for path in sorted(package.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(os.fsencode(path.relative_to(package)) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


@contextmanager
def _first_error_only() -> Iterator[None]:
    """`copytree` goes on after an error, and would report a full disk once for each file."""
    try:
        yield
    except shutil.Error as errors:
        raise CcsError(f"cannot copy its files: {errors.args[0][0][2]}") from None


def _required_by(distribution: Distribution, extras: Iterable[str] = ()) -> list[Requirement]:
    return [
        requirement
        for requirement in map(Requirement, distribution.requires or ())
        if not requirement.marker or any(requirement.marker.evaluate({"extra": e}) for e in ("", *extras))
    ]


def _find_libraries(requirements: list[Requirement], folders: list[str]) -> list[Distribution] | None:
    """The libraries in `folders` that meet the requirements, with all they need; None if any is missing."""
    found: dict[str, Distribution] = {}
    pending, done = [*requirements], set()
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        library = found.get(name) or next(iter(distributions(name=name, path=folders)), None)
        if not library or not requirement.specifier.contains(library.version, prereleases=True):
            return None
        found[name] = library
        if (asked := (name, *sorted(requirement.extras))) not in done:
            done.add(asked)
            pending += _required_by(library, requirement.extras)
    return [*found.values()]


def _is_whole(library: Distribution) -> bool:
    """Whether a library's files have their recorded sizes, or damage would pass to every later version."""
    base = str(library.locate_file(""))
    try:
        return all(os.path.getsize(f"{base}/{name}") == int(size) for name, size in _files(library) if size)
    except (OSError, ValueError):
        return False


def _share_libraries(libraries: Iterable[Distribution], folder: Path) -> None:
    """Copy libraries, with hard links where possible: installers never write into a file."""
    places = {
        Path(str(library.locate_file(name)))
        for library in libraries
        for name in {name.partition("/")[0] for name, _ in _files(library)}
    }
    for place in places:
        if place.is_dir():
            shutil.copytree(place, folder / place.name, copy_function=_link, dirs_exist_ok=True)
        elif place.exists():
            _link(str(place), str(folder / place.name))


def _files(library: Distribution) -> list[tuple[str, str]]:
    rows = csv.reader((library.read_text("RECORD") or "").splitlines())
    return [(row[0], row[-1]) for row in rows if row and not row[0].startswith(("..", "/", "__pycache__"))]


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except FileExistsError:
        pass
    except OSError:  # another file system, or one without links
        shutil.copy2(source, target)


class Unfit(CcsError):
    """The version itself is at fault, so trying it again would be pointless."""


def check_imports(folder: Path, version: Version) -> None:
    result = _run_trial("importing its modules", version.python, "-ISc", IMPORT_EVERYTHING, str(folder))
    if not result.out.endswith("imported\n"):
        raise _unfit("a module does not import", result)


def smoke_test(folder: Path, version: Version, work: Path) -> None:
    """Raise `Unfit` unless a version runs and could be left again. The running version judges."""
    check_imports(folder, version)
    trial, script = _trial_root(folder, work)
    trial.folder(version.id).symlink_to(folder)
    trial.point("current", version)
    status = _run_trial("`hub status`", script, "hub", "status", "--json")
    # A clear error, such as a missing tmux, is the machine's. The launcher deals with one that is not.
    if not _keys_of(status) & {"state", "error"} or status.code not in (0, 1, 4, *range(10, 16)):
        raise _unfit("`hub status` fails", status)
    listing = _run_trial("`update --list`", script, "update", "--list", "--json")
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
        version._replace(id=link).write_into(trial.folder(link))
        trial.point(link, trial.find(link))
    tick = _run_trial("its launcher", script, "hub", "up", "--quiet", "--service")
    if "rescued" not in tick.out:
        raise _unfit("its launcher does not fall back to the previous version", tick)


def _trial_root(folder: Path, work: Path) -> tuple[InstallRoot, str]:
    trial = InstallRoot(str(work / f"trial-{os.urandom(4).hex()}"))
    (trial.path / "versions").mkdir(parents=True)
    if not os.path.isfile(source := launcher.script_of(str(folder))):
        raise Unfit("it has no launcher")
    launcher.install(source, script := str(trial.path / "bin/ccs"))
    return trial, script


def _run_trial(what: str, *argv: str) -> Result:
    try:
        return programs.run(*argv, timeout=TRIAL_SECONDS, env=_trial_environment())
    except TimedOut:
        raise Unfit(f"{what} hangs") from None


def _trial_environment() -> dict[str, str]:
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
