"""`ls -l`, `ls --mcp` and `agents`."""

import json
import os
import sys
import time

from tests.rig import until
from tests.rig.transcripts import ARCHIVED, append, user

MCP_SERVER = """
import json, sys
print("Connection failed, says a healthy server", file=sys.stderr, flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        version = request.get("params", {}).get("protocolVersion")
        about = {"name": "good", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {}, "serverInfo": about}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def test_the_long_listing_adds_details_to_the_short_one(machine):
    machine.ccs("new", machine.work, "--label", "k=v")
    machine.start_claude("mine", session="mine")
    pasted = "日本語 😀\nsecond\nthird\nfourth\nTOKENS 1234 SAY ok"
    machine.talk("work", pasted)
    [row] = machine.ccs("ls", "-l", "--json", "--label", "k=v").json
    assert row.items() >= machine.ccs("ls", "--json").json[0].items()
    assert (row["request"], row["title"], row["contextTokens"], row["closed"]) == (pasted, "work", 1234, None)
    assert row["pid"] == machine.entry("work")["pid"]
    assert 20 < row["rssMb"] < 2000
    assert abs(row["requestedAt"] - row["updatedAt"]) < 60
    assert machine.ccs("ls", "--label", "k=", "--json").json == []


def test_a_prompt_typed_during_a_turn_is_the_request(machine):
    machine.allow("Bash")
    session = machine.ccs("new", machine.work).json
    machine.talk("work", "hello")
    machine.type("work", "HOLD gate TOOL true")
    until(lambda: "HOLD" in machine.api_requests()[-1]["text"], "the turn to begin")
    machine.type("work", "during the turn")
    until(
        lambda: "during the turn" in json.dumps(machine.transcript(session["sessionId"])), "it to be queued"
    )
    machine.api.release("gate")
    until(lambda: len(machine.replies(session["sessionId"])) > 1, "the turn to end")
    assert machine.ccs("ls", "-l", "--json").json[0]["request"] == "during the turn"


def test_agents_lists_managed_and_unmanaged_sessions_as_text(machine):
    session = machine.ccs("new", machine.work).json
    other = machine.start_claude("mine", session="mine")
    machine.talk("work", "hello")
    # Its last record follows the reply, and would undo the age that is set below.
    until(lambda: "turn_duration" in json.dumps(machine.transcript(session["sessionId"])), "the turn to end")
    append(machine.transcript_path(session["sessionId"]), user("\x1b]0;x\x07two\nlines"), ARCHIVED, '{"torn')
    os.utime(machine.transcript_path(session["sessionId"]), (time.time() - 7300,) * 2)
    heading, managed, unmanaged = machine.ccs("agents", "-l").out.splitlines()
    assert heading.split() == ["SLUG", "STATUS", "RSS", "AGE", "STATE", "REQUEST"]
    assert managed.split()[3:] == ["2h", "idle", "[archived]", "]0;xtwo", "lines"]
    assert unmanaged.split()[:2] == ["-", "idle"]
    rows = machine.ccs("agents", "--json").json
    assert [(row["slug"], row["sessionId"]) for row in rows] == [
        ("work", session["sessionId"]),
        (None, other["sessionId"]),
    ]
    assert rows[0].keys() <= rows[1].keys()


def test_mcp_failures_belong_to_their_own_session(machine):
    def start(slug, **servers):
        config = machine.write(f"{slug}.json", json.dumps({"mcpServers": servers}))
        machine.ccs(
            "new", machine.work, "--name", slug, *[f"--claude-arg=--mcp-config={config}"] * bool(servers)
        )

    def table():
        return [line.split() for line in machine.ccs("ls", "--mcp").out.splitlines()[1:]]

    good = {"command": sys.executable, "args": ["-ISc", MCP_SERVER]}
    start("broken", db={"command": "false"}, docs=good)
    start("fine", db=good)
    start("none")
    expected = [["broken", "NG", "db"], ["fine", "ok"], ["none", "-"]]
    until(lambda: table() == expected, "the servers' logs", interval=0.5)

    before = machine.entry("broken")["sessionId"]
    machine.type("broken", "/clear")
    until(lambda: machine.entry("broken")["sessionId"] != before, "a new conversation")
    until(lambda: table() == expected, "the hook to tell of it", interval=0.3)
    assert machine.ccs("ls", "--mcp", "--json").json[0] == {
        "slug": "broken",
        "sessionId": machine.entry("broken")["sessionId"],
        "failed": ["db"],
    }
