"""The list of checks, in the order in which to mend them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ccs.core.check import Check, exit_code
from ccs.doctor import claude_files, hub, login, night, own_files, programs, updates
from ccs.doctor.check import attempt
from ccs.sessions.context import Context

CHECKS: dict[str, Callable[[Context], list[Check]]] = {
    "tmux": programs.tmux,
    "claude": programs.claude,
    "login": login.as_the_service_sees_it,
    "settings": own_files.config,
    "service": hub.service,
    "hub": hub.hub,
    "folders": hub.protected_folders,
    "claude-files": claude_files.understood,
    "ledger": own_files.ledger,
    "state": own_files.writable,
}


def run(context: Context) -> tuple[list[Check], int]:
    """Every finding, and the exit code: 1 if any fails, else that of `ccs update --check`."""
    update_code = 0

    def versions(context: Context) -> list[Check]:
        nonlocal update_code
        found, update_code = updates.report(context.settings)
        return found

    looks = {**CHECKS, "updates": versions}
    with ThreadPoolExecutor(len(looks)) as pool:  # most of them wait for another program
        groups = pool.map(lambda name: attempt(name, partial(looks[name], context)), looks)
        found = [check for group in groups for check in group]
    return found, exit_code(found) or update_code


def for_the_night(context: Context) -> tuple[list[Check], int]:
    found = night.checks(context)
    return found, exit_code(found)
