"""The one judgement of a session's state, on a clock that the tests set."""

import pytest

from ccs.sessions import model
from ccs.store.sessions import StatusRecord
from tests.rig.made_up import T0, failed, in_tmux, judged

CLEAN = StatusRecord(slug="s")
RESET = T0 + 3600
LOGIN = "authentication_failed"


@pytest.mark.parametrize(
    ("running", "status", "state"),
    [
        (in_tmux("idle"), CLEAN, "idle"),
        (in_tmux("busy"), CLEAN, "working"),
        (in_tmux("shell"), CLEAN, "working"),
        (in_tmux("waiting"), CLEAN, "needs-input"),
        (in_tmux("a word from a later Claude"), CLEAN, "idle"),
        (in_tmux("")._replace(starting_since=T0), CLEAN, "needs-input"),  # not ready after CCS_NEW_TIMEOUT
        (in_tmux()._replace(entry=None), CLEAN, "stopped"),
        (in_tmux("idle"), failed(LOGIN), "needs-login"),
        (in_tmux("idle"), failed("rate_limit"), "limited"),
        (in_tmux("shell"), failed("rate_limit"), "limited"),
        (in_tmux("idle"), failed("never heard of"), "failed"),
        (in_tmux("busy"), failed(LOGIN), "working"),
        (in_tmux(prompted_at=T0 + 30), failed(LOGIN), "idle"),
        (in_tmux(status_at=T0 + 90), failed(LOGIN), "needs-login"),  # a dialog was opened and closed
        (in_tmux(session_id="cleared"), failed(LOGIN), "idle"),
        (in_tmux(prompted_at=0), failed(LOGIN), "needs-login"),
        (in_tmux("waiting", waiting_for="dialog open"), failed("rate_limit", RESET), "limited"),
        (
            in_tmux("waiting", waiting_for="dialog open", status_at=T0 + 90),
            failed("rate_limit"),
            "needs-input",
        ),
        (in_tmux(started_at=T0 + 50, prompted_at=0), failed(LOGIN), "idle"),
        (in_tmux(started_at=T0 + 50, prompted_at=0), failed("rate_limit", RESET), "limited"),
    ],
)
def test_states(running, status, state):
    assert judged(running, status, T0 + 100).state.name == state


def test_a_session_is_starting_until_its_time_is_up():
    starting = in_tmux("")._replace(starting_since=T0)
    assert judged(starting, CLEAN, T0 + 29).state == model.SessionState(name="starting", since=T0)
    assert judged(starting, CLEAN, T0 + 30).state.reason == "start-up dialog"


def test_a_stall_is_half_an_hour_busy_without_progress():
    def state(status, minutes, progress_at=0):
        return judged(in_tmux(status), CLEAN, T0 + 20 + 60 * minutes, progress_at).state

    assert [state("busy", minutes).name for minutes in (29, 30, 600)] == ["working", "stalled", "stalled"]
    assert [state("busy", minutes, T0 + 3620).name for minutes in (89, 90)] == ["working", "stalled"]
    assert state("busy", 90, T0 + 3620).since == T0 + 3620
    assert [state(status, 600).name for status in ("idle", "shell")] == ["idle", "working"]
