"""Times of day."""

import time
from datetime import datetime

from ccs.core import clock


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
