"""Putting exact text in claude's input box, by being its external editor.

A paste loses its tabs, and what the editor saves does not. So ccs pastes the name of a staged message
and presses Ctrl-G, and `install/editor.sh` saves the message in its place. Any other text goes on to
the person's own editor.
"""

import os
import time
from collections.abc import Sequence
from typing import Any

from ccs.core import files
from ccs.core.files import shipped
from ccs.core.settings import Settings

KEY = "C-g"
NAME = "ccs-edit"
ABANDONED_AFTER = 3600  # seconds; the sender of such a message was killed
# For the launch script, which alone knows the session's own editor. One started by a session has ours.
REMEMBER_OWN = f'case $VISUAL in ""|*/{NAME}|*CCS_EDIT*) ;; *) export CCS_VISUAL="$VISUAL" ;; esac'


def variables(settings: Settings, from_user: Sequence[dict[str, Any]]) -> dict[str, str]:
    """Install the editor, and give the `env` of claude's settings that selects it."""
    script = _script(settings)
    with open(shipped("install/editor.sh"), "rb") as file:
        files.write_if_changed(script, file.read(), mode=0o700)
    # Claude cuts the command at each space, and knows no quotes.
    ours = {"CCS_EDIT": script, "VISUAL": "/usr/bin/env -S ${CCS_EDIT}" if " " in script else script}
    users = files.read_state(f"{os.path.dirname(settings.projects_dir)}/settings.json")
    for layer in [users, *from_user]:
        if isinstance(env := layer.get("env"), dict) and env.get("VISUAL"):
            ours["CCS_VISUAL"] = str(env["VISUAL"])
    return ours


def serves(settings: Settings, pid: int) -> bool:
    """Whether that claude was started with this editor."""
    import psutil

    try:
        argv = psutil.Process(pid).cmdline()
        env = files.read_state(argv[argv.index("--settings") + 1]).get("env")
    except (psutil.Error, ValueError, IndexError):
        return False
    script = _script(settings)
    return isinstance(env, dict) and env.get("CCS_EDIT") == script and os.access(script, os.X_OK)


def stage(settings: Settings, name: str, text: str) -> str:
    """Leave the text where the editor finds it. Returns what to paste in its place."""
    folder = _folder(settings)
    for other in files.names_in(folder):
        try:
            if other != NAME and time.time() - os.path.getmtime(f"{folder}/{other}") > ABANDONED_AFTER:
                files.remove(f"{folder}/{other}")
        except FileNotFoundError:
            continue
    files.write(f"{folder}/{name}", text.encode(), durable=False)
    return f"[ccs] {name} "


def withdraw(settings: Settings, name: str) -> bool:
    """Delete a staged message. True proves that the editor never took it and never will."""
    try:
        os.unlink(f"{_folder(settings)}/{name}")
    except FileNotFoundError:
        return False
    return True


def _folder(settings: Settings) -> str:
    return f"{settings.state_dir}/editor"


def _script(settings: Settings) -> str:
    return f"{_folder(settings)}/{NAME}"
