"""`ls -l`, `ls --mcp`, `agents`, and the summaries of conversations behind them."""

import json
import os
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.claude import conversation
from ccs.claude.conversation import Summary
from ccs.core.settings import Settings
from tests.rig import until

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


def user(text, kind="human", **more):
    origin = {"origin": {"kind": kind}} if kind else {}
    return {
        "type": "user",
        "message": {"content": text},
        "timestamp": "1970-01-01T00:01:00Z",
        **origin,
        **more,
    }


def reply(tokens, **more):
    usage = {"input_tokens": tokens, "cache_read_input_tokens": tokens, "output_tokens": 7}
    return {"type": "assistant", "message": {"content": [], "usage": usage}, **more}


def notice(why):
    return {"type": "system", "subtype": "informational", "content": f"Remote Control disconnected: {why}"}


def append(file, *records):
    with file.open("a") as out:
        out.writelines((one if isinstance(one, str) else json.dumps(one)) + "\n" for one in records)
    return str(file)


ARCHIVED, DELETED = notice("it was ended or archived"), notice("the server no longer reports this session")
NOT_REQUESTS = [
    user([{"type": "tool_result", "tool_use_id": "1", "content": "x"}], None),
    user("<command-name>/model</command-name>", None),
    user("<command-message>greet</command-message>\n<command-name>/greet</command-name>"),
    user("/compact", None),
    user("This session is being continued", None, isCompactSummary=True),
    user("from a peer", "peer"),
    user("done", "task-notification"),
    user("to a subagent", isSidechain=True),
    user("[Request interrupted by user]", None),
    {
        "type": "attachment",
        "attachment": {"type": "queued_command", "prompt": "x", "origin": {"kind": "peer"}},
    },
    reply(0, isApiErrorMessage=True),
    reply(9, isSidechain=True),
    notice("the network is down"),
    {"type": "from-the-future", "role": "user", "usage": 1},
    '{"type":"user","message":{"content":"torn',
    '["user"]',
    "",
]
JSON = st.recursive(
    st.none()
    | st.integers()
    | st.sampled_from(["user", "assistant", "custom-title", "queued_command", "text"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "message", "content", "usage", "attachment", "origin"]), inner
        )
    ),
    max_leaves=8,
)


def test_the_request_is_the_newest_thing_that_a_person_asked(tmp_path):
    title = {"type": "custom-title", "customTitle": "mine"}
    records = [
        title,
        user("old"),
        user("new"),
        reply(5),
        {"type": "ai-title", "aiTitle": "its"},
        *NOT_REQUESTS,
    ]
    summary = conversation.summarize(append(tmp_path / "t", *records))
    assert summary == Summary(request="new", requested_at=60, title="mine", context_tokens=10)


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("[ccs 1a2b from user] fix [it] now ", "fix [it] now"),
        ("[ccs 1a2b from hub] fix it ", "[from hub] fix it"),
        ("[ccs] /nosuch", "/nosuch"),
        ("[ccs is slow] why?", "[ccs is slow] why?"),
    ],
)
def test_a_request_is_shown_without_its_tag(tmp_path, typed, shown):
    assert conversation.summarize(append(tmp_path / "t", user(typed))).request == shown


@pytest.mark.parametrize(
    ("records", "closed"),
    [([user("a"), ARCHIVED], "archived"), ([DELETED, *NOT_REQUESTS], "deleted"), ([ARCHIVED, user("a")], "")],
)
def test_closed_in_the_app_unless_a_prompt_follows(tmp_path, records, closed):
    assert conversation.summarize(append(tmp_path / "t", *records)).closed == closed


@given(st.lists(JSON, max_size=4))
def test_lines_of_any_shape_hide_no_later_request(tmp_path_factory, junk):
    file = tmp_path_factory.mktemp("junk") / "t"
    append(file, *map(json.dumps, junk))
    assert conversation.last_setup(str(file)).permission_mode == ""
    assert conversation.summarize(str(file)).context_tokens == 0
    assert conversation.summarize(append(file, user("hi"))).request == "hi"


def test_a_long_transcript_is_read_once_and_then_only_where_it_grew(tmp_path, monkeypatch):
    def summary():
        sizes.clear()
        found = conversation.summaries_of(settings, [str(file)])[str(file)]
        return found.request, found.context_tokens, found.closed, sum(sizes) > 2**20

    settings, file, sizes, pread = Settings(), tmp_path / "t", [], conversation.os.pread
    monkeypatch.setattr("os.pread", lambda *args: sizes.append(args[1]) or pread(*args))
    append(file, user("far back"), *[{"type": "filler", "data": "x" * 100_000}] * 100, reply(1))
    assert summary() == ("far back", 2, "", True)
    assert conversation.summaries_of(settings, ["/gone"]) == {"/gone": Summary()}  # and forgets no other
    append(file, reply(2), ARCHIVED)
    assert summary() == ("far back", 4, "archived", False)
    append(file, user("next"))
    assert summary() == ("next", 4, "", False)
    file.write_text("")
    assert summary() == ("", 0, "", False)


def test_the_long_listing_and_agents(machine):
    machine.allow("Bash")
    session = machine.ccs("new", machine.work, "--label", "k=v").json
    other = machine.start_claude("mine", session="mine")
    pasted = "日本語 😀\nsecond\nthird\nfourth\nTOKENS 1234 SAY ok"
    machine.talk("work", pasted)
    [row] = machine.ccs("ls", "-l", "--json", "--label", "k=v").json
    assert row.items() >= machine.ccs("ls", "--json").json[0].items()
    assert (row["request"], row["title"], row["contextTokens"], row["closed"]) == (pasted, "work", 1234, None)
    assert row["pid"] == machine.entry("work")["pid"]
    assert 20 < row["rssMb"] < 2000
    assert abs(row["requestedAt"] - row["updatedAt"]) < 60
    assert machine.ccs("ls", "--label", "k=", "--json").json == []

    machine.type("work", "HOLD gate TOOL true")
    until(lambda: "HOLD" in machine.api_requests()[-1]["text"], "the turn to begin")
    machine.type("work", "during the turn")
    until(
        lambda: "during the turn" in json.dumps(machine.transcript(session["sessionId"])), "it to be queued"
    )
    machine.api.release("gate")
    until(lambda: len(machine.replies(session["sessionId"])) > 1, "the turn to end")
    assert machine.ccs("ls", "-l", "--json").json[0]["request"] == "during the turn"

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
