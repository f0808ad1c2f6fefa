"""Reading tmux's output, whatever is in it."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.core.settings import Settings
from ccs.system import programs, tmux_input
from ccs.system.tmux import Tmux, TmuxError


@given(
    st.lists(st.text(max_size=5) | st.sampled_from(["1 2", "<00000000>"] * 4), max_size=40), st.integers(0, 1)
)
def test_tmux_output_is_understood_or_an_error(pieces, code):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "urandom", bytes)
        patch.setattr(
            programs, "run", lambda *_, **__: programs.Result(code=code, out="".join(pieces), err="?")
        )
        try:
            server, panes = Tmux(Settings({"CCS_TMUX_BIN": "true"}), "/nowhere").listing()
        except TmuxError:
            return
    assert code == 0 if server else not panes  # nothing listens there, so a failure means no server


def test_any_folder_and_name_survive_the_listing(inside):
    names = ["plain", "a b\tc", "x;", "#(touch ran)", "line\nbreak", "日本語😀", "<1234abcd>"]
    for number, name in enumerate(names):
        inside.tmux("new-session", "-d", "-s", f"s{number}", "sleep", "600", cwd=inside.folder(name))
    panes = Tmux(Settings()).listing()[1]
    assert [pane.session_name for pane in panes] == [f"s{number}" for number in range(len(names))]
    assert not list(inside.home.rglob("ran"))


def test_withdrawing_a_buffer_touches_no_other(inside):
    inside.tmux("new-session", "-d", "sleep", "600")
    tmux = Tmux(Settings())
    tmux_input.load(tmux, "ours", "a message")
    inside.tmux("set-buffer", "copied by the user")
    assert [tmux_input.withdraw(tmux, "ours") for _ in range(2)] == [True, False]
    assert inside.tmux("list-buffers", "-F", "#{buffer_sample}").out == "copied by the user\n"
