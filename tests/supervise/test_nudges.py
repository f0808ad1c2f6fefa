"""Who is nudged after a usage limit, and when."""

from itertools import pairwise

import hypothesis
from hypothesis import given
from hypothesis import strategies as st

from ccs.supervise import nudges
from tests.rig.made_up import T0, failed, in_tmux, judged

RESET = T0 + 3600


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
