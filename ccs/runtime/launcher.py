"""The launcher: the one fixed path through which the service, the hooks and jobs run ccs."""

import os
import sys

from ccs.core import files, this_copy
from ccs.core.files import shipped
from ccs.core.settings import Settings

SCRIPT = "install/launcher.sh"


def path(settings: Settings) -> str:
    return f"{_root(settings)}/bin/ccs"


def ensure(settings: Settings) -> str:
    """Make sure that the launcher runs ccs: the current version or, while there is none, this copy."""
    root, launcher = _root(settings), path(settings)
    if not this_copy.is_version():
        files.write_if_changed(f"{root}/copy", os.fsencode(f"{this_copy.FOLDER}\n{sys.executable}\n"))
    # Once there are versions, replacing a launcher is the last step of a switch and nobody else's job.
    usable = os.access(launcher, os.X_OK) and os.path.getsize(launcher)
    if not (usable and os.path.exists(f"{root}/current")):
        install(shipped(SCRIPT), launcher)
    return launcher


def install(script: str, launcher: str) -> None:
    with open(script, "rb") as file:
        text = file.read()
    if files.read(launcher) != text or not os.access(launcher, os.X_OK):
        files.write(launcher, text, mode=0o700)


def _root(settings: Settings) -> str:
    """An editable copy has a launcher of its own, so trying one out never redirects the real service."""
    return f"{settings.install_root}/dev" if this_copy.is_editable() else settings.install_root


def script_of(version_folder: str) -> str:
    return f"{version_folder}/ccs/_data/{SCRIPT}"
