"""A worker's commands run unasked, so they read nothing that its own Read tool may not."""

import json

import pytest

from tests.relay import scripted
from tests.rig import until


@pytest.mark.parametrize("rule_in", ["settings", "flag"])
def test_a_worker_cannot_pass_on_a_denied_file(machine, rule_in):
    scripted.prepare(machine, 2)
    machine.write(machine.work / ".env", "the-secret")
    if rule_in == "settings":
        with machine.edit_json(".claude/settings.json") as settings:
            settings.setdefault("permissions", {})["deny"] = ["Read(./.env)"]
    calls = ["ask see --file .env", "relay next --kick .env", "relay done --handoff .env"]
    scripted.script(machine, 1, " THEN ".join(f"TOOL ccs {call}" for call in calls) + " THEN HOLD end")
    scripted.start(machine, *["--claude-arg=--disallowedTools=Read(./.env)"] * (rule_in == "flag"))

    def sent():
        return json.dumps([request["body"]["messages"] for request in machine.api_requests()[-1:]])

    until(lambda: sent().count("is under a Read rule") == len(calls), "each call to be refused")
    assert "the-secret" not in sent() and machine.ccs("inbox", "--json").json == []
