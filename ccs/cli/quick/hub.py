"""`hub up` and `hub status`."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` adds a millisecond of enums to every tick

from ccs.cli import context
from ccs.core import output
from ccs.core.errors import BUG, CcsError, describe
from ccs.core.settings import Settings
from ccs.hub import health, last_tick, sighting
from ccs.system import environments
from ccs.system.claude import environment, transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ccs.hub.health import Status
    from ccs.hub.up import Outcome


class _Hung(BaseException):
    """Not an Exception, so that nothing inside the tick swallows it."""


def up(*, force: bool, quiet: bool, service: bool) -> int:
    settings = Settings()  # unchecked: a bad line must not stop a rescue
    if service and not environment.is_in_session():
        environments.role = environments.SERVICE
        environments.record_service(settings)
    if not service:
        for complaint in [
            *(f"{problem}; using the default" for problem in settings.problems),
            *settings.warnings,
        ]:
            output.hint(f"ccs: {complaint}")
    try:
        outcome = _tick(settings, force)
    except Exception as error:
        if service:
            code = error.exit if isinstance(error, CcsError) else 1 if isinstance(error, OSError) else BUG
            _record(settings, code, "", describe(error))
        raise
    if service:
        _record(settings, outcome.health.exit, outcome.health.state, outcome.problem or outcome.health.reason)
    return show_outcome(settings, outcome, quiet=quiet)


def show_outcome(settings: Settings, outcome: Outcome, *, quiet: bool = False) -> int:
    if not quiet:
        facts = _facts(settings, outcome)
        session_id, path = facts["sessionId"], facts["path"]
        output.show_json(
            {
                **facts,
                "previousSessionId": outcome.state.previous_session_id,
                "transcript": session_id
                and transcript.expected_path(settings.projects_dir, path, session_id),
                "created": outcome.created,
            }
        )
    if outcome.created and not quiet:
        _hint_at_restore(settings, outcome)
    if outcome.problem:
        output.hint(f"ccs: {outcome.problem}")
    if outcome.health.exit:
        output.hint(f"The hub is {outcome.health.state}: {outcome.health.reason}.")
    return outcome.health.exit


def status(*, as_json: bool) -> int:
    settings = context.settings()
    now = health.status(settings)
    facts = _facts(settings, now)
    if as_json:
        more = {
            "remoteControl": settings.remote_control,
            "restarts": now.state.restarts,
            "paused": now.seen.paused,
        }
        output.show_json({**facts, **more})
        if now.health.exit:
            output.hint(f"The hub is {now.health.state}: {now.health.reason}.")
    else:
        lines = {
            "conversation": facts["sessionId"],
            "tmux": facts["tmux"],
            "home": output.tilde(facts["path"]),
            "bridge": facts["bridge"],
            "restarts": str(now.state.restarts),
        }
        output.show(f"{facts['slug']}: {now.health.state} ({now.health.reason})")
        output.show(
            "\n".join(f"  {name:<13}{output.one_line(value)}" for name, value in lines.items() if value)
        )
    return now.health.exit


def _tick(settings: Settings, force: bool) -> Outcome:
    from ccs import tick

    def expire(*_: object) -> None:
        raise _Hung

    limit = last_tick.time_limit(settings)
    _signal.signal(_signal.SIGALRM, expire)
    _signal.setitimer(_signal.ITIMER_REAL, limit)
    try:
        result = tick.run(settings, force=force)
    except _Hung:
        raise CcsError(
            f"the tick did not finish within {limit:g} s; run `ccs doctor`", "timeout", BUG
        ) from None
    finally:
        _signal.setitimer(_signal.ITIMER_REAL, 0)
    if result.bug:
        raise result.bug
    return result.outcome


def _hint_at_restore(settings: Settings, outcome: Outcome) -> None:
    from ccs.core.ledger import Ledger, LedgerError
    from ccs.sessions.restore import candidates

    try:
        count = candidates.count(settings, Ledger(settings.state_dir, patience=0.5), outcome.seen.board)
    except LedgerError:  # the hub is up, which is what was asked
        return
    if count:
        output.hint(f"{count} session{'s' * (count > 1)} could be restored; see `ccs restore`.")


def _record(settings: Settings, code: int, state: str, message: str) -> None:
    from ccs.versions import running

    last_tick.write(settings, exit=code, state=state, message=message, version=running.version())


def _facts(settings: Settings, now: Outcome | Status) -> dict[str, str]:
    session, entry = now.seen.session, now.seen.entry
    return {
        "slug": settings.hub_slug,
        "state": now.health.state,
        "sessionId": now.state.session_id,
        "path": sighting.home(settings),
        "tmux": session.tmux if session else settings.prefix + settings.hub_slug,
        "bridge": entry.bridge if entry else "",
    }
