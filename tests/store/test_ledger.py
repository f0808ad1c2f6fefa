import hashlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from ccs.store import events
from ccs.store import ledger as ledgers
from ccs.store.ledger import Ledger, LedgerError

# Users' ledgers have had these applied. A change goes in a new file, which sorts after them.
RELEASED = {
    "01_sessions.sql": "0f841b645e26",
    "02_messages.sql": "a43b39627fba",
    "03_night.sql": "575209f46da1",
    "04_relays.sql": "431dcc667bae",
}


def test_a_failed_transaction_leaves_nothing(tmp_path):
    ledger = Ledger(str(tmp_path))
    with pytest.raises(KeyError), ledger:
        events.add(ledger, "a", "started")
        raise KeyError
    events.add(ledger, "b\udcff'; --", "started")
    assert ledger.execute("SELECT slug FROM events") == [("b\udcff'; --",)]


def test_a_locked_ledger_is_an_error_and_is_not_set_aside(tmp_path):
    events.add(Ledger(str(tmp_path)), "a", "started")
    with sqlite3.connect(tmp_path / "ledger.db") as rival:
        rival.execute("BEGIN EXCLUSIVE")
        with pytest.raises(LedgerError, match="locked"):
            Ledger(str(tmp_path), timeout=0).execute("SELECT * FROM events")
    assert len(Ledger(str(tmp_path)).execute("SELECT * FROM events")) == 1


def test_newer_and_older_versions_open_the_same_file(tmp_path, monkeypatch):
    events.add(Ledger(str(tmp_path)), "a", "started")
    newer = Path(shutil.copytree(ledgers.SCHEMA, tmp_path / "schema"))
    (newer / "99_more.sql").write_text("ALTER TABLE events ADD COLUMN more TEXT NOT NULL DEFAULT '';\n")
    with monkeypatch.context() as patch:
        patch.setattr(ledgers, "SCHEMA", str(newer))
        assert Ledger(str(tmp_path)).execute("SELECT more FROM events") == [("",)]
    rolled_back = Ledger(str(tmp_path))
    events.add(rolled_back, "a", "restored")
    assert len(rolled_back.execute("SELECT * FROM events")) == 2


def test_released_migrations_are_unchanged_and_come_first():
    first = sorted(Path(ledgers.SCHEMA).glob("*.sql"))[: len(RELEASED)]
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest()[:12] for path in first} == RELEASED
