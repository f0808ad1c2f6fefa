"""Working with the real claude on another machine."""

import pytest

from tests.hosts.terminal import Terminal
from tests.rig import until


def test_new_send_wait_read_and_kill_on_another_machine(laptop, box):
    def ccs(*words, **options):
        __tracebackhide__ = True
        return laptop.ccs("--host", "box", *words, **options)

    def sent():
        return box.api_requests()[-1]["text"]

    prompt = "\n".join(f"{number}: 'これ' は $HOME の \\n です!" for number in range(2000))
    (laptop.work / "prompt.md").write_bytes(b"\xef\xbb\xbf" + prompt.replace("\n", "\r\n").encode())
    session = ccs("new", "~/work", "--prompt-file", "prompt.md").json
    assert session["created"] and session["path"] == str(box.work)
    assert box.tmux_sessions() == ["cc/work"] and not laptop.tmux_sessions()
    until(lambda: box.replies(session["sessionId"]), "the first reply")
    assert prompt in sent()

    (laptop.work / "message").write_text("HOLD gate SAY 終わり")
    assert ccs("send", "work", "--file", "message", "--json").json["delivery"] in ("accepted", "queued")
    assert ccs("wait", "work", "--timeout", "0", "--json", expect=20).json["error"]["exit"] == 20
    waiting = laptop.popen(["ccs", "--host", "box", "wait", "work"])
    box.api.release("gate")
    assert waiting.finish().out == "終わり\n" and "from user]" in sent()

    assert ccs("read", "work").out == "終わり\n"
    assert ccs("read", "work", "--out", 'a "b".md', "--json").json["file"] == str(laptop.work / 'a "b".md')
    assert (laptop.work / 'a "b".md').read_text() == "終わり\n" and not list(box.home.glob("*.md"))
    ccs("read", "nobody", "--out", 'a "b".md', expect=1)
    assert (laptop.work / 'a "b".md').read_text() == "終わり\n"

    # A session here must not pass for the person there.
    from_hub = {"CCS_SLUG": "hub", "CLAUDECODE": "1"}
    assert ccs("send", "work", "--file", "-", "--wait", input="SAY piped", env=from_hub).out == "piped\n"
    assert "from hub-on-" in sent()

    # The session owes nothing to the connection that started it.
    for master in laptop.ssh.masters():
        master.kill()
    ccs("kill", "work")
    assert not box.tmux_sessions() and box.entry("work") is None
    ccs("send", "work", "hello", expect=22)
    assert not laptop.api_requests()


def test_a_question_from_another_machine_reaches_the_terminal(laptop, box):
    box.folder("untrusted", trusted=False)
    asked = Terminal(laptop, "ccs --host box new ./untrusted --name far")
    asked.showing("Trust it?")
    asked.press("y", "Enter")
    asked.showing('"created"', "left with 0")


def test_top_gets_a_terminal(laptop, box):
    box.use_fake_claude()
    box.ccs("new", box.work, "--name", "far")
    board = Terminal(laptop, "ccs --host box top")
    board.showing("far", "Enter attach")
    board.press("q")
    board.showing("left with 0")


def test_attach_gets_a_terminal_and_a_lost_connection_gives_it_back(laptop, box, link):
    box.ccs("new", box.work, "--name", "far")

    def clients():
        return box.tmux("list-clients", "-F", "#{session_name} #{client_width}").out

    attached = Terminal(laptop, "TERM=unheard-of ccs --host box attach far")
    until(lambda: clients() == "cc/far 120\n", "attach")
    attached.tmux("resize-window", "-x", "90")
    until(lambda: clients() == "cc/far 90\n", "the new size to arrive")
    attached.showing("❯")
    attached.press("typed-from-afar")
    until(lambda: "typed-from-afar" in box.screen("far"), "the keys to arrive")
    link.cut()
    screen = attached.showing("the connection ended", "left with 1")
    assert attached.tmux("display-message", "-p", "#{alternate_on}") == "0\n", screen
    assert box.entry("far")
    Terminal(laptop, "ccs --host box kill far").showing("ccs restore far", "add `--host box`", "left with 0")


@pytest.mark.parametrize("unfinished", [r"\033P=1s", r"\033P=1s\033"])
def test_the_terminal_is_given_back_when_the_cut_is_inside_a_control_string(laptop, box, link, unfinished):
    box.sshd.replace_ccs(rf"printf '\033[?1049hdrawn{unfinished}'; exec sleep 600")
    attached = Terminal(laptop, "ccs --host box attach far")
    attached.showing("drawn")
    link.cut()
    attached.showing("the connection ended", "left with 1")
    assert attached.tmux("display-message", "-p", "#{alternate_on}") == "0\n"


def test_a_host_cannot_command_the_terminal(laptop, box):
    box.write(".bashrc", "echo Welcome")
    box.sshd.replace_ccs(r"printf '\033]2;owned\007\033[1mbold\033[0m\n'; printf '\033]2;owned\007' >&2")
    for command in ("ccs --host box ls", "ccs --host box ls </dev/null"):
        terminal = Terminal(laptop, command)
        screen = terminal.showing("bold", "left with 0")
        assert "Welcome" not in screen and "owned" not in terminal.tmux("display-message", "-p", "#T")


def test_advice_from_another_machine_is_marked_as_such(laptop, box):
    # Copied as it stands, this advice would end a session here.
    box.sshd.replace_ccs("echo 'try `ccs kill -f app`' >&2; exit 1")
    Terminal(laptop, "ccs --host box kill app").showing("add `--host box`", "left with 1")


def test_ctrl_c_at_a_terminal_reaches_the_command(laptop, box):
    box.sshd.replace_ccs("trap 'exit 130' INT; echo waiting; while :; do sleep 0.1; done")
    terminal = Terminal(laptop, "ccs --host box wait x")
    terminal.showing("waiting")
    terminal.press("C-c")
    terminal.showing("left with 130")


def test_only_an_approved_hub_answers_a_held_question_on_another_machine(laptop, box):
    box.ccs("ask", "Drop the table?")
    laptop.ccs("hub", "up")
    laptop.allow("Bash")
    laptop.ccs("new", laptop.work)
    assert "held for the person" in laptop.talk("work", "TOOL ccs --host box reply 1 yes")
    laptop.type("hub", "TOOL ccs --host box reply 1 no")
    laptop.ready("hub", "waiting")
    laptop.ccs("answer", "hub", "1")
    until(lambda: box.ccs("inbox", "--json").json == [], "the answer to be recorded")
    answered = box.ccs("inbox", "1", "--json").json
    assert (answered["answer"], answered["answeredBy"]) == ("no", "the person, through the hub")
