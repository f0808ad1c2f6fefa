"""Starting and stopping the hub's claude. The caller holds the hub's lock."""

import os

from ccs.claude import flags, program, transcript, trust
from ccs.claude.flags import LaunchPlan
from ccs.claude.registry import Entry
from ccs.core import clock, files, logs
from ccs.core.settings import Settings
from ccs.runtime import environments, launcher, tmux_server
from ccs.sessions import launch, panes
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot
from ccs.store import hub as hub_store
from ccs.store.hub import HubRecord
from ccs.store.sessions import Environment
from ccs.supervise.hub import health, rules, service_link
from ccs.supervise.hub.decide import Decision
from ccs.supervise.hub.health import HubView
from ccs.system import processes

LAST_BREATH = 1  # seconds for a claude that has lost its pane to exit by itself


def start(context: Context, seen: HubView, decision: Decision) -> tuple[HubRecord, str]:
    """Start the hub. Returns its new record, and the reason if it is not ready."""
    settings, state = context.settings, decision.state
    # All that can refuse comes before a running hub is stopped.
    login = seen.login if seen.asked_login else health.ask_login(settings)
    _furnish_home(settings)
    environment = environments.of_caller(settings)
    if environments.is_a_shell():
        state = state._replace(umask=environment.umask, limits={**environment.limits})
    elif state.umask >= 0:
        environment = environment._replace(umask=state.umask, limits={**environment.limits, **state.limits})
    if seen.entry and environments.role == environments.JOB:  # as after `hub restart` from inside it
        environment = environments.with_login_of(
            settings, environment, environments.variables_of(seen.entry.pid)
        )
    program.path(settings)
    if seen.entry or state.crashes:  # a broken claude must cost no hub, and count as no crash
        program.require_working(settings)
    launcher.ensure(settings)
    tmux_server.ensure(context.tmux)

    snapshot = _clear_the_way(context, seen, state)
    resume = decision.resume and _can_resume(settings, snapshot, state.session_id)
    event = "restart" if state.boot else "start"
    state = health.with_login(state, login, seen.uptime)._replace(
        restarts=state.restarts + bool(state.boot), automatic=decision.automatic
    )
    state, problem = _launch(context, snapshot, state, environment, resume=resume)
    if problem and resume and not problem.unreadable:
        # Perhaps the conversation is at fault. If a fresh one fails too it is not, and stays the hub's.
        logs.append(settings.hub_log, "failed", f"cannot resume {state.session_id}: {problem.message}")
        snapshot, resume = _clear_the_way(context, health.view_of_hub(context, state), state), False
        state, problem = _launch(context, snapshot, state, environment, resume=False)
    if not problem:
        how = f"resumed {state.session_id}" if resume else f"began {state.session_id}"
        logs.append(settings.hub_log, event, f"{how}; {decision.why}", why=decision.why)
    return state, problem.message if problem else ""


def stop(context: Context, seen: HubView) -> None:
    from ccs.sessions import ending

    if seen.in_tmux:
        ending.end_session(context.tmux, seen.in_tmux)


def _furnish_home(settings: Settings) -> None:
    files.make_folder(settings.hub_home)
    if not os.path.lexists(instructions := f"{settings.hub_home}/CLAUDE.md"):
        files.write(instructions, rules.INSTRUCTIONS.encode())
    trust.is_trusted(settings, health.home(settings))  # raises if claude would replace the file


def _clear_the_way(context: Context, seen: HubView, state: HubRecord) -> Snapshot:
    """End the hub's claude, in its pane or out of it. Returns what runs afterwards."""
    session = seen.in_tmux
    if session and session.alive:
        old = session.entry.process if session.entry else processes.find(session.pane.pid)
    else:
        old = processes.find(state.pid) if state.boot == seen.boot else None
        if not old or old.start != state.process_start:
            if state.pid and state.boot == seen.boot:
                from ccs.sessions import ending  # not sooner: a start after a reboot needs no psutil

                ending.end_marked(state.launch)
            return seen.snapshot
        clock.wait_for(lambda: not processes.find(state.pid), LAST_BREATH)
    if old and processes.is_alive(old):
        from ccs.sessions import ending

        ending.end_claude(old, state.launch)
    return context.view_without_ledger()


def _can_resume(settings: Settings, snapshot: Snapshot, session_id: str) -> bool:
    has_file = session_id and transcript.find(settings.projects_dir, health.home(settings), session_id)
    return bool(has_file) and snapshot.holder_of(session_id) is None


def _launch(
    context: Context, snapshot: Snapshot, state: HubRecord, environment: Environment, *, resume: bool
) -> tuple[HubRecord, panes.NotReady | None]:
    settings = context.settings
    plan = LaunchPlan(
        slug=settings.hub_slug,
        path=health.home(settings),
        session_id=state.session_id if resume else flags.new_session_id(),
        options=rules.launch_options(),
        environment=environment,
        resume=resume,
        # Also when the kind of login is unknown: where it cannot work, the flag does nothing.
        remote_control=health.wants_remote_control(state, settings)
        or (settings.remote_control == "auto" and not state.login_method),
        held_file=service_link.held_file(settings),
    )
    journal = _Journal(settings, state)
    try:
        launch.run(context, plan, journal, snapshot.in_tmux.get(plan.slug), trusted=True)
    except panes.NotReady as error:
        return journal.state, error
    return journal.state, None


class _Journal:
    """Writes a launch into the hub's record, which needs no ledger."""

    def __init__(self, settings: Settings, state: HubRecord) -> None:
        self.settings, self.before, self.state = settings, state, state

    def starting(self, plan: LaunchPlan, server_id: str) -> None:
        state = self.before._replace(
            intent="",
            launch=plan.launch,
            boot=processes.boot_id(),
            start_uptime=clock.uptime(),
            pid=0,
            process_start="",
            death_counted=False,
            no_rc_ticks=0,
            unseen_uptime=0.0,
        )
        if self.before.intent == "fresh":  # from here on, no start may go back to the old conversation
            state = state._replace(
                session_id="", previous_session_id=state.session_id or state.previous_session_id
            )
        self.state = state
        hub_store.try_save(self.settings, state)

    def not_started(self) -> None:
        hub_store.try_save(self.settings, self.before._replace(restarts=max(self.before.restarts - 1, 0)))

    def failed(self, error: panes.NotReady) -> None:
        service_link.restart_watcher(self.settings)

    def ready(self, entry: Entry) -> None:
        service_link.restart_watcher(self.settings)
        state = self.state
        if state.session_id not in ("", entry.session_id):
            state = state._replace(previous_session_id=state.session_id)
        self.state = state._replace(
            session_id=entry.session_id, pid=entry.pid, process_start=entry.process.start
        )
