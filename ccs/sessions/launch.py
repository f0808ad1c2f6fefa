"""Launching a session that the ledger remembers. `new`, `restore`, `adopt` and relays all end here."""

from __future__ import annotations

import os
import time

from ccs.core import digests
from ccs.core.errors import CcsError
from ccs.core.locks import Lock
from ccs.sessions import command_line, panes, records
from ccs.sessions.command_line import Plan
from ccs.system import tmux_server
from ccs.system.claude import transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from contextlib import ExitStack

    from ccs.core.ledger import Ledger
    from ccs.core.settings import Settings
    from ccs.sessions.board import Session
    from ccs.sessions.panes import Started
    from ccs.sessions.records import Options, Saved
    from ccs.system.claude.registry import Entry
    from ccs.system.tmux import Server, Tmux


def slug_lock(settings: Settings, slug: str) -> Lock:
    """Held from looking at a slug to having started or ended it."""
    return Lock(settings.state_dir, f"session.{digests.digest(slug, 16)}", settings.new_timeout + 60)


def slug_locks(settings: Settings, slugs: Iterable[str]) -> ExitStack:
    """Several at once. Everyone takes them in the same order, so nobody waits in a circle."""
    from contextlib import ExitStack

    with ExitStack() as held:
        for slug in sorted({*slugs}):
            held.enter_context(slug_lock(settings, slug))
        return held.pop_all()


def begin(
    tmux: Tmux,
    ledger: Ledger,
    wanted: Saved,
    *,
    resume: bool = False,
    prompt: str = "",
    attachments: Sequence[str] = (),
    stopped: Session | None = None,
    options: Options | None = None,
    server: Server | None = None,
) -> tuple[Saved, Started]:
    """Record the session, then start it. The caller holds the slug's lock and has seen to trust.

    `options` replace the saved ones for this start alone. Give the `server` if it has just been seen.
    """
    if options is None:  # on a resume, these two would override what the conversation was switched to
        options = wanted.options.replace(model="", permission_mode="") if resume else wanted.options
    epoch = tmux_server.epoch(server or tmux_server.ensure(tmux))
    saved = wanted.replace(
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
        options=options,
        resume=resume,
        prompt=prompt,
        attachments=attachments,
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
        return saved, panes.spawn(tmux, plan, stopped, server_seen=True)
    except (CcsError, OSError):
        if before:
            records.store(ledger, before)
        else:
            records.forget(ledger, saved.slug)
        raise


def finish(
    tmux: Tmux,
    ledger: Ledger,
    saved: Saved,
    started: Started,
    *,
    resumed: bool = False,
    timeout: float | None = None,
) -> Entry:
    """Wait until what `begin` started is ready. Raises `panes.NotReady` with its last screen."""
    try:
        entry = panes.await_ready(tmux, started, timeout)
    except panes.NotReady as error:
        with ledger:
            if error.exited:
                records.update(ledger, saved.slug, saved.launch, ended_at=time.time())
            ledger.event(saved.slug, "start-failed", "claude exited" if error.exited else "not ready in time")
        raise
    with ledger:
        records.update(ledger, saved.slug, saved.launch, pid=entry.pid, epoch=saved.epoch)
        records.note_epoch(ledger, saved.epoch)
        ledger.event(saved.slug, "restored" if resumed else "started", sessionId=entry.session_id)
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
