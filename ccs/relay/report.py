"""What the morning report says, from the ledger, the hub's log and the transcripts."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple, TypedDict, TypeVar

from ccs.claude import conversation, transcript
from ccs.core import files
from ccs.core.settings import Settings
from ccs.relay import questions, status
from ccs.relay.questions import QuestionJson
from ccs.relay.status import RelayJson
from ccs.sessions import states
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot
from ccs.sessions.snapshot import record_states
from ccs.store import events
from ccs.store import questions as question_store
from ccs.store import sessions as records
from ccs.store.events import Event
from ccs.store.ledger import Ledger
from ccs.store.relays import Relay, load_all
from ccs.store.sessions import CUT_OFF

GOES_ON_WITHIN = 15  # seconds; one that is prompted as it is resumed, as by a relay, waited for nobody
RESTARTS = {"restored": "resumed", "start-failed": "failed to start"}
DECISIONS = ("passed-up", "answered", "interrupted", "relay-stopped", "relay-limited", "relay-resumed")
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


SpanJson = TypedDict("SpanJson", {"state": str, "from": int, "to": int})


class TimelineJson(TypedDict):
    slug: str
    seconds: dict[str, float]  # for each of STATES
    spans: list[SpanJson]


class MomentJson(TypedDict):
    at: int
    slug: str | None


class RestartJson(MomentJson):
    what: str


class AlertJson(MomentJson):
    kind: str
    reason: str


class DecisionJson(MomentJson):
    by: str
    what: str
    questionId: int | None
    question: str | None


class Report(TypedDict):
    since: int  # like every time here, in milliseconds
    until: int
    questions: list[QuestionJson]
    relays: list[RelayJson]
    sessions: list[TimelineJson]
    cutOff: list[MomentJson]
    restarts: list[RestartJson]
    alerts: list[AlertJson]
    decisions: list[DecisionJson]


Moment = TypeVar("Moment", bound=MomentJson)


def gather(context: Context, reach: float) -> Report:
    """Report on the last `reach` seconds, and on open questions and unfinished relays of any age."""
    settings, ledger = context.settings, context.ledger
    snapshot = context.snapshot()
    record_states(ledger, snapshot)
    start, end = snapshot.at - reach, snapshot.at
    happened = events.between(ledger, start)
    waiting, answered = question_store.waiting(ledger), question_store.answered_since(ledger, start)
    relays = [one for one in load_all(ledger) if not one.has_ended or one.ended_at >= start]
    alive = {slug for slug, session in snapshot.sessions.items() if session.alive}
    return {
        "since": _millis(start),
        "until": _millis(end),
        "questions": [*map(questions.summary, waiting)],
        "relays": [_relay(context, relay, start) for relay in relays],
        "sessions": _sessions(_changes(context, happened, start), alive, [*waiting, *answered], start, end),
        "cutOff": _cut_off(context, snapshot, happened),
        "restarts": _in_order([*_restarts(happened), *_hub_restarts(settings, start)]),
        "alerts": [
            AlertJson(**_moment(event.ts, event.slug), kind=event.data["kind"], reason=event.data["reason"])
            for event in happened
            if event.name == "alert"
        ],
        "decisions": _in_order([*map(_answer, answered), *_decisions(happened)]),
    }


def _relay(context: Context, relay: Relay, start: float) -> RelayJson:
    summary = status.summary(context, relay)
    recent = [one for one in summary["rounds"] if (one["endedAt"] or inf) >= start * 1000]
    for round in recent:
        ids = _conversations(context.ledger, round["slug"], round["sessionId"]) if round["sessionId"] else []
        found = (transcript.find(context.settings.projects_dir, relay.path, session_id) for session_id in ids)
        round["tokens"] = conversation.tokens_used(filter(None, found))
    return {**summary, "rounds": recent}


def _conversations(ledger: Ledger, slug: str, first: str) -> list[str]:
    """A round's first conversation, and those that `/clear` began after it."""
    ids = [first]
    for later, earlier in events.earlier_conversations(ledger, slug).items():
        if earlier in ids:
            ids.append(later)
    return ids


def _sessions(
    changes: dict[str, list[Change]],
    alive: set[str],
    asked: list[question_store.Question],
    start: float,
    end: float,
) -> list[TimelineJson]:
    rows = []
    for slug, own in changes.items():
        asking = [(one.asked_at, one.answered_at or inf) for one in asked if one.slug == slug]
        ending = [] if slug in alive else [(own[-1][0], "stopped")]  # if nothing recorded its end
        if spans := spans_of([*own, *ending], asking, start, end):
            rows.append(_session(slug, spans))
    return sorted(rows, key=lambda row: (row["spans"][0]["from"], row["slug"]))


def _changes(context: Context, happened: list[Event], start: float) -> dict[str, list[Change]]:
    """Each session's changes of state, from the one that was in force at `start`."""
    changes: dict[str, list[Change]] = {}
    died_in = {}
    for event in [*events.last_states_before(context.ledger, start), *happened]:
        slug, data = event.slug, event.data
        if event.name == "died":
            died_in[slug] = data.get("sessionId")
        if event.name != "state":
            continue
        own, since, session_id = changes.setdefault(slug, []), data["since"], died_in.pop(slug, None)
        began, before = own[-1] if own else (0, "")
        if session_id and data["state"] == "stopped" and before == "working":
            since = _last_step(context.settings, session_id, since)  # a power cut is noticed hours later
        if before == CUT_OFF and data["state"] == "working" and since - began < GOES_ON_WITHIN:
            own[-1] = (began, "starting")
        own.append((since, CUT_OFF if "cutAt" in data else data["state"]))
    for one in records.all_statuses(context.ledger):  # older than the oldest event
        changes.setdefault(one.slug, [(one.since, CUT_OFF if one.reason == CUT_OFF else one.state)])
    return changes


def _last_step(settings: Settings, session_id: str, before: float) -> float:
    file = transcript.find(settings.projects_dir, "", session_id)
    steps = transcript.records_backwards(file, "assistant", "user", within=None) if file else ()
    moments = (transcript.seconds_of(step.get("timestamp")) for step in steps)
    return next((moment for moment in moments if 0 < moment <= before), before)


def _session(slug: str, spans: list[Span]) -> TimelineJson:
    def seconds(state: str) -> float:
        return round(sum(span.end - span.start for span in spans if span.state == state), 3)

    return {
        "slug": slug,
        "seconds": {state: seconds(state) for state in STATES},
        "spans": [
            {"state": span.state, "from": _millis(span.start), "to": _millis(span.end)} for span in spans
        ],
    }


def _cut_off(context: Context, snapshot: Snapshot, happened: list[Event]) -> list[MomentJson]:
    """The turns that died with their claude in this time, and older ones that no prompt has followed."""
    settings, sessions = context.settings, snapshot.sessions.values()
    found = {(one.slug, one.status.failed_at) for one in sessions if one.state.reason == CUT_OFF}
    for event in happened:
        slug, key = event.slug, event.data.get("sessionId") if event.name in ("died", "closed") else None
        if "cutAt" in event.data:  # the hub's deaths are not events
            found.add((slug, event.data["cutAt"]))
        elif key and (file := transcript.find(settings.projects_dir, "", key)):
            # By the transcript, since a prompt may have followed before anyone looked.
            at, commands = transcript.open_turn(file, before=event.ts)
            if states.is_cut_off(
                settings, context.ledger, slug, key, step_at=at, gone_by=event.ts, rested_at=commands
            ):
                found.add((slug, at))
    return _in_order([_moment(at, slug) for slug, at in sorted(found)])


def _restarts(happened: list[Event]) -> list[RestartJson]:
    rows, died = [], set()
    for event in happened:
        slug, name = event.slug, event.name
        if name in RESTARTS:
            why = event.detail or ("it had died" if slug in died else "it had been closed")
            rows.append(RestartJson(**_moment(event.ts, slug), what=f"{RESTARTS[name]}: {why}"))
        if name == "died":
            died.add(slug)
        elif name == "closed":
            died.discard(slug)
    return rows


def _hub_restarts(settings: Settings, start: float) -> list[RestartJson]:
    """The hub is started without the ledger, and keeps a log of its own."""
    rows = []
    for path in (f"{settings.hub_log}.1", settings.hub_log):
        for line in filter(None, map(transcript.parse, (files.read(path) or b"").splitlines())):
            if line.get("event") == "restart" and (at := transcript.seconds_of(line.get("ts"))) >= start:
                why = line.get("why") or line.get("detail")
                rows.append(RestartJson(**_moment(at, settings.hub_slug), what=f"restarted: {why}"))
    return rows


def _answer(question: question_store.Question) -> DecisionJson:
    return {
        **_moment(question.answered_at, question.slug),
        "by": question.answered_by,
        "what": question.answer,
        "questionId": question.id,
        "question": question.text,
    }


def _decisions(happened: list[Event]) -> list[DecisionJson]:
    """Only what someone chose: a relay that stops at its limit has decided nothing."""
    rows = []
    for event in happened:
        name, data = event.name, event.data
        if name in DECISIONS and "by" in data:
            what = {
                "passed-up": f"passed question {data.get('question')} up to the person",
                "relay-stopped": f"stopped the relay {data.get('relay')}",
                "relay-resumed": f"resumed the relay {data.get('relay')}",
                "relay-limited": f"made this round the last of {data.get('relay')}",
            }.get(name, f"{name}: {event.detail}")
            moment = _moment(event.ts, event.slug)
            rows.append(DecisionJson(**moment, by=data["by"], what=what, questionId=None, question=None))
    return rows


def _moment(at: float, slug: str) -> MomentJson:
    return {"at": _millis(at), "slug": slug or None}


def _millis(moment: float) -> int:
    return int(moment * 1000)


def _in_order(rows: list[Moment]) -> list[Moment]:
    return sorted(rows, key=lambda row: row["at"])


def spans_of(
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


def cells_of(row: Sequence[Span], start: float, end: float, count: int) -> list[str]:
    """The state of each of `count` equal parts of the time; empty where the session did not run."""
    size = max(end - start, 1e-3) / count
    shares: list[Counter[str]] = [Counter() for _ in range(count)]
    for state, began, ended in row:
        for index in range(max(int((began - start) / size), 0), min(int((ended - start) / size) + 1, count)):
            overlap = min(ended, start + (index + 1) * size) - max(began, start + index * size)
            if overlap > 0:
                shares[index][state] += round(1000 * _WEIGHT[state] * overlap / size) + 1
    return [share.most_common(1)[0][0] if share else "" for share in shares]
