"""Starting a recorded session again, after every check. Restore, restart, adopt and revivals all use it."""

import os
from collections.abc import Mapping

from ccs.claude import conversation, flags, program, transcript
from ccs.claude.flags import default_model
from ccs.claude.registry import Entry
from ccs.core import text
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.runtime import environments
from ccs.sessions import ending, launch
from ccs.sessions.context import Context
from ccs.sessions.launch import Launched
from ccs.sessions.model import Snapshot
from ccs.store import events
from ccs.store.sessions import Options, SessionRecord


def resume(context: Context, slug: str, *, doubting: bool = False) -> Launched | None:
    """Bring back a session that fell, and return once it is ready. Takes the slug's lock.

    Returns None, having done nothing, if it is running or was closed on purpose.
    """
    with launch.slug_lock(context.settings, slug):
        snapshot = context.snapshot()
        record = snapshot.records.get(slug)
        if record is None:
            raise CcsError(f"there is no record of {slug}", "see `ccs restore`", code="not-found")
        if record.closed_for_good or snapshot.is_alive(slug):
            return None
        return resume_locked(context, snapshot, record, doubting=doubting)


def refuse_hub(settings: Settings, slug: str) -> None:
    if slug == settings.hub_slug:
        raise CcsError("the hub is never restored", "use `ccs hub up`", code="refused")


def check(
    settings: Settings, snapshot: Snapshot, record: SessionRecord, *, leaving: Entry | None = None
) -> str | None:
    """Return the session's transcript, if any. Raises unless it can be resumed once `leaving` has ended."""
    refuse_hub(settings, record.slug)
    for entry in snapshot.entries:
        if entry.session_id == record.session_id and not (leaving and entry.pid == leaving.pid):
            raise CcsError(
                f"the conversation of {record.slug} is open in pid {entry.pid}",
                "see `ccs agents`",
                code="session-id-in-use",
            )
    if not os.path.isdir(record.path):
        raise CcsError(
            f"the folder {text.tilde(record.path)} is gone",
            f"put it back, or use `ccs kill {record.slug}`",
            code="not-found",
        )
    flags.user_flags(record.options.claude_args)
    file = transcript.find(settings.projects_dir, record.path, record.session_id)
    if file and conversation.can_resume(file):
        return file
    if record.prompted:
        raise CcsError(
            f"the transcript of {record.session_id} is missing or empty",
            f"see the others with `ccs restore {record.slug} --list`",
            code="no-transcript",
        )
    return None


def resume_locked(
    context: Context,
    snapshot: Snapshot,
    record: SessionRecord,
    *,
    trusted: bool = False,
    doubting: bool = False,
    own_variables: Mapping[str, str] = {},
) -> Launched:
    """The caller holds the slug's lock, took `snapshot` under it, and saw that the session is not alive.

    `own_variables` are those of its last claude, if the caller has just ended that. `doubting` is for after
    a crash: claude is first tried out, so that a broken one is not taken for the session's fault.
    """
    settings = context.settings
    environment = environments.revived(settings, record.options.environment, own_variables)
    program.path(settings, search_path := environment.variables.get("PATH", ""))
    if doubting:
        program.require_working(settings, search_path)
    file = check(settings, snapshot, record)
    ending.end_marked(record.launch)
    if not file and transcript.find(settings.projects_dir, record.path, record.session_id):
        record = record._replace(session_id=flags.new_session_id())  # an empty file keeps its id taken
    request = launch.Request(
        wanted=record,
        environment=environment,
        options=_resume_options(context, record, file, environment.variables) if file else None,
        resume=bool(file),
        trusted=trusted,
        stopped=snapshot.in_tmux.get(record.slug),
        event="restored",
    )
    return launch.start(context, request)


def with_callers_environment(record: SessionRecord) -> SessionRecord:
    """The record of a session that is to take this shell's environment, as a new one does."""
    return record._replace(options=record.options._replace(environment=None))


def _resume_options(
    context: Context, record: SessionRecord, file: str, variables: Mapping[str, str]
) -> Options:
    last = conversation.last_setup(file)
    if not (last.permission_mode and last.model) and (earlier := _before_clear(context, record)):
        before = conversation.last_setup(earlier)
        last = (last if last.model or last.model_switched else before)._replace(
            permission_mode=last.permission_mode or before.permission_mode
        )
    return flags.for_resume(record.options, last, default_model(variables))


def _before_clear(context: Context, record: SessionRecord) -> str | None:
    earlier = events.earlier_conversations(context.ledger, record.slug).get(record.session_id)
    return transcript.find(context.settings.projects_dir, record.path, earlier) if earlier else None
