"""Carrying out a plan. The claudes start one by one, and all else about them is done side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

from ccs.core.errors import CcsError, describe
from ccs.core.ledger import Ledger
from ccs.core.record import Record
from ccs.core.settings import Settings
from ccs.sessions import board as boards
from ccs.sessions import launch, panes
from ccs.sessions.board import Session
from ccs.sessions.catch_up import catch_up
from ccs.sessions.records import Saved
from ccs.sessions.restore import resume
from ccs.sessions.restore.plan import Ready
from ccs.system.claude import program
from ccs.system.tmux import Tmux

AT_ONCE = 8  # so that a few that stand at a dialog do not hold up the rest


class Attempt(Record):
    slug: str
    tmux: str
    session_id: str = ""
    failure: str = ""
    alive: Session | None = None  # someone else brought it back first
    lost_variables: Sequence[str] = ()


def start_all(
    settings: Settings, ready: Sequence[Ready], report: Callable[[Attempt], None], *, trusting: bool = False
) -> None:
    """`report` is called once for each session, as soon as its outcome is known."""
    if ready:
        program.path(settings)
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        for done in as_completed([pool.submit(_attempt, settings, one, trusting) for one in ready]):
            report(done.result())
    finally:
        pool.shutdown(cancel_futures=True)  # after Ctrl-C


def _attempt(settings: Settings, one: Ready, trusting: bool) -> Attempt:
    tmux, saved, attempt = Tmux(settings), one.saved, Attempt(slug=one.saved.slug, tmux=one.tmux)
    try:
        with launch.slug_lock(settings, saved.slug), closing(Ledger(settings.state_dir)) as ledger:
            board = boards.observe(tmux)
            session, latest = (
                board.sessions.get(saved.slug),
                catch_up(settings, ledger, board).get(saved.slug),
            )
            if session and session.entry and not session.starting:
                return attempt.replace(alive=session)
            if (session and session.alive) or _has_changed(saved, latest):
                raise CcsError("another command has started or closed it meanwhile; see `ccs ls`")
            launched = resume.resume_locked(tmux, ledger, board, saved, trusting=trusting)
    except (CcsError, OSError) as error:
        return attempt.replace(failure=describe(error))
    if launched.entry.status == "waiting":
        advice = f"it stands at a dialog; see it with `ccs attach {saved.slug}`"
        screen = panes.last_screen(tmux, launched.pane.pane)
        return attempt.replace(failure=f"{advice}. Its last screen:\n{screen}")
    return attempt.replace(
        tmux=launched.pane.tmux, session_id=launched.entry.session_id, lost_variables=launched.lost_variables
    )


def _has_changed(planned: Saved, latest: Saved | None) -> bool:
    return latest is not None and (latest.launch, latest.closed) != (planned.launch, planned.closed)
