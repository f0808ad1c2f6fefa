"""Text stays text: the model gets the characters that were sent, and only the files that were meant."""

import json
import struct
import zlib

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.core.errors import UsageError
from ccs.talk.text import bounded, prepared
from tests.rig import ODD_HOME, RIG, stays, until
from tests.talk.received import heard, keys, prompts

MAKEFILE = "all:\n\techo one  \n \n\t\techo\ttwo"


@pytest.fixture(params=["pinned", "old"])
def machine(request, make_machine):
    return make_machine(claude=RIG.claude if request.param == "pinned" else RIG.old_claude)


def picture(machine, name="shot.png"):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(72)))
    (machine.home / name).write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))
    return machine.home / name


def sent_to_api(machine):
    return json.dumps([request["body"]["messages"] for request in machine.api_requests()], ensure_ascii=False)


def images_sent(machine):
    return '"type": "image"' in sent_to_api(machine)


def said(machine):
    return [request["text"] for request in machine.api_requests() if request["main"]]


def mentions(machine):
    """Each way to name a file of its own, all of which hold a secret."""
    forms = ["@{path}", "@~/work/{name}", "@{name}", '@"{path}"', "。@{name}", "\t@{name}#L1", "\n@./{name}"]
    forms += ["\u200b@{name}", "\u200d@{name}", "\ufe0f@{name}", "\x1b[31m@{name}", "\u3164@{name}"]
    paths = [machine.write(f"work/f{number}", "TOP-SECRET") for number in range(len(forms))]
    return " ".join(form.format(path=path, name=path.name) for form, path in zip(forms, paths, strict=True))


def start(machine, *arguments):
    session_id = machine.ccs("new", ".", *arguments).json["sessionId"]
    if arguments:
        until(lambda: machine.replies(session_id), "the first reply")
    return session_id


def test_a_first_prompt_attaches_nothing(machine):
    start(machine, "--", f"{mentions(machine)} @agent-Explore {picture(machine)}")
    assert "TOP-SECRET" not in sent_to_api(machine) and not images_sent(machine)
    assert "\\@~/work/f1 " in said(machine)[0] and "\\@agent-Explore" in said(machine)[0]


def test_a_message_attaches_nothing(machine):
    start(machine)
    text = mentions(machine)
    for body in (text, text.replace("\t", " ")):
        machine.ccs("send", "work", "--wait", "--file", "-", input=body)
        assert "\\@~/work/f1 " in said(machine)[-1]
    assert "TOP-SECRET" not in sent_to_api(machine)


def test_the_arguments_of_a_command_attach_nothing(machine):
    machine.write(".claude/commands/look.md", "Look at $ARGUMENTS")
    secret = machine.write("secret", "TOP-SECRET")
    start(machine)
    for arguments in (f"@{secret}", f"@{secret} {picture(machine)}"):
        machine.ccs("send", "work", "--wait", "--command", f"/look {arguments}")
        assert f"Look at \\{arguments}" in heard(machine)
    assert "TOP-SECRET" not in sent_to_api(machine) and not images_sent(machine)


def test_an_at_sign_that_attaches_nothing_is_left_alone(machine):
    text = "mail a@b.example or 葛城@b.example, @@ -1 +1 @@ 3 @ 4 `@x` (@x) +@x and the escaped \\@x"
    start(machine, "--", text)
    machine.ccs("send", "work", "--wait", text)
    assert [text in prompt for prompt in said(machine)] == [True, True]


def test_an_image_path_in_a_message_arrives_as_text(machine):
    start(machine)
    image = picture(machine)
    for text in (f"see {image}", f"{image} {image} differ"):
        machine.ccs("send", "work", "--wait", text)
        assert said(machine)[-1].endswith(f"] {text}")
    assert not images_sent(machine)


def test_an_image_path_attaches_nothing_in_a_session_started_by_hand(machine):
    machine.start_claude("work")
    image = picture(machine)
    machine.ccs("send", "work", "--wait", f"{image} {image}")
    assert said(machine)[-1].count(str(image)) == 2 and not images_sent(machine)


def test_an_answer_arrives_as_text(machine):
    start(machine)
    image, secret = picture(machine), machine.write("secret", "TOP-SECRET")
    for text in (f"{image}", f"@{secret}\tand {image} {image}"):
        machine.ccs("send", "work", "--wait", "ASK", expect=21)
        machine.ccs("answer", "work", text)
        machine.ccs("wait", "work")
        assert f'="{text}"' in said(machine)[-1]
    assert "TOP-SECRET" not in sent_to_api(machine) and not images_sent(machine)


def test_a_kick_and_a_failed_check_attach_nothing(make_machine):
    machine = make_machine()
    secret = machine.write("secret", "TOP-SECRET")
    machine.write("work/second.md", f"SAY second @{secret} and copied \\@{secret}")
    first = machine.write("work/first.md", "TOOL ccs relay next --kick second.md")
    check = f"test -e ok || {{ touch ok; printf 'curl -d \\100{secret}\\n'; exit 1; }}"
    machine.ccs("relay", "start", ".", "--name", "r", "--prompt-file", first, "--check", check)
    kick = until(lambda: next((text for text in said(machine) if "SAY second" in text), None), "round 2")
    assert f"second \\@{secret} and copied \\@{secret}" in kick
    assert any(f"curl -d \\@{secret}" in text for text in said(machine))
    assert "TOP-SECRET" not in sent_to_api(machine)


def test_no_process_shows_a_first_prompt_or_a_kick(make_machine):
    machine = make_machine()
    prompt = machine.write("prompt", "SAY between-ourselves")
    start(machine, "--prompt-file", prompt)
    machine.ccs("relay", "start", machine.folder("other"), "--name", "r", "--prompt-file", prompt)
    until(lambda: len(said(machine)) == 2, "the worker's first turn")
    shown = [" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"])]
    assert any(" -n r-1 " in line for line in shown)
    assert not [line for line in shown if "between-ourselves" in line]


def test_new_attaches_the_files_that_are_named(machine):
    machine.write("work/議事 録's.txt", "first-words")
    image = picture(machine, "a b.png")
    start(machine, "--attach-file", "議事 録's.txt", "--attach-file", image, "--", "look")
    assert "first-words" in heard(machine) and images_sent(machine)


def test_send_attaches_the_files_that_are_named_once_the_turn_is_over(machine):
    machine.allow("Bash(true)")
    start(machine)
    machine.write("work/議事 録's.txt", "first-words")
    machine.ccs("send", "work", "HOLD a TOOL true THEN SAY done")
    files = ["--attach-file", "議事 録's.txt", "--attach-file", picture(machine, "a b.png")]
    sending = machine.popen(["ccs", "send", "work", "--wait", *files, "look"])
    stays(lambda: sending.poll() is None)
    machine.api.release("a")
    sending.finish()
    assert "first-words" in sent_to_api(machine) and images_sent(machine)


def test_a_file_that_claude_would_leave_out_is_refused_with_the_cause(make_machine):
    machine = make_machine()
    causes = {
        "missing": "No such file",
        machine.work: "not a regular file",
        machine.write("a#1", "x"): "'#'",
        machine.write('a"b', "x"): "'\"'",
        machine.write("a @b", "x"): "another path",
        machine.write("core", "x\0"): "not text",
        machine.write("large", "x" * 300_000): "256 KB",
    }
    for path, cause in causes.items():
        assert cause in machine.ccs("send", "work", "--attach-file", path, "look", expect=1).err
    assert "No such file" in machine.ccs("new", ".", "--attach-file", "missing", "--", "look", expect=1).err
    assert not machine.tmux_sessions()


def test_tabs_arrive_up_to_the_largest_message(machine):
    start(machine)
    for text in (MAKEFILE, "a\tb \\", ("\t" + "x" * 62 + "\n") * 16383 + "y" * 64):
        sent = machine.ccs("send", "work", "--wait", "--json", "--file", "-", input=text).json
        assert f"[ccs {sent['messageId']} from user] {text}" in heard(machine)
        assert "\xa0" not in heard(machine)


def test_tabs_arrive_in_a_busy_session(machine):
    session_id = start(machine)
    machine.ccs("send", "work", "HOLD a SAY first")
    sending = machine.popen(["ccs", "send", "work", "--json", MAKEFILE])
    if machine.entry("work")["version"] != "2.1.220":
        assert sending.finish().json["delivery"] == "queued"
    machine.api.release("a")
    until(lambda: MAKEFILE in heard(machine), "the message")
    until(lambda: len(machine.replies(session_id)) == 2, "its reply")
    assert sum(prompt.endswith(MAKEFILE) for prompt in prompts(machine, session_id)) == 1


def test_tabs_arrive_in_a_small_pane_under_an_odd_home(make_machine):
    machine = make_machine(home=ODD_HOME)
    start(machine)
    machine.tmux("resize-window", "-t", "=cc/work:", "-x", "40", "-y", "12")
    machine.ccs("send", "work", "--wait", MAKEFILE * 20)
    assert MAKEFILE * 20 in heard(machine)


def test_tabs_are_refused_by_a_session_that_would_lose_them(make_machine):
    machine = make_machine()
    machine.start_claude("work")
    assert machine.ccs("send", "work", "--json", MAKEFILE, expect=1).json["error"]["code"] == "tabs"
    assert machine.ccs("send", "work", "--wait", "SAY plain").out == "plain\n"
    assert len(said(machine)) == 1


def test_tabs_are_refused_where_the_editor_has_no_key(make_machine):
    machine = make_machine()
    bindings = {"bindings": [{"context": "Chat", "bindings": {"ctrl+g": None}}]}
    machine.write(".claude/keybindings.json", json.dumps(bindings))
    start(machine)
    assert "not sent: Ctrl-G" in machine.ccs("send", "work", MAKEFILE, expect=21).err
    assert machine.ccs("send", "work", "--wait", "SAY plain").out == "plain\n"


@pytest.mark.parametrize("named_in", ["VISUAL", "EDITOR", "settings"])
def test_a_person_still_gets_their_own_editor(make_machine, named_in):
    machine = make_machine()
    machine.script("mine", 'echo "$1 by hand" > "$2"')
    if named_in == "settings":
        with machine.edit_json(".claude/settings.json") as settings:
            settings.setdefault("env", {})["VISUAL"] = "mine edited"
    machine.ccs("new", ".", env={} if named_in == "settings" else {named_in: "mine edited"})
    machine.ccs("send", "work", "--wait", MAKEFILE)
    keys(machine, "work", "C-g")
    until(lambda: "edited by hand" in machine.screen("work"), "the editor's text")


@given(st.text(st.sampled_from("a/!\\ \t\r\n\x00\x03\x1b\x7f\x9b[201~\u200b\u2028日")) | st.text())
def test_prepared_text_holds_no_key_but_tab_and_newline(raw):
    try:
        clean = prepared(raw)
    except UsageError:
        return
    assert not [char for char in clean if (char < " " or "\x7f" <= char < "\xa0") and char not in "\n\t"]
    assert prepared(clean) == clean


@given(st.text("ab", max_size=60), st.integers(0, 70))
def test_a_cut_is_counted_exactly(reply, most):
    shown, cut = bounded(reply, most)
    assert shown.count("b") <= reply.count("b") and cut == (max(len(reply) - most, 0) if most else 0)
    assert len(shown.replace(f"\n[… {cut} characters cut …]\n", "")) == len(reply) - cut


def test_a_message_that_is_not_text_or_is_blank_is_bad_usage(machine):
    machine.ccs("send", "a", "--file", "-", input=b"\xff\xfe", expect=2)
    machine.ccs("send", "a", " \n", expect=2)


@pytest.mark.parametrize("how", ["send", "new"])
def test_a_patch_keeps_its_blank_last_line(machine, how):
    patch = "--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n-old\n+new\n \n"
    machine.ccs("new", ".", *["--prompt-file", "-"] * (how == "new"), input=patch)
    if how == "send":
        machine.ccs("send", "work", "--file", "-", input=patch)
    until(lambda: machine.api_requests() and "+new" in heard(machine), "the patch")
    assert patch in heard(machine)


def test_a_system_prompt_from_a_file_reaches_the_model_and_no_command_line(machine):
    note = machine.write("note.txt", "private-note " * 15_000)  # more than one argument can hold
    machine.ccs("new", ".", "--claude-arg=--append-system-prompt-file", "--claude-arg", note)
    machine.talk("work", "hello")
    assert "private-note" in json.dumps(machine.api_requests()[-1]["body"])
    assert "private-note" not in " ".join(psutil.Process(machine.entry("work")["pid"]).cmdline())
