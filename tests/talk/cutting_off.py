"""Ending a claude in mid-turn, and seeing what ccs makes of it."""

import os
import signal

from tests.rig import until


def row(machine, slug="work"):
    return next(one for one in machine.ccs("ls", "--json").json if one["slug"] == slug)


def state(machine, slug="work"):
    found = row(machine, slug)
    return found["state"], found["reason"]


def waited(machine, expect, slug="work"):
    return machine.ccs("wait", slug, "--json", "--timeout", "30", expect=expect).json["results"][0]["state"]


def on_disk(machine, text, slug="work"):
    def holds():
        path = machine.transcript_path(machine.entry(slug)["sessionId"])
        return path and text in path.read_text()

    until(holds, f"{text} in the transcript")


def die(machine, how=signal.SIGKILL, slug="work"):
    entry = machine.entry(slug)
    os.kill(entry["pid"], how)
    until(lambda: entry["pid"] not in [one.pid for one in machine.processes()], "claude to end")
    return entry


def restore(machine):
    machine.ccs("restore", "--yes", "work")


def without_hooks(machine):
    with machine.edit_json(".claude/settings.json") as settings:
        settings["disableAllHooks"] = True
