"""What deserves an alert, and raising it once. It is only recorded here; a job delivers it."""

from collections.abc import Collection, Iterable

from ccs.claude.transcript import LOGIN_ERROR, OVERFLOW_ERROR
from ccs.core.clock import SET_BACK_BEYOND
from ccs.core.settings import Settings
from ccs.runtime import jobs
from ccs.sessions.context import Context
from ccs.sessions.model import Session
from ccs.store import alerts as alert_store
from ccs.store.alerts import Incident
from ccs.store.events import Event

LOGIN, HUB = "login", "hub"  # keys that the hub and the sessions share
LOGIN_LASTS = 86400  # a session that is left as it fell must not hide next week's lost login
EVENT_LASTS = 7 * 86400
DELIVERY_TAKES = 600


def are_set_up(settings: Settings) -> bool:
    return bool(settings.notify or settings.notify_command)


def record(context: Context, incident: Incident, *, lasting: bool = False) -> bool:
    """Store the incident, and return whether it is new. A `lasting` one stays open until it is over."""
    return alert_store.add(context.ledger, incident, lasting=lasting, pending=are_set_up(context.settings))


def raise_once(context: Context, incident: Incident) -> None:
    """Alert, unless this key has been raised in the last 30 days."""
    if record(context, incident):
        send_soon(context.settings)


def send_soon(settings: Settings) -> None:
    """Start a job for each destination, so that one that hangs holds up no other."""
    if are_set_up(settings):
        from ccs.alerts import delivery

        for place in range(len(delivery.destinations(settings))):
            jobs.start(settings, jobs.DeliverAlerts(place), str(place), timeout=DELIVERY_TAKES)


def update_lasting(
    context: Context,
    current: list[Incident],
    going_on: set[str] | None,
    seen_at: float,
    *,
    retry: bool,
    revived: Collection[str] = (),
) -> None:
    """Raise what is new, and end what is neither current nor `going_on`; with None, end nothing.

    A delivery that has failed before is tried again only with `retry`. The end of a hold is an alert of its
    own if ccs has `revived` its session.
    """
    settings, ledger = context.settings, context.ledger
    alerts, keys = alert_store.unfinished(ledger), {incident.key for incident in current}
    raised = {alert.key for alert in alerts if alert.lasting}
    new = [incident for incident in current if incident.key not in raised]
    # Raised when there was nowhere to send it, and still going on.
    owed = [one for one in alerts if one.key in keys and not (one.pending or one.delivered or one.problem)]
    owed = owed if are_set_up(settings) else []
    over = [
        alert
        for alert in alerts
        if alert.lasting and going_on is not None and alert.key not in keys and alert.key not in going_on
        if not 0 <= alert.ts - seen_at < SET_BACK_BEYOND  # one that was raised after this look is news to it
    ]
    if new or over or owed:
        with ledger:
            for alert in owed:
                alert_store.set_pending(ledger, alert, True)
            for alert in over:
                alert_store.end_incident(ledger, alert)
                if alert.event in ("held", "hub-held") and alert.slug in revived:
                    record(context, recovery(str(alert.id), alert.slug))
            for incident in new:
                record(context, incident, lasting=True)
        alerts = alert_store.unfinished(ledger)
    if any(alert.pending and (retry or not alert.problem) for alert in alerts):
        send_soon(settings)


def recovery(key: str, slug: str) -> Incident:
    return Incident(f"recovered {key}", "recovered", slug, "it is running again, and needs nothing")


def of_sessions(settings: Settings, sessions: Iterable[Session], now: float) -> list[Incident]:
    """The incidents that are going on now. Sessions that share a cause share a key."""
    keyed = [(key, one) for one in sessions if not one.in_flux and (key := _key(settings, one, now))]
    return merged(
        [Incident(key, one.state.name, one.slug, one.state.reason, one.state.name) for key, one in keyed]
    )


def of_outcomes(newest: list[Event], now: float) -> list[Incident]:
    """The incidents in the newest event of each kind that an update or a restore at boot writes."""
    last = {event.name: event for event in newest if now - event.ts < EVENT_LASTS}
    found = []
    if (failed := last.get("update-failed")) and not ("updated" in last and last["updated"].id > failed.id):
        # An earlier version's event has its subject only in the detail, which may quote pip and stays here.
        key = f"update {failed.data.get('subject', failed.detail.partition(':')[0])[:80]}"
        found.append(Incident(key, failed.name, failed.slug, "an update failed; see `ccs doctor`"))
    if failed := last.get("restore-on-boot-failed"):
        found.append(Incident(f"boot {failed.id}", failed.name, failed.slug, failed.detail))
    return found


def dormant(sessions: Iterable[Session], now: float) -> set[str]:
    """Keys that must not be raised a second time, such as a prompt that someone attached to and left."""
    keys = set()
    for one in sessions:
        if one.state.name in ("needs-input", "stalled"):
            keys.add(_own_key(one))
        # Trying again does not end these. A turn that succeeds does, or the reset, or a new login.
        if one.status.resets_at:
            keys.add(_limit_key(one.status.resets_at))
        if one.status.error:
            keys.add(_failure_key(one))
        if has_refused_login(one) and now - one.status.failed_at < LOGIN_LASTS:
            keys.add(LOGIN)
    return keys


def has_refused_login(one: Session) -> bool:
    refused = one.status.error == LOGIN_ERROR and not one.status.logged_in_at
    return bool(refused and one.entry and one.status.failed_at >= one.entry.started_at)


def input_alert_at(settings: Settings, one: Session) -> float | None:
    """When its prompt deserves an alert. A person counts as present only while they press keys."""
    if one.state.name != "needs-input":
        return None
    return max(one.state.since, one.in_tmux.pane.key_at if one.in_tmux else 0) + settings.notify_after


def merged(found: list[Incident]) -> list[Incident]:
    """One incident for each key, in the name of the first session that has it."""
    groups: dict[str, list[Incident]] = {}
    for incident in found:
        groups.setdefault(incident.key, []).append(incident)
    return [
        first._replace(reason=f"{first.reason} ({len(rest) + 1} sessions)") if rest else first
        for first, *rest in groups.values()
    ]


def _key(settings: Settings, one: Session, now: float) -> str:
    name = one.state.name
    if one.owner == "hub" and (not (one.entry and one.entry.ready) or one.status.error == OVERFLOW_ERROR):
        return ""  # the tick mends that, or raises it as the hub's own incident
    if (due := input_alert_at(settings, one)) is not None:
        return _own_key(one) if now >= due else ""
    if name == "needs-login":
        return LOGIN if now - one.state.since < LOGIN_LASTS else ""
    if one.state.resets_at:
        return _limit_key(one.state.resets_at)
    if name in ("limited", "failed"):
        return _failure_key(one)
    return _own_key(one) if name == "stalled" else ""


def _own_key(one: Session) -> str:
    return f"{one.state.name} {one.slug} {one.state.since:.3f}"


def _failure_key(one: Session) -> str:
    return f"failing {one.slug} {one.status.failing_since or one.status.failed_at:.3f}"


def _limit_key(resets_at: float) -> str:
    return f"limited {resets_at:.0f}"
