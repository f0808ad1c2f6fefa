"""The report's facts, from the ledger, the hub's log and the transcripts. Times are in milliseconds."""

import json
from contextlib import closing
from math import inf
from typing import Any

from ccs.core import files
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.night import questions, watch
from ccs.night.relay import records, status
from ccs.night.relay.records import Relay
from ccs.night.relay.status import millis
from ccs.night.report import timeline, tokens
from ccs.sessions import board as boards
from ccs.sessions import last_turn
from ccs.sessions.catch_up import catch_up
from ccs.sessions.notes import CUT_OFF
from ccs.system.claude import transcript
from ccs.system.tmux import Tmux

Row = dict[str, Any]

GOES_ON_WITHIN = 15  # seconds; one that is prompted as it is resumed, as by a relay, waited for nobody
RESTARTS = {"restored": "resumed", "start-failed": "failed to start"}
DECISIONS = ("passed-up", "answered", "interrupted", "relay-stopped", "relay-limited", "relay-resumed")


def gather(settings: Settings, reach: float) -> Row:
    """Of the last `reach` seconds. Open questions and unfinished relays are there however old they are."""
    with closing(Ledger(settings.state_dir)) as ledger:
        board = boards.observe(Tmux(settings))
        watched = watch.survey(settings, ledger, board, catch_up(settings, ledger, board))
        start, end = board.at - reach, board.at
        events = ledger.run("SELECT * FROM events WHERE ts >= ? AND event != 'state' ORDER BY id", start)
        for event in events:
            event["data"] = json.loads(event["data"])
        waiting, answered = questions.waiting(ledger), questions.answered_since(ledger, start)
        relays = [one for one in records.load_all(ledger) if not one.has_ended or one.ended_at >= start]
        alive = {one.slug for one in watched if one.session and one.session.alive}
        return {
            "since": millis(start),
            "until": millis(end),
            "questions": [*map(questions.summary, waiting)],
            "relays": [_relay(settings, ledger, relay, start) for relay in relays],
            "sessions": _sessions(
                _changes(settings, ledger, start), alive, [*waiting, *answered], start, end
            ),
            "cutOff": _cut_off(settings, ledger, watched, start),
            "restarts": _in_order([*_restarts(events), *_hub_restarts(settings, start)]),
            "alerts": [
                _row(event, kind=event["data"]["kind"], reason=event["data"]["reason"])
                for event in events
                if event["event"] == "alert"
            ],
            "decisions": _in_order([*map(_answer, answered), *_decisions(events)]),
        }


def _relay(settings: Settings, ledger: Ledger, relay: Relay, start: float) -> Row:
    summary = status.summary(settings, ledger, relay)
    recent = [one for one in summary["rounds"] if (one["endedAt"] or inf) >= start * 1000]
    for round in recent:
        ids = _conversations(ledger, round["slug"], round["sessionId"]) if round["sessionId"] else []
        found = (transcript.find(settings.projects_dir, relay.path, session_id) for session_id in ids)
        round["tokens"] = tokens.used(filter(None, found))
    return summary | {"rounds": recent}


def _conversations(ledger: Ledger, slug: str, first: str) -> list[str]:
    """A round's first conversation, and those that `/clear` began after it."""
    ids = [first]
    for row in ledger.run("SELECT data FROM events WHERE slug = ? AND event = 'cleared' ORDER BY id", slug):
        if (data := json.loads(row["data"])).get("previousSessionId") in ids:
            ids.append(data["sessionId"])
    return ids


def _sessions(
    changes: dict[str, list[timeline.Change]],
    alive: set[str],
    asked: list[questions.Question],
    start: float,
    end: float,
) -> list[Row]:
    rows = []
    for slug, own in changes.items():
        asking = [(one.asked_at, one.answered_at or inf) for one in asked if one.slug == slug]
        ending = [] if slug in alive else [(own[-1][0], "stopped")]  # if nothing recorded its end
        if spans := timeline.spans([*own, *ending], asking, start, end):
            rows.append(_session(slug, spans))
    return sorted(rows, key=lambda row: (row["spans"][0]["from"], row["slug"]))


def _changes(settings: Settings, ledger: Ledger, start: float) -> dict[str, list[timeline.Change]]:
    """Each session's changes of state, from the one that was in force at `start`."""
    before = "SELECT max(id) FROM events WHERE event = 'state' AND ts < ? GROUP BY slug"
    query = (
        f"SELECT * FROM events WHERE event IN ('state', 'died') AND (ts >= ? OR id IN ({before})) ORDER BY id"
    )
    changes: dict[str, list[timeline.Change]] = {}
    died_in = {}
    for row in ledger.run(query, start, start):
        slug, data = row["slug"], json.loads(row["data"])
        if row["event"] == "died":
            died_in[slug] = data.get("sessionId")
            continue
        own, since, session_id = changes.setdefault(slug, []), data["since"], died_in.pop(slug, None)
        if session_id and data["state"] == "stopped" and own and own[-1][1] == "working":
            since = _last_step(settings, session_id, since)  # a power cut is noticed hours later
        if (
            own
            and own[-1][1] == CUT_OFF
            and data["state"] == "working"
            and since - own[-1][0] < GOES_ON_WITHIN
        ):
            own[-1] = (own[-1][0], "starting")
        own.append((since, CUT_OFF if "cutAt" in data else data["state"]))
    for note in ledger.run("SELECT slug, state, reason, since FROM notes"):  # older than the oldest event
        state = CUT_OFF if note["reason"] == CUT_OFF else note["state"]
        changes.setdefault(note["slug"], [(note["since"], state)])
    return changes


def _last_step(settings: Settings, session_id: str, before: float) -> float:
    file = transcript.find(settings.projects_dir, "", session_id)
    steps = transcript.records_backwards(file, "assistant", "user", within=None) if file else ()
    moments = (transcript.seconds_of(step.get("timestamp")) for step in steps)
    return next((moment for moment in moments if 0 < moment <= before), before)


def _session(slug: str, spans: list[timeline.Span]) -> Row:
    def seconds(state: str) -> float:
        return round(sum(span.end - span.start for span in spans if span.state == state), 3)

    return {
        "slug": slug,
        "seconds": {state: seconds(state) for state in timeline.STATES},
        "spans": [
            {"state": span.state, "from": millis(span.start), "to": millis(span.end)} for span in spans
        ],
    }


def _cut_off(settings: Settings, ledger: Ledger, watched: list[watch.Watched], start: float) -> list[Row]:
    """The turns that died with their claude since `start`, and older ones that no prompt has followed."""
    found = {(one.slug, one.note.failed_at) for one in watched if one.state.reason == CUT_OFF}
    for row in ledger.run(
        "SELECT * FROM events WHERE ts >= ? AND event IN ('state', 'died', 'closed')", start
    ):
        slug, data = row["slug"], json.loads(row["data"])
        if "cutAt" in data:  # the hub's deaths are not events
            found.add((slug, data["cutAt"]))
        elif (key := data.get("sessionId")) and (file := transcript.find(settings.projects_dir, "", key)):
            # By the transcript, since a prompt may have followed before anyone looked.
            at, commands = transcript.open_turn(file, before=row["ts"])
            if last_turn.is_cut_off(
                settings, ledger, slug, key, step_at=at, gone_by=row["ts"], rested_at=commands
            ):
                found.add((slug, at))
    return _in_order([{"at": millis(at), "slug": slug} for slug, at in sorted(found)])


def _restarts(events: list[Row]) -> list[Row]:
    rows, died = [], set()
    for event in events:
        slug, name = event["slug"], event["event"]
        if name in RESTARTS:
            why = event["detail"] or ("it had died" if slug in died else "it had been closed")
            rows.append(_row(event, what=f"{RESTARTS[name]}: {why}"))
        if name == "died":
            died.add(slug)
        elif name == "closed":
            died.discard(slug)
    return rows


def _hub_restarts(settings: Settings, start: float) -> list[Row]:
    """The hub is started without the ledger, and keeps a log of its own."""
    rows = []
    for path in (f"{settings.hub_log}.1", settings.hub_log):
        for line in filter(None, map(transcript.parse, (files.read(path) or b"").splitlines())):
            if line.get("event") == "restart" and (at := transcript.seconds_of(line.get("ts"))) >= start:
                why = str(line.get("detail")).partition("; ")[2]
                rows.append({"at": millis(at), "slug": settings.hub_slug, "what": f"restarted: {why}"})
    return rows


def _answer(question: questions.Question) -> Row:
    return {
        "at": millis(question.answered_at),
        "slug": question.slug or None,
        "by": question.answered_by,
        "what": question.answer,
        "questionId": question.id,
        "question": question.text,
    }


def _decisions(events: list[Row]) -> list[Row]:
    """Only what someone chose: a relay that stops at its limit has decided nothing."""
    rows = []
    for event in events:
        name, data = event["event"], event["data"]
        if name in DECISIONS and "by" in data:
            what = {
                "passed-up": f"passed question {data.get('question')} up to the person",
                "relay-stopped": f"stopped the relay {data.get('relay')}",
                "relay-resumed": f"resumed the relay {data.get('relay')}",
                "relay-limited": f"made this round the last of {data.get('relay')}",
            }.get(name, f"{name}: {event['detail']}")
            rows.append(_row(event, by=data["by"], what=what, questionId=None, question=None))
    return rows


def _row(event: Row, **fields: object) -> Row:
    return {"at": millis(event["ts"]), "slug": event["slug"] or None, **fields}


def _in_order(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["at"])
