"""The restart decision, on a clock that the tests set."""

from math import inf
from unittest.mock import ANY

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.store.sessions import Options, StatusRecord
from ccs.supervise import policy
from ccs.supervise.policy import Fall
from tests.rig.made_up import T0, judged, record, settings

CLEAN = StatusRecord(slug="s")


KEPT = record(options=Options(keep_alive=True), pid=7, server_id="boot/1/1", ended_at=T0 + 5)


def verdict(kept, status, now, boot="boot", **values):
    owner = "keep-alive" if kept.options.keep_alive else "person"
    return policy.for_kept_alive(settings(**values), judged(None, status, now, 0, owner, kept), boot, now)


def crash_loop(lifetime, deaths=6, **values):
    """The wait before each resume, until the brake holds."""
    kept, status, waits = KEPT._replace(ended_at=T0 + lifetime), CLEAN, []
    for number in range(deaths):
        crashes, held, wait, _ = verdict(kept, status, kept.ended_at, **values)
        if held:
            assert wait == policy.TRIAL_EVERY
            break
        waits.append(wait)
        at = kept.ended_at + wait
        kept = kept._replace(launch=f"L{number}", started_at=at, ended_at=at + lifetime)
        status = status._replace(revived=kept.launch, revived_at=at, crashes=crashes)
    return waits


def test_keep_alive_is_under_the_brake():
    assert crash_loop(5) == [0, 30, 120]
    assert crash_loop(601) == crash_loop(5, HUB_BACKOFF_MAX=0) == [0] * 6


def test_a_start_by_hand_releases_the_brake():
    by_hand = CLEAN._replace(revived="an earlier launch", revived_at=T0 - 9, crashes=3)
    assert verdict(KEPT, by_hand, T0 + 9).crashes == 0


def test_attempts_that_launch_nothing_are_no_crashes_and_come_at_a_bounded_rate():
    status, now, tries = CLEAN._replace(revived="L"), KEPT.ended_at, []
    while (due := verdict(KEPT, status := status._replace(revived_at=now), now)).look_in < inf:
        assert due.crashes == 0 and due.held == (now - KEPT.ended_at >= 60)
        tries.append(due.wait)
        now += due.wait
    assert tries[:7] == [1, 1, 2, 4, 8, 16, 30] and set(tries[7:]) == {30}
    assert 3600 <= now - KEPT.ended_at <= 3630 and due.wait == 30  # after which each tick tries


@pytest.mark.parametrize(
    "change",
    [
        {"closed": "kill"},
        {"dismissed": True},
        {"options": Options()},
        {"pid": 0},
        {"ended_at": T0 - 8 * 86400},
    ],
)
def test_what_is_not_kept_alive(change):
    assert verdict(KEPT._replace(**change), CLEAN, T0 + 9) is None


def policies(owner, fewest_crashes=0):
    def configured(most, window):
        return policy.policy_of(settings(HUB_BACKOFF_MAX=most, HUB_BACKOFF_WINDOW=window), owner)

    return st.builds(configured, st.integers(fewest_crashes, 8), st.integers(1, 3600))


each_owner = pytest.mark.parametrize("owner", ["hub", "keep-alive", "relay"])
SECONDS = st.floats(0, 200) | st.floats(0, 1e9)
FALLS = st.builds(
    Fall, st.booleans(), SECONDS, SECONDS | SECONDS.map(float.__neg__), st.booleans(), st.none(), SECONDS
)
LONGEST_WAIT = 120


def crashes_short_of_the_brake(rule):
    return st.integers(0, (rule.most_crashes or 20) - 1)


@each_owner
@given(data=st.data(), crashes=st.integers(0, 20), fall=FALLS)
def test_a_wait_is_never_negative_or_unbounded(owner, data, crashes, fall):
    due = policy.decide(data.draw(policies(owner)), crashes, fall)
    assert 0 <= due.wait <= (policy.TRIAL_EVERY if due.held else LONGEST_WAIT)


@each_owner
@given(data=st.data(), crashes=st.integers(0, 20), fall=FALLS)
def test_once_a_wait_has_passed_no_more_is_asked(owner, data, crashes, fall):
    rule = data.draw(policies(owner))
    fall = fall._replace(changed_ago=inf)
    first = policy.decide(rule, crashes, fall._replace(ago=0))
    assert policy.decide(rule, crashes, fall._replace(ago=first.wait)) == first._replace(wait=0, look_in=ANY)


@each_owner
@given(data=st.data())
def test_the_brake_holds_after_exactly_its_count(owner, data):
    most = data.draw(st.integers(1, 8))
    rule = policy.policy_of(settings(HUB_BACKOFF_MAX=most), owner)
    count, crashes, held = 6 if owner == "relay" else most, 0, []
    for _ in range(count):
        lifetime = data.draw(st.floats(0, rule.window, exclude_max=True))
        verdict = policy.decide(rule, crashes, Fall(True, lifetime, ago=data.draw(SECONDS)))
        crashes = verdict.crashes
        held.append(verdict.held)
    assert held == [False] * (count - 1) + [True]


@each_owner
@given(data=st.data(), ago=st.floats(1, 3599), trials=st.integers(0, 50))
def test_the_brake_allows_a_try_only_hourly_or_after_a_change(owner, data, ago, trials):
    rule = data.draw(policies(owner, fewest_crashes=1))

    def wait(**facts):
        due = policy.decide(rule, rule.most_crashes + trials, Fall(True, 0.5, ago)._replace(**facts))
        assert due.held
        return due.wait

    assert wait() == wait(changed_ago=ago + 1) == wait(changed_ago=-5) == 3600 - ago
    assert wait(ago=3600) == wait(changed_ago=ago - 1) == wait(by_reboot=True) == 0


@pytest.mark.parametrize("owner", ["hub", "keep-alive"])
@given(crashes=st.integers(0, 20), fall=FALLS)
def test_a_brake_that_is_turned_off_never_holds(owner, crashes, fall):
    assert not policy.decide(policy.policy_of(settings(HUB_BACKOFF_MAX=0), owner), crashes, fall).held


@each_owner
@given(data=st.data(), fall=FALLS)
def test_a_long_life_is_no_crash_and_clears_the_count(owner, data, fall):
    rule = data.draw(policies(owner))
    long_lived = fall._replace(lifetime=rule.window + fall.lifetime, by_reboot=False)
    crashes = data.draw(crashes_short_of_the_brake(rule))
    assert policy.decide(rule, crashes, long_lived) == policy.Verdict(
        crashes=0, held=False, wait=0, look_in=0
    )


@each_owner
@given(data=st.data(), fall=FALLS)
def test_a_reboot_is_no_crash(owner, data, fall):
    rule = data.draw(policies(owner, fewest_crashes=1))
    crashes = data.draw(crashes_short_of_the_brake(rule))
    verdict = policy.decide(rule, crashes, fall._replace(by_reboot=True))
    assert verdict == policy.Verdict(crashes, held=False, wait=0)


@each_owner
@given(data=st.data(), fall=FALLS)
def test_the_end_of_a_persons_own_start_is_no_crash(owner, data, fall):
    assert policy.decide(data.draw(policies(owner)), 0, fall._replace(automatic=False)).crashes == 0


@each_owner
@given(data=st.data(), lifetime=st.integers(0, 1000), set_back=st.integers(2, 10**9))
def test_a_clock_that_was_set_back_delays_no_start(owner, data, lifetime, set_back):
    rule, ended_at = data.draw(policies(owner)), T0 + lifetime
    fall = policy.fall_after(T0, T0, ended_at, ended_at - set_back, automatic=True, by_reboot=False)
    assert policy.decide(rule, data.draw(crashes_short_of_the_brake(rule)), fall).wait == 0
