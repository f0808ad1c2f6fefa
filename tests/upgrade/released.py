"""The released ccs as a user has it, and the parts of a night. Nothing here may import ccs."""

import json
import os
import shutil
import signal

from tests.rig import RIG, until
from tests.versions.scene import Upstream

RELEASED = "e3dfc027ce1a"
STATE = ".local/state/ccs"
INHIBITOR = 'while [ "${1#-}" != "$1" ]; do shift; done; "$@"'


def furnish(machine):
    """Sessions may run ccs, sleep can be inhibited, and alerts go to ~/alerts."""
    machine.allow("Bash(ccs:*)")
    for name in ("systemd-inhibit", "caffeinate"):
        machine.script(name, INHIBITOR)
    machine.configure(NOTIFY_COMMAND="cat >> alerts")
    machine.api.on(r"Relay \w+\b", "SAY noted")


def install_release(machine):
    """Install the released commit and its service. Returns the repository that it follows."""
    machine.start_systemd()
    machine.link("pipx")
    (machine.bin / "ccs").unlink()
    links = [RIG.wheelhouse.as_uri(), (RIG.release / "wheels").as_uri()]
    machine.write(".config/pip/pip.conf", f"[global]\nno-index = true\nfind-links = {' '.join(links)}\n")
    machine.write(".config/uv/uv.toml", f"no-index = true\nfind-links = {json.dumps(links)}\n")
    machine.git(
        "clone", "--quiet", "--origin", "bundle", RIG.release / "history.bundle", machine.root / "clone"
    )
    upstream = Upstream(machine, machine.root / "clone")
    machine.run(["pipx", "install", f"git+{upstream.url}"])
    machine.ccs("hub", "agent", "--install")
    assert RELEASED in machine.ccs("version").out
    return upstream


def publish_working_tree(machine, upstream):
    """Push the working tree, with its uncommitted changes, as the next commit. Returns that commit."""
    tree = machine.checkout(machine.root / "tree")
    shutil.rmtree(tree / ".git")
    upstream.git("--work-tree", tree, "add", "--all")
    upstream.git("commit", "--quiet", "--allow-empty", "--message", "The working tree")
    upstream.git("push", "--quiet")
    return upstream.git("rev-parse", "HEAD")[:12]


def start_relay(machine, name, *options, first_round="{hand_on}", last_round="TOOL ccs relay done"):
    """A relay of two rounds in ~/`name`. Its check notes each round in `checked` there."""
    folder = machine.folder(name)
    for number in (1, 2):
        machine.write(folder / f"kick{number}", f"{name} job {number}.\n")
    machine.write(folder / "handoff", f"# Handoff\n\n{name} job 2.\n")
    hand_on = "TOOL ccs relay next --kick kick2 --handoff handoff"
    machine.api.on(rf"^{name} job 1\.", first_round.format(hand_on=hand_on))
    machine.api.on(rf"^{name} job 2\.", last_round)
    check = ("--check", 'echo "$RELAY_ROUND" >> checked')
    machine.ccs("relay", "start", folder, "--name", name, "--prompt-file", folder / "kick1", *check, *options)
    return folder


def relay_reaches(machine, name, state):
    def look():
        status = machine.ccs("relay", "status", name, "--json").json
        return status["state"] == state and status

    return until(look, f"the relay {name} to be {state}", interval=0.5)


def hears(machine, slug, words):
    """Wait until the session's conversation holds the words. Returns its registry entry."""

    def look():
        entry = machine.entry(slug)
        path = entry and machine.transcript_path(entry["sessionId"])
        return path and words in path.read_text(errors="replace") and entry

    return until(look, f"{slug} to hear {words!r}")


def kill(machine, slug):
    entry = machine.ready(slug)
    os.kill(entry["pid"], signal.SIGKILL)
    until(lambda: (machine.entry(slug) or {}).get("pid") != entry["pid"], f"{slug} to die")
    return entry


def tick(machine):
    machine.ccs("hub", "up", "--quiet")


def text_of(path):
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""


def job_records(machine):
    texts = map(text_of, (machine.home / STATE / "jobs").glob("*.json"))
    return [json.loads(text) for text in texts if text]


def assert_no_traceback(machine):
    for log in (f"{STATE}/ccs.log", ".cc-hub/hub.log"):
        assert "Traceback" not in text_of(machine.home / log), log
