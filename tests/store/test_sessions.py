"""The sessions' rows in the ledger."""

from ccs.store import sessions as records
from ccs.store.ledger import Ledger
from ccs.store.sessions import SessionRecord


def test_the_ledger_keeps_running_sessions_and_the_newest_ended(tmp_path):
    ledger = Ledger(str(tmp_path))
    with ledger:
        for number in range(records.KEEP_CLOSED + 5):
            record = SessionRecord(slug=str(number), path="/", session_id="", labels={}, ended_at=number)
            records.save(ledger, record._replace(closed="kill" if number > 1 else ""))
            records.record_server(ledger, str(number))
        records.prune(ledger)
    assert {*map(str, range(records.KEEP_CLOSED + 5))} - records.load_all(ledger).keys() == {"2", "3", "4"}
    assert len(records.server_ids(ledger)) == records.KEEP_SERVERS
