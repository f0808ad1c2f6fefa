"""launchd's sequence, against a launchctl that keeps state and runs the jobs."""

import os

import pytest

from tests.rig import ODD_HOME, RIG, until
from tests.rig.hub_deaths import server_pid
from tests.service.steps import (
    at_rest,
    checks,
    install,
    kill_hub,
    launchd,
    refresh,
    snapshot,
    use_fake_launchctl,
)

AGENTS = "Library/LaunchAgents"
TICK = f"gui/{os.getuid()}/local.ccs.hub"
WATCHER = f"{TICK}.watch"


def loaded(machine):
    return {target: job["plist"] for target, job in launchd(machine)["jobs"].items() if "lingers" not in job}


@pytest.fixture
def mac(machine):
    machine.use_fake_claude()
    use_fake_launchctl(machine)
    return machine


def test_install_recover_install_again_and_remove(make_machine):
    machine = make_machine(home=ODD_HOME)
    use_fake_launchctl(machine, disabled=[TICK])
    machine.configure(HUB_BACKOFF_MAX=0)
    assert "launchd runs the tick" in install(machine).out
    assert loaded(machine).keys() == {TICK, WATCHER}
    machine.talk("hub", "SAY remembered")
    for die in (lambda: kill_hub(machine), lambda: machine.tmux("kill-server")):
        at_rest(machine)
        hub = machine.entry("hub")
        die()
        assert machine.ready("hub", other_than=hub)["sessionId"] == hub["sessionId"]

    at_rest(machine)
    running = (server_pid(machine), machine.entry("hub")["pid"])
    machine.configure(HUB_AGENT_INTERVAL=120)
    assert checks(machine)["service"]["status"] == "warn"
    install(machine)
    assert loaded(machine)[TICK]["StartInterval"] == 120
    assert {37, 5} <= {call[-1] for call in launchd(machine)["calls"] if call[0] == "bootstrap"}
    assert {check["status"] for check in checks(machine).values()} == {"ok"}

    machine.ccs("hub", "agent", "--uninstall")
    assert launchd(machine)["jobs"] == snapshot(machine.home / AGENTS) == {}
    assert (server_pid(machine), machine.entry("hub")["pid"]) == running
    until(lambda: "ccs-watch" not in machine.describe(), "the watcher to end")


def test_a_refused_job_is_explained_and_the_earlier_service_is_loaded_again(mac):
    use_fake_launchctl(mac, refuse={"hub": 119})
    assert "Login Items" in install(mac, expect=1).err
    assert loaded(mac) == snapshot(mac.home / AGENTS) == {}

    install(mac)
    at_rest(mac)
    before = (loaded(mac), snapshot(mac.home / AGENTS))
    with mac.edit_json(".fake-launchd.json") as state:
        state["refuse"] = {"watch": 122}
    assert "Things are as they were" in install(mac, env={"PATH": mac.env["PATH"] + ":/new"}, expect=1).err
    assert (loaded(mac), snapshot(mac.home / AGENTS)) == before
    at_rest(mac)
    mac.ready("hub", other_than=kill_hub(mac))


def test_a_new_version_tries_its_plist_beside_the_loaded_job(mac):
    install(mac)
    at_rest(mac)
    before = (loaded(mac), snapshot(mac.home / AGENTS))
    disabled = "<dict><key>Disabled</key><true/>"
    assert "cannot load" in refresh(mac, "hub.plist", "<dict>", disabled)
    assert (loaded(mac), snapshot(mac.home / AGENTS)) == before
    assert refresh(mac, "hub.plist", "Interactive", "Adaptive") == ""
    assert "Adaptive" in (mac.home / AGENTS / "local.ccs.hub.plist").read_text()
    assert loaded(mac) == before[0]


def test_over_ssh_with_nobody_at_the_screen_it_uses_the_user_domain_until_somebody_is(mac):
    use_fake_launchctl(mac, gui=False, session="Background")
    assert "keychain" in install(mac).err
    assert loaded(mac).keys() == {target.replace("gui/", "user/") for target in (TICK, WATCHER)}
    assert checks(mac)["service"]["status"] == "warn"
    at_rest(mac)
    mac.ready("hub", other_than=kill_hub(mac))

    at_rest(mac)
    with mac.edit_json(".fake-launchd.json") as state:
        state["gui"] = True
    install(mac)
    assert loaded(mac).keys() == {TICK, WATCHER}


def test_doctor_asks_for_the_login_in_the_services_session(mac):
    use_fake_launchctl(mac, session="Background")
    (mac.bin / "claude").rename(mac.bin / "fake")

    def logged_in_when(test):
        logged_out = """[ "$1" = auth ] && echo '{"loggedIn": false}' && exit 1"""
        mac.script("claude", f'[ {test} "$SECURITYSESSIONID" ] || {{ {logged_out}; }}\nexec fake "$@"')
        return checks(mac, "doctor", expect=1)["login"]

    assert logged_in_when("-n")["status"] == "ok"  # over ssh the keychain is locked, yet the service is fine
    assert mac.ccs("hub", "up").json["bridge"], "nor is the hub started as if it were logged out"
    assert "for this shell, but not for the service" in logged_in_when("-z")["detail"]
    assert loaded(mac) == {}
    assert not list(mac.home.glob(".local/state/ccs/*login*"))
    assert "enable" not in {call[0] for call in launchd(mac)["calls"]}, "launchd would keep each label"
    mac.script("launchctl", "exit 125")
    assert logged_in_when("-n")["detail"] == "claude is logged out"


def test_doctor_probes_the_protected_folders_from_inside_tmux(mac):
    (mac.home / "Documents").mkdir()
    (mac.home / "Desktop").mkdir()
    mac.script("ls", 'case $1 in */Documents) exit 1 ;; esac; exec /bin/ls "$@"')
    mac.ccs("hub", "up")
    assert checks(mac, "doctor", expect=1)["folders"]["detail"] == "sessions cannot read ~/Documents"


def test_from_outside_the_gui_session_tmux_is_started_through_launchd(mac):
    use_fake_launchctl(mac, session="Background")
    start = (
        "import sys; from ccs.core.settings import Settings; from ccs.system import launchd\n"
        "print(launchd.start_in_gui(Settings(), sys.argv[1:]))"
    )
    tmux = [RIG.tmux, "-S", mac.root / "socket"]
    argv = [
        RIG.venv / "bin/python",
        "-c",
        start,
        *tmux,
        "start-server",
        ";",
        "set",
        "-s",
        "exit-empty",
        "off",
    ]
    assert mac.run(argv).out == "True\n"
    assert "SECURITYSESSIONID=" in mac.run([*tmux, "show-environment", "-g"]).out
    assert loaded(mac) == {}
    use_fake_launchctl(mac, session="Aqua")
    assert mac.run(argv).out == "False\n"
