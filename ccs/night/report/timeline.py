"""From changes of state to spans of time, and from spans to the cells of a row. Pure."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ccs.sessions.notes import CUT_OFF

STATES = ("working", "idle", "waiting", "limited")
_DRAWN_AS = {
    **dict.fromkeys(("starting", "working"), "working"),
    **dict.fromkeys(("needs-input", "needs-login", "failed", "stalled", CUT_OFF), "waiting"),
    **{state: state for state in ("idle", "limited")},
}
# Trouble shows even where it filled only a part of its cell.
_WEIGHT = {"working": 2, "idle": 1, "waiting": 8, "limited": 8}


Change = tuple[float, str]  # when, and to which state


class Span(NamedTuple):
    state: str
    start: float
    end: float


def spans(
    changes: Sequence[Change], asking: Sequence[tuple[float, float]], start: float, end: float
) -> list[Span]:
    """`changes` are in the order in which they were recorded. Idle while `asking` is waiting."""
    found: list[Span] = []
    moments, latest = [], start
    for moment, state in changes:  # a clock that was set back must not make spans overlap
        moments.append((latest := min(max(moment, latest), end), _DRAWN_AS.get(state, "")))
    for (began, state), (ended, _) in pairwise([*moments, (end, "")]):
        edges = {edge for pair in asking for edge in pair if began < edge < ended} if state == "idle" else ()
        for left, right in pairwise(sorted({began, *edges, ended})):
            asks = state == "idle" and any(asked <= left < answered for asked, answered in asking)
            span = Span("waiting" if asks else state, left, right)
            if found and (found[-1].state, found[-1].end) == (span.state, left):
                found[-1] = found[-1]._replace(end=right)
            elif state:
                found.append(span)
    return found


def cells(row: Sequence[Span], start: float, end: float, count: int) -> list[str]:
    """The state of each of `count` equal parts of the time; empty where the session did not run."""
    size = max(end - start, 1e-3) / count
    shares: list[Counter[str]] = [Counter() for _ in range(count)]
    for state, began, ended in row:
        for index in range(max(int((began - start) / size), 0), min(int((ended - start) / size) + 1, count)):
            overlap = min(ended, start + (index + 1) * size) - max(began, start + index * size)
            if overlap > 0:
                shares[index][state] += round(1000 * _WEIGHT[state] * overlap / size) + 1
    return [share.most_common(1)[0][0] if share else "" for share in shares]
