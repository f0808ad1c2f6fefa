"""Each round's handoff and kick are kept as that round left them."""

import re
from pathlib import Path

from tests.relay import scripted
from tests.rig import RIG

HAND_ON = "TOOL ccs relay next --kick K --handoff H"


def run_two_rounds(machine, *options):
    """Both write the same file, and the first adds to it after it has handed on."""
    machine.write(machine.work / "k1", "job 1.")
    first = f"TOOL echo job 2. > K; echo note 1, job 2. > H THEN {HAND_ON} THEN TOOL echo late answer >> H"
    scripted.script(machine, 1, first)
    scripted.script(machine, 2, "TOOL echo note 2 > H; echo spoiled > K THEN TOOL ccs relay done --handoff H")
    scripted.start(machine, "--claude-arg", "--allowedTools=Bash", *options)
    return scripted.reaches(machine, "done")["rounds"]


def test_each_round_points_to_private_copies_of_what_it_left(machine):
    first, second = run_two_rounds(machine, "--check", 'cat "$RELAY_HANDOFF" >> checked')
    assert Path(first["handoff"]).read_text() == "note 1, job 2.\nlate answer\n"
    assert Path(first["kick"]).read_text() == "job 2.\n"
    assert (Path(second["handoff"]).read_text(), second["kick"]) == ("note 2\n", None)
    assert (machine.work / "checked").read_text() == "note 1, job 2.\nlate answer\nnote 2\n"
    assert sorted(path.name for path in machine.work.iterdir()) == ["H", "K", "checked", "k1"]
    copy = Path(first["handoff"])
    assert not any(path.stat().st_mode & 0o077 for path in (copy, copy.parent, Path(first["kick"])))
    assert machine.ccs("report", "--json").json["relays"][0]["rounds"][0]["handoff"] == str(copy)


def test_a_slow_commander_reads_the_round_that_it_was_told_of(machine):
    page = (RIG.checkout / "docs/relay.md").read_text()
    machine.write("commander/.claude/settings.json", re.search(r"```json\n(.*?)```", page, re.S)[1])
    machine.ccs("new", machine.home / "commander", "--trust")
    run_two_rounds(machine, "--commander", "commander")
    requests = scripted.Requests(machine)
    told = requests.wait(r"round 1 \(n-1\) has ended")["text"]
    requests.wait("Relay n is done")
    scripted.rest(machine)
    machine.ready("commander", "idle")
    path = re.search(r"Review its handoff: (\S+)", told)[1]
    assert "late answer" in machine.talk("commander", f'CALL Read {{"file_path": "{path}"}}')
    command = re.search(r"`(ccs relay status .*?)`", told)[1]
    assert "late answer" in machine.talk("commander", f"TOOL {command}")


def test_the_copies_go_with_the_relays_record(machine):
    copy = Path(run_two_rounds(machine)[0]["handoff"])
    scripted.sql(machine, "UPDATE relays SET ended_at = 1")
    scripted.script(machine, 1, "HOLD never SAY unreachable")
    scripted.start(machine, name="m")
    assert not copy.parent.exists()
