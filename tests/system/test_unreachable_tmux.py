"""A tmux client that cannot talk to the living server, as one of 3.3a cannot to one of 3.6a."""

import os

import pytest

from tests.rig import RIG, until

COMMANDS = (
    *("ls --json", "ls -l", "hub status", "hub restart", "restore --last --yes", "send work hi"),
    *("new . --name other", "kill work", "restart work", "gc --yes", "report", "peek work", "doctor"),
)


@pytest.fixture
def old_client(machine):
    """The environment in which ccs finds it."""
    machine.script(
        "old-tmux", '[ "$1" = -V ] && exec echo tmux 3.3a; echo server exited unexpectedly >&2; exit 1'
    )
    machine.ccs("hub", "up")
    machine.ccs("new", machine.work)
    return {"CCS_TMUX_BIN": "old-tmux"}


def test_every_command_fails_with_the_cause_and_the_remedy(machine, old_client):
    running = [machine.popen(["ccs", *words.split()], env=old_client) for words in COMMANDS]
    for words, process in zip(COMMANDS, running, strict=True):
        result = process.finish(expect=None)
        said = " ".join((result.out + result.err).split())
        assert result.code and "cannot talk to" in said, (words, said)
        assert f"ccs config set TMUX_BIN {os.path.realpath(RIG.tmux)}" in said, (words, said)
    assert "died" not in machine.ccs("log").out


def test_a_tick_alerts_and_ends_nothing(machine, old_client):
    alerts, hub = machine.home / "alerts", machine.entry("hub")
    machine.configure(NOTIFY_COMMAND=f"cat >>{alerts}")
    machine.ccs("hub", "up", env=old_client, expect=1)
    assert (machine.entry("hub") or {}).get("pid") == hub["pid"]
    until(lambda: alerts.exists() and "cannot talk to" in alerts.read_text(), "an alert")
    assert "died" not in machine.ccs("log").out


def test_no_server_is_known_whatever_tmux_calls_it(machine):
    machine.script("tmux", "echo kein Server >&2; exit 1")
    assert machine.ccs("ls", "--json").json == []
