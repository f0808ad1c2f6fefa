"""What the hub makes of claude's login, also when claude is slow to tell or tells it oddly."""

import json

import pytest

from ccs.claude import program
from tests.rig import RIG, until


@pytest.fixture
def machine(machine):
    """Its fake claude gives no answer about the login while ~/mute exists."""
    machine.use_fake_claude()
    (machine.bin / "claude").rename(machine.bin / "fake")
    machine.script("claude", '[ "$1" = auth ] && [ -e ~/mute ] && exit 1\nexec fake "$@"')
    return machine


def behave(machine, **behaviour):
    machine.write(".fake-claude.json", json.dumps({"": behaviour}))


def test_no_answer_is_not_a_new_login(machine):
    behave(machine, logged_in=False)
    machine.ccs("hub", "up", expect=13)
    machine.write("mute", "")
    machine.ccs("hub", "up", expect=13)
    assert len(machine.fake_launches()) == 1


def test_a_login_that_was_unknown_is_asked_again_and_then_kept(machine):
    machine.configure(HUB_RC_TIMEOUT=0)
    behave(machine, bridge=False)
    mute = machine.write("mute", "")
    machine.ccs("hub", "up")
    assert "--remote-control" in machine.fake_launches()[0]["argv"]
    mute.unlink()
    assert "has not said" in machine.ccs("hub", "status").out, "not asked at every look"

    with machine.edit_json(".cc-hub/state.json") as state:
        state["loginAskedUptime"] -= 600
    machine.ccs("hub", "up", expect=10)
    mute.touch()
    machine.ccs("hub", "restart", expect=10)


def test_a_hub_at_the_login_screen_notices_a_login_made_elsewhere(machine):
    machine.configure(NEW_TIMEOUT=1)
    behave(machine, logged_in=False, register=False, screen="Select login method:")
    until(lambda: machine.ccs("hub", "up", expect=None).code == 13, "the login screen")
    machine.configure(NEW_TIMEOUT=None)
    machine.ccs("hub", "up", expect=13)
    assert len(machine.fake_launches()) == 1
    behave(machine)
    assert machine.ccs("hub", "up").json["created"] is True


@pytest.mark.parametrize("claude", [RIG.claude, RIG.old_claude], ids=["newest", "oldest"])
def test_only_a_subscription_that_is_in_use_allows_remote_control(make_machine, claude):
    machine = make_machine(claude=claude)

    def allows():
        answer = machine.run(["claude", "auth", "status"]).out
        return program.login_in(answer, {}).allows_remote_control

    made_up = {"accessToken": "none", "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
    subscription = machine.write(".claude/.credentials.json", json.dumps({"claudeAiOauth": made_up}))
    assert not allows(), "the API key wins"
    machine.log_out()
    assert allows()
    subscription.unlink()
    with machine.edit_json(".claude.json") as config:
        config["primaryApiKey"] = "from-the-console"
    assert not allows()
