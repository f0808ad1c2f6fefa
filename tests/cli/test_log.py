"""`ccs log`, on a made-up ledger."""

import time

from ccs.store import events, messages
from ccs.store.ledger import Ledger
from ccs.store.messages import Message


def message(**fields):
    return Message(
        **{"id": "1", "slug": "a", "sender": "user", "kind": "prompt", "text": "", "length": 0} | fields
    )


def test_the_log_shows_any_event_as_text_and_forgets_old_messages(machine):
    ledger, now = Ledger(str(machine.home / ".local/state/ccs")), time.time()
    events.add(ledger, "a", "never-heard-of", "\x1b]0;title\x07one\ntwo", key=1)
    for number, age in enumerate([31 * 86400, 9 * 3600, 60]):
        fields = {"id": str(number), "sent_at": now - age, "delivery": "accepted", "outcome": "done"}
        messages.save(ledger, message(**fields, text="x" * 100_000, length=100_000))
    assert [row["messageId"] for row in machine.ccs("log", "--since", "99d", "--json").json[:2]] == ["1", "2"]
    shown = machine.ccs("log", "--since", "8h").out.splitlines()
    assert len(shown) == 2 and len(shown[0]) < 300 and shown[1].endswith("never-heard-of  ]0;titleone two")
    machine.ccs("log", "--since", "soon", expect=2)
