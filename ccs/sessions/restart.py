"""`ccs restart`: a new claude on the same conversation, in the same pane, so whoever is attached stays."""

from ccs.core import clock
from ccs.core.errors import CcsError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.sessions import board as boards
from ccs.sessions import closings, ending, kill, launch, records
from ccs.sessions.board import Board, Session
from ccs.sessions.catch_up import catch_up
from ccs.sessions.kill import Closed
from ccs.sessions.launch import Launched
from ccs.sessions.places import trusting as trust
from ccs.sessions.places import turns
from ccs.sessions.records import RESTARTING, Saved
from ccs.sessions.restore import resume, unseen
from ccs.system import environments, process_trees, processes
from ccs.system.claude import program
from ccs.system.processes import Process
from ccs.system.tmux import Tmux

SHELL_RETURNS = 1  # seconds for the shell that some panes run after claude to take its place


def restart(
    settings: Settings, name: str, *, force: bool, trusting: bool, shell_env: bool
) -> Launched | Closed:
    """Returns the new launch; or the caller's own session, checked, for `kill.close_later` to restart."""
    tmux, ledger = Tmux(settings), Ledger(settings.state_dir)
    kill.refuse_hub(settings, name)
    board = boards.observe(tmux)
    slug = name if not board.find(name) and records.load(ledger, name) else board.require(name).slug
    with launch.slug_lock(settings, slug):
        board = boards.observe(tmux)
        session = board.sessions.get(slug)
        own = session is not None and session.alive and session is board.own_session()
        if session:
            kill.refuse_unless_closable(settings, session, own=own, force=force, command="restart")
        saved = _checked(settings, ledger, board, slug, trusting=trusting)
        if session and own:
            if trusting:  # the job that restarts it cannot take anyone's word
                with turns.turn(settings):
                    trust.ensure(settings, saved.path, trusting=True)
            return Closed(
                slug=slug, session_id=saved.session_id, path=saved.path, own=True, claude=_claude(session)
            )
        return _replace(tmux, ledger, session, saved, trusting=trusting, shell_env=shell_env)


def run_job(settings: Settings, slug: str, pid: int, start: str, boot: str) -> None:
    tmux, ledger = Tmux(settings), Ledger(settings.state_dir)
    claude = kill.after_last_words(settings, pid, start, boot)
    with launch.slug_lock(settings, slug):
        board = boards.observe(tmux)
        session, saved = board.sessions.get(slug), records.load(ledger, slug)
        is_half_done = saved and saved.closed == RESTARTING and not (session and session.alive)
        if is_half_done or (claude and processes.is_alive(claude)):
            _replace(tmux, ledger, session, _checked(settings, ledger, board, slug, trusting=False))


def _checked(settings: Settings, ledger: Ledger, board: Board, slug: str, *, trusting: bool) -> Saved:
    """All that can refuse comes before the signal."""
    program.path(settings)
    saved = catch_up(settings, ledger, board).get(slug) or unseen.of_stopped_pane(
        settings, board, board.require(slug)
    )
    session = board.sessions.get(slug)
    resume.check(settings, board, saved, ending=session.entry if session else None)
    if not trusting:
        trust.check(settings, saved.path)
    return saved


def _replace(
    tmux: Tmux,
    ledger: Ledger,
    session: Session | None,
    saved: Saved,
    *,
    trusting: bool = False,
    shell_env: bool = False,
) -> Launched:
    settings = tmux.settings
    own_variables = environments.variables_of(session.entry.pid) if session and session.entry else {}
    try:
        if session and session.alive and (claude := _claude(session)):
            with closings.Closing(settings, ledger, [saved.slug], RESTARTING) as closing:
                ending.end_claude(claude, session.pane.launch, closing.note_signal)
            pid = session.pane.pid
            clock.wait_for(lambda: not processes.find(pid) or process_trees.is_bare_shell(pid), SHELL_RETURNS)
        board = boards.observe(tmux)
        saved = catch_up(settings, ledger, board).get(saved.slug, saved)
        if shell_env:
            saved, own_variables = resume.with_callers_environment(saved), {}
        return resume.resume_locked(
            tmux, ledger, board, saved, trusting=trusting, own_variables=own_variables
        )
    except (CcsError, OSError):
        if not saved.closed_for_good:  # it has fallen after all, and the night should know
            records.update(ledger, saved.slug, saved.launch, closed="")
        raise


def _claude(session: Session) -> Process | None:
    """In a pane that ccs launched, whatever wraps claude goes with it."""
    return (
        session.entry.process
        if session.entry and not session.pane.launch
        else processes.find(session.pane.pid)
    )
