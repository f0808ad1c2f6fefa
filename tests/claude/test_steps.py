"""Following a transcript while claude writes it."""

import json

from ccs.claude import steps


def test_following_waits_for_whole_lines_and_passes_over_the_rest(tmp_path):
    follower = steps.Follower(str(tmp_path), "/w", "id")
    assert not [*follower.new_steps()]
    (tmp_path / "-w").mkdir()
    line = json.dumps({"type": "user", "origin": {"kind": "human"}, "message": {"content": "hi"}})
    aside = line.replace("{", '{"isSidechain": true, ', 1)
    with open(tmp_path / "-w/id.jsonl", "w", buffering=1) as file:
        file.write(
            f'torn\n[]\n{{"type": "new"}}\n{{"type": "assistant", "message": 1}}\n{aside}\n{line[:20]}'
        )
        assert not [*follower.new_steps()]
        file.write(line[20:] + "\n")
        assert [step.text for step in follower.new_steps()] == ["hi"]
        assert not [*follower.new_steps()]
