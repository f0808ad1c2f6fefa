"""Counting a conversation's tokens."""

import json

from ccs.claude import conversation


def test_a_reply_counts_once_and_subagents_count(tmp_path):
    def reply(name, out):
        usage = {"input_tokens": 5, "output_tokens": out, "cache_read_input_tokens": 100}
        return json.dumps({"type": "assistant", "message": {"id": name, "usage": usage}}) + "\n"

    (tmp_path / "c/subagents").mkdir(parents=True)
    (tmp_path / "c.jsonl").write_text(reply("a", 1) + reply("a", 7) + '{"usage": torn\n' + reply("b", 3))
    (tmp_path / "c/subagents/agent-1.jsonl").write_text(reply("s", 10))
    assert conversation.tokens_used([tmp_path / "c.jsonl"]) == {
        "input": 15,
        "output": 20,
        "cacheWrite": 0,
        "cacheRead": 300,
        "total": 335,
    }
    assert conversation.tokens_used([]) is None
