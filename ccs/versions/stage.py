"""Building a version aside: ccs's files, its libraries, bytecode and a record. Nothing in use is touched."""

import errno
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import PathDistribution
from itertools import count
from pathlib import Path

from ccs.core import this_copy
from ccs.core.errors import CcsError
from ccs.system import programs
from ccs.versions import libraries, pip, running
from ccs.versions.store import Store, Version

Progress = Callable[[str], None]


def quietly(step: str) -> None:
    """The progress of work that nobody watches."""


def copy_running(folder: Path) -> None:
    with _first_error_only():
        for name in ("ccs", f"ccs-{running.version()}.dist-info"):
            shutil.copytree(Path(this_copy.FOLDER, name), folder / name)


def describe(store: Store, folder: Path, commit: str, source: str) -> Version:
    """The record for the ccs in `folder`, with an id that nothing in `versions/` has."""
    version = _distribution(folder).version
    commit = commit or running.commit_in(version)
    digest = digest_of(folder)
    has_edits = "." in version.partition("+")[2]  # a build of a changed working tree ends in `.dirty`
    marks = [commit[:12], digest[:12] if has_edits or not commit else ""]
    base = "-".join(filter(None, [version.partition("+")[0], *marks]))
    ids = (base if number == 1 else f"{base}.{number}" for number in count(1))
    return Version(
        id=next(name for name in ids if not os.path.lexists(store.folder(name))),
        version=version,
        commit=commit,
        source=source.encode(errors="replace").decode(),
        time=datetime.now(UTC),
        digest=digest,
        python=pip.PYTHON,
        python_tag=sys.implementation.cache_tag,
    )


def complete(folder: Path, version: Version, progress: Progress, wheels_in: str = "") -> None:
    """Add the libraries, the bytecode and the record."""
    requirements = libraries.required_by(_distribution(folder))
    at_hand = libraries.satisfying(requirements, sys.path) if this_copy.fits_python() else None
    # What pipx installed is taken as it is: laying it down must not need the network.
    if at_hand is not None and (not this_copy.is_version() or all(map(libraries.is_whole, at_hand))):
        progress("Reusing the libraries")
        with _first_error_only():
            libraries.share(at_hand, folder)
    else:
        progress("Installing the libraries")
        pip.install(map(str, requirements), folder, folder.parent, wheels_in)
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
