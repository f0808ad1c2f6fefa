"""`ccs new`: one session for a place, however many callers ask at once."""

import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from ccs.claude import flags, program, prompt_text, transcript
from ccs.claude.registry import Entry
from ccs.core import text
from ccs.core.errors import CcsError, UsageError, describe
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.runtime import environments
from ccs.sessions import candidates, launch, panes
from ccs.sessions.context import Context
from ccs.sessions.launch import Launched
from ccs.sessions.model import Snapshot, TmuxSession
from ccs.sessions.places import scratch, slugs, targets
from ccs.sessions.places.repositories import Repositories
from ccs.sessions.places.targets import Location
from ccs.store import sessions as records
from ccs.store.sessions import Options, SessionRecord

MAX_PROMPT = 100 * 1024
_SEND_IT = "start the session without it, then use `ccs send`"


class Outcome(NamedTuple):
    launched: Launched
    created: bool
    hints: list[str]


class _Request(NamedTuple):
    location: Location
    name: str
    labels: dict[str, str]
    options: Options
    prompt: str
    attachments: Sequence[str]
    session_id: str
    trusted: bool


def new(
    context: Context,
    target: str | None,
    *,
    name: str = "",
    labels: Mapping[str, str] | None = None,
    options: Options,
    prompt: str = "",
    attachments: Sequence[str] = (),
    session_id: str = "",
    trusted: bool = False,
) -> Outcome:
    """Start a session at the target, or in a new scratch folder, and return once claude is ready."""
    settings = context.settings
    program.path(settings)
    repositories = Repositories(settings)
    request = _Request(
        name=name and _slug_for_name(settings, name),
        labels=dict(labels or {}),
        options=flags.checked_options(options),
        prompt=checked_prompt(prompt),
        attachments=attachments,
        session_id=session_id,
        trusted=trusted,
        location=targets.locate(settings, target, repositories),
    )

    def look() -> tuple[Snapshot, str]:
        seen = context.snapshot()
        naming = targets.naming(settings, repositories, seen)
        return seen, targets.slug_of(settings, naming, request.location)

    slug = request.name or look()[1]
    while True:
        with launch.slug_lock(settings, slug):
            seen, own_slug = look()
            if not request.name and slug != own_slug:  # another place took it while we waited
                slug = own_slug
                continue
            _refuse_if_taken(settings, request, slug, seen)
            if slug not in seen.in_tmux:
                return _start(context, request, slug, seen.records.get(slug), named=slug != own_slug)
        return _join(context, request, seen.in_tmux[slug])


def _slug_for_name(settings: Settings, name: str) -> str:
    if not (slug := slugs.clean(name)):
        raise UsageError(f"--name {name} has no letter or digit", "choose another name")
    if slug == settings.hub_slug:
        raise CcsError(f"{slug} is the hub's name", "choose another --name")
    return slug


def _refuse_if_taken(settings: Settings, request: _Request, slug: str, seen: Snapshot) -> None:
    holder, session = targets.holders(seen).get(slug), seen.in_tmux.get(slug)
    if holder is None:
        return
    # Asking again for a scratch session by its name means the one that is there.
    is_same = holder.path == request.location.path or (
        session and request.location.fresh_scratch and scratch.is_scratch(settings, holder.path)
    )
    if not is_same and (session or _is_restorable(settings, seen.records[slug])):
        state = "in use" if session else "kept for `ccs restore`"
        raise CcsError(f"the name {slug} is {state} at {text.tilde(holder.path)}", "choose another --name")
    if session and not session.alive:
        raise CcsError(
            f"{slug} has stopped",
            f"bring it back with `ccs restore {slug} --yes`, or clear it away with `ccs kill {slug}`",
            code="stale-pane",
        )


def _is_restorable(settings: Settings, record: SessionRecord) -> bool:
    return not (record.closed or record.dismissed or candidates.is_too_old(settings, record, time.time()))


def _start(
    context: Context, request: _Request, slug: str, before: SessionRecord | None, *, named: bool
) -> Outcome:
    settings = context.settings
    wanted = SessionRecord(
        slug=slug,
        path=request.location.path,
        session_id=request.session_id or flags.new_session_id(),
        options=request.options,
        labels=request.labels,
        named=named,
    )
    environment = environments.of_caller(settings)
    id_lock = Lock(settings.state_dir, f"conversation.{slugs.short_digest(wanted.session_id)}")
    with id_lock if request.session_id else nullcontext():
        if request.session_id:
            _refuse_used_id(context, wanted)
        launched = launch.start(
            context,
            launch.Request(
                wanted=wanted,
                environment=environment,
                location=request.location,
                prompt=request.prompt,
                attachments=request.attachments,
                trusted=request.trusted,
            ),
        )
    warning = environments.revival_warning(settings, environments.without_secrets(environment))
    hints = [warning] if warning and wanted.options.keep_alive else []
    if before and before.prompted and before.path == wanted.path and _is_restorable(settings, before):
        hints.append(
            f"this is a new conversation; to go back to the one that {slug} had, run `ccs kill {slug}`, "
            f"then `ccs restore {slug} --session-id {before.session_id} --yes`"
        )
    return Outcome(launched, created=True, hints=hints)


def _refuse_used_id(context: Context, wanted: SessionRecord) -> None:
    """Claude itself notices only a transcript in the same folder."""
    session_id, snapshot = wanted.session_id, context.snapshot()
    others = (record for record in snapshot.records.values() if record.slug != wanted.slug)
    if (
        snapshot.holder_of(session_id)
        or any(record.session_id == session_id and not record.closed for record in others)
        or transcript.find(context.settings.projects_dir, wanted.path, session_id)
    ):
        raise CcsError(
            f"the conversation {session_id} exists already",
            f"leave out --session-id, or resume it with `ccs restore <target> --session-id "
            f"{session_id} --yes`",
            code="session-id-in-use",
        )


def _join(context: Context, request: _Request, session: TmuxSession) -> Outcome:
    """Return the session that is there, with the new labels."""
    ledger, slug, pane, entry = context.ledger, session.slug, session.pane, session.entry
    started = panes.Started(slug=slug, pane=pane.id, pid=pane.pid, session=pane.session, tmux=session.tmux)
    if entry is None or session.starting:
        entry = panes.await_ready(context.tmux, started)
    with ledger:
        record = records.load(ledger, slug) or SessionRecord(
            slug, os.path.realpath(session.path), entry.session_id
        )
        had = record.options
        options = had._replace(keep_alive=had.keep_alive or request.options.keep_alive)
        records.update(
            ledger, record, lambda now: now._replace(labels={**now.labels, **request.labels}, options=options)
        )
    hints = []
    if request.options.keep_alive and (
        warning := environments.revival_warning(context.settings, had.environment)
    ):
        hints.append(warning)
    if request.prompt:
        hints.append(f"{slug} was running already, so the prompt was not sent; use `ccs send {slug}`")
    if ignored := _ignored(request, had, entry):
        hints.append(f"{slug} was running already, so {ignored} had no effect; --name starts another session")
    return Outcome(Launched(slug, record.path, started, entry), created=False, hints=hints)


def _ignored(request: _Request, had: Options, entry: Entry) -> str:
    asked = request.options
    pairs = {
        "--model": (asked.model, had.model),
        "--permission-mode": (asked.permission_mode, had.permission_mode),
        "--claude-arg": ([*asked.claude_args], [*had.claude_args]),
        "--session-id": (request.session_id, entry.session_id),
    }
    return ", ".join(flag for flag, (given, current) in pairs.items() if given and given != current)


def checked_prompt(prompt: str) -> str:
    if len(prompt.encode(errors="replace")) > MAX_PROMPT:
        raise UsageError("the prompt is over 100 KB", _SEND_IT)
    return prompt if prompt.strip() else ""


def read_prompt(path: str) -> str:
    """The text of a file, or for `-` of standard input, with plain line ends and no BOM."""
    name = "the prompt on standard input" if path == "-" else f"the prompt file {path}"
    if path == "-" and sys.stdin is None:
        raise _prompt_refusal("standard input is closed", "name a file instead")
    try:
        source = sys.stdin.fileno() if path == "-" else path
        with open(source, encoding="utf-8-sig", closefd=path != "-") as file:
            text = file.read(2 * MAX_PROMPT)
    except OSError as error:
        raise _prompt_refusal(f"cannot read {name}: {error.strerror or describe(error)}") from error
    except UnicodeDecodeError as error:
        raise _prompt_refusal(f"{name} is not UTF-8 text", "save it as UTF-8") from error
    if len(text) == 2 * MAX_PROMPT or len(text.strip().encode()) > MAX_PROMPT:
        raise _prompt_refusal(f"{name} is over 100 KB", _SEND_IT)
    if "\0" in text:
        raise _prompt_refusal(f"{name} is not UTF-8 text (it holds a NUL byte)", "save it as UTF-8")
    if not text.strip():
        raise _prompt_refusal(f"{name} is empty", "write the prompt in it, or leave it out")
    return prompt_text.trimmed(text.lstrip())


def _prompt_refusal(cause: str, remedy: str = "") -> CcsError:
    return CcsError(cause, remedy, code="prompt-file")
