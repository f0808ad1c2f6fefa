"""The real claude as the hub, under a real `systemd --user`."""

import json
from pathlib import Path

import pytest

from tests.rig import ODD_HOME, RIG, stays, until
from tests.rig.hub_deaths import HUB_DEATHS, server_pid
from tests.service.steps import (
    PATH,
    SERVICE,
    TIMER,
    UNITS,
    at_rest,
    checks,
    install,
    kill_hub,
    last_tick,
    refresh,
    snapshot,
)


@pytest.fixture
def served(systemd_machine):
    systemd_machine.configure(HUB_BACKOFF_MAX=0)
    install(systemd_machine)
    return systemd_machine


def switches(machine):
    return machine.systemctl("show", "--property=Id,ActiveState,UnitFileState", TIMER, PATH).out


def why_not_ticking(machine):
    code = (
        "from ccs.core.settings import Settings; from ccs.service import status\n"
        "print(status.why_not_ticking(Settings()))"
    )
    return machine.run([RIG.venv / "bin/python", "-c", code]).out.strip()


def test_the_hub_comes_back_with_its_conversation_however_it_dies(make_machine):
    machine = make_machine(home=ODD_HOME + " back\\slash")
    machine.start_systemd()
    machine.configure(HUB_BACKOFF_MAX=0)
    assert "The hub is healthy" in install(machine).out
    machine.talk("hub", "SAY remembered")
    conversation = machine.entry("hub")["sessionId"]
    for how, kill in HUB_DEATHS.items():
        at_rest(machine)
        kill(machine, hub := machine.entry("hub"))
        assert machine.ready("hub", other_than=hub)["sessionId"] == conversation, how

    machine.talk("hub", "SAY still here")
    assert "remembered" in json.dumps(machine.api_requests()[-1]["body"])
    assert len(machine.registry()) == 1


def test_down_stays_down_although_the_service_races_it(served):
    machine = served
    machine.talk("hub", "SAY first")
    first = machine.entry("hub")

    at_rest(machine)
    machine.ccs("hub", "down")
    until(lambda: last_tick(machine)["state"] == "paused", "the tick that the death sets off")
    machine.systemctl("start", SERVICE)
    assert machine.registry() == []
    assert checks(machine)["tick"]["status"] == "ok"

    assert machine.ccs("hub", "up", "-f").json["sessionId"] == first["sessionId"]


def test_restart_is_fresh_although_the_service_races_it(served):
    machine = served
    machine.allow("Bash")
    machine.talk("hub", "SAY first")
    first = machine.entry("hub")
    at_rest(machine)
    tick = last_tick(machine)
    fresh = machine.ccs("hub", "restart").json["sessionId"]
    until(lambda: last_tick(machine) != tick, "the tick that races the restart")
    at_rest(machine)
    assert [entry["sessionId"] for entry in machine.registry()] == [fresh] != [first["sessionId"]]

    second = machine.entry("hub")
    machine.type("hub", "TOOL ccs hub restart THEN SAY done")
    third = machine.ready("hub", other_than=second)
    at_rest(machine)
    assert third["sessionId"] not in (first["sessionId"], fresh)
    assert [entry["pid"] for entry in machine.registry()] == [third["pid"]]


def test_tmux_outlives_the_tick_a_restart_a_kill_and_the_removal_of_the_unit(served):
    machine = served
    machine.ccs("new", machine.work)
    before = (server_pid(machine), {entry["pid"] for entry in machine.registry()})
    assert SERVICE not in Path(f"/proc/{before[0]}/cgroup").read_text()
    written = snapshot(machine.home / UNITS)

    machine.systemctl("restart", SERVICE)
    machine.systemctl("kill", "--signal=KILL", SERVICE, expect=None)
    machine.systemctl("stop", SERVICE)
    assert install(machine).err == ""
    assert snapshot(machine.home / UNITS) == written
    assert len(machine.ccs("hub", "agent", "--uninstall", "--json").json["removed"]) == 3
    assert (server_pid(machine), {entry["pid"] for entry in machine.registry()}) == before

    assert snapshot(machine.home / UNITS) == {}
    assert "ccs" not in machine.systemctl("list-units", "--state=loaded", "local-*").out
    assert "No service" in machine.ccs("hub", "agent", "--uninstall").out
    assert checks(machine, expect=1)["service"]["fix"] == "ccs hub agent --install"
    at_rest(machine)
    kill_hub(machine)
    until(lambda: not machine.entry("hub"), "the hub to end")
    stays(lambda: not machine.entry("hub"), "no hub without the service")


def test_a_claude_that_exits_at_once_trips_the_brake_at_the_default_interval(systemd_machine):
    machine = systemd_machine
    machine.use_fake_claude()
    machine.configure(HUB_BACKOFF_WINDOW=2)  # also the longest wait between starts
    install(machine)
    at_rest(machine)
    machine.use_fake_claude(exit_after=0)
    kill_hub(machine)

    log = machine.home / ".cc-hub/hub.log"
    until(lambda: '"backoff"' in log.read_text(), "the brake", timeout=120, interval=0.25)
    launches = len(machine.fake_launches())
    assert launches == 1 + 3 * 2  # the first, then three that each try to resume and then afresh
    machine.systemctl("start", SERVICE)
    stays(lambda: len(machine.fake_launches()) == launches, "no further start", 3)  # longer than any pause
    assert machine.ccs("hub", "status", "--json", expect=15).json["state"] == "needs-attention"

    machine.use_fake_claude()
    machine.ccs("hub", "up", "-f")
    at_rest(machine)
    machine.ready("hub", other_than=kill_hub(machine))


def test_the_timer_goes_on_after_failed_ticks_and_a_missing_tmux_is_an_error(systemd_machine):
    machine = systemd_machine
    machine.use_fake_claude()
    machine.configure(HUB_AGENT_INTERVAL=1)
    install(machine)
    machine.configure(TMUX_BIN="no-tmux")
    until(lambda: last_tick(machine)["exit"] == 4, "a tick that fails")
    found = checks(machine, expect=1)
    assert "cannot find no-tmux" in found["service"]["detail"]
    assert "failed with exit 4: no-tmux is not on PATH" in found["tick"]["detail"]

    machine.systemctl("stop", PATH)
    hub = kill_hub(machine)
    machine.configure(TMUX_BIN=None, NEW_TIMEOUT="soon")  # nor does a bad line stop it
    machine.ready("hub", other_than=hub)


def test_a_failed_install_leaves_things_as_they_were(systemd_machine):
    machine = systemd_machine
    machine.use_fake_claude()
    only_here = {"CCS_CLAUDE_BIN": str(machine.bin / "claude")}
    machine.configure(CLAUDE_BIN="no-claude")
    failed = install(machine, env=only_here, expect=4)
    assert "its first tick failed: no-claude is not on PATH" in failed.err
    assert f"ccs config set CCS_CLAUDE_BIN {machine.bin}/claude" in failed.err
    assert snapshot(machine.home / UNITS) == {}
    assert "ccs" not in machine.systemctl("list-units", "--state=loaded", "local-*").out

    machine.configure(CLAUDE_BIN=None)
    install(machine)
    hub, before = machine.entry("hub"), (snapshot(machine.home / UNITS), switches(machine))
    drop_in = machine.write(f"{UNITS}/{SERVICE}.d/own.conf", "[Service]\nWorkingDirectory=/nowhere\n")
    machine.configure(HUB_AUTOSTART="login")
    assert "systemd could not run" in install(machine, expect=1).err
    drop_in.unlink()
    machine.configure(HUB_AUTOSTART=None)
    machine.systemctl("daemon-reload")
    assert (snapshot(machine.home / UNITS), switches(machine)) == before
    assert checks(machine)["service"]["status"] == "ok"
    assert machine.entry("hub")["pid"] == hub["pid"]

    at_rest(machine)
    machine.ready("hub", other_than=kill_hub(machine))


def test_an_install_that_is_killed_leaves_the_earlier_service_on(systemd_machine):
    machine = systemd_machine
    machine.use_fake_claude()
    install(machine)
    at_rest(machine)
    gate = "[Service]\nExecStartPre=/bin/sh -c 'until [ -e %h/go ]; do touch %h/held; sleep 0.1; done'\n"
    machine.write(f"{UNITS}/{SERVICE}.d/gate.conf", gate)
    installing = machine.popen(["ccs", "hub", "agent", "--install"])
    until((machine.home / "held").exists, "the install to wait for its tick")
    installing.kill()
    machine.write("go", "")
    assert checks(machine)["service"]["status"] == "ok"
    at_rest(machine)
    machine.ready("hub", other_than=kill_hub(machine))


def test_it_replaces_a_unit_whose_stop_would_kill_tmux_and_keeps_a_copy(systemd_machine):
    machine = systemd_machine
    machine.use_fake_claude()
    machine.folder(".cc-hub")
    theirs = (
        "[Service]\nType=oneshot\nRemainAfterExit=yes\nWorkingDirectory=%h/.cc-hub\n"
        'Environment="PATH={PATH}" "TMUX_TMPDIR={TMUX_TMPDIR}"\n'
        "ExecStart=/usr/bin/env tmux new-session -d -s cc/hub claude -n hub\n"
        "[Install]\nWantedBy=default.target\n"
    ).format(**machine.env)
    machine.write(f"{UNITS}/{SERVICE}", theirs)
    machine.systemctl("enable", "--now", SERVICE)
    hub = machine.ready("hub")
    assert "was not installed by this ccs" in checks(machine, expect=1)["service"]["detail"]

    machine.configure(REMOTE_CONTROL="off")
    (kept,) = machine.ccs("hub", "agent", "--install", "--json").json["kept"]
    assert Path(kept).read_text() == theirs
    assert machine.entry("hub")["pid"] == hub["pid"]
    assert not list(machine.home.glob(f"{UNITS}/default.target.wants/*"))
    assert checks(machine, "doctor")["hub"]["fix"] == "ccs hub restart --resume"


def test_status_follows_the_manager(systemd_machine):
    machine = systemd_machine
    machine.use_fake_claude()
    assert "not installed" in why_not_ticking(machine)
    install(machine, env={"XDG_RUNTIME_DIR": None, "XDG_CONFIG_HOME": machine.home / ".config"})
    assert why_not_ticking(machine) == ""
    (machine.home / ".local/state/ccs/service.json").unlink()  # as with units from --print
    assert checks(machine)["service"]["status"] == "ok"
    machine.systemctl("disable", "--now", TIMER)
    assert TIMER in checks(machine, expect=1)["service"]["detail"]


def test_a_new_install_and_the_status_follow_the_settings(systemd_machine):
    machine = systemd_machine
    machine.use_fake_claude()
    install(machine)
    machine.configure(HUB_AUTOSTART="off")
    install(machine)
    assert {path.name for path in snapshot(machine.home / UNITS)} == {SERVICE}
    assert machine.systemctl("is-active", TIMER, PATH, expect=None).out.split() == ["inactive"] * 2

    machine.configure(HUB_AUTOSTART="login", HUB_AGENT_LABEL="my.hub")
    assert "only at login" in install(machine).out
    assert {path.name for path in snapshot(machine.home / UNITS)} == {"my-hub.service", "my-hub.timer"}
    assert "stays dead" in why_not_ticking(machine)
    hub = machine.entry("hub")
    machine.reboot()
    machine.ready("hub", other_than=hub)

    machine.configure(HUB_AGENT_INTERVAL=60)
    assert "INTERVAL is 300 there and 60 here" in checks(machine)["service"]["detail"]


def test_a_new_version_rewrites_the_units_only_if_they_run_a_tick(systemd_machine):
    machine = systemd_machine
    machine.use_fake_claude()
    assert refresh(machine) == ""
    assert snapshot(machine.home / UNITS) == {}

    install(machine)
    at_rest(machine)
    before = (snapshot(machine.home / UNITS), switches(machine))
    broken = {
        "no tick reported back": ("hub.service", "{command}", "/bin/false"),
        "KillMode=mixed": ("hub.service", "KillMode=process", "KillMode=mixed"),
        "bad-setting": ("hub.timer", "\nOn", "\nOff"),
        "KeyError": ("hub.path", "{held}", "{unknown}"),
    }
    for reason, change in broken.items():
        assert reason in refresh(machine, *change)
        assert (snapshot(machine.home / UNITS), switches(machine)) == before

    elsewhere = {"PATH": "/usr/bin:/bin", "TMUX_TMPDIR": None}
    assert refresh(machine, "hub.service", "KillMode", "Nice=7\nKillMode", env=elsewhere) == ""
    assert machine.systemctl("show", "--value", "--property=Nice", SERVICE).out == "7\n"
    assert refresh(machine, env=elsewhere) == ""
    assert (snapshot(machine.home / UNITS), switches(machine)) == before
    at_rest(machine)
    machine.ready("hub", other_than=kill_hub(machine))


def test_linger_is_reported_and_offered(systemd_machine):
    machine = systemd_machine
    machine.use_fake_claude()
    machine.script(  # the rig has no logind
        "loginctl",
        'case "$*" in *enable-linger*) touch ~/lingers ;; '
        "*) [ -e ~/lingers ] && echo Linger=yes || echo Linger=no ;; esac",
    )
    assert "loginctl enable-linger" in install(machine).err
    assert checks(machine)["linger"]["status"] == "warn"
    at_a_terminal = machine.run(["script", "-qec", "ccs hub agent --install", "/dev/null"], input="y\n")
    assert "Turn linger on?" in at_a_terminal.out
    assert checks(machine)["linger"]["status"] == "ok"
