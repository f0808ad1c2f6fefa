"""The flags that a conversation is resumed with."""

import pytest

from ccs.claude import flags
from ccs.claude.conversation import Setup
from ccs.store.sessions import Options


@pytest.mark.parametrize(
    ("launched", "default", "last", "expected"),
    [
        ("sonnet[1m]", "", Setup(model="claude-sonnet-5"), "sonnet[1m]"),
        ("sonnet", "", Setup(model="claude-opus-5"), "claude-opus-5"),
        ("sonnet", "", Setup(), "sonnet"),
        ("sonnet", "haiku", Setup(model_switched=True), ""),
        ("", "opus[1m]", Setup(model="claude-opus-5"), ""),
        ("", "haiku", Setup(model="claude-opus-5"), "claude-opus-5"),
        ("arn:aws:bedrock:x", "", Setup(model="claude-opus-5"), "arn:aws:bedrock:x"),
        ("", "opusplan", Setup(model="claude-sonnet-5"), ""),
    ],
)
def test_the_model_to_resume_with(launched, default, last, expected):
    assert flags.for_resume(Options(model=launched), last, default).model == expected


def test_a_mode_that_ccs_does_not_know_is_left_to_claude():
    launched = Options(permission_mode="bypassPermissions")
    assert flags.for_resume(launched, Setup(permission_mode="stricter"), "").permission_mode == ""
