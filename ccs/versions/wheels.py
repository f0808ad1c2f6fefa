"""Wheels: telling ours from a stranger's, and building, fetching and installing them with pip."""

import os
import platform
import re
import stat
import sys
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.metadata import PathDistribution
from importlib.util import find_spec
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from ccs.core.errors import CcsError
from ccs.system import programs
from ccs.system.programs import Result

MARK = "ccs-claude-code-sessions"  # one of the keywords in pyproject.toml
PYTHON: str = sys._base_executable  # type: ignore[attr-defined]  # outlives any virtual environment
INSTALL_SECONDS = 400
DOWNLOAD_SECONDS = 60
# Settings that are about where the user's own packages go. All other configuration applies.
_OVERRIDES = {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_USER": "0", "PIP_NO_INPUT": "1", "PIP_QUIET": "0"}


class ForeignWheel(CcsError):
    """The file is not a whole wheel of this project for this Python."""


def checked_version(wheel: Path) -> str:
    """The version of a wheel of ccs, from its metadata alone. Any other file raises `ForeignWheel`."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            (info,) = (item for item in zipfile.Path(archive).iterdir() if item.name.endswith(".dist-info"))
            metadata = PathDistribution(info).metadata.json
        pythons = SpecifierSet(str(metadata.get("requires_python", "")))
    except (zipfile.BadZipFile, zlib.error, ValueError, TypeError) as error:
        raise ForeignWheel(f"{wheel.name} is not a whole wheel") from error
    if metadata.get("name") != "ccs" or MARK not in re.split(
        r"[,\s]", " ".join(metadata.get("keywords", []))
    ):
        raise ForeignWheel(f"{wheel.name} is another project that is also called ccs")
    if not pythons.contains(platform.python_version(), prereleases=True):
        raise ForeignWheel(f"{wheel.name} needs Python {pythons}")
    return str(metadata["version"])


def newest_in(folder: Path) -> Path:
    """The newest release of ccs in a folder; a pre-release only if there is nothing else."""
    if os.stat(folder).st_mode & stat.S_IWOTH:
        raise CcsError("anyone on this machine can put a wheel there", "use a folder of your own")
    ranked = []
    for wheel in [*folder.glob("*.whl"), *folder.glob("ccs/*.whl")]:
        with suppress(InvalidWheelFilename):
            name, version, build, _ = parse_wheel_filename(wheel.name)
            if name == "ccs":
                ranked.append((not version.is_prerelease, version, build, wheel))
    refusals = []
    for *_, wheel in sorted(ranked, reverse=True):
        try:
            checked_version(wheel)
        except ForeignWheel as refusal:
            refusals.append(refusal)
        else:
            return wheel
    raise refusals[0] if refusals else CcsError("it holds no wheel of ccs")


def unpack(wheel: Path, folder: Path) -> None:
    checked_version(wheel)
    try:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ForeignWheel(f"{wheel.name} is damaged: {error}") from error


class BuildFailed(CcsError):
    """The project itself does not build. Tools that could not be fetched are an ordinary error."""


def build_wheel(project: Path, work: Path) -> Path:
    result = _pip(work, "wheel", "--no-deps", "--wheel-dir", str(work / "dist"), str(project))
    if result.code:
        said = result.err.lower()
        if "build dependencies" in said or "backend dependencies" in said or result.code < 0:
            raise CcsError(f"cannot get the tools that build it: {_pip_error(result)}")
        raise BuildFailed(f"it does not build: {_pip_error(result)}")
    return next((work / "dist").glob("*.whl"))


def install_libraries(requirements: Iterable[str], target: Path, work: Path, also_in: str = "") -> None:
    links = ["--find-links", Path(also_in).as_uri()] if also_in else []
    result = _pip(work, "install", "--no-compile", "--target", str(target), *links, "--", *requirements)
    if result.code:
        raise CcsError(f"cannot install its libraries: {_pip_error(result)}")


def download_newest(pages: Sequence[str], work: Path) -> Path:
    """The newest wheel that these pages link to. No index is asked, and none of the wheel's code runs."""
    options = ["--no-index", "--no-deps", "--only-binary", ":all:", "--retries", "1", "--timeout", "15"]
    links = " ".join(page.replace(" ", "%20") for page in pages)  # not arguments: they may hold a password
    destination = ["--dest", str(work / "dist")]
    result = _pip(
        work, "download", *options, *destination, "ccs", timeout=DOWNLOAD_SECONDS, PIP_FIND_LINKS=links
    )
    if result.code:
        raise CcsError(f"it did not answer, or has no wheel of ccs: {_pip_error(result)}")
    return next((work / "dist").glob("*.whl"))


def _pip(work: Path, *arguments: str, timeout: float = INSTALL_SECONDS, **variables: str) -> Result:
    """Run ccs's own pip: it is a dependency, so every version has one, whatever installed ccs."""
    spec = find_spec("pip")
    if not spec or not spec.origin:
        raise CcsError("this copy of ccs has lost its pip", "run `pipx reinstall ccs`")
    env = {**os.environ, **_OVERRIDES, **variables, "TMPDIR": str(work)}
    # -B: this pip belongs to a finished version. -S: the Python's own packages have no say.
    pip = ["-ISB", os.path.dirname(spec.origin), "--disable-pip-version-check", "--no-color"]
    return programs.run(PYTHON, *pip, *arguments, timeout=timeout, env=env)


def _pip_error(result: Result) -> str:
    lines = [line.strip() for line in result.err.splitlines() if line.strip()]
    errors = [line for line in lines if "ERROR" in line or "Error" in line]
    return " ".join((errors or lines)[-2:])[-600:] or f"pip ended with status {result.code}"
