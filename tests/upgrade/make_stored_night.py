"""Runs the released ccs through a night, and keeps what it stored in `stored_night/`.

tests/rig/run python -m tests.upgrade.make_stored_night
"""

import json
import re
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

from tests.rig import Machine, until
from tests.upgrade import released
from tests.upgrade.released import STATE

FOLDER = Path(__file__).with_name("stored_night")
FILES = {
    "config": ".config/ccs/config",
    "hub-state.json": ".cc-hub/state.json",
    "hub-log.jsonl": ".cc-hub/hub.log",
    "service.json": f"{STATE}/service.json",
}
JOB_KINDS = {
    *("hub-up", "update", "refresh-service", "kill", "restart", "restore-on-boot"),
    *("patrol", "alerts", "awake", "relay", "questions"),
}


def placeholders(machine):
    """What stands for the machine's folder: as a path, and as Claude spells it in a file's name."""
    return {"@ROOT@": str(machine.root), "@DASHED_ROOT@": re.sub(r"[^A-Za-z0-9]", "-", str(machine.root))}


def live_a_night(machine):
    released.furnish(machine)
    machine.configure(AUTO_UPDATE="off", RESTORE_ON_BOOT="on")
    upstream = released.install_release(machine)
    upstream.push()  # the same code; a switch is what asks for the job `refresh-service`
    machine.ccs("update")
    machine.talk("hub", "SAY good evening")

    def new(slug, *options):
        machine.ccs("new", machine.work, "--name", slug, "--label", f"kind={slug}", *options)
        machine.talk(slug, "SAY ready")

    new("kept", "--keep-alive", "--permission-mode", "acceptEdits", "--claude-arg=--verbose")
    machine.reboot()
    machine.ready("hub")
    before = machine.ready("kept")
    machine.type("kept", "TOOL ccs restart kept -f")
    machine.ready("kept", "idle", other_than=before)
    machine.ccs("send", "kept", "SAY 日本語 and 'quotes'", "--wait")
    machine.talk("kept", 'TOOL ccs ask "Drop the old table?"')

    new("closed")
    machine.type("closed", "TOOL ccs kill --self")
    until(lambda: not machine.entry("closed"), "the session to close itself")
    new("fallen")
    machine.type("fallen", "/clear")
    until(lambda: "cleared" in machine.ccs("log", "fallen").out, "the new conversation")
    machine.talk("fallen", "ERROR 529")
    released.kill(machine, "fallen")
    machine.repo("shop", trusted=True)
    machine.ccs("new", machine.home / "shop")
    machine.ccs("new", f"{machine.home}/shop@fix")
    machine.ccs("new", "--tmp")

    machine.api.on("Question 2 from", 'TOOL ccs reply 2 "Spaces."')
    machine.api.on("Answer to question 2", "TOOL ccs relay next --kick kick2 --handoff handoff")
    released.start_relay(machine, "first", "--commander", "hub", first_round='TOOL ccs ask "Tabs or spaces?"')
    released.relay_reaches(machine, "first", "done")
    released.hears(machine, "hub", "first is done")
    released.start_relay(machine, "halted", first_round="ERROR 529")
    until(lambda: any("is_timer" in job["arguments"] for job in released.job_records(machine)), "its timer")
    machine.ccs("relay", "stop", "halted")
    released.start_relay(machine, "second", "--commander", "hub", last_round="HOLD forever SAY never")
    released.hears(machine, "second-2", "second job 2.")
    released.hears(machine, "hub", "second/handoff")

    for _ in range(2):  # the brake spaces the second restart, which takes a job
        hub = released.kill(machine, "hub")
        machine.ready("hub", other_than=hub)
        released.tick(machine)
    machine.power_cut()


def collect_jobs(machine, found, done):
    """One record of each kind and set of arguments."""
    while not done.wait(0.005):
        for job in released.job_records(machine):
            found.setdefault((job["kind"], *job["arguments"]), job)


def dump(path):
    with closing(sqlite3.connect(path)) as ledger:
        for (table,) in ledger.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            assert ledger.execute(f"SELECT 1 FROM {table}").fetchone(), f"the night left {table} empty"
        (version,) = ledger.execute("PRAGMA user_version").fetchone()
        text = "\n".join([*ledger.iterdump(), f"PRAGMA user_version = {version};\n"])
    # Plain digits, so that whoever loads the times can find and shift them.
    return re.sub(r"\b\d\.\d+e\+09\b", lambda found: repr(float(found[0])), text)


def main():
    with Machine() as machine:
        jobs, done = {}, threading.Event()
        threading.Thread(target=collect_jobs, args=(machine, jobs, done), daemon=True).start()
        try:
            live_a_night(machine)
        except AssertionError:
            print(machine.describe())
            raise
        done.set()
        released.assert_no_traceback(machine)
        assert {kind for kind, *_ in jobs} == JOB_KINDS, sorted(jobs)

        texts = {name: (machine.home / path).read_text() for name, path in FILES.items()}
        texts["ledger.sql"] = dump(machine.home / STATE / "ledger.db")
        texts["jobs.jsonl"] = "".join(f"{json.dumps(jobs[key])}\n" for key in sorted(jobs))
        texts["ended-at"] = f"{int(time.time())}\n"
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir()
        for name, text in texts.items():
            for placeholder, value in placeholders(machine).items():
                text = text.replace(value, placeholder)
            assert machine.root.parent.name not in text, f"{name} still names this machine"
            (FOLDER / name).write_text(text)


if __name__ == "__main__":
    main()
