"""`ccs doctor --night`"""

import pytest

from ccs.claude.program import Login
from ccs.core.clock import format_utc
from ccs.doctor import night
from ccs.supervise.awake import Hold, Status
from tests.rig.made_up import T0
from tests.rig.patrol import SECRET, start


def findings(machine, **options):
    result = machine.ccs("doctor", "--night", "--json", expect=(0, 1), **options)
    found = {check["name"]: check for check in result.json["checks"]}
    assert result.code == any(check["status"] == "fail" for check in found.values())
    assert all(check["fix"] for check in found.values() if check["status"] != "ok")
    assert SECRET not in result.out
    return found


def test_a_machine_before_and_after_it_is_set_up(systemd_machine):
    machine = systemd_machine
    start(machine, "asks", "--", "TOOL")
    start(machine, "edits", "--permission-mode", "acceptEdits")
    start(machine, "silent", "--permission-mode", "dontAsk", "--", "SAY done")
    machine.ready("asks", "waiting")
    found = findings(machine, env={"CCS_NOTIFY": f"ntfy://{SECRET}"})
    assert {"login", "expiry", "sleep", "battery", "memory", "disk", "claude"} < found.keys()
    assert [found[name]["status"] for name in ("service", "alerts", "claude")] == ["fail", "fail", "ok"]
    assert "only in this shell" in found["alerts"]["detail"]
    assert found["permissions"]["detail"] == "will stop at a prompt: asks (default), edits (acceptEdits)"
    assert "asks (needs-input)" in found["sessions"]["detail"]

    machine.ccs("kill", "-f", "asks")
    machine.ccs("kill", "edits")
    machine.configure(NOTIFY=f"json://127.0.0.1:9/{SECRET}")
    machine.ccs("hub", "agent", "--install")
    found = findings(machine)
    assert {found[name]["status"] for name in ("service", "tick", "alerts", "permissions", "sessions")} == {
        "ok"
    }


@pytest.mark.parametrize(("hours", "status"), [(-1, "fail"), (6, "fail"), (30, "warn"), (200, "ok")])
def test_a_login_that_ends(hours, status):
    at = T0 + hours * 3600
    for stated in (format_utc(at), str(at * 1000)):
        login = Login(logged_in=True, method="claude.ai", expires_at=stated, changed_at=0)
        assert night.judge_expiry(login, T0)[0].status == status


def test_claude_must_be_new_enough_also_in_running_sessions():
    assert "SendMessage" in night.judge_version("2.1.223", {}).detail
    assert night.judge_version("2.1.224", {}).detail == "2.1.224 is too old for idle notices (2.1.236)"
    assert night.judge_version("2.1.236", {"new": "2.1.1000"}).status == "ok"
    assert night.judge_version("2.1.358", {"old": "2.1.220"}).fix == "ccs restart old"
    assert night.judge_version("", {}).status == "warn"


def test_the_machine_must_be_kept_awake_for_most_of_the_night():
    def sleep(hours, inhibiting=True):
        return night.judge_sleep(
            Status(inhibiting=inhibiting, holds={"you": Hold(until=T0 + hours * 3600)}), True, T0
        )

    assert [sleep(8).status, sleep(1).status, sleep(8, inhibiting=False).status] == ["ok", "warn", "warn"]


@pytest.mark.parametrize(("plugged_in", "status"), [(True, "ok"), (None, "warn"), (False, "fail")])
def test_a_battery_must_be_plugged_in(plugged_in, status):
    assert night.judge_battery(80, plugged_in).status == status


@pytest.mark.parametrize(("free", "status"), [(0, "fail"), (1, "warn"), (5, "ok")])
def test_too_little_room_warns_and_then_fails(free, status):
    assert night.judge_room("disk", free, (1, 5), "", "").status == status


def test_without_tmux_only_the_checks_that_need_the_sessions_fail_for_it(machine):
    machine.use_fake_claude()
    machine.uninstall("tmux")
    blind = {name for name, check in findings(machine).items() if check["detail"] == "tmux is not on PATH"}
    assert blind - {"service"} == {"disk", "sessions", "permissions", "claude"}
