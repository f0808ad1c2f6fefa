"""What ccs must not take for its own, and must not end when it cannot start another."""

import pytest

from tests.rig import until


def test_a_claude_in_the_users_window_does_not_become_the_hub(machine):
    hub = machine.ccs("hub", "up").json["sessionId"]
    machine.talk("hub", "hello")
    launched = machine.tmux("display-message", "-p", "-t", "=cc/hub:", "#{pane_id}").out.strip()
    machine.tmux("new-window", "-t", "=cc/hub:", "-c", machine.work, "claude", "-n", "mine")
    mine = machine.ready("mine")
    machine.tmux("kill-pane", "-t", launched)
    until(lambda: not machine.entry("hub"), "the hub to end")

    assert machine.ccs("hub", "up").json["sessionId"] == hub
    machine.ccs("hub", "restart")
    assert machine.entry("mine")["pid"] == mine["pid"]
    assert [row["slug"] for row in machine.ccs("agents", "--json").json] == ["hub", None]


@pytest.mark.parametrize(
    ("slug", "start", "restart"),
    [("hub", "hub up", "hub restart --resume"), ("work", "new .", "restart work")],
)
def test_nothing_is_ended_for_a_claude_that_cannot_run(machine, slug, start, restart):
    machine.ccs(*start.split())
    before = machine.ready(slug)
    broken = machine.script("broken", "exit 1")
    assert "--version" in machine.ccs(*restart.split(), env={"CCS_CLAUDE_BIN": str(broken)}, expect=1).err
    machine.ccs("hub", "up")  # and no later tick carries it out
    assert machine.entry(slug)["pid"] == before["pid"]
