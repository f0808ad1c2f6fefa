"""ccs's own files: the config file, the ledger, and room to write them."""

import os
import shutil
from pathlib import Path

from ccs.core import files
from ccs.core.check import Check, fail, ok, warn
from ccs.core.text import tilde
from ccs.service.description import planned, recorded, unseen_settings
from ccs.sessions.context import Context

LEAST_ROOM = 50 * 2**20


def config(context: Context) -> list[Check]:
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


def ledger(context: Context) -> list[Check]:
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


def writable(context: Context) -> list[Check]:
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
