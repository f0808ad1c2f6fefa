"""pip. ccs depends on it, so every version has one, whatever installed ccs and whichever Python runs it."""

import os
import sys
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from ccs.core.errors import CcsError
from ccs.system import programs
from ccs.system.programs import Result

PYTHON: str = sys._base_executable  # type: ignore[attr-defined]  # outlives any virtual environment
INSTALL_SECONDS = 400
DOWNLOAD_SECONDS = 60

# Settings that are about where the user's own packages go. All other configuration applies.
_OVERRIDES = {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_USER": "0", "PIP_NO_INPUT": "1", "PIP_QUIET": "0"}


class BuildFailed(CcsError):
    """The project itself does not build. Tools that could not be fetched are an ordinary error."""


def build_wheel(project: Path, work: Path) -> Path:
    result = _pip(work, "wheel", "--no-deps", "--wheel-dir", str(work / "dist"), str(project))
    if result.code:
        said = result.err.lower()
        if "build dependencies" in said or "backend dependencies" in said or result.code < 0:
            raise CcsError(f"cannot get the tools that build it: {_reason(result)}")
        raise BuildFailed(f"it does not build: {_reason(result)}")
    return next((work / "dist").glob("*.whl"))


def install(requirements: Iterable[str], target: Path, work: Path, also_in: str = "") -> None:
    links = ["--find-links", Path(also_in).as_uri()] if also_in else []
    result = _pip(work, "install", "--no-compile", "--target", str(target), *links, "--", *requirements)
    if result.code:
        raise CcsError(f"cannot install its libraries: {_reason(result)}")


def download_newest(name: str, pages: Sequence[str], work: Path) -> Path:
    """The newest wheel that these pages link to. No index is asked, and none of the wheel's code runs."""
    options = ["--no-index", "--no-deps", "--only-binary", ":all:", "--retries", "1", "--timeout", "15"]
    links = " ".join(page.replace(" ", "%20") for page in pages)  # not arguments: they may hold a password
    destination = ["--dest", str(work / "dist")]
    result = _pip(
        work, "download", *options, *destination, name, timeout=DOWNLOAD_SECONDS, PIP_FIND_LINKS=links
    )
    if result.code:
        raise CcsError(f"it did not answer, or has no wheel of {name}: {_reason(result)}")
    return next((work / "dist").glob("*.whl"))


def _pip(work: Path, *arguments: str, timeout: float = INSTALL_SECONDS, **variables: str) -> Result:
    spec = find_spec("pip")
    if not spec or not spec.origin:
        raise CcsError("this copy of ccs has lost its pip", "run `pipx reinstall ccs`")
    env = {**os.environ, **_OVERRIDES, **variables, "TMPDIR": str(work)}
    # -B: this pip belongs to a finished version. -S: the Python's own packages have no say.
    pip = ["-ISB", os.path.dirname(spec.origin), "--disable-pip-version-check", "--no-color"]
    return programs.run(PYTHON, *pip, *arguments, timeout=timeout, env=env)


def _reason(result: Result) -> str:
    lines = [line.strip() for line in result.err.splitlines() if line.strip()]
    errors = [line for line in lines if "ERROR" in line or "Error" in line]
    return " ".join((errors or lines)[-2:])[-600:] or f"pip ended with status {result.code}"
