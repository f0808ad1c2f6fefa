"""Starting one saved session again, after every check. Restore, restart, adopt and the night all use it."""

import os
from collections.abc import Mapping

from ccs.core import output
from ccs.core.errors import CcsError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.sessions import board as boards
from ccs.sessions import claude_args, command_line, launch, panes, records
from ccs.sessions.board import Board
from ccs.sessions.catch_up import catch_up
from ccs.sessions.launch import Launched
from ccs.sessions.records import Saved
from ccs.sessions.restore import setup
from ccs.system import environments
from ccs.system.claude import conversation, program, transcript
from ccs.system.claude.registry import Entry
from ccs.system.tmux import Tmux


def resume(settings: Settings, ledger: Ledger, slug: str) -> Launched | None:
    """Bring back a session that fell, and return once it is ready. Takes the slug's lock.

    Returns None, having done nothing, if it is running or was closed on purpose.
    """
    tmux = Tmux(settings)
    with launch.slug_lock(settings, slug):
        board = boards.observe(tmux)
        saved = catch_up(settings, ledger, board).get(slug)
        if saved is None:
            raise CcsError(f"there is no record of {slug}; see `ccs restore`", "not-found")
        if saved.closed_for_good or (slug in board.sessions and board.sessions[slug].alive):
            return None
        return resume_locked(tmux, ledger, board, saved)


def check(settings: Settings, board: Board, saved: Saved, *, ending: Entry | None = None) -> str | None:
    """Raises unless it can be resumed once `ending` has ended. Returns its transcript, if it has one."""
    if saved.slug == settings.hub_slug:
        raise CcsError("the hub is never restored; use `ccs hub up`", "refused")
    for entry in board.entries:
        if entry.session_id == saved.session_id and not (ending and entry.pid == ending.pid):
            raise CcsError(
                f"the conversation of {saved.slug} is open in pid {entry.pid}; see `ccs agents`",
                "session-id-in-use",
            )
    if not os.path.isdir(saved.path):
        raise CcsError(
            f"the folder {output.tilde(saved.path)} is gone; put it back, or use `ccs kill {saved.slug}`",
            "not-found",
        )
    claude_args.read(saved.options.claude_args)
    file = transcript.find(settings.projects_dir, saved.path, saved.session_id)
    if file and conversation.can_resume(file):
        return file
    if saved.prompted:
        raise CcsError(
            f"the transcript of {saved.session_id} is missing or empty; "
            f"see the others with `ccs restore {saved.slug} --list`",
            "no-transcript",
        )
    return None


def resume_locked(
    tmux: Tmux,
    ledger: Ledger,
    board: Board,
    saved: Saved,
    *,
    trusting: bool = False,
    own_variables: Mapping[str, str] = {},
) -> Launched:
    """The caller holds the slug's lock, took `board` under it, and saw that the session is not alive.

    `own_variables` are those of its last claude, if the caller has just ended that.
    """
    settings = tmux.settings
    environment = environments.revived(settings, saved.options.environment, own_variables)
    program.path(settings, environment.variables.get("PATH", ""))
    file = check(settings, board, saved)
    if not file and transcript.find(settings.projects_dir, saved.path, saved.session_id):
        saved = saved.replace(session_id=command_line.new_session_id())  # an empty file keeps its id taken
    request = launch.Request(
        wanted=saved,
        environment=environment,
        options=setup.options_for(settings, ledger, saved, file, environment.variables) if file else None,
        resume=bool(file),
        trusting=trusting,
        stopped=board.sessions.get(saved.slug),
        event="restored",
    )
    try:
        return launch.start(tmux, ledger, request)
    except panes.NotReady as error:
        if error.exited and (failed := records.load(ledger, saved.slug)):  # `--last` must offer it again
            kept = {key: getattr(saved, key) for key in ("outlived", "dismissed", "prompted")}
            closed = saved.closed if saved.closed_for_good else ""
            records.update(ledger, saved.slug, failed.launch, closed=closed, **kept)
        raise


def with_callers_environment(saved: Saved) -> Saved:
    """The record of a session that is to take this shell's environment, as a new one does."""
    return saved.replace(options=saved.options.replace(environment=None))
