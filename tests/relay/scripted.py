"""Relays whose workers are the real claude, scripted through the mock API."""

import json
import re
import sqlite3
from contextlib import closing, suppress

import psutil

from tests.rig import until

NEXT = "TOOL ccs relay next --kick k{0} --handoff h{0}"
DONE = "TOOL ccs relay done"
CUT, IDLE, CHECK = "was cut off, and", "ended without handing on", "check failed"


def prepare(machine, rounds):
    """Kicks are `job 1.`, `job 2.`, ...; unless a test says otherwise, each hands on and the last is done."""
    for number in range(1, rounds + 1):
        machine.write(machine.work / f"k{number}", f"job {number}.\n")
        machine.write(machine.work / f"h{number}", f"# Handoff\n\njob {number}.\n\nThe end.\n")
        script(machine, number, NEXT.format(number + 1) if number < rounds else DONE)


def script(machine, number, steps):
    machine.api.on(rf"^job {number}\.", steps)


def start(machine, *options, name="n", **run):
    return machine.ccs("relay", "start", machine.work, "--name", name, "--prompt-file", "k1", *options, **run)


def sql(machine, query, *values):
    path = machine.home / ".local/state/ccs/ledger.db"
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as ledger:
        return ledger.execute(query, values).fetchall()


def status(machine, name="n"):
    return machine.ccs("relay", "status", name, "--json").json


def reaches(machine, state, name="n"):
    """Polls the ledger, which costs far less than the command."""
    query = "SELECT state, settled, reason FROM relays WHERE name = ? ORDER BY rowid DESC"
    wanted = (state, state in ("done", "stopped"))
    until(lambda: sql(machine, query, name)[0][:2] == wanted, f"{name} to be {state}", timeout=120)
    return status(machine, name)


def jobs(machine):
    return sorted(path.stem for path in machine.home.glob(".local/state/ccs/jobs/*.json"))


def rest(machine):
    until(lambda: all(job.endswith(("later", "awake")) for job in jobs(machine)), "the jobs to end")


class Requests:
    """What reached the API, read as it comes: the log holds every request whole."""

    def __init__(self, machine):
        self.file, self.seen = machine.api.log, []
        self.offset = 0

    def all(self):
        with self.file.open("rb") as log:
            log.seek(self.offset)
            data = log.read()
        data = data[: data.rfind(b"\n") + 1]
        self.offset += len(data)
        self.seen += [request for request in map(json.loads, data.splitlines()) if request["main"]]
        return self.seen

    def having(self, pattern, results=False):
        return [
            one for one in self.all() if one["tool_result"] == results and re.search(pattern, one["text"])
        ]

    def wait(self, pattern, count=1, results=False):
        what = f"{count} of {pattern!r} to reach the API"
        return until(lambda: self.having(pattern, results)[count - 1 :], what, timeout=120)[0]

    def kicks(self):
        return [int(re.search(r"\d+", one["text"])[0]) for one in self.having(r"^job \d+\.")]


def workers(machine):
    return sorted(entry["name"] for entry in machine.registry() if re.match(r"n-\d", entry.get("name", "")))


def on_disk(machine, slug, words):
    """Wait until the session's transcript holds the words."""

    def holds():
        entry = machine.entry(slug)
        path = entry and machine.transcript_path(entry["sessionId"])
        return entry if path and words in path.read_text() else None

    return until(holds, f"the transcript of {slug} to hold {words!r}")


def assert_no_faults(machine):
    log = machine.home / ".local/state/ccs/ccs.log"
    assert "Traceback" not in (log.read_text() if log.exists() else "")


def as_worker(machine, slug):
    """The environment in which a command counts as that session's own."""
    launch = machine.tmux("show-options", "-pv", "-t", f"=cc/{slug}:", "@ccs-launch").out.strip()
    return {"CCS_SLUG": slug, "CCS_LAUNCH": launch}


def running(machine, words):
    found = []
    for process in machine.processes():
        with suppress(psutil.Error):
            if words in " ".join(process.cmdline()):
                found.append(process)
    return found


def kill_all(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def tick(machine):
    machine.ccs("hub", "up", "-q", expect=(0, 14))
