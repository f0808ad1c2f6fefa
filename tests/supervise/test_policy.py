"""The restart decision, on a clock that the tests set."""

import pytest

from ccs.store.sessions import Options, StatusRecord
from ccs.supervise import policy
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
