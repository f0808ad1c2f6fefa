"""Ending a session's processes and its tmux session."""

import signal
from collections.abc import Callable, Sequence
from contextlib import suppress

from ccs.core.errors import CcsError
from ccs.sessions.model import TmuxSession
from ccs.system import process_trees, processes
from ccs.system.processes import Process
from ccs.system.tmux import Tmux, TmuxError
from ccs.system.tmux_panes import SLUG_OPTION, Pane

CLAUDE_GRACE = 5
CHILD_GRACE = 2
KEPT = "kept/"  # starts the name of a tmux session in which only the user's own panes are left


def end_marked(mark: str) -> None:
    """End what carries this launch's mark: the tools of a killed claude, or a claude that outlived tmux."""
    left = process_trees.family([], mark) if mark else []
    process_trees.send(left, signal.SIGTERM)
    process_trees.finish_off(left, CHILD_GRACE)


def end_session(tmux: Tmux, session: TmuxSession) -> None:
    """End claude, what it started and its pane. The user's other windows and panes stay."""
    end_sessions(tmux, [session], whole=False)


def end_sessions(
    tmux: Tmux, sessions: Sequence[TmuxSession], *, whole: bool, on_signal: Callable[[], None] | None = None
) -> dict[str, str]:
    """End the sessions side by side; with `whole`, also all that the user runs in them.

    Returns, by slug, the tmux sessions in which the user's panes live on.
    """
    if whole:
        roots = [pane.pid for session in sessions for pane in session.panes if not pane.dead]
    else:
        roots = [pid for session in sessions for pid in _own_roots(session)]
    members = process_trees.family(roots, *(session.pane.launch for session in sessions))
    _terminate(members, [session.entry.process for session in sessions if session.entry], on_signal)
    kept = {}
    for session in sessions:
        with suppress(TmuxError):  # without remain-on-exit it has gone already
            if whole:  # this also hangs up on shells, which ignore SIGTERM
                tmux.run(["kill-session", "-t", session.pane.session])
            elif name := vacate(tmux, session):
                kept[session.slug] = name
    _finish(members)
    return kept


def _own_roots(session: TmuxSession) -> list[int]:
    """The processes at the top of what is claude's in the session."""
    launched = [pane.pid for pane in session.panes if pane.launch and not pane.dead]
    return [*launched, session.entry.pid] if session.entry else launched


def vacate(tmux: Tmux, session: TmuxSession) -> str:
    """Remove claude's pane, and leave any other to the user, in a tmux session that ccs does not manage.

    Returns the name of that session; empty if nothing is left.
    """
    prefix, everywhere = tmux.settings.prefix, tmux.listing()[1]  # afresh: a window may have been opened
    here = [pane for pane in everywhere if pane.session == session.pane.session]
    going = {pane.id for pane in here if pane.launch or _is_left_by_claude(pane, session)}
    staying = {pane.id for pane in here} - going
    # A session that is grouped with it shows the same panes, and would be taken for a managed one.
    names = {
        pane.session: pane.session_name
        for pane in everywhere
        if pane.id in staying and pane.slug in ("", session.slug)
    }
    taken, commands = {pane.session_name for pane in everywhere}, []
    for target, name in names.items():
        commands.append(["set-option", "-u", "-t", target, SLUG_OPTION])
        if name.startswith(prefix):
            names[target] = _free_name(name.removeprefix(prefix), prefix, taken)
            taken.add(names[target])
            commands.append(["rename-session", "-t", target, names[target].replace("#", "##")])
    commands += [["kill-pane", "-t", pane] for pane in going]
    if commands:
        tmux.run(*commands)
    return names.get(session.pane.session, "")


def end_claude(claude: Process, launch: str = "", on_signal: Callable[[], None] | None = None) -> None:
    """End one claude and what it started. Its pane, if it has one, stays."""
    members = process_trees.family([claude.pid], launch)
    _terminate(members, [claude], on_signal)
    _finish(members)


def _is_left_by_claude(pane: Pane, session: TmuxSession) -> bool:
    """Whether claude was started here without ccs, and no more than a prompt remains."""
    is_claudes = (pane.id, pane.pid) == (session.pane.id, session.pane.pid)
    return is_claudes and (not processes.find(pane.pid) or process_trees.is_bare_shell(pane.pid))


def _free_name(slug: str, prefix: str, taken: set[str]) -> str:
    name = f"{'_' if (KEPT + slug).startswith(prefix) else ''}{KEPT}{slug}"
    numbered = (f"{name}-{number}" for number in range(2, len(taken) + 2))
    return next(one for one in (name, *numbered) if one not in taken)


def _terminate(members: list[Process], claudes: list[Process], on_signal: Callable[[], None] | None) -> None:
    process_trees.send(members, signal.SIGTERM)
    if on_signal:
        on_signal()
    process_trees.wait_until_gone(claudes, CLAUDE_GRACE)


def _finish(members: list[Process]) -> None:
    if left := process_trees.finish_off(members, CHILD_GRACE):
        raise CcsError(f"cannot end process {', '.join(str(process.pid) for process in left)}")
