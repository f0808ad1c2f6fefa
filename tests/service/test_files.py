"""What `hub agent --print` writes: units, plists and the crontab line."""

import os
import plistlib
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.service import description
from tests.rig import ODD_HOME, RIG
from tests.service.steps import checks, install, kill_hub, last_tick, use_fake_launchctl

linux = pytest.mark.skipif(sys.platform != "linux", reason="a Mac always has launchd, and never systemd")
SECRETS = {
    "ANTHROPIC_API_KEY": "secret-1",
    "CCS_NOTIFY": "ntfy://secret-2",
    "CLAUDE_CODE_MESSAGING_TOKEN": "secret-3",
}


def printed(machine, *options, **more):
    return machine.ccs("hub", "agent", "--print", *options, **more)


def as_cron_reads(command):
    """An unescaped % ends the command. Debian's cron drops a backslash before that or another backslash."""
    return re.sub(r"\\([%\\])", r"\1", re.match(r"(?:\\.|[^%])*", command, re.S)[0])


@linux
def test_the_units_pass_systemd_analyze(make_machine):
    machine = make_machine(home=ODD_HOME)
    for autostart, parts in {"on": ("service", "timer", "path"), "login": ("service", "timer")}.items():
        paths = []
        for part in parts:
            options = ("--platform", "systemd", "--autostart", autostart, "--unit", part)
            text = printed(machine, *options, env=SECRETS).out
            assert "secret" not in text
            paths.append(machine.write(machine.root / autostart / f"local-ccs-hub.{part}", text))
        assert machine.run(["systemd-analyze", "--user", "verify", *paths]).err == ""
    assert os.access(machine.home / ".local/share/ccs/bin/ccs", os.X_OK)
    assert not (machine.home / ".config/systemd").exists()


def test_the_plist_reads_back_and_its_command_works_with_no_other_environment(make_machine):
    machine = make_machine(home=ODD_HOME + " <&>")
    use_fake_launchctl(machine)
    machine.configure(HUB_SLUG="司令塔")
    (machine.home / ".local/bin").mkdir(parents=True)
    (machine.bin / "claude").rename(machine.home / ".local/bin/claude")
    job = plistlib.loads(printed(machine, "--platform", "launchd", env=SECRETS).out.encode())
    assert job == {
        "Label": "local.ccs.hub",
        "ProgramArguments": [f"{machine.home}/.local/share/ccs/bin/ccs", "hub", "up", "--quiet", "--service"],
        "EnvironmentVariables": {
            **{name: machine.env[name] for name in ("PATH", "USER", "TMUX_TMPDIR")},
            "CCS_CONFIG_FILE": f"{machine.home}/.config/ccs/config",
            "XDG_STATE_HOME": f"{machine.home}/.local/state",
        },
        "RunAtLoad": True,
        "StartInterval": 300,
        "AbandonProcessGroup": True,
        "ProcessType": "Interactive",
        "ThrottleInterval": 1,
    }

    bare = dict.fromkeys(machine.env) | {"HOME": machine.home} | job["EnvironmentVariables"]
    machine.run(job["ProgramArguments"], env=bare)
    hub = machine.entry("司令塔")
    machine.run(job["ProgramArguments"], env=bare)
    assert [entry["pid"] for entry in machine.registry()] == [hub["pid"]]
    listing = [job["ProgramArguments"][0], "ls", "--json"]
    assert machine.run(listing, env=bare).out == machine.ccs("ls", "--json").out != "[]\n"


def test_autostart_decides_when_launchd_runs_the_tick(machine):
    use_fake_launchctl(machine)
    for autostart, keys in {"login": (True, None), "off": (False, None)}.items():
        job = plistlib.loads(printed(machine, "--platform", "launchd", "--autostart", autostart).out.encode())
        assert (job["RunAtLoad"], job.get("StartInterval")) == keys


@linux
def test_without_a_manager_it_gives_a_crontab_line_that_works(make_machine):
    machine = make_machine(home=ODD_HOME)
    machine.uninstall("launchctl", "crontab")
    windows = ":".join(f"/mnt/c/Program Files/Tool {number}" for number in range(60))
    refused = install(machine, env={"PATH": f"{machine.env['PATH']}:{windows}"}, expect=1)
    assert "no `systemd --user`" in refused.err
    assert not (machine.home / ".config/systemd").exists()
    assert "--platform cron" in checks(machine, expect=1)["service"]["fix"]

    assert refused.out.startswith("*/5 * * * * ")
    command = refused.out.removeprefix("*/5 * * * * ").removesuffix("\n")
    assert len(command.encode()) < 1000
    of_cron = dict.fromkeys(machine.env) | {"HOME": machine.home, "PATH": "/usr/bin:/bin"}
    machine.run(as_cron_reads(command), env=of_cron)
    assert last_tick(machine)["state"] == "healthy"
    hub = kill_hub(machine)
    machine.run(as_cron_reads(command), env=of_cron)
    machine.ready("hub", other_than=hub)
    assert machine.ccs("hub", "agent", "--json").json["platform"] == "cron"

    machine.write("crontab", refused.out)
    machine.script("crontab", "cat ~/crontab")
    assert "crontab -e" in machine.ccs("hub", "agent", "--uninstall").err


@linux
def test_the_lack_of_a_manager_has_an_error_code_of_its_own(machine):
    machine.uninstall("launchctl")
    error = machine.ccs("hub", "agent", "--install", "--json", expect=1).json["error"]
    assert error["code"] == "no-service-manager" and "no-service-manager" not in error["message"]


@given(st.text(alphabet="a %\\'\"$`#;語", max_size=8))
def test_any_word_reaches_the_shell_unchanged_with_or_without_cron(word):
    command = "printf [\\%s] " + description._word(word)
    for read in (command, as_cron_reads(command)):
        assert subprocess.run(["sh", "-fc", read], capture_output=True, text=True).stdout == f"[{word}]"


def test_bad_input_is_refused_and_nothing_is_written(machine):
    def refused(*options, expect=2, **more):
        return machine.ccs("hub", "agent", *options, expect=expect, **more).err

    assert "only one of" in refused("--install", "--uninstall")
    assert "config set HUB_AUTOSTART login" in refused("--install", "--autostart", "login")
    assert "no path unit" in refused("--print", "--platform=systemd", "--unit=path", "--autostart=off")
    assert "control character" in refused("--install", env={"CLAUDE_CONFIG_DIR": "/a\nExecStart=/bin/b"})
    assert "tmux 3.2" in refused("--install", env={"CCS_TMUX_BIN": "none"}, expect=4)
    machine.write(".claude.json", "{torn")
    assert "not valid JSON" in refused("--install", env=SECRETS, expect=1)
    assert (machine.home / ".claude.json").read_text() == "{torn"
    assert not (machine.home / ".config/systemd").exists()
    assert not (machine.home / "Library/LaunchAgents").exists()


def test_the_watcher_passes_shellcheck(machine):
    machine.run(["shellcheck", RIG.checkout / "service_templates/ccs-watch"])
