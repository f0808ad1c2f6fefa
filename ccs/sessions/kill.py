"""Closing sessions on purpose, so that nothing brings them back by itself."""

import time
from collections.abc import Mapping, Sequence

from ccs.core import clock
from ccs.core.errors import CcsError, UsageError
from ccs.core.ledger import Ledger
from ccs.core.record import Record
from ccs.core.settings import Settings
from ccs.sessions import board as boards
from ccs.sessions import callers, closings, ending, launch, records
from ccs.sessions.board import Board, Session
from ccs.sessions.catch_up import catch_up
from ccs.sessions.records import Saved
from ccs.system import git_files, jobs, processes
from ccs.system.claude import registry
from ccs.system.claude.registry import Entry
from ccs.system.git import Git
from ccs.system.processes import Process
from ccs.system.tmux import Tmux

AT_ONCE = 64  # each holds a lock, and macOS allows 256 open files
LAST_WORDS = 5  # seconds that a session closing itself gets to end its turn


class Closed(Record):
    slug: str  # empty for a claude that ccs does not manage
    session_id: str
    path: str
    own: bool = False  # it is the caller's, and runs until `close_later` is called
    claude: Process | None = None  # or any process of it, by which a job knows that it is still the same
    whole: bool = False  # with the user's other windows and panes


def kill(settings: Settings, names: Sequence[str], labels: Mapping[str, str], *, force: bool) -> list[Closed]:
    """Close the sessions with these names or labels. If one is refused, none is closed."""
    tmux, ledger = Tmux(settings), Ledger(settings.state_dir)
    board = boards.observe(tmux)
    known, own = catch_up(settings, ledger, board), board.own_session()
    slugs = _labelled(board, known, labels) if labels else _named(settings, board, known, names)
    for slug in slugs:
        if session := board.sessions.get(slug):
            refuse_unless_closable(settings, session, own=session is own, force=force)
    others = [slug for slug in slugs if not (own and slug == own.slug)]
    whole = callers.identify(settings).role is callers.Role.PERSON  # only a person ends a person's windows
    closed = []
    for first in range(0, len(others), AT_ONCE):
        closed += _close_slugs(tmux, ledger, others[first : first + AT_ONCE], force=force, whole=whole)
    if own and own.slug in slugs:
        session_id, claude = (own.entry.session_id, own.entry.process) if own.entry else ("", None)
        claude = claude or next(filter(None, (processes.find(pane.pid) for pane in own.panes)), None)
        closed.append(
            Closed(slug=own.slug, session_id=session_id, path=own.path, own=True, claude=claude, whole=whole)
        )
    return closed


def callers_own(settings: Settings, *, force: bool) -> Closed:
    """What `kill --self` is about to close."""
    board = boards.observe(Tmux(settings))
    by_pid = {entry.pid: entry for entry in board.entries}
    entry = next((by_pid[pid] for pid in processes.own_lineage() if pid in by_pid), None)
    if entry is None:
        raise UsageError("--self works only inside a Claude Code session; from outside use `ccs kill <slug>`")
    slug = next((slug for slug, session in board.sessions.items() if session.entry is entry), "")
    refuse_hub(settings, slug)
    if not force and git_files.checkout_around(entry.cwd):
        _refuse_uncommitted(settings, entry)
    return Closed(slug=slug, session_id=entry.session_id, path=entry.cwd, own=True, claude=entry.process)


def close_later(settings: Settings, own: Closed, kind: str = "kill") -> None:
    """Have a job end the caller's session: this process would die with it, half way."""
    if own.claude:
        identity = {"pid": own.claude.pid, "start": own.claude.start, "boot": processes.boot_id()}
        timeout = 2 * settings.new_timeout + 120
        arguments = {
            "slug": own.slug,
            **identity,
            **({"whole": True} if own.whole and kind == "kill" else {}),
        }
        jobs.start(settings, kind, str(own.claude.pid), arguments, timeout=timeout)


def run_job(settings: Settings, slug: str, pid: int, start: str, boot: str, whole: bool = False) -> None:
    if not (claude := after_last_words(settings, pid, start, boot)):
        return
    if not slug:
        ending.end_claude(claude)
        return
    tmux, ledger = Tmux(settings), Ledger(settings.state_dir)
    with launch.slug_lock(settings, slug):
        board = boards.observe(tmux)
        catch_up(settings, ledger, board)
        if (session := board.sessions.get(slug)) and processes.is_alive(claude):
            _close(tmux, ledger, [session], "kill", whole=whole)


def after_last_words(settings: Settings, pid: int, start: str, boot: str) -> Process | None:
    """Wait a little for the turn that asked to end. None if that claude has gone: a job may run twice."""
    claude = Process(pid=pid, parent=0, start=start)
    if boot != processes.boot_id() or not processes.is_alive(claude):
        return None

    def is_quiet() -> bool:
        entry = registry.entry(settings.sessions_dir, pid)
        return entry is None or entry.status != "busy"

    time.sleep(0.3)  # for the caller's report to reach its screen
    clock.wait_for(is_quiet, LAST_WORDS, every=0.05)
    return claude if processes.is_alive(claude) else None


def refuse_hub(settings: Settings, slug: str) -> None:
    if slug == settings.hub_slug:
        raise CcsError("the hub is never closed this way; use `ccs hub restart` or `ccs hub down`", "refused")


def refuse_unless_closable(
    settings: Settings, session: Session, *, own: bool, force: bool, command: str = "kill"
) -> None:
    slug = session.slug
    refuse_hub(settings, slug)
    if own and not force:
        instead = "kill --self" if command == "kill" and session.entry else f"{command} -f {slug}"
        raise CcsError(f"{slug} is this very session; use `ccs {instead}`", "refused")
    if session.entry and session.entry.at_work and not force:
        raise CcsError(
            f"{slug} is at work ({session.status}); `ccs wait {slug}` first, or `ccs {command} -f {slug}`",
            "busy",
        )


def close(tmux: Tmux, ledger: Ledger, session: Session, how: str = "kill") -> None:
    """End the session's claude and record that; the user's panes stay. The caller holds the slug's lock."""
    _close(tmux, ledger, [session], how, whole=False)


def record_closed(ledger: Ledger, slug: str, how: str) -> None:
    """Record as closed a session that is not running. For a running one there is `closings.Closing`."""
    with ledger:
        saved = records.load(ledger, slug)
        if saved and saved.closed != how:
            records.store(ledger, closings.as_closed(saved, how))
            ledger.event(slug, "closed", how, sessionId=saved.session_id)


def record_kept(ledger: Ledger, slug: str, tmux_name: str) -> None:
    """Tell the user, through the log, where their windows are."""
    ledger.event(slug, "windows-kept", f"your other windows are in the tmux session {tmux_name}")


def _close(tmux: Tmux, ledger: Ledger, sessions: Sequence[Session], how: str, *, whole: bool) -> None:
    with ledger:
        for session in sessions:
            if not session.alive:
                record_closed(ledger, session.slug, how)
    with closings.Closing(tmux.settings, ledger, [one.slug for one in sessions if one.alive], how) as closing:
        kept = ending.end_sessions(tmux, sessions, whole=whole, on_signal=closing.note_signal)
    for slug, tmux_name in kept.items():
        record_kept(ledger, slug, tmux_name)


def _close_slugs(
    tmux: Tmux, ledger: Ledger, slugs: Sequence[str], *, force: bool, whole: bool
) -> list[Closed]:
    settings = tmux.settings
    with launch.slug_locks(settings, slugs):
        board = boards.observe(tmux)
        known = catch_up(settings, ledger, board)
        sessions = [board.sessions[slug] for slug in slugs if slug in board.sessions]
        for session in sessions:  # again: it may have been given work while we waited
            refuse_unless_closable(settings, session, own=False, force=force)
        with ledger:
            for session in sessions:
                if session.slug not in known:
                    records.store(ledger, _first_record(settings, board, session))
            saved = [one for slug in slugs if (one := records.load(ledger, slug))]
            for slug in slugs:
                if slug not in board.sessions:
                    record_closed(ledger, slug, "kill")
        _close(tmux, ledger, sessions, "kill", whole=whole)
    return [Closed(slug=one.slug, session_id=one.session_id, path=one.path) for one in saved]


def _first_record(settings: Settings, board: Board, session: Session) -> Saved:
    from ccs.sessions.restore import unseen  # seldom needed, and it imports all that finds places

    return unseen.of_stopped_pane(settings, board, session)


def _named(settings: Settings, board: Board, known: Mapping[str, Saved], names: Sequence[str]) -> list[str]:
    slugs = []
    for name in names:
        refuse_hub(settings, name)
        has_fallen = not board.find(name) and name in known and not known[name].closed_for_good
        slugs.append(name if has_fallen else board.require(name).slug)
    return [*dict.fromkeys(slugs)]


def _labelled(board: Board, known: Mapping[str, Saved], labels: Mapping[str, str]) -> list[str]:
    slugs = [
        slug
        for slug, saved in known.items()
        if labels.items() <= saved.labels.items() and (slug in board.sessions or not saved.closed_for_good)
    ]
    if not slugs:
        wanted = " and ".join(f"{key}={value}" for key, value in labels.items())
        raise CcsError(f"no session has the label {wanted}; see them with `ccs ls --json`", "not-found")
    return slugs


def _refuse_uncommitted(settings: Settings, entry: Entry) -> None:
    otherwise = "or close it anyway with `ccs kill --self -f`"
    try:
        changes = Git(settings, entry.cwd).fields("status", "--porcelain", "--no-renames", "-unormal")
    except CcsError as error:
        raise CcsError(
            f"cannot look for uncommitted changes ({error.message}); mend that, {otherwise}"
        ) from error
    if changes:
        names = ", ".join(change[3:] for change in changes[:5]) + (", …" if changes[5:] else "")
        raise CcsError(f"there are uncommitted changes ({names}); commit them, {otherwise}", "dirty")
