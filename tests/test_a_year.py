"""A year of nights, written through ccs's own functions with a made-up clock."""

import os
import time

from ccs.alerts import incidents
from ccs.core import logs
from ccs.core.settings import Settings
from ccs.sessions import snapshot
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot
from ccs.store import alerts as alert_store
from ccs.store import events, messages, relays
from ccs.store import questions as question_store
from ccs.store import sessions as records

TEXT = "x" * 1000


def one_night(context, night, now):
    settings, ledger = context.settings, context.ledger
    relay = relays.Relay(id=f"r{night}", name=f"n{night}", path="/p", labels={})
    records.record_server(ledger, f"boot {night}")
    relays.mark_unattended(ledger, "relay", [relay.name])
    for number in range(4):
        slug = f"{relay.name}-{number}"
        saved = records.SessionRecord(
            slug=slug, path="/p", session_id=slug, labels={}, ended_at=now, closed="relay"
        )
        records.save(ledger, saved)
        relays.save(ledger, relay, relays.Round(relay=relay.id, number=number, slug=slug, kick=TEXT))
        question_store.add(
            ledger,
            question_store.Outgoing(relay=relay.id, slug=slug, kind="nudge", text=TEXT, state="accepted"),
        )
        sent = messages.Message(id=slug, slug=slug, sender="user", kind="prompt", text=TEXT, length=1000)
        messages.save(ledger, sent._replace(sent_at=now))
        asked = question_store.Question(slug=slug, text=TEXT, asked_at=now, state="answered", answered_at=now)
        question_store.add_question(ledger, asked)
        events.add(ledger, slug, "asked", TEXT[:200])
        incidents.record(context, alert_store.Incident(key=slug, event="died", slug=slug, reason=""))
        logs.append(settings.hub_log, "failed", TEXT)
    relays.save(ledger, relay._replace(state=relays.DONE, ended_at=now, settled=True))
    relays.prune(ledger)
    records.prune(ledger)
    observed = Snapshot(at=now, prefix="cc/", server_id="", in_tmux={}, entries=[])
    snapshot.record_states(ledger, context.snapshot(observed, closed_too=False))


def test_the_ledger_and_the_logs_stop_growing(monkeypatch):
    settings, start = Settings(), time.time()
    context = Context(settings)
    ledger = context.ledger
    tables = ledger.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")

    def live(nights):
        with ledger:
            for night in nights:
                monkeypatch.setattr(time, "time", lambda night=night: start + night * 86400)
                one_night(context, night, time.time())
        counts = {name: len(ledger.execute(f"SELECT 1 FROM {name}")) for (name,) in tables}
        return counts, os.path.getsize(ledger.path)

    in_spring, spring_bytes = live(range(120))
    in_winter, winter_bytes = live(range(120, 365))
    assert all(in_spring.values()), "every table takes part"
    assert in_winter == in_spring and winter_bytes < 1.1 * spring_bytes
    assert sum(entry.stat().st_size for entry in os.scandir(settings.hub_home)) < 2.1 * logs.MAX_BYTES
