"""`ccs --host`, through a real sshd: what arrives, what comes back, and what happens when it breaks."""

import os
import shutil
import signal
import stat

import pytest

from tests.hosts.sshd import Server, closed_port, make_key
from tests.rig import ODD_HOME, RIG, until

# Stands in for ccs where the point is what exactly it was given.
ECHO = f"""#!{RIG.python} -IS
import json, sys
words = sys.argv[1:]
named = [(a, b) for a, b in zip(words, words[1:]) if a in ("--file", "--prompt-file") and b[0] == "/"]
files = {{option: open(path, "rb").read().hex() for option, path in named}}
print(json.dumps({{"words": words, "input": sys.stdin.buffer.read().hex(), "files": files}}))
"""
AWKWARD = [
    *("", " ", "a b", "it's", '"', "\\", "\\\\'", "a\\c", "\\0101", "%s %b", "-n", "*", "~", "#", "{a,b}"),
    *("$HOME", "$(touch hit)", "`touch hit`", "; touch hit", "!!", "a!b"),
    *("one\ntwo\n\n", "\t\r\x01\x1b[2J\x7f", "日本語🙂", os.fsdecode(b"\xff\x81")),
]
WAITER = "trap 'echo interrupted >~/ended; exit 130' INT; echo $$ >~/waiting; while :; do sleep 0.1; done"


def on_box(laptop, *words, **options):
    __tracebackhide__ = True
    return laptop.ccs("--host", "box", *words, **options)


@pytest.mark.parametrize(
    "shell, start_up",
    [("bash", ".bashrc"), ("zsh", ".zshenv"), ("fish", ".config/fish/config.fish"), ("tcsh", ".tcshrc")],
)
def test_arguments_arrive_as_text_whatever_the_login_shell_is_and_prints(laptop, add_host, shell, start_up):
    box = add_host("box", home=ODD_HOME)
    box.sshd.use_shell(shutil.which(shell))
    box.sshd.replace_ccs(ECHO)
    box.write(start_up, f"echo Welcome; printf '{{no line end'; touch ~/{shell}-ran\n")

    assert on_box(laptop, "send", *AWKWARD).json == {"words": ["send", *AWKWARD], "input": "", "files": {}}
    long = ["new", "x", "--", "長い'文\n" * 9000, *AWKWARD]  # too long for a command line, once escaped
    assert on_box(laptop, *long).json["words"] == long
    assert (box.home / f"{shell}-ran").exists() and not (box.home / "hit").exists()
    assert box.sshd.logins() == 1


def test_files_and_input_arrive_byte_for_byte(laptop, box):
    box.sshd.replace_ccs(ECHO)
    content = bytes(range(256)) * 4096
    (laptop.work / "a file").write_bytes(content)
    got = on_box(laptop, "x", "--prompt-file=a file", "--file", "-", input="from a pipe\r\n\n").json
    assert bytes.fromhex(got["files"]["--prompt-file"]) == content
    assert bytes.fromhex(got["input"]) == b"from a pipe\r\n\n"
    assert got["words"] == ["x", "--prompt-file", str(laptop.work / "a file"), "--file", "-"]


def test_standard_input_goes_only_to_a_command_that_reads_it(laptop, box):
    box.sshd.replace_ccs(ECHO)
    assert bytes.fromhex(on_box(laptop, "restore", "--pick", input="1-3\n").json["input"]) == b"1-3\n"

    # As here, a command that reads no input leaves it for the loop that it is in.
    loop = laptop.run("while read -r slug; do ccs --host box kill $slug; done", input="a\nb\n")
    assert len(loop.out.splitlines()) == 2


def test_the_copy_of_a_file_is_private_named_as_here_and_removed(laptop, box):
    (laptop.work / "a file").touch()
    box.sshd.replace_ccs(
        'ls -ld "${3%/*}" >~/folder; echo "${3%/*}" >~/place; echo "$3 is empty" >&2; exit 1'
    )
    refused = on_box(laptop, "x", "--file", "a file", expect=1)
    assert refused.err == f"{laptop.work}/a file is empty\n"
    assert (box.home / "folder").read_text().startswith("drwx------")
    assert not os.path.exists((box.home / "place").read_text().strip())


def test_a_file_that_cannot_be_read_or_written_here_is_refused(laptop, box):
    missing = on_box(laptop, "new", "x", "--prompt-file", "nowhere", expect=1).json["error"]
    assert missing["code"] == "prompt-file" and "nowhere" in missing["message"]
    assert "over 4 MB" in on_box(laptop, "send", "x", "--file", "/dev/zero", expect=2).err
    assert "cannot write no/such" in on_box(laptop, "read", "x", "--out", "no/such", expect=2).err


def test_output_and_exit_code_are_the_commands_own(laptop, box):
    for words, code in [(["config", "--json"], 0), (["hub", "status"], 12), (["new", "nowhere"], 1)]:
        there = box.ccs(*words, expect=code, cwd=box.home)
        here = on_box(laptop, *words, expect=code)
        assert (here.out, here.err) == (there.out, there.err) and here.out


def test_host_may_stand_anywhere_and_local_is_this_machine(laptop, box):
    assert laptop.ccs("config", "--host=box", "--json").json["configFile"].startswith(str(box.home))
    assert laptop.ccs("--host", "local", "config", "--json").json["configFile"].startswith(str(laptop.home))


def test_a_command_that_is_unknown_there_suggests_an_update(laptop, box):
    assert "ccs --host box update" in on_box(laptop, "teleport", expect=2).err


def test_forwarding_imports_neither_typer_nor_plumbum(laptop, box):
    imports = on_box(laptop, "version", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "ccs.hosts.forward" in imports and "typer" not in imports and "plumbum" not in imports


def test_a_closed_pipe_ends_the_command(laptop, box):
    box.sshd.replace_ccs("yes")
    assert laptop.run("ccs --host box log | head -n 1").out == "y\n"


def test_a_command_that_is_killed_there_gives_the_exit_code_of_its_signal(laptop, box):
    box.sshd.replace_ccs("kill -KILL $$")
    on_box(laptop, "ls", expect=137)


def test_ccs_is_found_wherever_a_login_would_find_it(laptop, box):
    assert laptop.run(["ssh", "box", "command -v ccs"], expect=1).out == ""
    version = on_box(laptop, "version").out

    box.sshd.ccs.rename(box.folder("tools", trusted=False) / "ccs")
    error = on_box(laptop, "ls", "--json", expect=1).json["error"]
    assert error["code"] == "no-ccs" and "box: ccs is not installed" in error["message"]

    box.write(".bash_profile", "echo Hello; PATH=$PATH:$HOME/tools\n")
    assert on_box(laptop, "version").out == version

    # So is claude, wherever ccs is.
    (box.bin / "claude").rename(box.home / "tools/claude")
    box.sshd.replace_ccs("command -v claude")
    assert on_box(laptop, "new", "x").out == f"{box.home}/tools/claude\n"


def test_a_path_in_the_home_here_means_the_one_there(laptop, box):
    box.folder("src/app")
    for target in (laptop.home / "src/app", "~/src/app", "./src/app"):
        assert on_box(laptop, "resolve", target, "--json").json["path"] == str(box.home / "src/app")
    assert on_box(laptop, "resolve", laptop.work, "--json").json["path"] == str(
        laptop.work
    )  # it exists there


def test_ssh_failures_have_a_reason_and_never_ask(laptop, box, silent_port):
    ssh = laptop.ssh
    ssh.add("refuses", closed_port())
    ssh.add("hangs", silent_port)
    ssh.add("stranger", box.sshd.port, UserKnownHostsFile=ssh.folder / "none")
    other_key = make_key(ssh.folder / "other")
    (ssh.folder / "wrong").write_text(f"[127.0.0.1]:{box.sshd.port} {other_key}")
    ssh.add("changed", box.sshd.port, UserKnownHostsFile=ssh.folder / "wrong")
    ssh.add("locked", box.sshd.port, IdentityFile=ssh.folder / "other", BatchMode="no")
    ssh.add("behind", box.sshd.port, ProxyJump="stranger")
    asking = {"SSH_ASKPASS": laptop.script("ask", "touch ~/asked; echo yes"), "SSH_ASKPASS_REQUIRE": "force"}
    reasons = {
        "refuses": "Connection refused",
        "stranger": "Host key verification failed",
        "changed": "host key has changed",
        "locked": "Permission denied",
        "behind": "Connection closed",
    }
    for host, reason in reasons.items():
        error = laptop.ccs("--host", host, "new", "x", expect=1, env=asking).json["error"]
        assert error["code"] == "unreachable" and reason in error["message"], error
    hung = laptop.ccs("--host", "hangs", "ls", expect=1, env={"CCS_HOST_TIMEOUT": "1"})
    assert "hangs: no answer within 1 s" in hung.err and not hung.out
    assert not (laptop.home / "asked").exists() and not (ssh.folder / "none").exists()
    assert not [process for process in laptop.processes() if process.name() == "ssh"]

    # Host-key checking is the user's to relax, and ssh's warning still reaches them.
    ssh.add(
        "stranger", box.sshd.port, UserKnownHostsFile=ssh.folder / "none", StrictHostKeyChecking="accept-new"
    )
    laptop.ccs("--host", "stranger", "version")
    ssh.add("changed", box.sshd.port, UserKnownHostsFile=ssh.folder / "wrong", StrictHostKeyChecking="no")
    assert "IDENTIFICATION HAS CHANGED" in laptop.ccs("--host", "changed", "version").err


def test_a_bad_ssh_config_is_reported(laptop, box):
    ssh = laptop.ssh
    ssh.add("box", box.sshd.port, NoSuchOption="yes")
    assert "Bad configuration option" in on_box(laptop, "ls", expect=1).err


def test_a_host_name_is_never_an_option(laptop):
    laptop.script("ssh", "touch ~/ssh-ran")
    for name in ("-oProxyCommand=touch hit", "-V", "me@-oX", "a b", "a;b", "$(x)", ""):
        assert "is not a host name" in laptop.ccs("--host", name, "ls", expect=2).err
    assert "needs a machine's name" in laptop.ccs("ls", "--host", expect=2).err
    assert not (laptop.home / "ssh-ran").exists()


def test_connections_are_shared_privately(laptop, box):
    # A config made for logging in by hand. That `run` returns shows that no pipe of ours is held.
    by_hand = {"RequestTTY": "force", "RemoteCommand": "tmux", "LogLevel": "DEBUG3"}
    laptop.ssh.add("box", box.sshd.port, LocalForward=f"{closed_port()} 127.0.0.1:{box.sshd.port}", **by_hand)
    for _ in range(2):
        answer = on_box(laptop, "ls", "--json")
        assert (answer.out, answer.err) == ("[]\n", "")
    (master,) = laptop.ssh.masters()
    assert box.sshd.logins() == 1 and all(c.status != "LISTEN" for c in master.net_connections("tcp"))
    (socket,) = laptop.runtime.glob("ccs-ssh/*")
    assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700

    # A folder that others can enter is not used, nor one too long for a socket.
    socket.parent.chmod(0o755)
    for _ in range(2):
        on_box(laptop, "version", env={"XDG_STATE_HOME": laptop.home / ("long" * 25)})
    assert box.sshd.logins() == 2


def test_a_name_that_now_means_another_machine_connects_anew(laptop, box, add_host):
    on_box(laptop, "version")
    other = add_host("box")
    assert on_box(laptop, "config", "--json").json["configFile"].startswith(str(other.home))


def test_a_connection_that_the_user_opened_is_used(laptop, box):
    # So a login that needs a password works too.
    laptop.ssh.add("box", box.sshd.port, ControlPath=laptop.root / "own-%p")
    laptop.run("ssh -fNM box >/dev/null 2>&1")
    (box.sshd.folder / "authorized").unlink()
    on_box(laptop, "version")


def test_more_calls_at_once_than_a_connection_takes_also_through_a_jump_host(laptop, box):
    laptop.ssh.add("inner", box.sshd.port, ProxyJump="box")
    box.sshd.replace_ccs(
        'echo >>~/asked; until [ $(wc -l <~/asked) -ge "$1" ]; do sleep 0.1; done; echo "$1"'
    )
    laptop.ccs("--host", "inner", "1")
    results = laptop.run_at_once([["ccs", "--host", "inner", "5"]] * 4)
    assert [(result.out, result.err) for result in results] == [("5\n", "")] * 4
    assert box.sshd.logins() == 2 * (1 + 4 - Server.MAX_SESSIONS)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL, "cut"])
def test_the_command_there_ends_when_its_caller_goes(laptop, box, link, how):
    box.sshd.replace_ccs(WAITER)
    waiting = laptop.popen(["ccs", "--host", "box", "wait", "x", "--json"])
    until((box.home / "waiting").exists, "the command to start")
    if how == "cut":
        link.cut()
        assert waiting.finish(1).json["error"]["code"] == "connection-lost"
    else:
        waiting.send_signal(how)
        waiting.finish(130 if how == signal.SIGINT else -how)
        assert len(laptop.ssh.masters()) == 1
    until((box.home / "ended").exists, "the command there to be interrupted")


def test_half_a_file_is_never_used(laptop, box, link):
    box.sshd.replace_ccs("touch ~/ran")
    link.cut_after = 300_000
    failed = on_box(laptop, "send", "x", "--file", "-", "--json", input="word " * 200_000, expect=1)
    assert failed.json["error"]["code"] == "unreachable" and box.sshd.logins() == 1
    until(lambda: [process.name() for process in box.processes()] == ["sshd"], "the login to end")
    assert not (box.home / "ran").exists()


def test_a_dead_connection_runs_nothing_and_is_replaced(laptop, box, link):
    box.sshd.replace_ccs("touch ~/ran")
    on_box(laptop, "ls")
    (box.home / "ran").unlink()
    box.write(".bashrc", "touch ~/arrived; until [ -e ~/gate ]; do sleep 0.05; done")
    call = laptop.popen(["ccs", "--host", "box", "kill", "x"], env={"CCS_HOST_TIMEOUT": "3"})
    until((box.home / "arrived").exists, "the command to arrive")
    link.go_silent()
    box.write("gate", "")
    assert "no answer within 3 s" in call.finish(1).err
    assert not (box.home / "ran").exists()  # so it is safe to try again
    on_box(laptop, "ls", env={"CCS_HOST_TIMEOUT": "20"})  # before ssh itself would give the old one up
    assert box.sshd.logins() == 2
