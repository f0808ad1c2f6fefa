"""Closing sessions on purpose, so that nothing brings them back by itself."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ccs.claude import registry
from ccs.claude.registry import Entry
from ccs.core import clock
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.runtime import jobs
from ccs.sessions import callers, closings, ending, launch
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot, TmuxSession
from ccs.sessions.snapshot import record_states
from ccs.store import events
from ccs.store import sessions as records
from ccs.store.ledger import Ledger
from ccs.store.sessions import SessionRecord
from ccs.system import git, processes
from ccs.system.git import Git
from ccs.system.processes import Process

AT_ONCE = 64  # each holds a lock, and macOS allows 256 open files
LAST_WORDS = 5  # seconds that a session closing itself gets to end its turn


class Closed(NamedTuple):
    slug: str  # empty for a claude that ccs does not manage
    session_id: str
    path: str
    own: bool = False  # it is the caller's, and runs until `close_later` is called
    claude: Process | None = None  # or any process of it, by which a job knows that it is still the same
    whole: bool = False  # with the user's other windows and panes


def kill(context: Context, names: Sequence[str], labels: Mapping[str, str], *, force: bool) -> list[Closed]:
    """Close the sessions with these names or labels. If one is refused, none is closed."""
    settings = context.settings
    snapshot = context.snapshot()
    known, own = snapshot.records, snapshot.own_session()
    slugs = _labelled(snapshot, known, labels) if labels else _named(settings, snapshot, known, names)
    for slug in slugs:
        if session := snapshot.in_tmux.get(slug):
            refuse_unless_closable(settings, session, own=session is own, force=force)
    others = [slug for slug in slugs if not (own and slug == own.slug)]
    whole = context.caller.role is callers.Role.PERSON  # only a person ends a person's windows
    closed = []
    for first in range(0, len(others), AT_ONCE):
        closed += _close_slugs(context, others[first : first + AT_ONCE], force=force, whole=whole)
    if own and own.slug in slugs:
        session_id, claude = (own.entry.session_id, own.entry.process) if own.entry else ("", None)
        claude = claude or next(filter(None, (processes.find(pane.pid) for pane in own.panes)), None)
        closed.append(
            Closed(slug=own.slug, session_id=session_id, path=own.path, own=True, claude=claude, whole=whole)
        )
    return closed


def callers_own(context: Context, *, force: bool) -> Closed:
    """What `kill --self` is about to close."""
    snapshot = context.view()
    by_pid = {entry.pid: entry for entry in snapshot.entries}
    entry = next((by_pid[pid] for pid in processes.own_lineage() if pid in by_pid), None)
    if entry is None:
        raise UsageError(
            "--self works only inside a Claude Code session", "from outside use `ccs kill <slug>`"
        )
    slug = next((slug for slug, session in snapshot.in_tmux.items() if session.entry is entry), "")
    refuse_hub(context.settings, slug)
    if not force and git.checkout_around(entry.cwd):
        _refuse_uncommitted(context.settings, entry)
    return Closed(slug=slug, session_id=entry.session_id, path=entry.cwd, own=True, claude=entry.process)


def close_later(settings: Settings, own: Closed, *, restart: bool = False) -> None:
    """Have a job end the caller's session: this process would die with it, half way."""
    if own.claude:
        who = own.slug, own.claude.pid, own.claude.start, processes.boot_id()
        jobs.start(
            settings, jobs.Restart(*who) if restart else jobs.Kill(*who, own.whole), str(own.claude.pid)
        )


def run_job(context: Context, task: jobs.Kill) -> None:
    if not (claude := after_last_words(context.settings, task)):
        return
    if not task.slug:
        ending.end_claude(claude)
        return
    with launch.slug_lock(context.settings, task.slug):
        snapshot = context.snapshot()
        if (session := snapshot.in_tmux.get(task.slug)) and processes.is_alive(claude):
            _close(context, snapshot, [session], "kill", whole=task.whole)


def after_last_words(settings: Settings, task: jobs.Kill | jobs.Restart) -> Process | None:
    """Wait a little for the turn that asked to end. None if that claude has gone: a job may run twice."""
    claude = Process(pid=task.pid, parent=0, start=task.start)
    if task.boot != processes.boot_id() or not processes.is_alive(claude):
        return None

    def is_quiet() -> bool:
        entry = registry.entry(settings.sessions_dir, task.pid)
        return entry is None or not entry.in_turn

    time.sleep(0.3)  # for the caller's report to reach its screen
    clock.wait_for(is_quiet, LAST_WORDS, every=0.05)
    return claude if processes.is_alive(claude) else None


def refuse_hub(settings: Settings, slug: str) -> None:
    if slug == settings.hub_slug:
        raise CcsError(
            "the hub is never closed this way", "use `ccs hub restart` or `ccs hub down`", code="refused"
        )


def refuse_unless_closable(
    settings: Settings, session: TmuxSession, *, own: bool, force: bool, command: str = "kill"
) -> None:
    slug = session.slug
    refuse_hub(settings, slug)
    if own and not force:
        instead = "kill --self" if command == "kill" and session.entry else f"{command} -f {slug}"
        raise CcsError(f"{slug} is this very session", f"use `ccs {instead}`", code="refused")
    if session.entry and session.entry.at_work and not force:
        raise CcsError(
            f"{slug} is at work ({session.claude_status})",
            f"`ccs wait {slug}` first, or `ccs {command} -f {slug}`",
            code="busy",
        )


def close(context: Context, snapshot: Snapshot, session: TmuxSession, how: str = "kill") -> None:
    """End the session's claude and record that; the user's panes stay. The caller holds the slug's lock."""
    _close(context, snapshot, [session], how, whole=False)


def record_closed(ledger: Ledger, slug: str, how: str) -> None:
    """Record as closed a session that is not running. For a running one there is `closings.Closing`."""
    with ledger:
        record = records.load(ledger, slug)
        if record and record.closed != how:
            records.save(ledger, closings.as_closed(record, how))
            events.add(ledger, slug, "closed", how, sessionId=record.session_id)


def record_kept(ledger: Ledger, slug: str, tmux_name: str) -> None:
    """Tell the user, through the log, where their windows are."""
    events.add(ledger, slug, "windows-kept", f"your other windows are in the tmux session {tmux_name}")


def _close(
    context: Context, snapshot: Snapshot, sessions: Sequence[TmuxSession], how: str, *, whole: bool
) -> None:
    ledger = context.ledger
    with ledger:
        record_states(ledger, snapshot, only=sessions)
        for session in sessions:
            if not session.alive:
                record_closed(ledger, session.slug, how)
    with closings.Closing(
        context.settings, ledger, [one.slug for one in sessions if one.alive], how
    ) as closing:
        kept = ending.end_sessions(context.tmux, sessions, whole=whole, on_signal=closing.record_signal)
    for slug, tmux_name in kept.items():
        record_kept(ledger, slug, tmux_name)


def _close_slugs(context: Context, slugs: Sequence[str], *, force: bool, whole: bool) -> list[Closed]:
    settings, ledger = context.settings, context.ledger
    with launch.slug_locks(settings, slugs):
        snapshot = context.snapshot()
        known = snapshot.records
        sessions = [snapshot.in_tmux[slug] for slug in slugs if slug in snapshot.in_tmux]
        for session in sessions:  # again: it may have been given work while we waited
            refuse_unless_closable(settings, session, own=False, force=force)
        with ledger:
            for session in sessions:
                if session.slug not in known:
                    records.save(ledger, _first_record(settings, snapshot, session))
            closed = [one for slug in slugs if (one := records.load(ledger, slug))]
            for slug in slugs:
                if slug not in snapshot.in_tmux:
                    record_closed(ledger, slug, "kill")
        _close(context, snapshot, sessions, "kill", whole=whole)
    return [Closed(slug=one.slug, session_id=one.session_id, path=one.path) for one in closed]


def _first_record(settings: Settings, snapshot: Snapshot, session: TmuxSession) -> SessionRecord:
    from ccs.sessions import candidates  # seldom needed, and it imports all that finds places

    return candidates.of_stopped_pane(settings, snapshot, session)


def _named(
    settings: Settings, snapshot: Snapshot, known: Mapping[str, SessionRecord], names: Sequence[str]
) -> list[str]:
    slugs = []
    for name in names:
        refuse_hub(settings, name)
        has_fallen = not snapshot.find(name) and name in known and not known[name].closed_for_good
        slugs.append(name if has_fallen else snapshot.require(name).slug)
    return [*dict.fromkeys(slugs)]


def _labelled(snapshot: Snapshot, known: Mapping[str, SessionRecord], labels: Mapping[str, str]) -> list[str]:
    slugs = [
        slug
        for slug, record in known.items()
        if labels.items() <= record.labels.items()
        and (slug in snapshot.in_tmux or not record.closed_for_good)
    ]
    if not slugs:
        wanted = " and ".join(f"{key}={value}" for key, value in labels.items())
        raise CcsError(
            f"no session has the label {wanted}", "see them with `ccs ls --json`", code="not-found"
        )
    return slugs


def _refuse_uncommitted(settings: Settings, entry: Entry) -> None:
    otherwise = "or close it anyway with `ccs kill --self -f`"
    try:
        changes = Git(settings, entry.cwd).fields("status", "--porcelain", "--no-renames", "-unormal")
    except CcsError as error:
        raise CcsError(
            f"cannot look for uncommitted changes ({error.message})", f"mend that, {otherwise}"
        ) from error
    if changes:
        names = ", ".join(change[3:] for change in changes[:5]) + (", …" if changes[5:] else "")
        raise CcsError(f"there are uncommitted changes ({names})", f"commit them, {otherwise}", code="dirty")
