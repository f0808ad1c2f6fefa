"""The marker that ends the reply of an agent other than Claude."""

from hypothesis import given
from hypothesis import strategies as st

from ccs.store.messages import Message, Trace
from ccs.talk import other_agents

TAG = "[ccs 1 from user]"


def message(**fields):
    return Message(
        **{"id": "1", "slug": "a", "sender": "user", "kind": "prompt", "text": "", "length": 0} | fields
    )


@given(st.integers(8, 100))
def test_the_echo_of_a_request_is_neither_marker_nor_reply(width):
    instruction, marker = other_agents.end_marker("0a1b2c3d")
    request = f"{TAG} do it {instruction}"
    sent = message(trace=Trace(marker=marker, ending=other_agents.ending_of(request), screen_before="banner"))
    echo = "\n".join(f"│{request[at : at + width]}│" for at in range(0, len(request), width))
    assert not other_agents.has_marker(marker, echo)
    assert other_agents.reply_to(sent, f"banner\n{echo}\nthe reply\n**{marker}**\n> ") == ("the reply", True)
