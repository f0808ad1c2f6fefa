"""Reading Claude's transcripts, whatever is in them."""

import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.claude import transcript
from tests.rig.made_up import JSON


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("You've hit your session limit · resets 4:58pm (UTC)", "2026-12-31T16:58Z"),
        ("resets 12am (UTC)", "2027-01-01T00:00Z"),
        ("resets 3am (Asia/Tokyo)", "2026-12-31T18:00Z"),
        ("You've hit your weekly limit · resets Jan 5, 9am (UTC)", "2027-01-05T09:00Z"),
        ("resets Jan 5 at 12:30pm (UTC)", "2027-01-05T12:30Z"),
        ("resets 4pm (Nowhere/Land)", None),
        ("resets Feb 31, 4pm (UTC)", None),
        ("API Error: Request rejected (429)", None),
    ],
)
def test_reset_times_in_words(text, moment):
    record = {"timestamp": "2026-12-31T14:58:53Z", "message": {"content": text}}
    assert transcript.reset_time(record) == (datetime.fromisoformat(moment).timestamp() if moment else 0)


@given(
    st.lists(st.binary(max_size=40).filter(lambda line: b"\n" not in line), min_size=1), st.integers(1, 50)
)
def test_lines_come_backwards_whatever_the_block(folder, lines, block):
    (folder / "lines").write_bytes(b"\n".join(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transcript, "BLOCK", block)
        assert [*transcript.lines_backwards(str(folder / "lines"))] == lines[::-1]


@given(
    st.lists(st.binary(max_size=20) | st.builds(lambda message: {"type": "user", "message": message}, JSON))
)
def test_a_failure_is_found_behind_torn_and_unknown_lines(folder, noise):
    failed = {
        "type": "assistant",
        "isApiErrorMessage": True,
        "error": "rate_limit",
        "message": {"content": "x"},
    }
    lines = [line if isinstance(line, bytes) else json.dumps(line).encode() for line in [failed, *noise]]
    (folder / "t").write_bytes(b"\n".join(lines))
    assert transcript.last_failure(str(folder / "t")).error == "rate_limit"
    assert all(isinstance(transcript.text_of(line), str) for line in noise if isinstance(line, dict))


def test_the_transcripts_folder_is_the_one_claude_makes(machine):
    place = machine.folder("x😀.日本_" + "/long name" * 22)
    session_id = machine.start_claude("odd", cwd=place)["sessionId"]
    machine.talk("odd", "hello")
    assert machine.transcript_path(session_id).parent.name == transcript.folder_name(str(place))
