"""What counts as an incident, and under which key."""

import pytest

from ccs.alerts import incidents
from ccs.store.sessions import StatusRecord
from tests.rig.made_up import T0, failed, in_tmux, judged, settings

CLEAN = StatusRecord(slug="s")
RESET = T0 + 3600
LOGIN = "authentication_failed"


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


def test_input_is_an_incident_after_a_minute_without_a_key():
    def waiting(now, key_at=0):
        session = in_tmux("waiting")
        return [judged(session._replace(pane=session.pane._replace(key_at=key_at)), CLEAN, now)]

    assert not keys(waiting(T0 + 79), T0 + 79) and (raised := keys(waiting(T0 + 80), T0 + 80))
    assert not keys(typing := waiting(T0 + 600, key_at=T0 + 541), T0 + 600)
    assert keys(typing, T0 + 601) == raised and raised[0] in incidents.dormant(typing, T0 + 600)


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
