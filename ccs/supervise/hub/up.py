"""Bringing the hub to where it should be: look, decide, act, and look again."""

import time
from math import inf
from typing import NamedTuple

from ccs.claude import program, registry
from ccs.core import clock, logs
from ccs.core.errors import CcsError, describe
from ccs.core.settings import Settings
from ccs.runtime import jobs
from ccs.sessions.context import Context
from ccs.store import hub as hub_store
from ccs.store.hub import HubRecord
from ccs.supervise import policy
from ccs.supervise.hub import decide, health, service_link
from ccs.supervise.hub.health import Health, HubView

MAX_STARTS = 2  # in one call; the brake spaces any further ones
# A death in the last moments of a tick fires no path unit, and a new hub is the likeliest to die.
LOOK_AGAIN_AFTER = 1
LOGGED_STATES = {"no-rc": "no-rc", "needs-login": "needs-login", "needs-attention": "failed"}
TIME_TO_REPORT = 1  # seconds for the hub to receive the result of the command that ends it


class Outcome(NamedTuple):
    health: Health
    seen: HubView
    state: HubRecord
    created: bool = False
    problem: str = ""  # why the last start failed


def up(context: Context, *, force: bool = False, is_tick: bool = True) -> Outcome:
    settings = context.settings
    with hub_store.lock(settings):
        if force and hub_store.is_paused(settings):
            unpause(settings)
        return converge(context, force=force, is_tick=is_tick)


def unpause(settings: Settings) -> None:
    hub_store.set_paused(settings, False)
    logs.append(settings.hub_log, "resumed", "")


def converge(context: Context, *, force: bool = False, is_tick: bool = False) -> Outcome:
    """The caller holds the hub's lock."""
    settings = context.settings
    try:
        return _converge(context, force, is_tick)
    except (CcsError, OSError) as error:
        state = hub_store.load(settings)
        if state.logged_problem != describe(error):
            logs.append(settings.hub_log, "failed", describe(error))
            began = state.problem_at if state.logged_problem else time.time()
            hub_store.try_save(settings, state._replace(logged_problem=describe(error), problem_at=began))
        if service_link.last_tick(settings):
            # As stored: if that could not be done, nothing would ever slow these tries down.
            down_for = abs(time.time() - hub_store.load(settings).problem_at)
            look_again(
                settings, policy.while_unable(policy.policy_of(settings, "hub"), 0, down_for, 0).look_in
            )
        raise


def look_again(settings: Settings, delay: float) -> None:
    if delay == inf:
        return
    try:
        jobs.start(settings, jobs.LookAtHub(), delay=delay, timeout=4 * settings.new_timeout + 120)
    except (CcsError, OSError) as error:  # the next tick will do
        logs.fault(settings.state_dir, "hub-up", error)


def await_remote_control(context: Context, outcome: Outcome) -> Outcome:
    """Give a new hub its time to register. Not under the lock, so that it can be stopped meanwhile."""
    if not outcome.created or outcome.health.state != "no-rc":
        return outcome

    def registered_or_gone() -> bool:
        entry = registry.entry(context.settings.sessions_dir, outcome.state.pid)
        return entry is None or bool(entry.bridge)

    clock.wait_for(registered_or_gone, context.settings.hub_rc_timeout, 0.05)
    return up(context, is_tick=False)._replace(created=True)


def _converge(context: Context, force: bool, is_tick: bool) -> Outcome:
    settings = context.settings
    state = stored = hub_store.load(settings)
    starts, created, problem, stopped = 0, False, "", False
    while True:
        seen = health.view_of_hub(context, state)
        decision = decide.decide(seen, state, settings, force=force, is_tick=is_tick)
        force = force and decision.action == "await"
        is_tick = False
        has_time = decision.health.unseen or seen.uptime - state.start_uptime < settings.new_timeout + 1
        if decision.action == "await" and has_time:
            state = decision.state
            time.sleep(0.05)
        elif decision.action == "start" and starts < MAX_STARTS:
            from ccs.supervise.hub import start

            if seen.session and seen.session.alive:
                hub_store.save(settings, decision.state)  # or it would be restarted again at every tick
            state, problem = start.start(context, seen, decision)
            hub_store.try_save(settings, stored := state)
            starts, created = starts + 1, not problem
        elif decision.action == "stop" and not stopped:
            from ccs.supervise.hub import start

            start.stop(context, seen)
            state, stopped = decision.state._replace(intent="", boot="", pid=0), True
        else:
            break
    state = _log_changes(settings, decision, problem, created)
    if state != stored:
        hub_store.try_save(settings, state)
    has_service = (created or state.held) and service_link.last_tick(
        settings
    )  # or nothing revives it unasked
    if decision.action == "later":
        if has_service or not state.held:
            look_again(settings, decision.look_in)
    elif created and has_service:
        look_again(settings, LOOK_AGAIN_AFTER)
    return Outcome(health=decision.health, seen=seen, state=state, created=created, problem=problem)


def _log_changes(settings: Settings, decision: decide.Decision, problem: str, created: bool) -> HubRecord:
    state, health = decision.state, decision.health
    if problem:
        logs.append(settings.hub_log, "failed", problem)
    word = "backoff" if state.held and health.state != "paused" else health.state
    if health.by_session or (created and word == "no-rc"):
        word = state.logged_state  # the ledger has the former, and the latter has not had its time yet
    if word != state.logged_state and (event := "backoff" if word == "backoff" else LOGGED_STATES.get(word)):
        logs.append(settings.hub_log, event, health.reason)
    bad_settings = "; ".join(settings.problems)
    if bad_settings and bad_settings != state.logged_settings:
        logs.append(settings.hub_log, "failed", f"using the default instead of: {bad_settings}")
    return state._replace(logged_state=word, logged_settings=bad_settings, logged_problem="")


def restart(context: Context, *, resume: bool) -> Outcome | None:
    """Restart the hub. From inside the hub this returns None, and a job does it in a moment."""
    from ccs.claude import trust  # which a tick does without

    settings = context.settings
    # A restart that cannot be done now must leave no intent, which a tick would carry out hours later.
    program.require_working(settings)
    trust.is_trusted(settings, settings.hub_home)
    with hub_store.lock(settings):
        inside = _is_inside(context)
        hub_store.save(settings, hub_store.load(settings)._replace(intent="resume" if resume else "fresh"))
        if hub_store.is_paused(settings):
            unpause(settings)
        outcome = _carry_out(context, inside)
    return outcome and await_remote_control(context, outcome)


def down(context: Context) -> Outcome | None:
    settings = context.settings
    with hub_store.lock(settings):
        inside = _is_inside(context)
        hub_store.save(settings, hub_store.load(settings)._replace(intent="down"))
        if not hub_store.is_paused(settings):
            hub_store.set_paused(settings, True)
            logs.append(settings.hub_log, "paused", "")
        return _carry_out(context, inside)


def _is_inside(context: Context) -> bool:
    own = context.view_without_ledger().own_session()
    return own is not None and own.slug == context.settings.hub_slug


def _carry_out(context: Context, inside: bool) -> Outcome | None:
    if inside:
        look_again(context.settings, TIME_TO_REPORT)
        return None
    return converge(context)
