"""The commander that docs/relay.md sets up can do what its rules tell it to."""

import re
from pathlib import Path

from tests.relay import scripted
from tests.rig import RIG
from tests.rig.terminal import on_terminal


def test_a_commander_stops_a_relay_and_tells_the_person(machine):
    requests, page = scripted.Requests(machine), (RIG.checkout / "docs/relay.md").read_text()
    machine.write("commander/.claude/settings.json", re.search(r"```json\n(.*?)```", page, re.S)[1])
    machine.ccs("new", machine.home / "commander", "--trust", "--keep-alive")
    machine.write(machine.work / "k1", "job 1.")
    scripted.script(machine, 1, "TOOL echo job 2. > k THEN TOOL ccs relay next --kick k --handoff k")
    scripted.script(machine, 2, "HOLD never SAY unreachable")
    why = "Round 1 rewrote the wrong module, so I stopped the relay. Shall it go on?"
    machine.api.on("Review its handoff", f'HOLD read TOOL ccs relay stop n THEN TOOL ccs ask "{why}"')

    options = ["--prompt-file", "k1", "--commander", "commander", "--claude-arg", "--allowedTools=Bash"]
    assert "commander" not in machine.ccs("relay", "start", "--tmp", "--name", "n", *options).err
    requests.wait(r"^job 2\.")
    machine.api.release("read")
    stopped = scripted.reaches(machine, "stopped")
    assert stopped["reason"] == "commander asked for it" and not scripted.workers(machine)
    assert [one["outcome"] for one in stopped["rounds"]] == ["next", "stopped"]
    requests.wait("^1\nQuestion 1 is held", results=True)

    shown = on_terminal(machine, 40, "ccs inbox; ccs relay status n")
    assert max(map(len, shown.splitlines())) <= 40
    assert why in " ".join(shown.split()) and "ccs relay resume n" in shown
    Path(stopped["path"], "k").unlink()
    assert "relay" in machine.ccs("gc", "--yes").out and Path(stopped["path"]).is_dir()
    scripted.assert_no_faults(machine)
