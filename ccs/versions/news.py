"""Telling the hub's log, doctor and the alerts what an update did. None of this can fail an update."""

import time
from contextlib import closing, suppress

from ccs.core import clock, logs
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.sessions.context import Context
from ccs.store import events
from ccs.store.events import EventName
from ccs.versions.store import Store


def announce(settings: Settings, event: EventName, detail: str) -> None:
    """The ledger's `update-failed` is what raises an alert."""
    with suppress(OSError, CcsError), Store(settings.install_root).editing_state() as state:
        state.last_update = {"time": clock.format_utc(time.time()), "event": event, "detail": detail}
    with suppress(OSError, CcsError), closing(Context(settings).ledger) as ledger:
        events.add(ledger, "", event, detail)
    logs.append(settings.hub_log, event, detail)


def is_news(settings: Settings, subject: str, word: str) -> bool:
    """Whether the last word on a subject was another, so that a lasting state is reported once."""
    store = Store(settings.install_root)
    if store.state().reported.get(subject, "") == word:
        return False
    with suppress(OSError, CcsError), store.editing_state() as state:
        state.reported[subject] = word
    return True
