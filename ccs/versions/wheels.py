"""Wheels of ccs: telling ours from a stranger's by metadata alone, and finding the newest in a folder."""

import os
import platform
import re
import stat
import zipfile
import zlib
from contextlib import suppress
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from ccs.core.errors import CcsError

MARK = "ccs-claude-code-sessions"  # one of the keywords in pyproject.toml


class ForeignWheel(CcsError):
    """Not a whole wheel of this project for this Python."""


def checked_version(wheel: Path) -> str:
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
    """Of ours, the newest release; a pre-release only if there is nothing else."""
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
