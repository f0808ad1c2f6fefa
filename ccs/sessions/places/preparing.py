"""Making a place ready for a launch, and leaving nothing behind if the launch does not happen."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.sessions import board
from ccs.sessions.places import scratch, trusting, worktrees
from ccs.sessions.places.targets import Location
from ccs.sessions.places.worktrees import Worktree
from ccs.system import git_files
from ccs.system.tmux import Tmux


@contextmanager
def prepared(tmux: Tmux, location: Location, slug: str, session_id: str, *, trusted: bool) -> Iterator[None]:
    """Start claude inside this. Until it ends, `gc` and other launches leave the place alone."""
    settings, path = tmux.settings, location.path
    with ExitStack() as locks, ExitStack() as undo:
        if scratch.is_scratch(settings, path):
            locks.enter_context(scratch.lock(settings))
            _require_slot(tmux)
            if location.fresh_scratch:
                scratch.create(path, slug, session_id)
                undo.callback(_remove_scratch, path)
        elif planned := location.worktree:
            locks.enter_context(worktrees.lock(settings, planned.repo))
            _check_out(settings, planned, undo, trusted=trusted)
        elif (checkout := git_files.checkout_around(path)) and checkout.is_linked:
            locks.enter_context(worktrees.lock(settings, checkout.repo))
        if not trusted:
            trusting.check(settings, path)
        yield
        undo.pop_all()


def _require_slot(tmux: Tmux) -> None:
    settings = tmux.settings
    sessions = board.observe(tmux).sessions.values()
    running = [one.slug for one in sessions if one.alive and scratch.is_scratch(settings, one.path)]
    if len(running) >= settings.scratch_slots:
        raise CcsError(
            f"all {settings.scratch_slots} scratch slots are in use ({', '.join(running)}); "
            "end one with `ccs kill <slug>`, or raise CCS_SCRATCH_SLOTS",
            "scratch-full",
        )


def _remove_scratch(path: str) -> None:
    with suppress(OSError):
        scratch.remove(path)


def _check_out(settings: Settings, planned: Worktree, undo: ExitStack, *, trusted: bool) -> None:
    if not (planned.exists and git_files.checkout_at(planned.path)):
        planned = worktrees.plan_again(settings, planned)
    if not planned.exists:
        if not trusted:  # already now, because a checkout runs the repository's git hooks
            trusting.check(settings, planned.repo)
        undo.callback(worktrees.take_back, settings, planned)
        worktrees.create(settings, planned)
