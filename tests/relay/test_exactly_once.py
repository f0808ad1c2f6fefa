"""The relay's decisions under every fault at every step, and its patience."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from ccs.core.settings import Settings
from ccs.relay import decide, workers
from ccs.relay.decide import Seen
from ccs.sessions.context import Context
from ccs.sessions.model import SessionState
from ccs.store import relays
from ccs.store.relays import CheckRun, Relay, Round
from ccs.store.sessions import StatusRecord
from tests.relay.scripted import CHECK, CUT, IDLE
from tests.relay.simulation import FAULTS, HABITS, World
from tests.rig import made_up

NOW = 1e9
PASSED = CheckRun(at=NOW, seconds=1, passed=True, verdict="exit status 0")
DEAD = {"state": "stopped"}
CLOSED, TAKEN = DEAD | {"closed": True}, DEAD | {"taken": True}
OVERFLOWED = {"state": "failed", "overflowed": True}
BLOCKED = {"state": "needs-input", "blocked": True}
IN_BACKGROUND = {"state": "working", "in_background": True}


@pytest.fixture
def night(monkeypatch, tmp_path):
    config = Settings({"CCS_CONFIG_FILE": "/nonexistent", "XDG_STATE_HOME": str(tmp_path)})
    context = Context(config)
    ledger = context.ledger
    ledger.execute("PRAGMA synchronous = OFF")
    ledger.execute("PRAGMA journal_mode = MEMORY")
    ledger.execute("PRAGMA locking_mode = EXCLUSIVE")
    yield lambda habits, faults=(): World(monkeypatch.setattr, context, habits, faults).run()
    ledger.close()


def said(worker, words):
    return sum(words in text for text in worker.transcript)


def assert_exactly_once(world):
    """That two are never alive at once is asserted at every point."""
    numbers = range(1, len(world.workers) + 1)
    assert world.kicked == [(f"n-{number}", f"kick {number}") for number in numbers]
    assert [(one.number, one.phase) for one in relays.rounds(world.ledger, "r")] == [
        (n, "over") for n in numbers
    ]
    for worker in world.workers.values():
        assert not worker.alive and worker.closed, "a restore would bring it back"
        assert said(worker, CUT) < worker.launch, "more than one nudge for a death"
        assert worker.good > 0, "it was accepted without a check"
        if worker.cuts == 1 and not world.holds:
            assert worker.good == worker.version, "its last turn was not checked"
    assert world.holds.count("stopped by you") == world.stops, "the job wrote over a stop"
    reviews = world.ledger.execute("SELECT text FROM letters WHERE slug = 'boss' AND text LIKE '%has ended%'")
    assert len(reviews) == len(numbers)
    assert not world.ledger.execute("SELECT 1 FROM letters WHERE relay = 'r' AND state = 'pending'")


@pytest.mark.parametrize("fault", ["crash", "kill", "reboot and restore", "stop"])
def test_a_fault_after_every_step(night, fault):
    habits = [["break"], ["idle", "ask", "limit"] if fault == "crash" else []]
    for point in range(1, night(habits).points + 1):
        world = night(habits, {point: fault})
        assert_exactly_once(world)
        if fault != "stop":
            assert not world.holds, point
        if fault == "crash":  # the workers cannot tell
            first, second = world.workers.values()
            assert (len(first.transcript), said(first, CHECK)) == (2, 1), point
            assert (len(second.transcript), said(second, IDLE), said(second, "the answer")) == (4, 1, 1), (
                point
            )


@settings(
    max_examples=100,
    phases=[Phase.generate],
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[*HealthCheck],
)
@given(
    habits=st.lists(st.lists(st.sampled_from(HABITS), max_size=5), min_size=1, max_size=3),
    faults=st.dictionaries(st.integers(1, 200), st.sampled_from(FAULTS), max_size=30),
)
def test_any_faults_in_any_night(night, habits, faults):
    assert_exactly_once(night(habits, faults))


@pytest.mark.parametrize(
    ("habits", "words", "count", "holds"),
    [
        (["break"] * 3, CHECK, 3, []),
        (["break"] * 4, CHECK, 4, ["the check of round 1 failed 4 times (exit status 1)"]),
        (["idle"], IDLE, 1, []),
        (["idle"] * 2, IDLE, 2, ["n-1 went idle without handing on"]),
        (["ask"] * 3, IDLE, 0, []),
        (["limit"] * 30, "API error", 30, []),
        (["error"] * 7, "API error", 7, ["the turn of n-1 failed 7 times"]),
    ],
)
def test_patience(night, habits, words, count, holds):
    """After a hold the person resumes it, which tells the worker once more."""
    world = night([habits])
    assert (said(world.workers["n-1"], words), world.holds) == (count, holds)
    assert len(world.ledger.execute("SELECT 1 FROM alerts")) == len(holds)


def step(seen, *, relay=None, **fields):
    known = {"session_id": "c", "launch": "L", **fields}
    return decide.decide(
        Relay(id="r", name="n", path="/p", labels={}, **(relay or {})),
        Round(relay="r", number=2, slug="n-2", kick="k", **known),
        Seen(**{"since": NOW - 10, "launch": "L", "conversation": "c", "prompted_at": NOW - 20, **seen}),
        NOW,
    )


def test_what_holds_a_relay():
    reasons = {
        "was closed before it handed on": step(CLOSED),
        "conversation of n-2 is gone": step({**DEAD, "conversation": ""}),
        "did not stay up": step(DEAD, starts=6, tried_at=NOW - 100),
        "begins another turn": step({"state": "working"}, phase="checking", passed=True, checks=[PASSED] * 8),
        "is too long": step(OVERFLOWED),
        "another session has the name": step(TAKEN),
        "may hold a draft": step({"state": "idle", "since": NOW - 700, "mail_since": NOW - 700}),
        "no transcript shows": step({"state": "idle", "since": NOW - 200, "conversation": ""}, session_id=""),
    }
    for words, held in reasons.items():
        assert held.relay.state == "held" and words in held.relay.reason and not held.action


def test_what_does_not():
    assert step(DEAD, starts=6, tried_at=NOW - 700).action == "start"
    assert step(DEAD, starts=4, tried_at=NOW - 4).wait == 6
    for worker in (CLOSED, OVERFLOWED, IN_BACKGROUND):
        assert step(worker, handed="next").round.phase == "checking"
    assert step({**DEAD, "conversation": ""}, handed="next").round.phase == "checking"
    for seen in (BLOCKED, IN_BACKGROUND, {"state": "idle", "attached": True}):
        waits = step(seen)
        assert waits.wait > 60 and not (waits.to_worker or waits.action or waits.event)
    again = step({"state": "idle", "since": NOW - 200, "conversation": ""}, session_id="", reopen=True)
    assert again.action == "close"


def test_a_limit_that_the_patrol_is_done_with_is_the_relays_to_retry():
    def is_blocked(policy="unattended", resets_at=NOW - 300, **status):
        limited = made_up.judged(made_up.in_tmux(), StatusRecord("n-1", **status), NOW)
        limited = limited._replace(state=SessionState("limited", NOW - 100, resets_at=resets_at))
        return workers._is_blocked(made_up.settings(CONTINUE_AFTER_LIMIT=policy), limited, NOW)

    assert is_blocked() and is_blocked(resets_at=NOW + 3600) and is_blocked("off")
    assert not any(
        [is_blocked(nudged_for=NOW - 300), is_blocked(resets_at=NOW - 2 * 86400), is_blocked(resets_at=0)]
    )


def test_limits_stop_only_between_rounds():
    over = {"phase": "over", "handed": "next", "next_kick": "on"}
    assert step(DEAD, relay={"until": NOW + 1, "max_rounds": 3}, **over).begins.kick == "on"
    for limit in ({"until": NOW}, {"max_rounds": 2}):
        stopped = step(DEAD, relay=limit, **over)
        assert (stopped.relay.state, stopped.begins, stopped.round.next_kick) == ("stopped", None, "on")
        assert step({"state": "working"}, relay=limit).relay.state == "running"
        assert step(DEAD, relay=limit, phase="over", handed="done").relay.state == "done"
