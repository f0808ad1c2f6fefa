"""The table `alerts`: one row for each incident, with how far its delivery has come."""

import time
from typing import NamedTuple

from ccs.store import events
from ccs.store.ledger import KEEP, Ledger, Table


class Incident(NamedTuple):
    key: str  # one key is one incident
    event: str
    slug: str
    reason: str  # leaves the machine, so it holds no prompt text or tool arguments
    state: str = ""


class Alert(NamedTuple):
    key: str | None  # cleared when a lasting incident is over, so that the next is new
    event: str
    slug: str
    reason: str
    state: str
    ts: float
    lasting: bool = False
    pending: bool = False
    delivered: str = ""  # the digests of the destinations that have it
    problem: str = ""  # of the last attempt that failed
    id: int = 0


_ALERTS = Table("alerts", Alert, "id")


def add(ledger: Ledger, incident: Incident, *, lasting: bool, pending: bool) -> bool:
    """Store an alert. Returns False, and adds nothing, if the incident's key is on record."""
    now = time.time()
    with ledger:
        if _ALERTS.first(ledger, "WHERE key = ?", incident.key):
            return False
        _ALERTS.insert(ledger, Alert(*incident, ts=now, lasting=lasting, pending=pending))
        detail = f"{incident.event}: {incident.reason}"
        events.add(ledger, incident.slug, "alert", detail, kind=incident.event, reason=incident.reason)
        ledger.execute("DELETE FROM alerts WHERE NOT lasting AND ts < ?", now - KEEP)
    return True


def unfinished(ledger: Ledger) -> list[Alert]:
    """The alerts whose incident goes on, or that have yet to be delivered."""
    return _ALERTS.select(ledger, "WHERE lasting OR pending ORDER BY id")


def undelivered(ledger: Ledger) -> list[Alert]:
    return [alert for alert in unfinished(ledger) if alert.pending]


def end_incident(ledger: Ledger, alert: Alert) -> None:
    ledger.execute("UPDATE alerts SET key = NULL, lasting = 0 WHERE id = ?", alert.id)


def set_pending(ledger: Ledger, alert: Alert, pending: bool) -> None:
    ledger.execute("UPDATE alerts SET pending = ? WHERE id = ?", pending, alert.id)


def record_problem(ledger: Ledger, alert: Alert, problem: str) -> None:
    ledger.execute("UPDATE alerts SET problem = ? WHERE id = ?", problem, alert.id)


def record_delivery(ledger: Ledger, alert: Alert, destination: str) -> None:
    ledger.execute("UPDATE alerts SET delivered = delivered || ? WHERE id = ?", f"{destination} ", alert.id)
