"""The launcher against stand-in versions that fail in every way, then against real broken releases."""

import os
import shutil
import signal

import pytest

from tests.rig import RIG, until
from tests.versions.scene import CANNOT_START_CLAUDE, HANGS_THE_TICK

EXITS_QUIETLY = {"ccs/tick.py": "def run(*_, **__): raise SystemExit(0)"}
NEVER_STARTS_THE_HUB = {"ccs/supervise/hub/up.py": "MAX_STARTS = 0"}
CALLS_A_DEAD_HUB_HEALTHY = {"ccs/supervise/hub/health.py": "def judge(*_): return Health('healthy')"}
CANNOT_ROLL_BACK = {"ccs/versions/install_root.py": "roll_back = None"}

BEHAVIOURS = {
    "ok": "end(0)",
    "paused": "end(14)",
    "stopped": "end(0 if '--force' in sys.argv else 11)",
    "down": "end(11)",
    "error": "end(1)",
    "error once": "end(0 if os.path.exists('failed') else open('failed', 'w') and 1)",
    "no tmux": "end(4)",
    "bug": "end(70)",
    "returns": "pass",
    "exits 0": "sys.exit(0)",
    "exits 14": "sys.exit(14)",
    "vanishes": "os._exit(0)",
    "raises": "sys.stderr = None; raise RuntimeError",
    "segfault": "os.kill(os.getpid(), 11)",
    "killed": "os.kill(os.getpid(), 9)",
    "hangs": "os.close(2); import time; time.sleep(600)",
}
MAIN = """
import os, sys
def end(code):
    sys._xoptions["ccs_ticked"] = True
    sys.exit(code)
def main():
    print({name!r}, flush=True)
    {behaviour}
"""
STANDBY = """
def switch_back(root, failed, status): print("switch", failed, status)
def second_opinion(root, failed, status): print("force" if status == "11" else "")
"""


def stand_in(folder, name, behaviour):
    (folder / "ccs/hub").mkdir(parents=True)
    (folder / "ccs/hub/standby.py").write_text(STANDBY)
    (folder / "ccs/__init__.py").touch()
    (folder / "ccs/__main__.py").write_text(MAIN.format(name=name, behaviour=BEHAVIOURS[behaviour]))


def furnish(install, current, previous, copy, python=RIG.python):
    install.launcher.parent.mkdir(parents=True)
    shutil.copy(RIG.checkout / "install/launcher.sh", install.launcher)
    install.launcher.chmod(0o700)
    for link, name, behaviour in (("current", "new", current), ("previous", "old", previous)):
        if behaviour:
            stand_in(install.root / "versions" / name, name, behaviour)
            (install.root / "versions" / name / "ccs-launch").write_text(f"{name}\n{python}\ntag\n")
        (install.root / link).symlink_to(f"versions/{name}")
    if copy:
        stand_in(install.root / "pipx", "copy", copy)
        (install.root / "copy").write_text(f"{install.root}/pipx\n{python}\n")
    (install.root / "tick-limit").write_text("4\n")


@pytest.mark.parametrize(
    ("current", "previous", "copy", "ran", "status"),
    [
        ("ok", "ok", "ok", "new", 0),
        ("paused", "ok", "ok", "new", 14),
        ("bug", "ok", "ok", "new old switch new 70", 0),
        ("raises", "paused", "ok", "new old switch new 1", 14),
        ("segfault", "ok", "ok", "new old switch new 139", 0),
        ("hangs", "ok", "ok", "new old switch new 1", 0),
        ("error", "ok", "ok", "new old switch new 1", 0),
        ("killed", "ok", "ok", "new old switch new 137", 0),
        ("returns", "ok", "ok", "new old switch new 70", 0),
        ("exits 0", "ok", "ok", "new old switch new 70", 0),
        ("exits 14", "ok", "ok", "new old switch new 70", 0),
        ("vanishes", "ok", "ok", "new old switch new 70", 0),
        ("error once", "ok", "ok", "new old", 0),
        ("no tmux", "no tmux", "no tmux", "new old copy", 4),
        ("down", "stopped", "ok", "new old switch new 11", 0),
        ("down", "down", "stopped", "new old copy switch new 11", 0),
        ("down", "down", "down", "new old copy", 11),
        ("down", None, "ok", "new", 11),
        ("error", "error", "ok", "new old copy switch new 1", 0),
        ("bug", "bug", "ok", "new old copy switch new 70", 0),
        ("bug", "bug", "bug", "new old copy", 70),
        ("bug", None, "ok", "new copy switch new 70", 0),
        (None, "ok", "ok", "old", 0),
        (None, None, "ok", "copy", 0),
        (None, None, None, "", 1),
    ],
)
def test_who_does_the_tick(install, current, previous, copy, ran, status):
    furnish(install, current, previous, copy)
    assert install.launch("hub", "up", "--quiet", "--service", expect=status).out.split() == ran.split()


def test_other_commands_are_not_run_twice(install):
    furnish(install, "bug", "ok", "ok")
    assert install.launch("send", "work", "hello", expect=70).out == "new\n"
    assert install.launch("hub", "up", "--help", expect=70).out == "new\n"


@pytest.mark.parametrize("body", [None, "exit 127"], ids=["removed", "broken"])
def test_another_python_is_found(machine, install, body):
    furnish(install, "ok", "ok", "ok", python=machine.script("old", body) if body else "/no/such/python")
    assert install.launch("hub", "up").out == "new\n"
    assert install.launch("job", "update").out == "new\n"


def test_releases_that_fail_in_silence_or_only_at_a_rescue_lose_their_place(machine, install, publish):
    machine.use_fake_claude()
    machine.configure(AUTO_UPDATE="off")

    def update(version, changes=None):
        publish(version, changes)
        return machine.ccs("update", "--json").json["to"]

    def is_rescued():
        install.tick()  # nothing shows while the hub lives
        until(lambda: not (machine.home / ".local/state/ccs/jobs/hub-up.json").exists(), "the second look")
        os.kill(machine.ready("hub")["pid"], signal.SIGKILL)
        until(lambda: not machine.entry("hub"), "the hub to die")
        install.tick()
        return machine.entry("hub")

    publish("901", EXITS_QUIETLY)
    first = machine.ccs("update", "--json").json["from"]
    assert machine.ccs("hub", "up").json["created"]  # typed in a shell, and it prints one result
    assert install.current == first

    # Two in a row, so that only pipx's copy can start the hub.
    update("902", NEVER_STARTS_THE_HUB)
    update("903", NEVER_STARTS_THE_HUB)
    assert is_rescued() and install.current == first
    assert all(kept["rejected"] for name, kept in install.kept().items() if name != first)

    update("904", CALLS_A_DEAD_HUB_HEALTHY)
    assert is_rescued() and install.current == first
    assert [alert[:3] for alert in install.ledger("update-failed")] == ["901", "903", "904"]

    # A sound one keeps its place through a rescue and a pause.
    sound = update("905", CANNOT_ROLL_BACK)
    assert is_rescued()
    machine.ccs("hub", "down")
    install.tick(expect=14)
    assert install.current == sound and not machine.entry("hub")
    assert "running the copy from pipx" in machine.ccs("update", "--rollback").err
    assert install.current == first

    # With no previous version, damage to the only one is mended from pipx's copy.
    machine.ccs("hub", "up", "--force")
    (install.root / "current/ccs/tick.py").write_text("half a file (")
    assert is_rescued()
    assert install.current != first and install.tick().err == ""


def test_releases_that_hang_or_cannot_start_claude_lose_their_place(machine, install, publish):
    machine.configure(HUB_BACKOFF_MAX=None, AUTO_UPDATE="off")  # with the brake, as users have it
    publish("901", HANGS_THE_TICK)
    first = machine.ccs("update", "--json").json["from"]
    install.settle()
    (install.root / "tick-limit").write_text("10\n")
    install.tick()
    hub = machine.ready("hub")
    assert install.current == first

    publish("902", CANNOT_START_CLAUDE)
    broken = machine.ccs("update", "--json").json["to"]
    install.tick()
    assert install.current == broken  # nothing shows while the hub lives
    os.kill(hub["pid"], signal.SIGKILL)
    install.tick()
    assert machine.entry("hub")["pid"] != hub["pid"]
    assert install.current == first
    hung, could_not_start = install.ledger("update-failed")
    assert hung.startswith("901") and "could not start the hub" in could_not_start

    # A claude that no version can start is not the release's fault, and the previous one tries only once.
    publish("903")
    innocent = machine.ccs("update", "--json").json["to"]
    machine.use_fake_claude(exit_after=0, register=False)
    os.kill(machine.entry("hub")["pid"], signal.SIGKILL)
    assert "trying" in install.launch("hub", "up", "--force", expect=(11, 12)).err
    assert "trying" not in install.launch("hub", "up", "--force", expect=(11, 12)).err
    assert install.current == innocent
