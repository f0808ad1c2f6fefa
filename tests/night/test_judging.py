"""The pure decisions, on a clock that the tests set."""

import time
from datetime import datetime
from itertools import pairwise

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.alerts import delivery, incidents
from ccs.claude import transcript
from ccs.core import clock
from ccs.sessions import model
from ccs.store.sessions import Options, StatusRecord
from ccs.supervise import nudges, policy
from tests.rig.made_up import T0, failed, in_tmux, judged, record, settings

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


def keys(seen, now):
    return [incident.key for incident in incidents.of_sessions(settings(), seen, now)]


def test_an_incident_keeps_its_key_all_night():
    for running, status in [
        (in_tmux("busy"), CLEAN),
        (in_tmux("waiting"), CLEAN),
        (in_tmux(), failed("rate_limit", RESET)),
    ]:
        night = [keys([judged(running, status, now)], now) for now in range(T0 + 2000, T0 + 30000, 300)]
        assert len(night[0]) == 1 and all(found == night[0] for found in night)


def test_input_is_an_incident_after_a_minute_with_nobody_attached():
    def found(seconds, **options):
        return keys([judged(in_tmux("waiting", **options), CLEAN, T0 + 20 + seconds)], T0 + 20 + seconds)

    assert not found(59) and found(60) and not found(600, attached=True)
    attached = judged(in_tmux("waiting", attached=True), CLEAN, T0 + 600)
    assert found(60)[0] in incidents.dormant([attached], T0 + 600)


@pytest.mark.parametrize(
    ("error", "reset", "count"), [(LOGIN, 0, 1), ("rate_limit", RESET, 1), ("server_error", 0, 15)]
)
def test_sessions_with_one_cause_are_one_incident(error, reset, count):
    seen = [judged(in_tmux(), failed(error, reset, f"s{number}"), T0 + 100) for number in range(15)]
    assert len(keys(seen, T0 + 100)) == count


def test_a_lost_login_lasts_through_retries_but_not_for_ever():
    retrying = [judged(in_tmux("busy"), failed(LOGIN), T0 + 100)]
    assert "login" in incidents.dormant(retrying, T0 + 100)
    assert "login" not in incidents.dormant(retrying, T0 + 2 * 86400)


def night_of_nudges(statuses, policy="all", unattended=(), step=5, goes_on_at=None, refusals=0):
    """The (time, slug) of each nudge, where a nudged session stays as it was: the worst case."""
    sent = []
    for now in range(RESET - 100, RESET + 1000, step):
        running = in_tmux(prompted_at=goes_on_at) if goes_on_at and now >= goes_on_at else in_tmux()
        nudge = nudges.next_one(
            [judged(running, status, now) for status in statuses.values()], policy, unattended, now
        )
        if nudge and nudge.at <= now:
            statuses[nudge.slug] = statuses[nudge.slug]._replace(
                nudged_at=now, nudged_for=0 if refusals else nudge.cause
            )
            sent += [] if refusals else [(now, nudge.slug)]
            refusals = max(refusals - 1, 0)
    return sent


def limited(*slugs, reset=RESET):
    return {slug: failed("rate_limit", reset, slug) for slug in slugs}


def test_who_is_nudged_after_a_limit():
    due = RESET + nudges.GRACE
    assert night_of_nudges(limited("a")) == [(due, "a")]
    assert night_of_nudges(limited("a", "b"), "unattended", {"b"}) == [(due, "b")]
    assert night_of_nudges(limited("a"), "off", {"a"}) == []
    assert night_of_nudges(limited("a", reset=0)) == []
    assert night_of_nudges(limited("a"), goes_on_at=RESET + 10) == []
    assert night_of_nudges(limited("a"), refusals=1) == [(due + nudges.RETRY_AFTER, "a")]


@hypothesis.settings(max_examples=25)
@given(st.lists(st.integers(0, 200), min_size=1, max_size=5), st.integers(20, 60))
def test_nudges_are_single_staggered_and_never_early(delays, step):
    statuses = {f"s{n}": failed("rate_limit", RESET + delay, f"s{n}") for n, delay in enumerate(delays)}
    sent = night_of_nudges(statuses, step=step)
    assert sorted(slug for _, slug in sent) == sorted(statuses)
    assert all(at >= statuses[slug].resets_at + nudges.GRACE for at, slug in sent)


def test_fifteen_nudges_are_spaced():
    sent = night_of_nudges(limited(*"abcdefghijklmno"))
    assert [later[0] - earlier[0] for earlier, later in pairwise(sent)] == [nudges.STAGGER] * 14


KEPT = record(options=Options(keep_alive=True), pid=7, server_id="boot/1/1", ended_at=T0 + 5)


def verdict(kept, status, now, boot="boot", **values):
    owner = "keep-alive" if kept.options.keep_alive else "person"
    return policy.for_kept_alive(settings(**values), judged(None, status, now, 0, owner, kept), boot, now)


def crash_loop(lifetime, deaths=6, **values):
    """The wait before each resume, until the brake holds."""
    kept, status, waits = KEPT._replace(ended_at=T0 + lifetime), CLEAN, []
    for number in range(deaths):
        crashes, held, wait = verdict(kept, status, kept.ended_at, **values)
        if held:
            assert verdict(kept, status._replace(crashes=crashes), T0, "next").held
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


def test_a_refused_start_is_not_tried_again_at_once_even_without_the_brake():
    refused = CLEAN._replace(revived="L", revived_at=T0 + 9)
    assert verdict(KEPT, refused, T0 + 9, HUB_BACKOFF_MAX=0).wait == 30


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


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("You've hit your session limit · resets 4:58pm (UTC)", "2026-12-31T16:58Z"),
        ("resets 12am (UTC)", "2027-01-01T00:00Z"),
        ("resets 3am (Asia/Tokyo)", "2026-12-31T18:00Z"),
        ("You've hit your weekly limit · resets Jan 5, 9am (UTC)", "2027-01-05T09:00Z"),
        ("resets Jan 5 at 12:30pm (UTC)", "2027-01-05T12:30Z"),
        ("resets 4pm (Nowhere/Land)", None),
        ("resets Feb 31, 4pm (UTC)", None),
        ("API Error: Request rejected (429)", None),
    ],
)
def test_reset_times_in_words(text, moment):
    record = {"timestamp": "2026-12-31T14:58:53Z", "message": {"content": text}}
    assert transcript.reset_time(record) == (datetime.fromisoformat(moment).timestamp() if moment else 0)


def test_until_follows_the_local_clock_over_its_change(monkeypatch):
    evening = datetime.fromisoformat("2027-03-27T23:00+01:00").timestamp()
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        hours = [
            (clock.next_time_of_day(text, evening) - evening) / 3600 for text in ("7:00", " 23:30", "23:00")
        ]
    time.tzset()
    assert hours == [7, 0.5, 23]


def test_urls_are_split_and_masked():
    assert delivery.split_urls(" a://x?to=1,2, b://y  a://x?to=1,2,") == ["a://x?to=1,2", "b://y"]
    complaint = "Failed to send ntfy notification to topic 'My_topic' of p@ss: error=403"
    masked = delivery.without_secrets(complaint, "ntfy://me:p%40ss@host/my_topic")
    assert masked == "Failed to send ntfy notification to topic '****' of ****@****: error=403"
