"""A whole night with the real claude, and its report."""

import json
import os
import re
import signal
import time
from itertools import pairwise
from pathlib import Path

from rich.cells import cell_len

from ccs.supervise import nudges
from tests.relay import scripted
from tests.relay.scripted import CHECK, CUT, NEXT, Requests, script
from tests.rig import until
from tests.rig.inhibitor import NAME, STAND_IN, life
from tests.rig.patrol import subscribe
from tests.rig.terminal import on_terminal

# Also notes who is alive while a round is checked.
CHECK_SCRIPT = """echo "$RELAY_ROUND" >> checked; tmux ls -F '#S' | grep n- >> alive
if [ "$RELAY_ROUND" = 2 ] && [ ! -e fixed ]
then seq 5000; printf '\\033[31m3 tests broke\\033[0m\\n'; exit 3; fi"""


def test_eight_rounds_with_all_that_a_night_brings(machine):
    subscribe(machine)
    machine.script(NAME, STAND_IN)
    machine.allow("Bash(touch fixed)")
    machine.script("alert", f"#!/bin/sh\n(cat; echo) >> {machine.root}/alerts\n")
    machine.configure(NOTIFY_COMMAND=machine.bin / "alert")
    machine.write(machine.work / "plans.md", "Plan A is 日本語.\n")
    api, requests = machine.api, Requests(machine)
    scripted.prepare(machine, 8)
    script(machine, 1, 'CALL AskUserQuestion {"questions": []} THEN TOKENS 5000 ' + NEXT.format(2))
    api.on(CHECK, "TOOL touch fixed")
    script(machine, 3, 'TOOL ccs ask "Tabs or spaces?"')
    api.on("Question 1 from n-3: Tabs or spaces", 'TOOL ccs reply 1 "Spaces, always."')
    api.on("Answer to question 1, from hub: Spaces, always", NEXT.format(4))
    script(machine, 4, 'TOOL ccs ask "Drop the old table?" --human --file plans.md THEN ' + NEXT.format(5))
    script(machine, 5, f"LIMIT {int(time.time()) - nudges.GRACE} 1")
    api.on("usage limit has reset", NEXT.format(6))
    script(machine, 6, "HOLD never SAY unreachable")
    api.on(CUT, NEXT.format(7))
    api.on(r"Relay n\b", "SAY noted")
    machine.ccs("hub", "up")

    started = scripted.start(machine, "--check", CHECK_SCRIPT, "--commander", "hub", "--label", "job=big")
    assert "the service is not ticking" in started.err and "permission mode default" in started.err
    assert "commander" not in started.err and "no alert" not in started.err

    requests.wait(r"^job 6\.")
    victim = scripted.on_disk(machine, "n-6", "job 6.")
    scripted.rest(machine)
    assert [path.name for path in machine.home.glob(".local/state/ccs/update-holds/*")] == ["relay-n.json"]
    assert life(machine) == ["held"]
    running = scripted.status(machine)
    assert (running["state"], running["detail"]) == ("running", "n-6 is working")
    assert (running["rounds"][-1]["outcome"], running["rounds"][-1]["endedAt"]) == (None, None)
    listed = machine.ccs("ls", "--json", "--label", "job=big").json
    assert [(row["slug"], row["labels"]["relay"]) for row in listed] == [("n-6", "n")]
    killed_at = time.time()
    os.kill(victim["pid"], signal.SIGKILL)
    until(lambda: not machine.entry("n-6"))
    machine.ccs("hub", "up", "-q")

    status = scripted.reaches(machine, "done")
    requests.wait("Relay n is done")
    scripted.rest(machine)
    assert requests.kicks() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert [(one["slug"], one["outcome"]) for one in status["rounds"]] == [
        *((f"n-{number}", "next") for number in range(1, 8)),
        ("n-8", "done"),
    ]
    assert status["rounds"][5]["sessionId"] == victim["sessionId"]
    assert (machine.work / "checked").read_text().split() == [*"122345678"]
    assert (machine.work / "alive").read_text().split() == [f"cc/n-{number}" for number in "122345678"]
    assert machine.tmux_sessions() == ["cc/hub"]
    assert not [*machine.home.glob(".local/state/ccs/update-holds/*")]
    assert life(machine) == ["held", "released"], "one unbroken inhibitor"
    assert machine.ccs("restore", "--json").json["ready"] == []

    first = requests.having(r"^job 1\.")[0]["body"]
    assert all(f"ccs {words}" in json.dumps(first["system"]) for words in ("relay next", "relay done", "ask"))
    assert "AskUserQuestion" not in [tool["name"] for tool in first["tools"]]
    (failure,) = requests.having(CHECK)
    assert "exit status 3" in failure["text"] and "5000\n3 tests broke" in failure["text"]
    assert "\n4000\n" not in failure["text"]
    assert len(requests.having(CUT)) == 1 and not requests.having(scripted.IDLE)
    assert "held for the person" in requests.wait("^2\nQuestion 2", results=True)["text"]
    assert requests.wait("^Delivered to", results=True)["text"] == "Delivered to n-3."
    told = machine.transcript_path(machine.entry("hub")["sessionId"]).read_text()
    for number, one in enumerate(status["rounds"][:-1], 2):
        assert f"Review its handoff: {one['handoff']}" in told
        assert Path(one["handoff"]).read_text() == (machine.work / f"h{number}").read_text()
    assert "Drop the old table" not in told

    report = machine.ccs("report", "--json").json
    assert [(one["id"], one["slug"], one["state"]) for one in report["questions"]] == [(2, "n-4", "held")]
    (relay,) = report["relays"]
    rounds = relay["rounds"]
    moments = [one[key] for one in rounds for key in ("startedAt", "endedAt")]
    assert moments == sorted(moments) and report["since"] < moments[0] and moments[-1] < report["until"]
    for before, after in pairwise(rounds):
        assert abs(before["handoverSeconds"] * 1000 - (after["startedAt"] - before["endedAt"])) <= 2
    assert [[check["passed"] for check in one["checks"]] for one in rounds] == [
        [True],
        [False, True],
        *[[True]] * 6,
    ]
    # The mock counts 100 in and 10 out for each reply, and a round that only hands on has two.
    assert [one["tokens"]["total"] for one in rounds] == [5230, 440, 440, 330, 220, 220, 220, 220]
    assert [(one["by"], one["question"], one["what"]) for one in report["decisions"]] == [
        ("hub", "Tabs or spaces?", "Spaces, always.")
    ]
    assert [(one["slug"], one["what"]) for one in report["restarts"]] == [("n-6", "resumed: it had died")]
    alerts = [(one["slug"], one["kind"]) for one in report["alerts"]]
    assert alerts == [("n-4", "question"), ("n-5", "limited"), ("n-6", "died")]
    sent = (machine.root / "alerts").read_text()
    assert "question 2 waits for you" in sent and "Drop the old table" not in sent
    cut = next(one["spans"] for one in report["sessions"] if one["slug"] == "n-6")
    assert not [span for span in cut if span["from"] < killed_at * 1000 < span["to"]], "beyond its last step"
    seconds = {one["slug"]: one["seconds"] for one in report["sessions"]}
    assert [*seconds] == ["hub", *(f"n-{number}" for number in range(1, 9))]
    assert all(one["working"] > 0 for one in seconds.values())
    assert [slug for slug, one in seconds.items() if one["limited"]] == ["n-5"]
    assert not any(one["waiting"] for slug, one in seconds.items() if slug not in ("n-3", "n-4"))

    for width in (40, 120):
        page = on_terminal(machine, width, "ccs report")
        assert max(map(cell_len, page.splitlines())) <= width
        places = [
            page.index(words) for words in ("Drop the old table?", "Relay n", "Timeline", "Spaces, always.")
        ]
        assert places == sorted(places)
        assert "1 failed, passed" in page and "5.2k" in page
        assert all(re.search(rf"^n-{number} +[█·?~]", page, re.M) for number in range(1, 9))
    markdown = machine.ccs("report", "--markdown").out
    assert re.search(
        r"^\| n-2 \| [\d:]+ \| [\d:]+ \| next \| 1 failed, passed \| \S+s \| 440 \|$", markdown, re.M
    )
    recent = machine.ccs("report", "--since", "0.1s", "--json").json
    assert (recent["relays"], recent["alerts"], len(recent["questions"])) == ([], [], 1)

    assert "Plan A is 日本語." in machine.ccs("inbox", "2").out
    assert "Recorded, but not delivered" in machine.ccs("reply", "2", "Keep it.").out
    assert machine.ccs("inbox", "--json").json == []
    scripted.assert_no_faults(machine)
