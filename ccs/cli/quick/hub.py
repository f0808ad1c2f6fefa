"""`hub up` and `hub status`."""

import signal

from ccs import tick
from ccs.claude import program, transcript
from ccs.cli.context import current_context
from ccs.core import output, text
from ccs.core.errors import BUG, CcsError, describe
from ccs.core.settings import Settings
from ccs.runtime import environments
from ccs.sessions.context import Context
from ccs.supervise.hub import health, service_link
from ccs.supervise.hub.health import Status
from ccs.supervise.hub.up import Outcome


class _Hung(BaseException):
    """Not an Exception, so that nothing inside the tick swallows it."""


def up(*, force: bool, quiet: bool, service: bool) -> int:
    settings = Settings()  # unchecked: a bad line must not stop a rescue
    if service and not program.is_in_session():
        environments.role = environments.SERVICE
        environments.record_service(settings)
    if not service:
        for complaint in [
            *(f"{problem}; using the default" for problem in settings.problems),
            *settings.warnings,
        ]:
            output.hint(f"ccs: {complaint}")
    context = Context(settings, tick.LEDGER_TIMEOUT)
    try:
        outcome = _tick(context, force)
    except Exception as error:
        if service:
            code = error.exit if isinstance(error, CcsError) else 1 if isinstance(error, OSError) else BUG
            _record(settings, code, "", describe(error))
        raise
    if service:
        _record(settings, outcome.health.exit, outcome.health.state, outcome.problem or outcome.health.reason)
    return show_outcome(context, outcome, quiet=quiet)


def show_outcome(context: Context, outcome: Outcome, *, quiet: bool = False) -> int:
    if not quiet:
        facts = _facts(context.settings, outcome)
        session_id, path = facts["sessionId"], facts["path"]
        output.show_json(
            {
                **facts,
                "previousSessionId": outcome.state.previous_session_id,
                "transcript": session_id
                and transcript.expected_path(context.settings.projects_dir, path, session_id),
                "created": outcome.created,
            }
        )
    if outcome.created and not quiet:
        _hint_at_restore(context, outcome)
    if outcome.problem:
        output.hint(f"ccs: {outcome.problem}")
    if outcome.health.exit:
        output.hint(f"The hub is {outcome.health.state}: {outcome.health.reason}.")
    return outcome.health.exit


def status(*, as_json: bool) -> int:
    context = current_context()
    settings, now = context.settings, health.status(context)
    facts, session = _facts(settings, now), now.seen.session
    if as_json:
        more = {
            "remoteControl": settings.remote_control,
            "restarts": now.state.restarts,
            "paused": now.seen.paused,
            "sessionState": session.state.name if session else "",
            "sessionReason": session.state.reason if session else "",
        }
        output.show_json({**facts, **more})
        if now.health.exit:
            output.hint(f"The hub is {now.health.state}: {now.health.reason}.")
    else:
        lines = {
            "session": session.state.name if session else "",
            "conversation": facts["sessionId"],
            "tmux": facts["tmux"],
            "home": text.tilde(facts["path"]),
            "bridge": facts["bridge"],
            "restarts": str(now.state.restarts),
        }
        output.show(f"{facts['slug']}: {now.health.state} ({now.health.reason})")
        output.show(
            "\n".join(f"  {name:<13}{text.one_line(value)}" for name, value in lines.items() if value)
        )
    return now.health.exit


def _tick(context: Context, force: bool) -> Outcome:
    def expire(*_: object) -> None:
        raise _Hung

    limit = service_link.tick_time_limit(context.settings)
    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        result = tick.run(context, force=force)
    except _Hung:
        raise CcsError(
            f"the tick did not finish within {limit:g} s", "run `ccs doctor`", code="timeout", exit=BUG
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    if result.bug:
        raise result.bug
    return result.outcome


def _hint_at_restore(context: Context, outcome: Outcome) -> None:
    from ccs.sessions import candidates
    from ccs.store.ledger import LedgerError

    try:
        count = candidates.count(context, outcome.seen.snapshot)
    except LedgerError:  # the hub is up, which is what was asked
        return
    if count:
        output.hint(f"{count} session{'s' * (count > 1)} could be restored; see `ccs restore`.")


def _record(settings: Settings, code: int, state: str, message: str) -> None:
    from ccs.versions import running

    service_link.record_tick(settings, exit=code, state=state, message=message, version=running.version())


def _facts(settings: Settings, now: Outcome | Status) -> dict[str, str]:
    session, entry = now.seen.in_tmux, now.seen.entry
    return {
        "slug": settings.hub_slug,
        "state": now.health.state,
        "sessionId": now.state.session_id,
        "path": health.home(settings),
        "tmux": session.tmux if session else settings.prefix + settings.hub_slug,
        "bridge": entry.bridge if entry else "",
    }
