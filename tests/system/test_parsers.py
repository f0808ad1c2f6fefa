"""The readers of tmux's output and Claude's files, against anything that might be in them."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.claude import registry, transcript
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.system import processes, programs, tmux_input
from ccs.system.tmux import Tmux, TmuxError

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["content", "type", "text"]), inner)
    ),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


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


@given(st.dictionaries(st.sampled_from(["sessionId", "cwd", "status", "startedAt", "promptedAt"]), JSON))
def test_a_registry_entry_has_its_types_whatever_the_file_holds(folder, fields):
    fields = {"procStart": processes.find(os.getpid()).start} | fields
    (folder / f"{os.getpid()}.json").write_text(json.dumps(fields))
    for entry in registry.entries(str(folder)):
        assert {type(entry.session_id), type(entry.cwd), type(entry.status)} == {str}
        assert 0 <= entry.prompted_at < 1e12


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


def test_the_transcripts_folder_is_the_one_claude_makes(machine):
    place = machine.folder("x😀.日本_" + "/long name" * 22)
    session_id = machine.start_claude("odd", cwd=place)["sessionId"]
    machine.talk("odd", "hello")
    assert machine.transcript_path(session_id).parent.name == transcript.folder_name(str(place))


def test_a_hanging_program_ends_at_its_deadline_with_its_children():
    with pytest.raises(CcsError, match="did not finish within"):
        programs.run("/bin/sh", "-c", "sleep 600 & wait", timeout=0.1)
    assert programs.run("/bin/cat", timeout=30, input=b"x" * 3_000_000).out == "x" * 3_000_000
