"""The working tree opens what the released ccs stored.

`make_stored_night.py` tells what happened. It ended in a power cut, in round 2 of the relay `second`.
"""

import json
import re
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from tests.rig import until
from tests.upgrade import released
from tests.upgrade.make_stored_night import FILES, FOLDER, JOB_KINDS, placeholders
from tests.upgrade.released import STATE

DAY = 86400


class StoredNight:
    """The files on a machine, as if the night had ended a minute ago: ccs prunes what is old."""

    def __init__(self, machine):
        self.machine = machine
        self.ended_at = int((FOLDER / "ended-at").read_text())
        self.shift = int(time.time()) - 60 - self.ended_at
        released.furnish(machine)
        for name, path in FILES.items():
            machine.write(path, self.text(name))
        with closing(sqlite3.connect(machine.home / STATE / "ledger.db")) as ledger:
            ledger.executescript(self.text("ledger.sql"))
        # A copy that ccs cannot change, to compare with.
        self.original = sqlite3.connect(":memory:")
        self.original.row_factory = sqlite3.Row
        self.original.executescript(self.text("ledger.sql"))
        self.sessions = {row["slug"]: row for row in self.rows("sessions")}
        for session in self.sessions.values():
            machine.folder(session["path"])

    def text(self, name):
        def shifted(number):
            is_a_time = abs(int(number[0]) - self.ended_at) < DAY
            return str(int(number[0]) + self.shift) if is_a_time else number[0]

        def shifted_date(date):
            return f"{datetime.fromisoformat(date[0]) + timedelta(seconds=self.shift):%Y-%m-%dT%H:%M:%SZ}"

        text = re.sub(r"\b\d{10}\b", shifted, (FOLDER / name).read_text())
        text = re.sub(r"\b[\d-]{10}T[\d:]{8}Z", shifted_date, text)
        for placeholder, value in placeholders(self.machine).items():
            text = text.replace(placeholder, value)
        return text

    def rows(self, table):
        return self.original.execute(f"SELECT * FROM {table}").fetchall()

    def write_conversations(self, *slugs):
        """Transcripts are Claude's and large, so it writes them anew under the stored ids."""
        started = []
        for slug in slugs:
            prompt = "second job 2." if slug == "second-2" else "SAY ready"
            argv = ["claude", "--print", "--session-id", self.sessions[slug]["session_id"], prompt]
            started.append(self.machine.popen(argv, cwd=self.sessions[slug]["path"]))
        for process in started:
            process.finish()

    def is_back(self, slug):
        return self.machine.ready(slug)["sessionId"] == self.sessions[slug]["session_id"]


@pytest.fixture
def night(machine):
    stored = StoredNight(machine)
    yield stored
    stored.original.close()
    released.assert_no_traceback(machine)
    assert not [*(machine.home / STATE).glob("ledger.db.damaged-*")]


def test_the_log_has_every_event_and_message(machine, night):
    log = machine.ccs("log", "--json").json
    shown = {(row["ts"], row["slug"], row["event"], row.get("detail")) for row in log}
    assert {(row["ts"], row["slug"], row["event"], row["detail"]) for row in night.rows("events")} <= shown
    messages = {
        row["messageId"]: (row["slug"], row["from"], row["text"]) for row in log if "messageId" in row
    }
    assert messages == {
        row["id"]: (row["slug"], row["sender"], row["text"]) for row in night.rows("messages")
    }
    assert "SAY 日本語 and 'quotes'" in machine.ccs("log", "kept").out


def test_relays_keep_their_rounds_and_checks(machine, night):
    def summary(name):
        relay = machine.ccs("relay", "status", name, "--json").json
        rounds = [(one["outcome"], [check["passed"] for check in one["checks"]]) for one in relay["rounds"]]
        for one in relay["rounds"]:
            assert one["sessionId"] == night.sessions[one["slug"]]["session_id"]
        return relay["state"], relay["commander"], rounds

    assert summary("first") == ("done", "hub", [("next", [True]), ("done", [True])])
    assert summary("halted") == ("stopped", None, [("stopped", [])])
    assert summary("second") == ("running", "hub", [("next", [True]), (None, [])])
    assert all(name in machine.ccs("relay", "status").out for name in ("first", "halted", "second"))


def test_the_inbox_has_the_open_question(machine, night):
    (question,) = machine.ccs("inbox", "--json").json
    assert (question["id"], question["slug"], question["state"]) == (1, "kept", "held")
    assert "Drop the old table?" in machine.ccs("inbox").out
    assert machine.ccs("inbox", "2", "--json").json["answer"] == "Spaces."
    assert machine.ccs("reply", "1", "Keep it.", "--json").json["state"] == "answered"


def test_the_report_tells_of_the_night(machine, night):
    report = machine.ccs("report", "--json").json
    assert {one["name"] for one in report["relays"]} == {"first", "halted", "second"}
    assert [one["text"] for one in report["questions"]] == ["Drop the old table?"]
    assert ("hub", "Spaces.") in [(one["by"], one["what"]) for one in report["decisions"]]
    alerts = {(one["slug"], one["kind"]) for one in report["alerts"]}
    assert alerts >= {(row["slug"], row["event"]) for row in night.rows("alerts")}
    assert {"hub", "kept"} <= {one["slug"] for one in report["restarts"]}
    assert {"hub", "kept", "fallen", "first-1"} <= {one["slug"] for one in report["sessions"]}
    assert "Drop the old table?" in machine.ccs("report").out


def test_fallen_sessions_restore_as_they_were(machine, night):
    night.write_conversations("kept", "fallen")
    ready = {row["slug"] for row in machine.ccs("restore", "--json").json["ready"]}
    assert {"kept", "fallen", "shop"} <= ready and not {"closed", "first-1", "first-2"} & ready
    machine.ccs("restore", "kept", "--yes")
    machine.ccs("restore", "fallen", "--yes")
    listed = {row["slug"]: (row["sessionId"], row["labels"]) for row in machine.ccs("ls", "--json").json}
    for slug in ("kept", "fallen"):
        assert listed[slug] == (night.sessions[slug]["session_id"], {"kind": slug})
    (kept,) = [process for process in machine.processes() if process.pid == machine.entry("kept")["pid"]]
    assert "--verbose" in kept.cmdline()


def test_a_tick_carries_the_night_on(machine, night):
    machine.configure(RESTORE_ON_BOOT="off")  # so that each comes back for a reason of its own
    night.write_conversations("hub", "kept", "second-2")
    machine.api.on("cut off", "TOOL ccs relay done")
    released.tick(machine)
    assert night.is_back("hub") and night.is_back("kept")
    last_round = released.relay_reaches(machine, "second", "done")["rounds"][-1]
    assert last_round["sessionId"] == night.sessions["second-2"]["session_id"]
    assert not machine.entry("fallen") and not machine.entry("closed")
    assert "question 1" not in released.text_of(machine.home / "alerts"), "it had been delivered"


def test_a_job_of_each_kind_runs(machine, night):
    machine.configure(RESTORE_ON_BOOT="off")
    night.write_conversations("hub")
    machine.ccs("relay", "stop", "second")  # or the job that keeps the machine awake would never end
    until(lambda: not released.job_records(machine), "the jobs of the stop to end")
    jobs = [*map(json.loads, night.text("jobs.jsonl").splitlines())]
    assert {job["kind"] for job in jobs} == JOB_KINDS
    for job in jobs:
        machine.write(f"{STATE}/jobs/{job['name']}.json", json.dumps(job))
    released.tick(machine)
    tokens = {job["token"] for job in jobs}
    until(
        lambda: not tokens & {job.get("token") for job in released.job_records(machine)},
        "the jobs to have run",
    )
    assert not re.findall(r".*\bjob .*", released.text_of(machine.home / STATE / "ccs.log"))
