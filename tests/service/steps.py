"""What the tests of the service do again and again."""

import json
import os
import shutil
import signal
from pathlib import Path

import psutil

from tests.rig import RIG, until

UNITS = ".config/systemd/user"
SERVICE, TIMER, PATH = (f"local-ccs-hub.{part}" for part in ("service", "timer", "path"))


def install(machine, **options):
    return machine.ccs("hub", "agent", "--install", **options)


def checks(machine, *command, expect=0, **options):
    """The checks of `hub agent`, or of another command, by name."""
    report = machine.ccs(*(command or ("hub", "agent")), "--json", expect=expect, **options).json
    return {check["name"]: check for check in report["checks"]}


def last_tick(machine):
    return json.loads((machine.home / ".local/state/ccs/last-tick.json").read_text())


def at_rest(machine):
    """Wait until no tick or job runs, so that only the service manager can notice what happens next."""

    def is_ours(process):
        try:
            words = process.cmdline()
        except psutil.Error:
            return True
        return "job" in words or "--service" in words

    until(lambda: not any(map(is_ours, machine.processes())), "ticks and jobs to end")


def kill_hub(machine):
    hub = machine.ready("hub")
    os.kill(hub["pid"], signal.SIGKILL)
    return hub


def snapshot(folder):
    """Every file and link below a folder, with its content."""
    return {
        path: path.readlink() if path.is_symlink() else (path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def use_fake_launchctl(machine, **state):
    machine.write(".fake-launchd.json", json.dumps(state))
    start = f"import sys; sys.path.append({str(Path(__file__).parent)!r})"
    machine.script(
        "launchctl", f"#!{RIG.python} -IS\n{start}\nimport fake_launchctl as f\nsys.exit(f.main())\n"
    )


def launchd(machine):
    return json.loads((machine.home / ".fake-launchd.json").read_text())


def refresh(machine, template="", old="", new="", **options):
    """Run the job of a release in which one template differs. Returns what it told the hub's log."""
    release = machine.root / "release"
    shutil.copytree(RIG.checkout / "service_templates", release / "service_templates", dirs_exist_ok=True)
    if template:
        path = release / "service_templates" / template
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
    job = (
        "import sys; from ccs.core import files, settings\n"
        "real = files.shipped\n"
        "files.shipped = lambda name: sys.argv[1] if name == 'service_templates' else real(name)\n"
        "from ccs.service import install\n"
        "try: install.refresh(settings.Settings())\n"
        "except Exception: sys.exit(1)"
    )
    argv = [RIG.venv / "bin/python", "-c", job, release / "service_templates"]
    if machine.run(argv, expect=(0, 1), **options).code:
        return json.loads((machine.home / ".cc-hub/hub.log").read_text().splitlines()[-1])["detail"]
    return ""
