"""ccs on SQLite 3.34, the oldest that it supports."""

import pytest

from tests.rig import RIG, until
from tests.upgrade import scene

pytestmark = pytest.mark.skipif(bool(RIG.no_old_sqlite), reason=RIG.no_old_sqlite)


def assert_written_by_old_sqlite(machine):
    """The header of a database names the version of the library that last wrote to it."""
    header = (machine.home / scene.STATE / "ledger.db").read_bytes()[:100]
    assert int.from_bytes(header[96:], "big") == 3_034_000
    scene.assert_no_traceback(machine)


def test_a_night_runs_on_the_oldest_sqlite(machine):
    machine.env["LD_LIBRARY_PATH"] = str(RIG.old_sqlite)
    scene.furnish(machine)
    scene.tick(machine)
    session = machine.ccs("new", machine.work, "--label", "on=old").json
    assert "hello" in machine.ccs("send", "work", "SAY hello", "--wait").out
    assert [row["slug"] for row in machine.ccs("ls", "--json", "--label", "on=old").json] == ["work"]
    assert_written_by_old_sqlite(machine)

    machine.talk("work", 'TOOL ccs ask "Old enough?"')
    until(lambda: '"question"' in scene.text_of(machine.home / "alerts"), "the alert")
    assert [one["text"] for one in machine.ccs("inbox", "--json").json] == ["Old enough?"]
    machine.ccs("reply", "1", "Old enough.")
    scene.hears(machine, "work", "Old enough.")
    assert_written_by_old_sqlite(machine)

    scene.start_relay(machine, "chain", "--commander", "hub")
    assert [one["outcome"] for one in scene.relay_reaches(machine, "chain", "done")["rounds"]] == [
        "next",
        "done",
    ]
    assert_written_by_old_sqlite(machine)

    scene.kill(machine, "work")
    scene.tick(machine)
    restored = machine.ccs("restore", "work", "--yes", "--json").json["restored"]
    assert [one["sessionId"] for one in restored] == [session["sessionId"]]
    assert [one["name"] for one in machine.ccs("report", "--json").json["relays"]] == ["chain"]
    assert "SAY hello" in [row.get("text") for row in machine.ccs("log", "--json").json]
    assert_written_by_old_sqlite(machine)
    assert "cannot use the ledger" not in scene.text_of(machine.home / scene.STATE / "ccs.log")
