"""Updates that are killed, run out of disk, meet each other, or get no answer."""

import os
import signal
import threading

import pytest

from ccs.core.errors import TimedOut
from ccs.versions import sources
from tests.rig import RIG, until
from tests.versions.scene import serving

NEW_LAUNCHER = {"ccs/_data/install/launcher.sh": "# a newer launcher"}

# `ccs update`, with a fault just before the first step that has not had one. A step is a change to the
# install root or a program's start; Python reports both.
FAULTY_UPDATE = r"""
import os, re, sys
root, journal, fault = sys.argv[1:]
tried = open(journal).read().splitlines()

def step(event, args):
    if event == "subprocess.Popen":
        return "run " + {"-ISm": "compileall", "-ISc": "imports"}.get(args[1][1], "trial")
    if event == "os.link" or (event == "os.mkdir" and str(args[0]).endswith("/version")):
        return "fill the new version" if event == "os.link" else "unpack"
    if event == "os.rename" and str(args[1]).startswith(f"{root}/versions/"):
        return "versions"
    path = str(args[0] if event == "open" else args[1] if event == "os.symlink" else "")
    if made := re.match(r"(staging/\w+/version/)?([\w./-]+)\.tmp", path.removeprefix(f"{root}/")):
        return made[2] if path.startswith(root) and "/trial-" not in path else None

def hook(event, args):
    global fault
    if fault and (name := step(event, args)) and name not in tried:
        command, fault = fault, ""
        with open(journal, "a") as file:
            print(name, file=file)
        os.system(command)

sys.addaudithook(hook)
sys.argv[1:] = ["update"]
from ccs.__main__ import main
main()
"""
STEPS = {
    *("unpack", "fill the new version", "run compileall", "ccs-launch", "run imports"),
    *("run trial", "state.json", "versions", "previous", "current", "bin/ccs"),
}


def fault_at_each_step(machine, install, publish, fault, expect, afterwards=""):
    machine.use_fake_claude()
    machine.configure(AUTO_UPDATE="off")
    publish("0.0.0")
    machine.ccs("update")
    machine.ccs("hub", "up")
    install.settle()
    old, journal = install.running(), machine.write("steps", "")
    publish("901", NEW_LAUNCHER)
    argv = [RIG.venv / "bin/python", "-Ic", FAULTY_UPDATE, install.root, journal, fault]
    while not (tried := {*journal.read_text().splitlines()}) >= STEPS:
        result = machine.run(argv, expect=expect)
        assert {*journal.read_text().splitlines()} > tried, f"no fault came, after {tried}: {result}"
        assert install.running() in (old, "ccs 901\n")
        machine.ccs("update", "--list")
        install.launch("hub", "up", "--quiet", "--service")
        yield result
        machine.run(afterwards)
    machine.ccs("update")
    assert install.running() == "ccs 901\n"
    assert "# a newer launcher" in machine.run(["cat", install.launcher]).out
    assert machine.run(["ls", install.root / "staging"]).out == ""
    assert len(install.kept()) == 2
    machine.ccs("update", "--rollback")
    assert install.running() == old


def test_sigkill_at_each_step_leaves_a_working_ccs(machine, install, publish):
    assert len([*fault_at_each_step(machine, install, publish, "kill -9 $PPID", -9)]) >= len(STEPS)


@pytest.mark.skipif(bool(RIG.no_namespaces), reason="a small disk needs a mount namespace")
def test_a_full_disk_at_each_step_leaves_a_working_ccs(machine, install, publish):
    install.root.mkdir(parents=True)
    machine.run(["mount", "-t", "tmpfs", "-o", "size=300m,nr_inodes=50000,mode=700", "small", install.root])
    used = f"$(df --output={{}} -B1 {install.root} | tail -1 | tr -d ' ')"
    fill = f"mount -o remount,size={used.format('used')},nr_inodes={used.format('iused')} {install.root}"
    free = f"mount -o remount,size=300m,nr_inodes=50000 {install.root}"
    failures = 0
    for result in fault_at_each_step(machine, install, publish, fill, (0, 1), free):
        if result.code:
            failures += 1
            assert "No space left on device" in result.err
            assert "not tried again" not in machine.ccs("update", "--check", expect=(10, 11)).out
    assert failures >= len(STEPS) - 1  # the launcher comes after the switch, and is made up for


def test_two_updates_at_once_install_one_version(machine, install, publish):
    publish("901")
    results = machine.run_at_once([["ccs", "update", "--json"]] * 2)
    assert sorted(result.json["changed"] for result in results) == [False, True]
    assert install.running() == "ccs 901\n"
    assert len(install.kept()) == 2 and len(install.log("updated")) == 1


def test_a_hanging_source_delays_no_rescue_and_counts_as_a_check(inside, install, monkeypatch):
    machine, give_up = inside, threading.Event()
    with serving(machine.work, lambda request: give_up.wait()) as (url, requests):
        machine.configure(UPDATE_SOURCE=f"{url}/ccs.git", HUB_BACKOFF_MAX=0)
        machine.ccs("hub", "up")
        until(lambda: requests, "the check to begin")
        hub = machine.ready("hub")
        os.kill(hub["pid"], signal.SIGKILL)
        install.launch("hub", "up", "--quiet", "--service")
        assert machine.entry("hub")["pid"] != hub["pid"]
        assert not install.log("update-failed")  # the check is still waiting

        monkeypatch.setattr(sources, "LIST_SECONDS", 1)
        with pytest.raises(TimedOut):
            sources.refs_of("git", f"{url}/other.git")
        until(lambda: "other.git" not in machine.describe(), "git and its helper to be gone")

        give_up.set()
        install.settle()
        asked = len(requests)
        install.tick()
        assert len(requests) == asked

    install.check_by_tick()  # now nothing listens
    (line,) = install.log("update-failed")
    assert "cannot check" in line and not install.ledger("update-failed")
    assert machine.ccs("update", "--check", "--json", expect=11).json["state"] == "unknown"
    assert machine.ccs("update", "--json", expect=1).json["error"]["code"] == "update-source"


def test_a_login_is_never_asked_for_nor_shown(machine, install):
    def refuse(request):
        request.send_response(401)
        request.send_header("WWW-Authenticate", 'Basic realm="private"')
        request.end_headers()
        return True

    asked = machine.root / "asked"
    askpass = machine.script("askpass", f"touch {asked}")
    machine.git("config", "--global", "core.askPass", askpass)
    machine.git("config", "--global", "credential.helper", "store")
    with serving(machine.work, refuse) as (url, requests):
        for path in ("/ccs.git", "/simple"):
            for address in (url, url.replace("//", "//me:hunter2@")):
                requests.clear()
                env = {"CCS_UPDATE_SOURCE": address + path, "GIT_ASKPASS": askpass, "SSH_ASKPASS": askpass}
                check = machine.popen(["ccs", "update", "--check", "--json"], env)
                assert check.wait(120) == 11  # with stdin open, on which a prompt would wait
                assert "hunter2" not in str(check.finish(11))
                logins = {request.headers["Authorization"] for request in requests}
                assert ("Basic bWU6aHVudGVyMg==" in logins) == (address != url)
    assert not asked.exists()
    assert "hunter2" not in machine.run(["grep", "-rs", "hunter2", machine.home], expect=1).out
