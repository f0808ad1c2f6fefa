"""`ccs hub up` and `ccs hub status`, which `routes` reaches without typer."""

from collections.abc import Iterator
from typing import TypedDict

from ccs import tick
from ccs.claude import transcript
from ccs.cli import render
from ccs.cli.context import current_context
from ccs.core.logs import show_warning
from ccs.core.settings import Settings
from ccs.core.text import tilde
from ccs.sessions.context import Context
from ccs.supervise.hub import health
from ccs.supervise.hub.health import Status
from ccs.supervise.hub.up import Outcome


class HubJson(TypedDict):
    slug: str
    state: str
    sessionId: str
    path: str
    tmux: str
    bridge: str


class UpJson(HubJson):
    previousSessionId: str
    transcript: str
    created: bool


class StatusJson(HubJson):
    remoteControl: str
    restarts: int
    paused: bool
    sessionState: str
    sessionReason: str


def up(*, force: bool, quiet: bool, service: bool) -> int:
    settings = Settings()  # unchecked: a bad line must not stop a rescue
    if not service:
        for problem in settings.problems:
            show_warning(f"{problem}; using the default")
        for warning in settings.warnings:
            show_warning(warning)
    context = Context(settings, tick.LEDGER_TIMEOUT)
    return show_outcome(context, tick.run_within_limit(context, force=force, by_service=service), quiet=quiet)


def show_outcome(context: Context, outcome: Outcome, *, quiet: bool = False) -> int:
    if not quiet:
        hub, projects = _hub_json(context.settings, outcome), context.settings.projects_dir
        file = hub["sessionId"] and transcript.expected_path(projects, hub["path"], hub["sessionId"])
        previous = outcome.state.previous_session_id
        render.show(UpJson(**hub, previousSessionId=previous, transcript=file, created=outcome.created))
    if outcome.created and not quiet:
        _hint_at_restore(context, outcome)
    if outcome.problem:
        show_warning(outcome.problem)
    if outcome.health.exit:
        render.hint(f"The hub is {outcome.health.state}: {outcome.health.reason}.")
    return outcome.health.exit


def status() -> int:
    context = current_context()
    now = health.status(context)
    session = now.seen.session
    result = StatusJson(
        **_hub_json(context.settings, now),
        remoteControl=context.settings.remote_control,
        restarts=now.state.restarts,
        paused=now.seen.paused,
        sessionState=session.state.name if session else "",
        sessionReason=session.state.reason if session else "",
    )
    render.show(result, lambda result: _status_view(result, now.health.reason))
    if now.health.exit and render.wants_json():  # the JSON has no key for the reason
        render.hint(f"The hub is {now.health.state}: {now.health.reason}.")
    return now.health.exit


def _status_view(hub: StatusJson, reason: str) -> Iterator[render.Part]:
    yield f"{hub['slug']}: {hub['state']} ({reason})"
    yield render.Fields(
        {
            "session": hub["sessionState"],
            "conversation": hub["sessionId"],
            "tmux": hub["tmux"],
            "home": tilde(hub["path"]),
            "bridge": hub["bridge"],
            "restarts": str(hub["restarts"]),
        }
    )


def _hint_at_restore(context: Context, outcome: Outcome) -> None:
    from ccs.sessions import candidates
    from ccs.store.ledger import LedgerError

    try:
        count = candidates.count(context, outcome.seen.snapshot)
    except LedgerError:  # the hub is up, which is what was asked
        return
    if count:
        render.hint(f"{count} session{'s' * (count > 1)} could be restored; see `ccs restore`.")


def _hub_json(settings: Settings, now: Outcome | Status) -> HubJson:
    session, entry = now.seen.in_tmux, now.seen.entry
    return {
        "slug": settings.hub_slug,
        "state": now.health.state,
        "sessionId": now.state.session_id,
        "path": health.home(settings),
        "tmux": session.tmux if session else settings.prefix + settings.hub_slug,
        "bridge": entry.bridge if entry else "",
    }
