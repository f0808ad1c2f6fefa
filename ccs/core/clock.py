"""Time: waiting with a deadline, durations and times of day as people write them, and timestamps."""

import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TypeVar

from ccs.core.errors import BUG

T = TypeVar("T")

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
LONGEST_DURATION = 3650 * UNITS["d"]
SET_BACK_BEYOND = 300  # seconds; a record from further in the future only shows that the clock was set back


def wait_for(look: Callable[[], T], timeout: float, every: float = 0.01) -> T:
    """Call `look` until it returns something true or the time is up; return what it last gave."""
    deadline = time.monotonic() + timeout
    while not (seen := look()) and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(every, left))
    return seen


def uptime() -> float:
    """Seconds on a clock that all processes of one boot share, that counts sleep and is never set."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def parse_duration(text: str, unit: str = "s") -> float:
    """Seconds in `90s`, `1.5h` or `7d`. A bare number counts in `unit`."""
    number = text.strip().lower()
    if number[-1:] in UNITS:
        number, unit = number[:-1].rstrip(), number[-1]
    if not number.replace(".", "", 1).isdecimal():
        raise ValueError("expected a length of time such as 90s, 30m, 8h or 7d")
    seconds = float(number) * UNITS[unit]
    if seconds > LONGEST_DURATION:
        raise ValueError("expected at most 3650d")
    return seconds


def format_duration(seconds: float) -> str:
    """A length of time as `45s`, `12m`, `3h` or `2d`, rounded down."""
    unit = next((unit for unit in "dhm" if seconds >= UNITS[unit]), "s")
    return f"{int(max(seconds, 0) // UNITS[unit])}{unit}"


def format_utc(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def next_time_of_day(text: str, now: float) -> float:
    """When the local clock next shows `HH:MM`, in seconds since 1970. Raises ValueError."""
    found = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text.strip())
    if not found:
        raise ValueError("expected a time of day such as 07:00 or 23:30")
    today = datetime.fromtimestamp(now).replace(
        hour=int(found[1]), minute=int(found[2]), second=0, microsecond=0
    )
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()


def local_time(moment: float, now: float) -> str:
    """A moment as `07:00` if it is within a day of now, and otherwise with its date."""
    return time.strftime("%H:%M" if abs(moment - now) < 86400 else "%b %d %H:%M", time.localtime(moment))


class OutOfTime(BaseException):
    """A `time_limit` has passed. It is no Exception, so that nothing inside swallows it."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Interrupt whatever runs inside, in the main thread. If even cleaning up hangs, the process ends."""

    def expire(*_: object) -> None:
        signal.signal(signal.SIGALRM, lambda *_: os._exit(BUG))
        signal.alarm(10)
        raise OutOfTime

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.alarm(0)
