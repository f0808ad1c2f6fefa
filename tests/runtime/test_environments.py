"""A session's environment depends on that session and on the service, whoever launches it."""

import json
import os
import resource
import signal
import sys

import psutil
import pytest

from tests.rig import until

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads another process's umask and limits")


def variables(machine, slug):
    return psutil.Process(machine.ready(slug)["pid"]).environ()


def umask(machine, slug):
    with open(f"/proc/{machine.ready(slug)['pid']}/status") as status:
        return next(int(line.split()[1], 8) for line in status if line.startswith("Umask"))


def crash(machine, slug):
    entry = machine.ready(slug)
    os.kill(entry["pid"], signal.SIGKILL)
    until(lambda: not machine.entry(slug) or machine.entry(slug)["pid"] != entry["pid"], f"{slug} to die")
    return entry


def start_with_secrets(machine, slug, *options):
    project = {"env": {f"{slug.upper()}_DB_PASSWORD": f"project-of-{slug}"}}
    machine.write(f"{slug}/.claude/settings.local.json", json.dumps(project))
    shell = {f"{slug.upper()}_TOKEN": f"shell-of-{slug}", "API_SECRET": f"key-of-{slug}", "AWS_PROFILE": slug}
    return machine.ccs("new", machine.home / slug, "--trust", *options, env=shell)


@pytest.mark.parametrize("service", [True, False], ids=["with the service", "without"])
def test_sessions_that_fall_together_get_nothing_of_each_other(machine, service):
    if service:
        machine.start_systemd()
        machine.ccs("hub", "agent", "--install")
    for slug in ("alpha", "beta"):
        start_with_secrets(machine, slug, "--keep-alive")
        machine.talk(slug, "hello")
    before = {slug: machine.ready(slug) for slug in ("alpha", "beta")}

    machine.tmux("kill-server")

    for slug, other in (("alpha", "beta"), ("beta", "alpha")):
        machine.ready(slug, other_than=before[slug])
        assert f"-of-{other}" not in str(variables(machine, slug))
        assert variables(machine, slug)["AWS_PROFILE"] == slug
    assert "-of-" not in machine.tmux("show-environment", "-g").out
    if service:
        assert "-of-" not in str(variables(machine, "hub"))


def test_the_tmux_server_keeps_nothing_of_the_shell_that_started_it(machine):
    start_with_secrets(machine, "alpha")
    assert variables(machine, "alpha")["ALPHA_TOKEN"] == "shell-of-alpha"
    assert "-of-alpha" not in machine.tmux("show-environment", "-g").out


def test_a_session_that_another_starts_gets_nothing_of_it(machine):
    machine.allow("Bash")
    start_with_secrets(machine, "alpha")
    machine.talk("alpha", f"TOOL CLAUDE_CODE_BRIDGE_SESSION_ID=of-alpha ccs new {machine.work}")
    assert "alpha" not in str({**variables(machine, "work"), "OLDPWD": ""})


def test_a_session_lends_its_login_where_there_is_no_other(machine):
    key = json.loads((machine.home / ".claude/settings.json").read_text())["env"]["ANTHROPIC_API_KEY"]
    machine.log_out()
    machine.ccs("hub", "up", env={"ANTHROPIC_API_KEY": key, "HUB_TOKEN": "of-the-hub"})
    machine.talk("hub", f"TOOL ccs new {machine.work}")
    assert machine.talk("work", "SAY logged in") == "logged in"
    assert "HUB_TOKEN" not in variables(machine, "work")


def test_no_secret_is_stored(machine):
    start_with_secrets(machine, "alpha", "--keep-alive")
    machine.ccs("hub", "up", "--service", env={"API_SECRET": "key-of-the-service"})
    stored = b"".join(path.read_bytes() for path in machine.home.glob(".local/state/ccs/*") if path.is_file())
    assert b"AWS_PROFILE" in stored
    assert b"-of-alpha" not in stored
    assert b"-of-the-service" not in stored


def test_what_a_revival_will_lose_is_named_beforehand(machine):
    warning = start_with_secrets(machine, "alpha", "--keep-alive").err
    assert "ALPHA_TOKEN" in warning
    assert "API_SECRET" in warning
    assert "AWS_PROFILE" not in warning
    assert "-of-alpha" not in warning


def test_a_restore_hands_back_only_the_sessions_own_values(machine):
    start_with_secrets(machine, "alpha")
    crash(machine, "alpha")
    shell = {"ALPHA_TOKEN": "shell-of-alpha", "API_SECRET": "another-key", "AWS_PROFILE": "x", "NEW": "1"}

    restored = machine.ccs("restore", "alpha", "--yes", env=shell)

    now = variables(machine, "alpha")
    assert (now["ALPHA_TOKEN"], now["AWS_PROFILE"]) == ("shell-of-alpha", "alpha")
    assert not now.keys() & {"API_SECRET", "NEW"}
    assert "without its API_SECRET" in restored.err


def test_a_restart_keeps_the_sessions_own_variables(machine):
    start_with_secrets(machine, "alpha")
    machine.ccs("restart", "alpha", env={"API_SECRET": "another-key"})
    assert variables(machine, "alpha")["API_SECRET"] == "key-of-alpha"


def test_shell_env_gives_a_session_new_variables_for_good(machine):
    start_with_secrets(machine, "alpha")
    machine.ccs("restart", "alpha", "--shell-env", env={"API_SECRET": "another-key"})
    machine.ccs("restart", "alpha")
    now = variables(machine, "alpha")
    assert now["API_SECRET"] == "another-key"
    assert "AWS_PROFILE" not in now


def test_a_restore_finds_the_agent_of_the_new_login(machine):
    old, new = machine.write("old-agent", ""), machine.write("new-agent", "")
    machine.ccs("new", machine.work, env={"SSH_AUTH_SOCK": str(old)})
    crash(machine, "work")
    old.unlink()
    machine.ccs("restore", "work", "--yes", env={"SSH_AUTH_SOCK": str(new)})
    assert variables(machine, "work")["SSH_AUTH_SOCK"] == str(new)


@on_linux
def test_a_session_has_its_shells_umask_and_limits_also_when_restored(machine):
    machine.tmux("new-session", "-d", "-s", "mine")
    machine.run(
        f"umask 077; ulimit -n 900; ulimit -c 8; ccs new {machine.work} --permission-mode acceptEdits"
    )
    machine.talk("work", f'CALL Write {{"file_path":"{machine.work}/.env","content":"KEY=1"}}')
    assert (machine.work / ".env").stat().st_mode & 0o777 == 0o600

    crash(machine, "work")
    machine.ccs("restore", "work", "--yes")

    assert umask(machine, "work") == 0o077
    assert resource.prlimit(machine.ready("work")["pid"], resource.RLIMIT_NOFILE) == (900, 900)


@on_linux
def test_one_sessions_umask_does_not_reach_the_next(machine):
    machine.run(f"umask 077; ccs new {machine.work}")
    machine.run(f"umask 002; ccs new {machine.work} --name other")
    assert umask(machine, "other") == 0o002


def test_a_relays_check_and_later_workers_have_the_environment_of_its_start(machine):
    machine.write("work/next.md", "TOOL ccs ask --human wait")
    check = 'echo "$RELAY_SECRET $(umask)" >checked'
    start = f"ccs relay start . --name r --prompt-file - --check '{check}'"
    started = machine.run(f"umask 027; RELAY_SECRET=s3 {start}", input="TOOL ccs relay next --kick next.md")
    assert "RELAY_SECRET" in started.err
    assert variables(machine, "r-2")["RELAY_SECRET"] == "s3"
    assert (machine.work / "checked").read_text() == "s3 0027\n"


def test_a_resumed_hub_cannot_reconnect_once_remote_control_is_off(machine):
    machine.configure(REMOTE_CONTROL="off")
    machine.ccs("hub", "up")
    words = psutil.Process(machine.ready("hub")["pid"]).cmdline()
    with open(words[words.index("--settings") + 1]) as settings:
        assert json.load(settings)["disableRemoteControl"] is True


def test_a_variable_that_is_named_like_a_terminals_is_kept_and_warned_of(machine):
    shell = {"MAILGUN_API_KEY": "k", "SSH_PRIVATE_KEY": "k", "TERM_SESSION_ID": "t"}
    warning = machine.ccs("new", machine.work, "--keep-alive", env=shell).err
    assert [name for name in shell if name in warning] == ["MAILGUN_API_KEY", "SSH_PRIVATE_KEY"]
    machine.ccs("restart", "work")
    assert shell.items() <= variables(machine, "work").items()


@on_linux
def test_without_a_service_a_session_passes_on_neither_its_tools_nor_its_agent(machine):
    machine.allow("Bash")
    alpha = machine.folder(machine.home / "alpha")
    machine.run(f"umask 000; PATH={alpha}/venv:$PATH SSH_AUTH_SOCK={alpha} ccs new {alpha}")
    machine.talk("alpha", f"TOOL ccs new {machine.work}")
    assert "alpha" not in str({**variables(machine, "work"), "OLDPWD": ""})
    assert umask(machine, "work") == 0o022


@on_linux
def test_the_hub_comes_back_with_its_umask(machine):
    machine.run("umask 077; ccs hub up")
    crash(machine, "hub")
    machine.run("umask 022; ccs hub up --service")
    assert umask(machine, "hub") == 0o077
