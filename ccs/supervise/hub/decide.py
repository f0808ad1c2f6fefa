"""What to do about the hub: a pure function of what was seen, what was saved and the settings."""

from math import inf
from typing import NamedTuple

from ccs.core.settings import Settings
from ccs.store.hub import HubRecord
from ccs.supervise import policy
from ccs.supervise.hub import health
from ccs.supervise.hub.health import Health, HubView

NO_RC_TICKS = 2
TIME_TO_EXIT = 5  # claude removes its registry file first, and then runs its last hooks
RESTART_UNSEEN_AFTER = 600
NO_RC_FIRST_WAIT, NO_RC_LONGEST_WAIT = 600, 3600


class Decision(NamedTuple):
    action: str  # nothing, start, stop, await (it is starting or exiting) or later (a spaced restart)
    state: HubRecord
    health: Health
    resume: bool = True
    automatic: bool = False  # a start that the brake counts
    why: str = ""
    look_in: float = 0  # seconds, for `later`


def decide(seen: HubView, state: HubRecord, settings: Settings, *, force: bool, is_tick: bool) -> Decision:
    """What to do next. `is_tick` is false for the further looks of one `hub up`, which do not count."""
    state = health.noticed(state, seen, settings)
    now = health.judge(seen, state, settings)
    nothing = Decision(action="nothing", state=state, health=now)
    start = nothing._replace(action="start", resume=not seen.overflowed)
    if seen.paused:
        return nothing._replace(action="stop") if state.intent == "down" else nothing
    if state.intent in ("fresh", "resume"):
        return start._replace(state=_released(state), resume=state.intent == "resume", why="asked for")
    if now.starting:
        return nothing._replace(action="await")
    if now.state == "healthy" or now.by_session:
        return nothing._replace(state=state._replace(no_rc_ticks=0, no_rc_restarts=0))
    if now.state == "no-rc":
        return _without_remote_control(seen, nothing, settings) if is_tick else nothing
    if force and not (seen.entry and seen.entry.at_work):
        return start._replace(state=_released(state), why="forced")
    if now.state == "needs-login" and _has_new_login(seen, state):
        outdated = seen.session.status.failure_id if seen.session else ""
        return start._replace(state=state._replace(outdated_failure=outdated), why="there is a new login")
    if now.unseen:
        return _without_registry_file(seen, nothing)
    if now.state not in ("stopped", "absent") and not now.held:
        return nothing
    if not state.boot:
        return start._replace(why="the first start")
    state = _counting_death(seen, state, settings)
    nothing = nothing._replace(state=state, health=health.judge(seen, state, settings))
    if state.held:
        held_for = seen.uptime - state.retry_uptime if state.boot == seen.boot else inf
        brake = policy.policy_of(settings, "hub")
        verdict = policy.while_held(brake, state.crashes, held_for, seen.now - seen.changed_at)
        if verdict.wait:
            return nothing._replace(action="later", look_in=verdict.look_in)
        return start._replace(state=state, automatic=True, why="a new try after the brake held")
    if state.boot == seen.boot and seen.uptime < state.retry_uptime:
        return nothing._replace(action="later", look_in=state.retry_uptime - seen.uptime)
    why = "a reboot" if state.boot != seen.boot else now.cause
    return start._replace(state=state, automatic=state.boot == seen.boot, why=why)


def _released(state: HubRecord) -> HubRecord:
    return state._replace(crashes=0, held=False, no_rc_restarts=0)


def _counting_death(seen: HubView, state: HubRecord, settings: Settings) -> HubRecord:
    if state.death_counted:
        return state
    verdict = policy.decide(policy.policy_of(settings, "hub"), state.crashes, _fall(seen, state))
    return state._replace(
        crashes=verdict.crashes,
        held=verdict.held,
        retry_uptime=seen.uptime + (0 if verdict.held else verdict.wait),
        death_counted=True,
    )


def _fall(seen: HubView, state: HubRecord) -> policy.Fall:
    """How the last start ended, however late that is noticed. The uptime clock cannot be set."""
    if state.boot != seen.boot or not state.pid:
        return policy.Fall(state.automatic, lifetime=0, ago=0, by_reboot=state.boot != seen.boot)
    at_most = seen.uptime - state.start_uptime
    died_at = (seen.in_tmux.pane.died_at if seen.in_tmux else 0) or (seen.failed_at if seen.overflowed else 0)
    dead_for = seen.now - died_at if died_at else 0
    # tmux's time is the wall clock's, in whole seconds; out of bounds, that clock has been set.
    ago = min(dead_for, at_most) if 0 <= dead_for <= at_most + 1 else 0
    return policy.Fall(state.automatic, lifetime=at_most - ago, ago=ago)


def _has_new_login(seen: HubView, state: HubRecord) -> bool:
    login, entry = seen.login, seen.entry
    if not (login and login.logged_in and seen.session):
        return False
    if seen.at_login_screen:  # whoever is attached may be logging in there
        unused, since = not seen.session.attached, seen.now - (seen.uptime - state.start_uptime)
    else:
        unused, since = bool(entry and entry.idle), seen.failed_at
    return unused and (login.stamp != state.login_stamp or 0 < since < login.changed_at <= seen.now)


def _without_registry_file(seen: HubView, nothing: Decision) -> Decision:
    """Claude never mends a torn or deleted file; only a restart brings the hub back into sight."""
    state = nothing.state._replace(unseen_uptime=nothing.state.unseen_uptime or seen.uptime)
    if not seen.entry and 0 <= seen.uptime - state.unseen_uptime < TIME_TO_EXIT:
        return nothing._replace(action="await", state=state)
    in_use = seen.mid_turn or (seen.session and seen.session.attached)
    if in_use or seen.uptime - state.unseen_uptime < RESTART_UNSEEN_AFTER:
        return nothing._replace(state=state)
    return nothing._replace(action="start", why="its registry file was lost")


def _without_remote_control(seen: HubView, nothing: Decision, settings: Settings) -> Decision:
    state, age = nothing.state, seen.uptime - nothing.state.start_uptime
    if age < settings.hub_rc_timeout:
        return nothing
    state = state._replace(no_rc_ticks=min(state.no_rc_ticks + 1, NO_RC_TICKS))
    restarts = state.no_rc_restarts
    wait = min(NO_RC_FIRST_WAIT * 2 ** min(restarts - 1, 10), NO_RC_LONGEST_WAIT) if restarts else 0
    unused = seen.session and not seen.session.attached and seen.entry and seen.entry.idle
    if state.no_rc_ticks < NO_RC_TICKS or age < wait or not unused:
        return nothing._replace(state=state)
    return nothing._replace(
        action="start",
        state=state._replace(no_rc_restarts=restarts + 1),
        why="Remote Control has not registered",
    )
