"""Starting and stopping the hub's claude. The caller holds the hub's lock."""

from __future__ import annotations

import os

from ccs.core import clock, files, logs
from ccs.core.errors import CcsError
from ccs.hub import guide, health, permissions, recovery, sighting
from ccs.hub import state as hub_state
from ccs.sessions import board, command_line, panes
from ccs.sessions.command_line import Plan
from ccs.sessions.places import turns
from ccs.system import environments, launcher, processes, tmux_server
from ccs.system.claude import program, transcript, trust

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ccs.core.settings import Settings
    from ccs.hub.decide import Decision
    from ccs.hub.sighting import Sighting
    from ccs.hub.state import HubState
    from ccs.sessions.board import Session
    from ccs.system.environments import Environment
    from ccs.system.tmux import Tmux

LAST_BREATH = 1  # seconds for a claude that has lost its pane to exit by itself


def start(tmux: Tmux, seen: Sighting, decision: Decision) -> tuple[HubState, str]:
    """Returns the new state, and why the hub is not ready if it is not."""
    settings, state = tmux.settings, decision.state
    # All that can refuse comes before a running hub is stopped.
    login = seen.login if seen.asked_login else sighting.ask_login(settings)
    _furnish_home(settings)
    environment = environments.of_caller(settings)
    if seen.entry and environments.role == environments.JOB:  # as after `hub restart` from inside it
        environment = environments.with_login_of(
            settings, environment, environments.variables_of(seen.entry.pid)
        )
    program.path(settings)
    launcher.ensure(settings)
    tmux_server.ensure(tmux)
    stopped = _clear_the_way(tmux, seen, state)
    resume = decision.resume and _can_resume(tmux, state.session_id)
    event = "restart" if state.boot else "start"
    state = health.with_login(state, login, seen.uptime).replace(
        restarts=state.restarts + bool(state.boot), automatic=decision.automatic
    )
    state, problem = _launch(tmux, state, stopped, environment, resume=resume)
    if problem and resume and not problem.unreadable:
        # Perhaps the conversation is at fault. If a fresh one fails too it is not, and stays the hub's.
        logs.append(settings.hub_log, "failed", f"cannot resume {state.session_id}: {problem.message}")
        resume = False
        state, problem = _launch(
            tmux, state, _clear_the_way(tmux, sighting.look(tmux, state), state), environment, resume=False
        )
    if not problem:
        how = f"resumed {state.session_id}" if resume else f"began {state.session_id}"
        logs.append(settings.hub_log, event, f"{how}; {decision.why}")
    return state, problem.message if problem else ""


def stop(tmux: Tmux, seen: Sighting) -> None:
    from ccs.sessions import ending

    if seen.session:
        ending.end_session(tmux, seen.session)


def _furnish_home(settings: Settings) -> None:
    files.make_folder(settings.hub_home)
    if not os.path.lexists(instructions := f"{settings.hub_home}/CLAUDE.md"):
        files.write(instructions, guide.INSTRUCTIONS.encode())
    trust.is_trusted(settings, sighting.home(settings))  # raises if claude would replace the file


def _clear_the_way(tmux: Tmux, seen: Sighting, state: HubState) -> Session | None:
    """End the hub's claude, in its pane or out of it. Returns the session to start the next one in."""
    session = seen.session
    if session and session.alive:
        old = session.entry.process if session.entry else processes.find(session.pane.pid)
    else:
        old = processes.find(state.pid) if state.boot == seen.boot else None
        if not old or old.start != state.process_start:
            return session
        clock.wait_for(lambda: not processes.find(state.pid), LAST_BREATH)
    if old and processes.is_alive(old):
        from ccs.sessions import ending  # not sooner: the usual rescue needs no psutil

        ending.end_claude(old, state.launch)
    return board.observe(tmux).sessions.get(tmux.settings.hub_slug)


def _can_resume(tmux: Tmux, session_id: str) -> bool:
    settings = tmux.settings
    if not session_id or not transcript.find(settings.projects_dir, sighting.home(settings), session_id):
        return False
    return board.observe(tmux).holder_of(session_id) is None


def _launch(
    tmux: Tmux, state: HubState, stopped: Session | None, environment: Environment, *, resume: bool
) -> tuple[HubState, panes.NotReady | None]:
    with turns.turn(tmux.settings, urgent=True):
        trust.grant(tmux.settings, sighting.home(tmux.settings))
        return _launch_in_turn(tmux, state, stopped, environment, resume=resume)


def _launch_in_turn(
    tmux: Tmux, state: HubState, stopped: Session | None, environment: Environment, *, resume: bool
) -> tuple[HubState, panes.NotReady | None]:
    settings = tmux.settings
    plan = Plan(
        slug=settings.hub_slug,
        path=sighting.home(settings),
        session_id=state.session_id if resume else command_line.new_session_id(),
        launch=command_line.new_launch(),
        options=permissions.launch_options(),
        environment=environment,
        resume=resume,
        # Also when the kind of login is unknown: where it cannot work, the flag does nothing.
        remote_control=health.wants_remote_control(state, settings)
        or (settings.remote_control == "auto" and not state.login_method),
        held_file=recovery.held_file(settings),
    )
    starting = state.replace(
        launch=plan.launch,
        boot=processes.boot_id(),
        start_uptime=clock.uptime(),
        pid=0,
        process_start="",
        death_counted=False,
        no_rc_ticks=0,
        unseen_uptime=0.0,
    )
    if state.intent == "fresh":  # from here on, whoever starts the hub must not go back to the old one
        previous = state.session_id or state.previous_session_id
        starting = starting.replace(session_id="", previous_session_id=previous)
    starting = starting.replace(intent="")
    hub_state.try_save(settings, starting)  # first, in case this process is killed while it waits
    try:
        started = panes.spawn(tmux, plan, stopped, server_seen=True)
    except (CcsError, OSError):
        hub_state.try_save(settings, state.replace(restarts=max(state.restarts - 1, 0)))  # claude never ran
        raise
    recovery.arm(settings)
    try:
        entry = panes.await_ready(tmux, started)
    except panes.NotReady as error:
        return starting, error
    if starting.session_id not in ("", entry.session_id):
        starting = starting.replace(previous_session_id=starting.session_id)
    return starting.replace(
        session_id=entry.session_id, pid=entry.pid, process_start=entry.process.start
    ), None
