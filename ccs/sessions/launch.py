"""Launching a session that the ledger remembers. `new`, `restore`, `adopt` and relays all end here."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, nullcontext, suppress

from ccs.core import digests
from ccs.core.errors import CcsError
from ccs.core.ledger import Ledger
from ccs.core.locks import Lock
from ccs.core.record import Record
from ccs.core.settings import Settings
from ccs.sessions import board, command_line, panes, records
from ccs.sessions.board import Session
from ccs.sessions.command_line import Plan
from ccs.sessions.panes import Started
from ccs.sessions.places import trusting, turns
from ccs.sessions.places.preparing import prepared
from ccs.sessions.places.targets import Location
from ccs.sessions.records import Options, Saved
from ccs.system import tmux_server
from ccs.system.claude import transcript, trust
from ccs.system.claude.registry import Entry
from ccs.system.environments import Environment
from ccs.system.tmux import Server, Tmux


class Request(Record):
    wanted: Saved
    environment: Environment
    location: Location | None = None  # if the folder may have to be made
    is_prepared: bool = False  # the caller is inside `prepared` already
    options: Options | None = None  # instead of the saved ones, for this start alone
    resume: bool = False
    prompt: str = ""
    attachments: Sequence[str] = ()
    trusting: bool = False
    stopped: Session | None = None  # the tmux session to start in
    event: str = "started"


class Launched(Record):
    saved: Saved
    pane: Started
    entry: Entry
    lost_variables: list[str]  # which it had before, and which nobody could give back


def slug_lock(settings: Settings, slug: str) -> Lock:
    """Held from looking at a slug to having started or ended it."""
    return Lock(settings.state_dir, f"session.{digests.digest(slug, 16)}", settings.new_timeout + 60)


def slug_locks(settings: Settings, slugs: Iterable[str]) -> ExitStack:
    """Several at once. Everyone takes them in the same order, so nobody waits in a circle."""
    with ExitStack() as held:
        for slug in sorted({*slugs}):
            held.enter_context(slug_lock(settings, slug))
        return held.pop_all()


def start(tmux: Tmux, ledger: Ledger, request: Request) -> Launched:
    """Start a session and return once it is ready. The caller holds the slug's lock.

    Raises `panes.NotReady`, with its last screen, if claude was started in vain.
    """
    settings, wanted = tmux.settings, request.wanted
    try:
        return _attempt(tmux, ledger, request)
    except panes.NotReady as error:
        if error.exited or trust.is_trusted(settings, wanted.path):
            raise
    # Another claude wrote over the trust, so this one is at the dialog that asks for it.
    stuck = board.observe(tmux).sessions.get(wanted.slug)
    return _attempt(tmux, ledger, request.replace(location=None, stopped=stuck))


def _attempt(tmux: Tmux, ledger: Ledger, request: Request) -> Launched:
    settings, wanted = tmux.settings, request.wanted
    location = request.location or Location(path=wanted.path)
    place = prepared(tmux, location, wanted.slug, wanted.session_id, trusted=request.trusting)
    with ExitStack() as my_turn:
        with nullcontext() if request.is_prepared else place:
            server = tmux_server.ensure(tmux)
            my_turn.enter_context(turns.turn(settings))
            trusting.ensure(settings, wanted.path, trusting=request.trusting)
            saved, started = _begin(tmux, ledger, request, server)
        entry = _finish(tmux, ledger, saved, started, request.event)
        with suppress(CcsError, OSError):  # it runs, whatever becomes of this
            if not trust.is_trusted(settings, wanted.path):  # written over, but after claude had read it
                trusting.ensure(settings, wanted.path, trusting=request.trusting)
    lost = sorted(request.environment.withheld)
    return Launched(saved=saved.replace(pid=entry.pid), pane=started, entry=entry, lost_variables=lost)


def _begin(tmux: Tmux, ledger: Ledger, request: Request, server: Server) -> tuple[Saved, Started]:
    wanted, resume, prompt = request.wanted, request.resume, request.prompt
    epoch = tmux_server.epoch(server)
    saved = wanted.replace(
        options=wanted.options.replace(
            environment=wanted.options.environment or request.environment.without_secrets()
        ),
        launch=command_line.new_launch(),
        epoch=epoch,
        prompted=resume or bool(prompt),
        started_at=time.time(),
        pid=0,
        ended_at=0,
        closed="",
        outlived=False,
        dismissed=False,
    )
    plan = Plan(
        slug=saved.slug,
        path=saved.path,
        session_id=saved.session_id,
        launch=saved.launch,
        options=request.options or wanted.options,
        environment=request.environment,
        resume=resume,
        prompt=prompt,
        attachments=request.attachments,
        remote_control=tmux.settings.remote_control == "on",
        # Holding the hub's file too, any session's death makes systemd run a tick.
        held_file=tmux.settings.alive_file if os.path.isfile(tmux.settings.alive_file) else "",
    )
    with ledger:  # first, so that its hooks find it
        # A claude that is still starting is in no registry, so only the ledger can tell.
        if rival := records.other_holder(ledger, saved):
            raise CcsError(f"the conversation {saved.session_id} is open in {rival}", "session-id-in-use")
        before = records.load(ledger, saved.slug)
        # One that fell stays in its epoch until it is up, so `--last` still offers it if this goes wrong.
        records.store(ledger, saved.replace(epoch=wanted.epoch or epoch))
        if not wanted.epoch:
            records.note_epoch(ledger, epoch)
        if not before:
            records.prune(ledger)
    try:
        return saved, panes.spawn(tmux, plan, request.stopped, server_seen=True)
    except (CcsError, OSError):
        if before:
            records.store(ledger, before)
        else:
            records.forget(ledger, saved.slug)
        raise


def _finish(tmux: Tmux, ledger: Ledger, saved: Saved, started: Started, event: str) -> Entry:
    try:
        entry = panes.await_ready(tmux, started)
    except panes.NotReady as error:
        with ledger:
            if error.exited:
                records.update(ledger, saved.slug, saved.launch, ended_at=time.time())
            ledger.event(saved.slug, "start-failed", "claude exited" if error.exited else "not ready in time")
        raise
    with ledger:
        records.update(ledger, saved.slug, saved.launch, pid=entry.pid, epoch=saved.epoch)
        records.note_epoch(ledger, saved.epoch)
        ledger.event(saved.slug, event, sessionId=entry.session_id)
    return entry


def summary(
    settings: Settings, saved: Saved, tmux_name: str, entry: Entry, *, created: bool
) -> dict[str, object]:
    """What `new` and `adopt` print."""
    return {
        "slug": saved.slug,
        "name": entry.name,
        "sessionId": entry.session_id,
        "path": saved.path,
        "tmux": tmux_name,
        "transcript": transcript.expected_path(settings.projects_dir, saved.path, entry.session_id),
        "created": created,
        "running": True,
    }
