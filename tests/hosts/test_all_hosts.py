"""`--all-hosts`: merged answers, machines that give none, and drift."""

import json
import shutil

import pytest

from tests.hosts.sshd import closed_port
from tests.hosts.terminal import Terminal
from tests.rig import RIG, until


def start(machine, name, *words):
    machine.use_fake_claude()
    machine.run([RIG.venv / "bin/ccs", "new", machine.work, "--name", name, *words])


def pairs(rows, key="slug"):
    return [(row["host"], row[key]) for row in rows]


def test_a_missing_or_bad_list_of_hosts_is_refused(laptop):
    assert "ccs config set HOSTS" in laptop.ccs("ls", "--all-hosts", expect=2).err
    assert "CCS_HOSTS: '-oX'" in laptop.ccs("ls", "--all-hosts", expect=2, env={"CCS_HOSTS": "box -oX"}).err


def test_ls_says_so_when_no_machine_has_a_session(laptop, box):
    laptop.configure(HOSTS="box, box")
    assert "No sessions on any machine" in laptop.ccs("ls", "--all-hosts").err


def test_ls_names_the_machines_that_give_no_answer(laptop, box, add_host):
    bare = add_host("bare")
    bare.sshd.ccs.unlink()
    laptop.ssh.add("refuses", closed_port())
    failed = laptop.ccs("ls", "--all-hosts", expect=1, env={"CCS_HOSTS": "box,refuses,bare"})
    assert "No sessions" not in failed.err and "ssh refuses true" in failed.err
    refuses, no_ccs = failed.out.splitlines()[1:]
    assert refuses.split()[:3] == ["refuses", "-", "unreachable"] and "Connection refused" in refuses
    assert no_ccs.split()[:3] == ["bare", "-", "no-ccs"] and "not installed" in no_ccs


def test_ls_merges_every_machine_and_asks_each_once(laptop, box):
    laptop.configure(HOSTS="box, box")
    start(laptop, "near")
    start(box, "far", "--label", "job=1")
    box.write(".bashrc", "echo Welcome")
    box.configure(COLOUR="blue")
    merged = laptop.ccs("ls", "--all-hosts", "--json")
    assert pairs(merged.json) == [("local", "near"), ("box", "far")]
    assert merged.json[1] == {"host": "box", **laptop.ccs("--host", "box", "ls", "--json").json[0]}
    assert "ccs: box: " in merged.err and "unknown setting CCS_COLOUR" in merged.err
    (far,) = laptop.ccs("ls", "-l", "--label", "job=1", "--all-hosts", "--json").json
    assert far["host"] == "box" and far["pid"] == box.entry("far")["pid"]
    for form in ([], ["-l"]):  # the columns of one machine, after HOST
        heading, row = (line.split() for line in laptop.ccs("ls", *form).out.splitlines())
        lines = [line.split() for line in laptop.ccs("ls", *form, "--all-hosts").out.splitlines()]
        assert lines[0] == ["HOST", *heading] and lines[1][:4] == ["local", *row[:3]]
    assert box.sshd.logins() == 1


def test_ls_outlasts_machines_that_hang_or_cannot_look(laptop, box, add_host, silent_port):
    bare = add_host("bare")
    start(box, "far")
    # One that never greets, one whose ccs hangs, and this one unable to look.
    laptop.ssh.add("hangs", silent_port)
    bare.sshd.replace_ccs("exec sleep 600")
    troubled = {"CCS_HOSTS": "hangs bare box", "CCS_HOST_TIMEOUT": "3", "CCS_TMUX_BIN": "no-tmux"}
    rows = laptop.ccs("ls", "--all-hosts", "--json", expect=1, env=troubled).json
    assert pairs(rows, "state") == [
        ("local", "error"),
        ("hangs", "unreachable"),
        ("bare", "error"),
        ("box", "idle"),
    ]
    assert [row["error"]["code"] for row in rows[:3]] == ["fail", "unreachable", "timeout"]
    assert rows[1]["reason"] == "no answer within 3 s" and rows[1]["slug"] is None
    until(lambda: all(process.name() != "sleep" for process in bare.processes()), "the hung ccs to be ended")


def test_machines_are_asked_side_by_side(laptop, box):
    names = ["a", "b", "c"]
    for name in names:
        laptop.ssh.add(name, box.sshd.port)
    # None answers until all have been asked.
    box.sshd.replace_ccs("echo >>~/asked; until [ $(wc -l <~/asked) -eq 3 ]; do sleep 0.05; done; echo []")
    assert laptop.ccs("ls", "--all-hosts", "--json", env={"CCS_HOSTS": " ".join(names)}).json == []


def test_odd_answers_are_failures(laptop, box):
    laptop.configure(HOSTS="box")
    for script, code in [
        ("true", "bad-answer"),
        ("""echo '[{"slug": "x", "since": "noon"}]'""", "bad-answer"),
        ("yes", "bad-answer"),
        ("echo 'Python is gone' >&2; exit 126", "fail"),
        ("""CCS_TMUX_BIN=no-tmux exec "$REAL" "$@" """, "fail"),
    ]:
        box.sshd.replace_ccs(script)
        (row,) = laptop.ccs("ls", "--all-hosts", "--json", expect=1).json
        assert row["error"]["code"] == code, script
    assert "no-tmux is not on PATH" in row["reason"]


def test_rows_with_few_keys_or_with_control_codes_are_shown_as_text(laptop, box):
    laptop.configure(HOSTS="box")
    # The few keys that any ccs has, and text meant to move the cursor or to pass for another host.
    box.write("rows", json.dumps([{"slug": "old\x1b[2J", "status": "busy", "host": "local"}]))
    box.sshd.replace_ccs("cat ~/rows; echo Goodbye")
    for command in (["ls"], ["ls", "-l"], ["top"]):
        shown = laptop.ccs(*command, "--all-hosts", env={"COLUMNS": 120}).out
        assert shown.splitlines()[-1].split()[:3] == ["box", "old[2J", "busy"], shown


@pytest.mark.parametrize(
    ("sent", "cause", "remedy"),
    [
        ({"message": "a; b; c", "cause": "a; b", "remedy": "c"}, "a; b", "c"),
        ({"message": "a; b"}, "a; b", "try `ccs --host box doctor`"),
    ],
    ids=["in fields", "from an older ccs"],
)
def test_an_error_from_another_machine_is_not_cut_at_a_semicolon(laptop, box, sent, cause, remedy):
    box.write("error", json.dumps({"error": sent}))
    box.sshd.replace_ccs("cat ~/error; exit 1")
    (row,) = laptop.ccs("ls", "--all-hosts", "--json", expect=1, env={"CCS_HOSTS": "box"}).json
    assert (row["reason"], row["error"]["remedy"]) == (cause, remedy)


def test_top_is_not_held_up_by_a_machine_that_hangs(laptop, box, silent_port):
    start(laptop, "near")
    start(box, "far")
    laptop.ssh.add("hangs", silent_port)
    laptop.ssh.add("refuses", closed_port())
    rows = laptop.ccs("top", "--all-hosts", "--json", expect=1, env={"CCS_HOSTS": "box,refuses"}).json
    assert pairs(rows) == [("refuses", None), ("box", "far"), ("local", "near")]

    laptop.configure(HOSTS="box,hangs,refuses", HOST_TIMEOUT=600)
    board = Terminal(laptop, "ccs top --all-hosts")
    lines = board.showing("HOST", "far", "near", "Connection refused").splitlines()
    assert lines[2].split()[1:4] == ["refuses", "-", "unreachable"] and "connecting" in lines[3]
    board.press("Down", "Down", "Enter")
    until(lambda: "cc/far" in box.tmux("list-clients").out, "Enter to attach on the other machine")
    box.tmux("detach-client", "-s", "=cc/far")
    board.showing("Enter attach")
    board.press("q")
    board.showing("left with 1")
    until(
        lambda: len([p for p in laptop.processes() if p.name() == "ssh"]) == 1,
        "all but the shared ssh to end",
    )


def install_release(host, version, without=""):
    """Give the host a copy of this ccs under another version, perhaps lacking a route."""
    package = next(RIG.venv.glob("lib/*/site-packages/ccs"))
    copy = shutil.copytree(package, host.root / version / "ccs")
    (copy / "_version.py").write_text(f'VERSION = "{version}"')
    if without:
        routes = (copy / "routes.py").read_text()
        assert without in routes
        (copy / "routes.py").write_text(routes.replace(without, "not-yet"))
    host.sshd.replace_ccs(f'PYTHONPATH={copy.parent} exec {RIG.venv}/bin/python -X ccs_copy -m ccs "$@"')


def test_doctor_shows_drift_and_moves_no_content(laptop, add_host):
    box, old = add_host("box", claude=RIG.old_claude), add_host("old")
    install_release(box, "9.0.0")
    install_release(old, "0.0.1", without="host-setup")
    laptop.ssh.add("refuses", closed_port())
    laptop.configure(HOSTS="box,old,refuses")
    for machine, memory in ((laptop, "Be brief.\n"), (box, "\ufeffBe brief.\r\n")):
        machine.write(".claude/CLAUDE.md", memory)
        machine.write(".claude/skills/same/SKILL.md", "the same")
        machine.write(".claude/skills/deploy/SKILL.md", "deploy")
    box.write(".claude/skills/deploy/run.sh", "private-words")
    box.write(".claude/skills/backup/SKILL.md", "private-words")
    with laptop.edit_json(".claude/settings.json") as settings:
        settings["model"] = "opus"

    report = laptop.ccs("doctor", "--all-hosts", "--json", expect=1).json
    here, there, older, refusing = report["hosts"]
    assert (there["ccs"], there["claude"], older["ccs"]) == ("9.0.0", "2.1.220", "0.0.1")
    assert here["ccs"] == report["version"] and refusing["error"]["code"] == "unreachable"
    assert there["drift"] == ["ccs", "claude", "settings", "skills"] and older["drift"] == ["ccs"]
    found = {(check["host"], check["name"]): check for check in report["checks"]}
    assert found["box", "drift claude"]["detail"] == f"2.1.220 on box, {here['claude']} here"
    assert found["box", "drift CLAUDE.md"]["status"] == "ok"
    assert found["box", "drift settings"]["detail"] == "different: env; only here: model"
    assert found["box", "drift skills"]["detail"] == "different: deploy; only on box: backup"
    assert "too old" in found["old", "drift"]["detail"] and ("old", "drift skills") not in found
    assert found["box", "hub"]["fix"].startswith("on box: ")
    assert found["refuses", "host"]["status"] == "fail"
    assert {("local", "tmux"), ("box", "tmux"), ("old", "tmux")} <= found.keys()

    travels = laptop.ccs("--host", "box", "host-setup").out
    assert "backup" in travels
    assert not any(content in travels for content in ("private-words", "brief", "made-up-key", "127.0.0.1"))

    box.write(".claude/CLAUDE.md", "Be thorough.")
    shown = laptop.ccs("doctor", "--all-hosts", expect=None, env={"CCS_HOSTS": "box"}).out.splitlines()
    assert ["warn", "box", "drift", "CLAUDE.md", "different"] in [line.split() for line in shown]
    assert laptop.ccs("ls", "--all-hosts", "--json", env={"CCS_HOSTS": "box,old"}).json == []
