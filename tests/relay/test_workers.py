"""A relay knows its worker by the session's record, and by nothing that another session can copy."""

import pytest

from tests.relay import scripted
from tests.relay.scripted import NEXT
from tests.rig import Machine


@pytest.fixture(scope="module")
def taken():
    """The first round has handed on, and a stranger that quotes the relay's id has the next one's slug."""
    with Machine() as machine:
        machine.ccs("hub", "down")
        scripted.prepare(machine, 2)
        scripted.script(machine, 1, f"HOLD go {NEXT.format(2)}")
        scripted.start(machine)
        ((relay_id,),) = scripted.sql(machine, "SELECT id FROM relays")
        note = f"--append-system-prompt=You review the relay whose id is {relay_id}."
        machine.ccs("new", machine.work, "--name", "n-2", f"--claude-arg={note}")
        machine.talk("n-2", "hello")
        assert any(f"whose id is {relay_id}" in str(one["body"]["system"]) for one in machine.api_requests())
        machine.stranger = machine.entry("n-2")
        machine.api.release("go")
        machine.held = scripted.reaches(machine, "held")
        yield machine


def test_the_relay_holds_and_tells_the_stranger_nothing(taken):
    assert "n-2" in taken.held["reason"] and "another session" in taken.held["reason"]
    assert taken.held["rounds"][-1]["sessionId"] is None
    assert taken.replies(taken.stranger["sessionId"]) == ["echo: hello"]


def test_the_stranger_cannot_finish_the_relay(taken):
    refused = taken.ccs("relay", "done", env=scripted.as_worker(taken, "n-2"), expect=1)
    assert "only a relay's worker" in refused.err


def test_stopping_the_relay_spares_the_stranger(taken):
    taken.ccs("relay", "stop", "n")
    scripted.reaches(taken, "stopped")
    assert taken.entry("n-2")["pid"] == taken.stranger["pid"]
