"""What is seen of the hub, and its state in a word."""

import os
import time
from typing import NamedTuple

from ccs.claude import program, registry, transcript
from ccs.claude.program import Login
from ccs.claude.registry import Entry
from ccs.core import clock
from ccs.core.errors import with_remedy
from ccs.core.settings import Settings
from ccs.sessions import states
from ccs.sessions.context import Context
from ccs.sessions.model import Session, SessionState, Snapshot, TmuxSession
from ccs.store import hub as hub_store
from ccs.store.hub import HubRecord
from ccs.store.sessions import SessionRecord
from ccs.system import launchd, processes
from ccs.system.tmux import Tmux, TmuxError

EXIT_CODES = {
    "healthy": 0,
    "no-rc": 10,
    "stopped": 11,
    "absent": 12,
    "needs-login": 13,
    "paused": 14,
    "needs-attention": 15,
}
LOG_IN = "run `claude auth login`, and the next tick will notice"
ASK_AGAIN_AFTER = 600  # seconds, while claude has never said what its login is


class HubView(NamedTuple):
    """The hub in a snapshot, with what is found out for the hub alone. Its health follows from this."""

    snapshot: Snapshot
    session: Session | None
    paused: bool
    conversation: str  # the one it has, or had when it died
    boot: str
    uptime: float
    now: float
    changed_at: float = 0  # of the machine, claude or its login; known only while the brake holds
    mid_turn: bool = False  # by its transcript, which is read only when the registry cannot tell
    at_login_screen: bool = False
    asked_login: bool = False  # only when the answer is needed
    login: Login | None = None  # None also if claude gave no answer

    @property
    def in_tmux(self) -> TmuxSession | None:
        return self.session.in_tmux if self.session else None

    @property
    def entry(self) -> Entry | None:
        return self.session.entry if self.session else None

    @property
    def overflowed(self) -> bool:
        return bool(self.session and self.session.overflowed)

    @property
    def failed_at(self) -> float:
        return self.session.status.failed_at if self.session else 0


class Health(NamedTuple):
    state: str
    cause: str = ""
    remedy: str = ""
    starting: bool = False  # reported as stopped, but there is nothing to do except wait
    unseen: bool = False  # it runs, but its registry file is lost
    held: bool = False  # by the brake
    by_session: bool = False  # it needs a person as any session may, and nothing is wrong with it as the hub

    @property
    def reason(self) -> str:
        return with_remedy(self.cause, self.remedy)

    @property
    def exit(self) -> int:
        return EXIT_CODES[self.state]


class Status(NamedTuple):
    health: Health
    seen: HubView
    state: HubRecord


def status(context: Context) -> Status:
    """Changes nothing. A hub that is just starting or exiting gets a moment to finish."""
    settings = context.settings

    def look() -> Status:
        state = hub_store.load(settings)
        seen = view_of_hub(context, state, context.view())
        state = noticed(state, seen, settings)
        return Status(judge(seen, state, settings), seen, state)

    def at_rest() -> Status | None:
        now = look()
        may_be_exiting = now.health.unseen and not (now.seen.entry or now.state.unseen_uptime)
        return None if now.health.starting or may_be_exiting else now

    return clock.wait_for(at_rest, 3, 0.05) or look()


def view_of_hub(context: Context, state: HubRecord, snapshot: Snapshot | None = None) -> HubView:
    settings, snapshot = context.settings, snapshot or context.view_without_ledger()
    session = snapshot.sessions.get(settings.hub_slug)
    in_tmux, entry = (session.in_tmux, session.entry) if session else (None, None)
    conversation = entry.session_id if entry and entry.ready else _last_conversation(settings, state)
    is_unready = bool(session and session.alive and not (entry and entry.ready))
    seen = HubView(
        snapshot=snapshot,
        session=session,
        paused=hub_store.is_paused(settings),
        conversation=conversation,
        changed_at=program.changed_at(settings) if state.held else 0,
        mid_turn=is_unready and _is_mid_turn(settings, conversation),
        at_login_screen=bool(in_tmux and in_tmux.starting and _shows_login(context.tmux, in_tmux)),
        boot=processes.boot_id(),
        uptime=clock.uptime(),
        now=time.time(),
    )
    return (
        seen._replace(asked_login=True, login=ask_login(settings))
        if _needs_login_asked(seen, state)
        else seen
    )


def ask_login(settings: Settings) -> Login | None:
    login = program.login(settings)
    if login and not login.logged_in and launchd.is_present(settings) and launchd.is_outside_gui(settings):
        return None  # the keychain is locked here, but not for the hub
    return login


def home(settings: Settings) -> str:
    return os.path.realpath(settings.hub_home)


def noticed(state: HubRecord, seen: HubView, settings: Settings) -> HubRecord:
    """The hub's record, with the plain facts of this view."""
    if seen.conversation != state.session_id:
        previous = state.session_id or state.previous_session_id
        state = state._replace(session_id=seen.conversation, previous_session_id=previous)
    if not (seen.in_tmux and (entry := seen.entry) and entry.ready):
        return state
    launch = seen.in_tmux.pane.launch
    if launch != state.launch or seen.boot != state.boot:  # someone else started it
        state = state._replace(launch=launch, boot=seen.boot, start_uptime=seen.uptime, automatic=False)
    if seen.asked_login and not state.login_stamp:
        state = with_login(state, seen.login, seen.uptime)
    if not seen.overflowed:
        survived = seen.uptime - state.start_uptime >= settings.hub_backoff_window
        state = state._replace(held=False, death_counted=False, crashes=0 if survived else state.crashes)
    return state._replace(pid=entry.pid, process_start=entry.process.start, unseen_uptime=0.0)


def with_login(state: HubRecord, login: Login | None, uptime: float) -> HubRecord:
    """No answer, as from a machine that is busy booting, changes nothing that is known."""
    if login is None:
        return state._replace(login_asked_uptime=uptime)
    return state._replace(
        login_stamp=login.stamp,
        login_method=login.method,
        logged_out=not login.logged_in,
        remote_control_possible=login.allows_remote_control,
    )


def wants_remote_control(state: HubRecord, settings: Settings) -> bool:
    return settings.remote_control == "on" or (
        settings.remote_control == "auto" and state.remote_control_possible
    )


def judge(seen: HubView, state: HubRecord, settings: Settings) -> Health:
    """The session's state in the hub's words, with what only the hub has: a pause, the brake and its link."""
    if seen.paused:
        return Health("paused", "after `ccs hub down`", "resume it with `ccs hub up -f`")
    if seen.in_tmux and seen.in_tmux.starting:
        return _of_unready(seen, seen.in_tmux, state, settings)
    if seen.session and seen.in_tmux and seen.entry and not seen.overflowed:
        now = states.of_hub(seen.session.state, seen.in_tmux, seen.session.status, state)
        return _of_running(now, seen.in_tmux, seen.entry, state, settings)
    if state.held:
        cause = f"it crashed {state.crashes} times in a row, so it is held"
        remedy = "ccs will try again; see why with `ccs hub attach`, or try now with `ccs hub up -f`"
        return Health("needs-attention", cause, remedy, held=True)
    wait = state.retry_uptime - seen.uptime if state.death_counted and state.boot == seen.boot else 0
    remedy = (
        f"it restarts in {wait:.0f} s, or now with `ccs hub up -f`" if wait > 0 else "`ccs hub up` starts it"
    )
    if seen.in_tmux is None:
        return Health("absent", "it has no tmux session", remedy)
    return Health(
        "stopped", "its conversation is too long to go on" if seen.entry else "claude has exited", remedy
    )


def _of_unready(seen: HubView, session: TmuxSession, state: HubRecord, settings: Settings) -> Health:
    if seen.at_login_screen:
        return Health("needs-login", "it shows a login screen", "log in there: `ccs hub attach`")
    if session.pane.launch == state.launch and state.pid:
        return _unseen(f"its file in {settings.sessions_dir} is missing or is not its own")
    if session.pane.launch == state.launch and seen.uptime - state.start_uptime < settings.new_timeout:
        return Health("stopped", "it is starting", starting=True)
    remedy = "answer it with `ccs hub attach`, or run `ccs hub up -f`"
    return Health("needs-attention", "it is stuck at a start-up dialog", remedy)


def _of_running(
    now: SessionState, session: TmuxSession, entry: Entry, state: HubRecord, settings: Settings
) -> Health:
    if entry.unreadable:
        return _unseen(f"{entry.unreadable} cannot be understood")
    if not entry.ready:
        return Health("stopped", "it is starting", starting=True)
    if now.name == "needs-login":
        return Health(
            "needs-login",
            states.LOGGED_OUT if state.logged_out else "its last turn failed on authentication",
            LOG_IN,
        )
    if entry.at_menu and not entry.prompted_at and not session.pane.attached:
        return Health("needs-attention", "a dialog is open", "answer it with `ccs hub attach`")
    if wants_remote_control(state, settings) and not entry.bridge and now.name != "needs-input":
        return Health("no-rc", "it is running, but Remote Control has not registered")
    if now.needs_person:
        return Health(
            "needs-attention", f"{now.name}: {now.reason}", f"see `ccs peek {session.slug}`", by_session=True
        )
    if entry.bridge:
        return Health("healthy", "Remote Control has registered")
    if settings.remote_control == "off":
        return Health("healthy", "Remote Control is off")
    if not state.login_method:
        return Health("healthy", "no Remote Control, and claude has not said what its login is")
    return Health(
        "healthy", f"no Remote Control: it needs a subscription, and this login is {state.login_method}"
    )


def _unseen(problem: str) -> Health:
    remedy = "it is restarted in 10 minutes if it is idle, or now with `ccs hub restart --resume`"
    return Health("needs-attention", f"claude is running, but {problem}", remedy, unseen=True)


def _needs_login_asked(seen: HubView, state: HubRecord) -> bool:
    if not (seen.session and seen.entry and seen.entry.ready):
        return seen.at_login_screen
    if state.logged_out or seen.session.state.name == "needs-login":
        return True
    asked_lately = state.login_asked_uptime and 0 <= seen.uptime - state.login_asked_uptime < ASK_AGAIN_AFTER
    return not (state.login_stamp or asked_lately)


def _last_conversation(settings: Settings, state: HubRecord) -> str:
    """The conversation that the hub had last. It may have been cleared since the last tick."""
    if not state.pid:
        return state.session_id
    known = registry.last_session_id(settings.sessions_dir, state.pid, state.process_start)
    known = known or hub_store.recorded_conversation(settings, state.launch)
    if known or not state.session_id:
        return known
    from ccs.sessions import postmortem  # which a healthy tick does without

    began = time.time() - clock.uptime() + (state.start_uptime if state.boot == processes.boot_id() else 0)
    own = transcript.find(settings.projects_dir, home(settings), state.session_id)
    record = SessionRecord(
        settings.hub_slug, home(settings), state.session_id, started_at=0 if own else began
    )
    return postmortem.after_clear(settings, record) or state.session_id


def _is_mid_turn(settings: Settings, conversation: str) -> bool:
    return bool(
        transcript.open_turn(transcript.path_of(settings.projects_dir, home(settings), conversation))[0]
    )


def _shows_login(tmux: Tmux, session: TmuxSession) -> bool:
    try:
        screen = tmux.screen(session.pane.id)
    except TmuxError:  # it has just gone; the next look will say so
        return False
    return program.is_login_screen(screen)
