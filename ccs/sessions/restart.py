"""`ccs restart` and `ccs adopt`: ending a claude, and resuming its conversation in a managed session."""

import os
import shlex
import signal

from ccs.claude import program
from ccs.claude.registry import Entry
from ccs.core import clock, text
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.runtime import environments, jobs, tmux_server
from ccs.sessions import candidates, closings, ending, kill, launch, panes, resume
from ccs.sessions.context import Context
from ccs.sessions.kill import Closed
from ccs.sessions.launch import Launched, prepared
from ccs.sessions.model import Snapshot, TmuxSession
from ccs.sessions.places import targets, trusting
from ccs.sessions.places.targets import Location, Place
from ccs.sessions.snapshot import record_states
from ccs.store import sessions as records
from ccs.store.sessions import RESTARTING, SessionRecord
from ccs.system import process_trees, processes
from ccs.system.processes import Process

SHELL_RETURNS = 1  # seconds for the shell that some panes run after claude to take its place


def restart(context: Context, name: str, *, force: bool, trusted: bool, shell_env: bool) -> Launched | Closed:
    """Restart a session. The caller's own is only checked and returned, for `kill.close_later`."""
    settings = context.settings
    kill.refuse_hub(settings, name)
    snapshot = context.snapshot()
    slug = name if not snapshot.find(name) and name in snapshot.records else snapshot.require(name).slug
    with launch.slug_lock(settings, slug):
        snapshot = context.snapshot()
        session = snapshot.in_tmux.get(slug)
        own = session is not None and session.alive and session is snapshot.own_session()
        if session:
            kill.refuse_unless_closable(settings, session, own=own, force=force, command="restart")
        record = _checked(context, snapshot, slug, trusted=trusted)
        if session and own:
            if trusted:  # the job that restarts it cannot take anyone's word
                with launch.launch_lock(settings):
                    trusting.ensure(settings, record.path, trusted=True)
            return Closed(
                slug=slug, session_id=record.session_id, path=record.path, own=True, claude=_claude(session)
            )
        record_states(context.ledger, snapshot, only=[session] if session else [])
        return _replace(context, session, record, trusted=trusted, shell_env=shell_env)


def run_job(context: Context, task: jobs.Restart) -> None:
    claude, slug = kill.after_last_words(context.settings, task), task.slug
    with launch.slug_lock(context.settings, slug):
        snapshot = context.snapshot()
        session, record = snapshot.in_tmux.get(slug), snapshot.records.get(slug)
        is_half_done = record and record.closed == RESTARTING and not (session and session.alive)
        if is_half_done or (claude and processes.is_alive(claude)):
            _replace(context, session, _checked(context, snapshot, slug, trusted=False))


def _checked(context: Context, snapshot: Snapshot, slug: str, *, trusted: bool) -> SessionRecord:
    """All that can refuse comes before the signal."""
    settings = context.settings
    program.require_working(settings)
    record = snapshot.records.get(slug) or candidates.of_stopped_pane(
        settings, snapshot, snapshot.require(slug)
    )
    session = snapshot.in_tmux.get(slug)
    resume.check(settings, snapshot, record, leaving=session.entry if session else None)
    if not trusted:
        trusting.check(settings, record.path)
    return record


def _replace(
    context: Context,
    session: TmuxSession | None,
    record: SessionRecord,
    *,
    trusted: bool = False,
    shell_env: bool = False,
) -> Launched:
    ledger = context.ledger
    own_variables = environments.variables_of(session.entry.pid) if session and session.entry else {}
    try:
        if session and session.alive and (claude := _claude(session)):
            with closings.Closing(context.settings, ledger, [record.slug], RESTARTING) as closing:
                ending.end_claude(claude, session.pane.launch, closing.record_signal)
            pid = session.pane.pid
            clock.wait_for(lambda: not processes.find(pid) or process_trees.is_bare_shell(pid), SHELL_RETURNS)
        snapshot = context.snapshot()
        record = snapshot.records.get(record.slug, record)
        if shell_env:
            record, own_variables = resume.with_callers_environment(record), {}
        return resume.resume_locked(context, snapshot, record, trusted=trusted, own_variables=own_variables)
    except (CcsError, OSError):
        if not record.closed_for_good:  # it has fallen after all, and the night should know
            records.update(ledger, record, lambda now: now._replace(closed=""))
        raise


def _claude(session: TmuxSession) -> Process | None:
    """The process to end: in a pane that ccs launched, whatever wraps claude goes with it."""
    return (
        session.entry.process
        if session.entry and not session.pane.launch
        else processes.find(session.pane.pid)
    )


def adopt(context: Context, target: str, *, pid: int | None, force: bool, trusted: bool) -> Launched:
    settings, tmux = context.settings, context.tmux
    program.require_working(settings)
    place = targets.resolve(context, target)
    with launch.slug_lock(settings, place.slug):
        snapshot = context.snapshot()
        before = snapshot.records.get(place.slug)
        entry = _the_one(snapshot, place, pid)
        _refuse_unless_free(snapshot, place, entry, force=force)
        _refuse_background(entry)
        record = SessionRecord(slug=place.slug, path=place.path, session_id=entry.session_id)
        if before and before.session_id == entry.session_id:  # it was ours, and was resumed by hand
            record = record._replace(options=before.options._replace(environment=None), labels=before.labels)
        if not resume.check(settings, snapshot, record, leaving=entry):
            raise CcsError(
                f"pid {entry.pid} has no transcript yet, so there is nothing to move",
                f"quit it and use `ccs new {shlex.quote(place.path)}`",
                code="no-transcript",
            )
        with prepared(context, Location(path=place.path), place.slug, entry.session_id, trusted=trusted):
            tmux_server.ensure(tmux)  # the last things that could refuse: trust, a scratch slot, tmux
        own_variables = environments.variables_of(entry.pid)
        _end(settings, entry)
        record = record._replace(prompted=True)
        try:
            return resume.resume_locked(
                context, context.snapshot(), record, trusted=trusted, own_variables=own_variables
            )
        except panes.NotReady:
            raise
        except CcsError as error:
            again = _restore_command(entry)
            raise CcsError(
                error.message, f"then resume it with `{again}`", code=error.code, exit=error.exit
            ) from error


def _the_one(snapshot: Snapshot, place: Place, pid: int | None) -> Entry:
    where = text.tilde(place.path)
    found = [entry for entry in snapshot.unmanaged if entry.cwd and os.path.realpath(entry.cwd) == place.path]
    chosen = [one for one in found if (one.pid == pid if pid is not None else not _is_a_tool(snapshot, one))]
    if not chosen:
        who = "there is no unmanaged claude" if pid is None else f"pid {pid} is not an unmanaged claude"
        raise CcsError(f"{who} in {where}", "see `ccs agents`", code="not-found")
    if len(chosen) > 1:
        pids = ", ".join(str(pid) for pid in sorted(entry.pid for entry in chosen))
        raise CcsError(
            f"several claudes run in {where} (pids {pids})", "choose one with --pid", code="ambiguous"
        )
    return chosen[0]


def _is_a_tool(snapshot: Snapshot, entry: Entry) -> bool:
    """Such as a `claude -p` that another session's Bash call runs."""
    above = {process.pid for process in processes.lineage(entry.process)} - {entry.pid}
    return any(other.pid in above for other in snapshot.entries)


def _refuse_unless_free(snapshot: Snapshot, place: Place, entry: Entry, *, force: bool) -> None:
    if snapshot.is_alive(place.slug):
        raise CcsError(
            f"{place.slug} is running there already", f"`ccs kill {place.slug}` makes room", code="refused"
        )
    if entry.pid in processes.own_lineage():
        raise CcsError(
            "a session cannot adopt itself", "run the command from another terminal", code="refused"
        )
    if entry.at_work and not force:
        raise CcsError(f"pid {entry.pid} is at work ({entry.status})", "wait for it, or add -f", code="busy")


def _refuse_background(entry: Entry) -> None:
    """Claude's daemon revives a worker that is ended, and an agent view holds only an outdated id."""
    if entry.in_background_service:
        raise CcsError(
            f"the conversation of pid {entry.pid} runs in Claude's own background service",
            f"find it with `claude agents`, end it with `claude stop <id>`, then see `ccs restore "
            f"{shlex.quote(entry.cwd)} --list`",
            code="refused",
        )


def _end(settings: Settings, entry: Entry) -> None:
    """Never SIGKILL: it is not ours, and may not have saved its conversation."""
    process_trees.send([entry.process], signal.SIGTERM)
    if not process_trees.wait_until_gone([entry.process], settings.adopt_timeout):
        raise CcsError(
            f"pid {entry.pid} has not exited {settings.adopt_timeout:g} s after SIGTERM, so nothing "
            f"was started",
            f"once it has, run `{_restore_command(entry)}`",
            code="timeout",
        )


def _restore_command(entry: Entry) -> str:
    return f"ccs restore {shlex.quote(entry.cwd)} --session-id {entry.session_id} --yes"
