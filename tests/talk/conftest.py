import os

import pytest

from ccs.core.settings import Settings
from ccs.sessions.context import Context
from tests.rig import RIG


@pytest.fixture(params=["pinned", "old"])
def either(request, make_machine, monkeypatch):
    """Like `direct`, with the pinned claude and then with 2.1.220."""
    machine = make_machine(claude=RIG.claude if request.param == "pinned" else RIG.old_claude)
    machine.is_old = request.param == "old"
    yield from with_settings(machine, monkeypatch)


@pytest.fixture
def direct(machine, monkeypatch):
    """A machine whose `.context` is for calling ccs directly, which is cheaper than running it."""
    yield from with_settings(machine, monkeypatch)


def with_settings(machine, monkeypatch):
    for key, value in machine.env.items():
        monkeypatch.setenv(key, value)
    machine.context = Context(Settings())
    yield machine
    # Not glob, which fails when a running claude removes its lock folder during the search.
    made = {name for _, folders, files in os.walk(machine.home) for name in (*folders, *files)}
    assert "mock-tool-ran" not in made, "a tool was approved"
