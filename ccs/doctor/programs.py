"""The two programs that ccs can do nothing without."""

import re

from packaging.version import Version

from ccs.claude import program, trust
from ccs.core.check import Check, fail, ok, warn
from ccs.core.text import tilde
from ccs.sessions.context import Context
from ccs.system import programs
from ccs.system.tmux import TIMEOUT

OLDEST_TMUX = Version("3.2")
OLDEST_CLAUDE = Version("2.1.220")


def tmux(context: Context) -> list[Check]:
    path, fix = context.tmux.program, f"install tmux {OLDEST_TMUX} or newer, or set CCS_TMUX_BIN"
    result = programs.run(path, "-V", quick=True, timeout=TIMEOUT)
    if result.code:
        return [fail("tmux", f"{tilde(path)} does not run: {result.err.strip()}", fix)]
    said = result.out.strip().removeprefix("tmux ")
    if _is_older(said, OLDEST_TMUX):
        return [fail("tmux", f"{said} at {tilde(path)} is too old", fix)]
    context.tmux.listing()  # fails if it cannot talk to a running server
    return [ok("tmux", f"{said} at {tilde(path)}")]


def claude(context: Context) -> list[Check]:
    settings = context.settings
    path, said = tilde(program.path(settings)), program.version(settings)
    if not said:
        return [fail("claude", f"{path} does not run, or does not say its version", program.INSTALL)]
    trust.is_trusted(settings, settings.hub_home)  # fails if Claude's own file is not valid JSON
    if _is_older(said, OLDEST_CLAUDE):
        detail = f"{said} at {path} is older than any that ccs was tested with ({OLDEST_CLAUDE})"
        return [warn("claude", detail, "claude update")]
    return [ok("claude", f"{said} at {path}")]


def _is_older(said: str, oldest: Version) -> bool:
    """tmux says `3.3a`, `next-3.6` or, built from its newest source, `master`."""
    number = re.search(r"\d+(\.\d+)+", said)
    return number is not None and Version(number[0]) < oldest
