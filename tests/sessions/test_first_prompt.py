import pytest

from ccs.core.errors import CcsError
from ccs.sessions import new
from ccs.sessions.new import MAX_PROMPT
from tests.rig import RIG, until

TEXT = "最初の行\n\n\tsecond"


@pytest.mark.parametrize(
    "saved",
    [TEXT, f"\ufeff{TEXT}\n", TEXT.replace("\n", "\r\n"), TEXT.replace("\n", "\r"), f"\n\n{TEXT} \n\n"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "p").write_bytes(saved.encode())
    assert new.read_prompt(f"{tmp_path}/p") == TEXT


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b" \r\n", "is empty"),
        (TEXT.encode("utf-16"), "not UTF-8"),
        ("plain".encode("utf-16-le"), "not UTF-8"),
        (TEXT.encode("shift_jis"), "not UTF-8"),
        (b"x" * (MAX_PROMPT + 1), "ccs send"),
        ("あ".encode() * (MAX_PROMPT // 3 + 1), "ccs send"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_prompt_is_refused(tmp_path, data, problem):
    (tmp_path / "p").write_bytes(data)
    with pytest.raises(CcsError, match=problem) as caught:
        new.read_prompt(f"{tmp_path}/p")
    assert caught.value.code == "prompt-file"


def test_an_endless_file_is_refused():
    with pytest.raises(CcsError, match="over 100 KB"):
        new.read_prompt("/dev/zero")


@pytest.mark.parametrize("claude", [RIG.claude, RIG.old_claude], ids=["current", "old"])
def test_a_prompt_is_never_taken_for_anything_else(make_machine, claude):
    machine = make_machine(claude=claude)
    arriving_as = {
        "doctor": "doctor",
        "--version": "--version",
        "!touch ran": "!touch ran",
        "/tmp/foo is broken": "/tmp/foo is broken",
        "/nosuch x": "[ccs] /nosuch x",
        "\n/exit": "[ccs] \n/exit",
        ":q": "[ccs] :q",
    }
    for number, (prompt, expected) in enumerate(arriving_as.items()):
        session_id = machine.ccs("new", ".", "--name", f"s{number}", "--", prompt).json["sessionId"]
        until(lambda session_id=session_id: machine.replies(session_id), f"an answer to {prompt!r}")
        asked = next(record for record in machine.transcript(session_id) if record["type"] == "user")
        assert asked["message"]["content"].strip() == expected
    assert not (machine.work / "ran").exists()


def test_the_longest_prompt_arrives_whole(machine):
    lines = "\n".join(f"{number}\t日本語 'q' \"$(touch ran)\" 🎉 \\" for number in range(2200))
    prompt = lines + "." * (MAX_PROMPT - len(lines.encode()))
    saved = "\ufeff" + prompt.replace("\n", "\r\n") + "\r\n"
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0"}
    session = machine.ccs("new", ".", "--prompt-file", "-", input=saved, env=ascii_only).json
    until(lambda: machine.replies(session["sessionId"]), "the answer")
    asked = [record for record in machine.transcript(session["sessionId"]) if record["type"] == "user"]
    assert [record["message"]["content"].strip() for record in asked] == [prompt]
    assert session["transcript"] == str(machine.transcript_path(session["sessionId"]))
