"""`ccs adopt`: moving the conversation of a claude that ccs did not start into a managed session."""

import os
import shlex
import signal

from ccs.core import files, output
from ccs.core.errors import CcsError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.sessions import board as boards
from ccs.sessions import launch, panes
from ccs.sessions.board import Board
from ccs.sessions.catch_up import catch_up
from ccs.sessions.places import targets
from ccs.sessions.places.preparing import prepared
from ccs.sessions.places.targets import Location, Place
from ccs.sessions.records import Saved
from ccs.sessions.restore import resume
from ccs.system import environments, process_trees, processes, tmux_server
from ccs.system.claude import program
from ccs.system.claude.registry import Entry
from ccs.system.tmux import Tmux


def adopt(
    settings: Settings, target: str, *, pid: int | None, force: bool, trusting: bool
) -> dict[str, object]:
    tmux, ledger = Tmux(settings), Ledger(settings.state_dir)
    program.path(settings)
    place = targets.resolve(settings, target)
    with launch.slug_lock(settings, place.slug):
        board = boards.observe(tmux)
        before = catch_up(settings, ledger, board).get(place.slug)
        entry = _the_one(board, place, pid)
        _refuse_unless_free(board, place, entry, force=force)
        _refuse_background(settings, entry)
        saved = Saved(slug=place.slug, path=place.path, session_id=entry.session_id, labels={})
        if before and before.session_id == entry.session_id:  # it was ours, and was resumed by hand
            saved = saved.replace(options=before.options.replace(environment=None), labels=before.labels)
        if not resume.check(settings, board, saved, ending=entry):
            raise CcsError(
                f"pid {entry.pid} has no transcript yet, so there is nothing to move; "
                f"quit it and use `ccs new {shlex.quote(place.path)}`",
                "no-transcript",
            )
        with prepared(tmux, Location(path=place.path), place.slug, entry.session_id, trusted=trusting):
            tmux_server.ensure(tmux)  # the last things that could refuse: trust, a scratch slot, tmux
        own_variables = environments.variables_of(entry.pid)
        _end(settings, entry)
        saved = saved.replace(prompted=True)
        try:
            launched = resume.resume_locked(
                tmux, ledger, boards.observe(tmux), saved, trusting=trusting, own_variables=own_variables
            )
        except panes.NotReady:
            raise
        except CcsError as error:
            again = _restore_command(entry)
            raise CcsError(
                f"{error.message}; then resume it with `{again}`", error.code, error.exit
            ) from error
        return launch.summary(settings, launched.saved, launched.pane.tmux, launched.entry, created=True)


def _the_one(board: Board, place: Place, pid: int | None) -> Entry:
    where = output.tilde(place.path)
    found = [entry for entry in board.unmanaged if entry.cwd and os.path.realpath(entry.cwd) == place.path]
    chosen = [one for one in found if (one.pid == pid if pid is not None else not _is_a_tool(board, one))]
    if not chosen:
        who = "there is no unmanaged claude" if pid is None else f"pid {pid} is not an unmanaged claude"
        raise CcsError(f"{who} in {where}; see `ccs agents`", "not-found")
    if len(chosen) > 1:
        pids = ", ".join(str(pid) for pid in sorted(entry.pid for entry in chosen))
        raise CcsError(f"several claudes run in {where} (pids {pids}); choose one with --pid", "ambiguous")
    return chosen[0]


def _is_a_tool(board: Board, entry: Entry) -> bool:
    """Such as a `claude -p` that another session's Bash call runs."""
    above = {process.pid for process in processes.lineage(entry.process)} - {entry.pid}
    return any(other.pid in above for other in board.entries)


def _refuse_unless_free(board: Board, place: Place, entry: Entry, *, force: bool) -> None:
    if (session := board.sessions.get(place.slug)) and session.alive:
        raise CcsError(
            f"{place.slug} is running there already; `ccs kill {place.slug}` makes room", "refused"
        )
    if entry.pid in processes.own_lineage():
        raise CcsError("a session cannot adopt itself; run the command from another terminal", "refused")
    if entry.at_work and not force:
        raise CcsError(f"pid {entry.pid} is at work ({entry.status}); wait for it, or add -f", "busy")


def _refuse_background(settings: Settings, entry: Entry) -> None:
    """Claude's daemon revives a worker that is ended, and an agent view holds only an outdated id."""
    fields = files.read_state(f"{settings.sessions_dir}/{entry.pid}.json")
    if fields.get("kind") == "bg" or fields.get("parkedJobId"):
        raise CcsError(
            f"the conversation of pid {entry.pid} runs in Claude's own background service; find it with "
            "`claude agents`, end it with `claude stop <id>`, "
            f"then see `ccs restore {shlex.quote(entry.cwd)} --list`",
            "refused",
        )


def _end(settings: Settings, entry: Entry) -> None:
    """Never SIGKILL: it is not ours, and may not have saved its conversation."""
    process_trees.send([entry.process], signal.SIGTERM)
    if not process_trees.wait_until_gone([entry.process], settings.adopt_timeout):
        raise CcsError(
            f"pid {entry.pid} has not exited {settings.adopt_timeout:g} s after SIGTERM, so nothing was "
            f"started; once it has, run `{_restore_command(entry)}`",
            "timeout",
        )


def _restore_command(entry: Entry) -> str:
    return f"ccs restore {shlex.quote(entry.cwd)} --session-id {entry.session_id} --yes"
