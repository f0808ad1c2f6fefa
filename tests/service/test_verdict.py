"""When a late tick counts as a fault."""

import pytest

from ccs.core.settings import Settings
from ccs.service.description import planned
from ccs.service.status import ServiceState, judge
from ccs.supervise.hub.service_link import Tick

HOUR = 3600


@pytest.mark.parametrize(
    ("age", "uptime", "slept", "status"),
    [
        (400, 99 * HOUR, 0, "ok"),
        (-HOUR, 99 * HOUR, 0, "ok"),  # the clock was set back
        (HOUR, 99 * HOUR, 0, "fail"),
        (8 * HOUR, 99 * HOUR, 8 * HOUR, "warn"),  # a laptop that has just woken
        (8 * HOUR, 99 * HOUR, HOUR, "fail"),
        (8 * HOUR, 20, 0, "warn"),  # just booted
    ],
)
def test_a_late_tick_fails_only_if_the_machine_was_awake(age, uptime, slept, status):
    tick = Tick(at=0, token="", exit=0, state="healthy", message="", version="1")
    seen = ServiceState(platform="systemd", service=planned(Settings()), installed=True, tick=tick)
    _, check = judge(seen._replace(now=age, uptime=uptime, slept=slept))
    assert check.status == status
