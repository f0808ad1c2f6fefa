"""The summary of a conversation, and the tokens that it used."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.claude import conversation
from ccs.claude.conversation import Summary
from ccs.core.settings import Settings
from tests.rig.transcripts import ARCHIVED, DELETED, append, notice, reply, user


def test_a_reply_counts_once_and_subagents_count(tmp_path):
    def billed(name, out):
        usage = {"input_tokens": 5, "output_tokens": out, "cache_read_input_tokens": 100}
        return json.dumps({"type": "assistant", "message": {"id": name, "usage": usage}}) + "\n"

    (tmp_path / "c/subagents").mkdir(parents=True)
    (tmp_path / "c.jsonl").write_text(billed("a", 1) + billed("a", 7) + '{"usage": torn\n' + billed("b", 3))
    (tmp_path / "c/subagents/agent-1.jsonl").write_text(billed("s", 10))
    assert conversation.tokens_used([str(tmp_path / "c.jsonl")]) == {
        "input": 15,
        "output": 20,
        "cacheWrite": 0,
        "cacheRead": 300,
        "total": 335,
    }
    assert conversation.tokens_used([]) is None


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
