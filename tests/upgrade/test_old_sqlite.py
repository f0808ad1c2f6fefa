"""ccs on SQLite 3.34, the oldest that it supports."""

import pytest

from tests.rig import RIG, until
from tests.upgrade import released

pytestmark = pytest.mark.skipif(bool(RIG.no_old_sqlite), reason=RIG.no_old_sqlite)


def assert_written_by_old_sqlite(machine):
    """The header of a database names the version of the library that last wrote to it."""
    header = (machine.home / released.STATE / "ledger.db").read_bytes()[:100]
    assert int.from_bytes(header[96:], "big") == 3_034_000
    released.assert_no_traceback(machine)


def test_a_night_runs_on_the_oldest_sqlite(machine):
    machine.env["LD_LIBRARY_PATH"] = str(RIG.old_sqlite)
    released.furnish(machine)
    released.tick(machine)
    session = machine.ccs("new", machine.work, "--label", "on=old").json
    assert "hello" in machine.ccs("send", "work", "SAY hello", "--wait").out
    assert [row["slug"] for row in machine.ccs("ls", "--json", "--label", "on=old").json] == ["work"]
    assert_written_by_old_sqlite(machine)

    machine.talk("work", 'TOOL ccs ask "Old enough?"')
    until(lambda: '"question"' in released.text_of(machine.home / "alerts"), "the alert")
    assert [one["text"] for one in machine.ccs("inbox", "--json").json] == ["Old enough?"]
    machine.ccs("reply", "1", "Old enough.")
    released.hears(machine, "work", "Old enough.")
    assert_written_by_old_sqlite(machine)

    released.start_relay(machine, "chain", "--commander", "hub")
    assert [one["outcome"] for one in released.relay_reaches(machine, "chain", "done")["rounds"]] == [
        "next",
        "done",
    ]
    assert_written_by_old_sqlite(machine)

    released.kill(machine, "work")
    released.tick(machine)
    restored = machine.ccs("restore", "work", "--yes", "--json").json["restored"]
    assert [one["sessionId"] for one in restored] == [session["sessionId"]]
    assert [one["name"] for one in machine.ccs("report", "--json").json["relays"]] == ["chain"]
    assert "SAY hello" in [row.get("text") for row in machine.ccs("log", "--json").json]
    assert_written_by_old_sqlite(machine)
    assert "cannot use the ledger" not in released.text_of(machine.home / released.STATE / "ccs.log")
