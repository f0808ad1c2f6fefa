"""`ccs new`: one session for a place, however many callers ask at once."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext

from ccs.core import output
from ccs.core.errors import CcsError, UsageError
from ccs.core.ledger import Ledger
from ccs.core.locks import Lock
from ccs.core.record import Record
from ccs.core.settings import Settings
from ccs.sessions import board, claude_args, command_line, launch, panes, prompts, records
from ccs.sessions.board import Board, Session
from ccs.sessions.catch_up import catch_up
from ccs.sessions.places import scratch, slugs, targets
from ccs.sessions.places.repositories import Repositories
from ccs.sessions.places.targets import Location
from ccs.sessions.records import Options, Saved
from ccs.sessions.restore import candidates
from ccs.system import environments
from ccs.system.claude import program, transcript
from ccs.system.claude.registry import Entry
from ccs.system.tmux import Tmux


class Outcome(Record):
    saved: Saved
    entry: Entry
    created: bool
    summary: dict[str, object]  # what `ccs new` prints
    hints: list[str]


class _Request(Record):
    location: Location
    name: str
    labels: dict[str, str]
    options: Options
    prompt: str
    attachments: Sequence[str]
    session_id: str
    trusting: bool


def new(
    settings: Settings,
    target: str | None,
    *,
    name: str = "",
    labels: Mapping[str, str] | None = None,
    options: Options = Saved.options,
    prompt: str = "",
    attachments: Sequence[str] = (),
    session_id: str = "",
    trusting: bool = False,
) -> Outcome:
    """Returns when claude is ready. Without a target, the place is a new scratch folder."""
    tmux, ledger = Tmux(settings), Ledger(settings.state_dir)
    program.path(settings)
    repositories = Repositories(settings)
    request = _Request(
        name=name and _slug_for_name(settings, name),
        labels=dict(labels or {}),
        options=claude_args.checked(options),
        prompt=prompts.checked(prompt),
        attachments=attachments,
        session_id=session_id,
        trusting=trusting,
        location=targets.locate(settings, target, repositories),
    )

    def look() -> tuple[Board, dict[str, Saved], str]:
        seen = board.observe(tmux)
        known = catch_up(settings, ledger, seen)
        naming = targets.naming(settings, repositories, seen, known)
        return seen, known, targets.slug_of(settings, naming, request.location)

    slug = request.name or look()[2]
    while True:
        with launch.slug_lock(settings, slug):
            seen, known, own_slug = look()
            if not request.name and slug != own_slug:  # another place took it while we waited
                slug = own_slug
                continue
            _refuse_if_taken(settings, request, slug, seen, known)
            if slug not in seen.sessions:
                return _start(tmux, ledger, request, slug, known.get(slug), named=slug != own_slug)
        return _join(tmux, ledger, request, seen.sessions[slug])


def _slug_for_name(settings: Settings, name: str) -> str:
    if not (slug := slugs.clean(name)):
        raise UsageError(f"--name {name} has no letter or digit; choose another name")
    if slug == settings.hub_slug:
        raise CcsError(f"{slug} is the hub's name; choose another --name")
    return slug


def _refuse_if_taken(
    settings: Settings, request: _Request, slug: str, seen: Board, known: dict[str, Saved]
) -> None:
    holder, session = targets.holders(seen, known).get(slug), seen.sessions.get(slug)
    if holder is None:
        return
    # Asking again for a scratch session by its name means the one that is there.
    is_same = holder.path == request.location.path or (
        session and request.location.fresh_scratch and scratch.is_scratch(settings, holder.path)
    )
    if not is_same and (session or _is_restorable(settings, known[slug])):
        state = "in use" if session else "kept for `ccs restore`"
        raise CcsError(f"the name {slug} is {state} at {output.tilde(holder.path)}; choose another --name")
    if session and not session.alive:
        raise CcsError(
            f"{slug} has stopped; bring it back with `ccs restore {slug} --yes`, "
            f"or clear it away with `ccs kill {slug}`",
            "stale-pane",
        )


def _is_restorable(settings: Settings, saved: Saved) -> bool:
    return not (saved.closed or saved.dismissed or candidates.is_too_old(settings, saved, time.time()))


def _start(
    tmux: Tmux, ledger: Ledger, request: _Request, slug: str, before: Saved | None, *, named: bool
) -> Outcome:
    settings = tmux.settings
    wanted = Saved(
        slug=slug,
        path=request.location.path,
        session_id=request.session_id or command_line.new_session_id(),
        options=request.options,
        labels=request.labels,
        named=named,
    )
    environment = environments.of_caller(settings)
    id_lock = Lock(settings.state_dir, f"conversation.{slugs.digest(wanted.session_id)}")
    with id_lock if request.session_id else nullcontext():
        if request.session_id:
            _refuse_used_id(tmux, ledger, wanted)
        launched = launch.start(
            tmux,
            ledger,
            launch.Request(
                wanted=wanted,
                environment=environment,
                location=request.location,
                prompt=request.prompt,
                attachments=request.attachments,
                trusting=request.trusting,
            ),
        )
    saved, entry = launched.saved, launched.entry
    warning = environments.revival_warning(settings, saved.options.environment)
    hints = [warning] if warning and saved.options.keep_alive else []
    if before and before.prompted and before.path == saved.path and _is_restorable(settings, before):
        hints.append(
            f"this is a new conversation; to go back to the one that {slug} had, run `ccs kill {slug}`, "
            f"then `ccs restore {slug} --session-id {before.session_id} --yes`"
        )
    summary = launch.summary(settings, saved, launched.pane.tmux, entry, created=True)
    return Outcome(saved=saved, entry=entry, created=True, summary=summary, hints=hints)


def _refuse_used_id(tmux: Tmux, ledger: Ledger, wanted: Saved) -> None:
    """Claude itself notices only a transcript in the same folder."""
    session_id = wanted.session_id
    others = (saved for saved in records.load_all(ledger).values() if saved.slug != wanted.slug)
    if (
        board.observe(tmux).holder_of(session_id)
        or any(saved.session_id == session_id and not saved.closed for saved in others)
        or transcript.find(tmux.settings.projects_dir, wanted.path, session_id)
    ):
        raise CcsError(
            f"the conversation {session_id} exists already; leave out --session-id, "
            f"or resume it with `ccs restore <target> --session-id {session_id} --yes`",
            "session-id-in-use",
        )


def _join(tmux: Tmux, ledger: Ledger, request: _Request, session: Session) -> Outcome:
    """Return the session that is there, with the new labels."""
    settings, slug, pane, entry = tmux.settings, session.slug, session.pane, session.entry
    if entry is None or session.starting:
        starting = panes.Started(
            slug=slug, pane=pane.id, pid=pane.pid, session=pane.session, tmux=session.tmux
        )
        entry = panes.await_ready(tmux, starting)
    with ledger:
        saved = records.load(ledger, slug) or Saved(
            slug=slug, path=os.path.realpath(session.path), session_id=entry.session_id, labels={}
        )
        had = saved.options
        saved = saved.replace(
            labels=saved.labels | request.labels,
            options=had.replace(keep_alive=had.keep_alive or request.options.keep_alive),
        )
        records.update(ledger, slug, saved.launch, labels=saved.labels, options=saved.options)
    summary = launch.summary(settings, saved, session.tmux, entry, created=False)
    hints = []
    if request.options.keep_alive and (warning := environments.revival_warning(settings, had.environment)):
        hints.append(warning)
    if request.prompt:
        summary["promptSent"] = False
        hints.append(f"{slug} was running already, so the prompt was not sent; use `ccs send {slug}`")
    if ignored := _ignored(request, had, entry):
        hints.append(f"{slug} was running already, so {ignored} had no effect; --name starts another session")
    return Outcome(saved=saved, entry=entry, created=False, summary=summary, hints=hints)


def _ignored(request: _Request, had: Options, entry: Entry) -> str:
    asked = request.options
    pairs = {
        "--model": (asked.model, had.model),
        "--permission-mode": (asked.permission_mode, had.permission_mode),
        "--claude-arg": ([*asked.claude_args], [*had.claude_args]),
        "--session-id": (request.session_id, entry.session_id),
    }
    return ", ".join(flag for flag, (given, current) in pairs.items() if given and given != current)
