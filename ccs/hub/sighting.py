"""Everything that is seen of the hub in one look. `health` and `decide` judge from this alone."""

from __future__ import annotations

import os
import time

from ccs.core import clock
from ccs.core.record import Record
from ccs.hub import state as hub_state
from ccs.sessions import board
from ccs.system import processes
from ccs.system.claude import registry, transcript
from ccs.system.tmux import TmuxError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ccs.core.settings import Settings
    from ccs.hub.state import HubState
    from ccs.sessions.board import Board, Session
    from ccs.system.claude.program import Login
    from ccs.system.claude.registry import Entry
    from ccs.system.claude.transcript import Failure
    from ccs.system.tmux import Tmux

ASK_AGAIN_AFTER = 600  # seconds, while claude has never said what its login is


class Sighting(Record):
    board: Board
    session: Session | None
    paused: bool
    conversation: str  # the one it has, or had when it died
    failure: Failure | None = None  # of its last turn, if it is idle
    failed_at: float = 0
    mid_turn: bool = False  # by its transcript, which is read only when the registry cannot tell
    screen: str = ""  # read only when it is not ready
    asked_login: bool = False  # only when the answer is needed
    login: Login | None = None  # None also if claude gave no answer
    boot: str
    uptime: float
    now: float

    @property
    def entry(self) -> Entry | None:
        return self.session.entry if self.session else None

    @property
    def at_login_screen(self) -> bool:
        if not self.screen:
            return False
        from ccs.system.claude.program import LOGIN_SCREENS

        return any(sign in self.screen for sign in LOGIN_SCREENS)


def look(tmux: Tmux, state: HubState) -> Sighting:
    settings = tmux.settings
    seen = board.observe(tmux)
    session = seen.sessions.get(settings.hub_slug)
    entry = session.entry if session else None
    failure = _failure(settings, state, entry) if entry and entry.status == "idle" else None
    conversation = entry.session_id if entry and entry.status else _last_conversation(settings, state)
    sighting = Sighting(
        board=seen,
        session=session,
        paused=hub_state.is_paused(settings),
        conversation=conversation,
        mid_turn=bool(session and session.alive and not (entry and entry.status))
        and _mid_turn(settings, conversation),
        failure=failure,
        failed_at=transcript.seconds_of(failure.timestamp) if failure else 0,
        screen=_screen(tmux, session) if session and session.starting else "",
        boot=processes.boot_id(),
        uptime=clock.uptime(),
        now=time.time(),
    )
    if _needs_login_asked(sighting, state):
        return sighting.replace(asked_login=True, login=ask_login(settings))
    return sighting


def ask_login(settings: Settings) -> Login | None:
    from ccs.system import launchd
    from ccs.system.claude import program

    login = program.login(settings)
    if login and not login.logged_in and launchd.is_present(settings) and launchd.is_outside_gui(settings):
        return None  # the keychain is locked here, but not for the hub
    return login


def home(settings: Settings) -> str:
    return os.path.realpath(settings.hub_home)


def _needs_login_asked(seen: Sighting, state: HubState) -> bool:
    if not (seen.entry and seen.entry.status):
        return seen.at_login_screen
    if state.logged_out or (seen.failure and seen.failure.needs_login):
        return True
    asked_lately = state.login_asked_uptime and 0 <= seen.uptime - state.login_asked_uptime < ASK_AGAIN_AFTER
    return not (state.login_stamp or asked_lately)


def _failure(settings: Settings, state: HubState, entry: Entry) -> Failure | None:
    try:
        failure = transcript.last_failure(
            transcript.place_of(settings.projects_dir, entry.cwd, entry.session_id)
        )
    except OSError:
        return None
    return failure if failure and failure.id != state.outdated_failure else None


def _last_conversation(settings: Settings, state: HubState) -> str:
    """It may have been cleared since the last tick: SIGKILL leaves its entry, and a hook its note."""
    if not state.pid:
        return state.session_id
    return (
        registry.last_session_id(settings.sessions_dir, state.pid, state.process_start)
        or hub_state.noted_conversation(settings, state.launch)
        or state.session_id
    )


def _mid_turn(settings: Settings, conversation: str) -> bool:
    path = transcript.place_of(settings.projects_dir, home(settings), conversation)
    last = next(transcript.records_backwards(path, "assistant", "user"), None)
    return last is not None and not transcript.ends_turn(last)


def _screen(tmux: Tmux, session: Session) -> str:
    try:
        return tmux.screen(session.pane.id)
    except TmuxError:  # it has just gone; the next look will say so
        return ""
