import json
import os
import re
import shutil
import signal

import psutil
import pytest

from tests.rig import ODD_HOME, RIG, until

ID = "0a1b2c3d-0000-4000-8000-000000000001"
ODD = "-a b'c\"d;#(touch ran)$(touch ran)\n🎉日本語;"


def error_of(machine, *arguments, exit=1, **options):
    error = machine.ccs("new", *arguments, expect=exit, **options).json["error"]
    assert error["exit"] == exit
    return error["code"]


def rows(machine):
    return {row["slug"]: row for row in machine.ccs("ls", "--json").json}


def test_ten_at_once_start_one_session(machine):
    (machine.home / "alias").symlink_to("work")
    spellings = [".", "~/work", "../alias/", machine.work, "./../work"] * 2
    results = machine.run_at_once(
        ["ccs", "new", target, "--label", f"n{number}=x", "--", "SAY hi"]
        for number, target in enumerate(spellings)
    )
    (entry,) = machine.registry()
    (first,) = [result.json for result in results if result.json["created"]]
    assert first == {
        "slug": "work",
        "name": "work",
        "sessionId": entry["sessionId"],
        "path": str(machine.work),
        "tmux": "cc/work",
        "transcript": first["transcript"],
        "created": True,
        "running": True,
    }
    later = [result for result in results if not result.json["created"]]
    assert all(result.json == first | {"created": False, "promptSent": False} for result in later)
    assert all("ccs send work" in result.err and result.out.count("\n") == 1 for result in later)
    assert rows(machine)["work"]["labels"] == {f"n{number}": "x" for number in range(10)}
    assert until(lambda: machine.replies(entry["sessionId"]), "the answer") == ["hi"]


def test_namesakes_and_branches_started_at_once_each_get_their_own(machine):
    machine.use_fake_claude()
    folders = [machine.folder(path) for path in ("a/next.js", "b/next-js", "c/next.js")]
    repo = machine.repo("work/app", trusted=True)
    targets = [*folders, "app@one", "app@one", "app@two", "app@three"]
    sessions = [result.json for result in machine.run_at_once(["ccs", "new", target] for target in targets)]
    assert len({session["slug"] for session in sessions}) == len(machine.registry()) == 6
    assert {entry["cwd"] for entry in machine.registry()} == {session["path"] for session in sessions}
    assert (repo / ".git/info/exclude").read_text().count("/.worktrees/\n") == 1
    assert machine.git("status", "--porcelain", cwd=repo).out == ""


def test_options_reach_claude(machine):
    machine.write("work/extra.json", '\ufeff{"env": {"EXTRA": "from-settings"}}\r\n')
    machine.allow("Bash")
    passed = ["--settings", "extra.json", "--append-system-prompt=MY NOTE"]
    first = machine.ccs(
        *("new", ".", "--session-id", ID.upper(), "--model", "haiku", "--permission-mode", "acceptedits"),
        *(f"--claude-arg={word}" for word in passed),
    ).json
    assert first["sessionId"] == ID
    assert "from-settings" in machine.talk("work", "TOOL printenv EXTRA")
    body = machine.api_requests()[0]["body"]
    assert "haiku" in body["model"]
    assert "MY NOTE" in json.dumps(body["system"]) and "ccs kill --self" in json.dumps(body["system"])
    assert "acceptEdits" in {record.get("permissionMode") for record in machine.transcript(ID)}


def test_a_running_session_is_returned_as_it_is_even_if_renamed(machine):
    first = machine.ccs("new", ".").json
    machine.tmux("rename-session", "-t", "=cc/work", "renamed")
    again = machine.ccs("new", ".", "--model", "opus")
    assert (
        again.json == first | {"created": False, "tmux": "renamed"} and "--model had no effect" in again.err
    )


def test_a_name_belongs_to_one_session(machine):
    machine.ccs("new", ".")
    other = machine.folder("other")
    assert machine.ccs("new", ".", "--name", "second look").json["slug"] == "second-look"
    assert machine.ccs("new", ".", "--name", "second-look").json["created"] is False
    assert error_of(machine, other, "--name", "second-look") == "fail"


def test_an_id_stays_taken_after_its_session_is_closed(machine):
    other = machine.folder("other")
    machine.ccs("new", ".", "--session-id", ID)
    machine.talk("work", "hello")
    machine.ccs("new", ".", "--name", "second-look")
    assert error_of(machine, other, "--session-id", ID) == "session-id-in-use"
    machine.ccs("kill", "work")
    assert error_of(machine, other, "--session-id", ID) == "session-id-in-use"
    assert machine.ccs("resolve", ".", "--json").json["slug"] == "work"


def test_the_name_of_a_fallen_session_is_kept_for_it(machine):
    other = machine.folder("other")
    machine.ccs("new", ".", "--name", "second-look")
    os.kill(machine.entry("second-look")["pid"], signal.SIGKILL)
    until(lambda: not machine.registry(), "claude to die")
    assert error_of(machine, ".", "--name", "second-look") == "stale-pane"
    machine.power_cut()
    assert "kept for `ccs restore`" in machine.ccs("new", other, "--name", "second-look", expect=1).err


def test_a_scratch_session_gets_one_marked_folder(machine):
    machine.configure(SCRATCH_SLOTS=2)
    session = machine.ccs("new", "--tmp", "--name", "idea", "--", "hello", "there").json
    (folder,) = (machine.home / ".cc-scratch").iterdir()
    marker = json.loads((folder / ".ccs.json").read_text())
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", marker.pop("issuedAt"))
    assert marker == {
        "schema": 1,
        "workspaceId": folder.name,
        "kind": "scratch",
        "issuedSlug": "idea",
        "issuedSessionId": session["sessionId"],
    }
    assert until(lambda: machine.replies(session["sessionId"]), "the answer") == ["echo: hello there"]
    assert "scratch workspace" in json.dumps(machine.api_requests()[0]["body"]["system"])
    assert machine.ccs("new", "--tmp", "--name", "idea").json == session | {"created": False}


def test_scratch_slots_are_limited_and_freed_by_a_kill(machine):
    machine.configure(SCRATCH_SLOTS=2)
    machine.ccs("new", "--tmp", "--name", "idea", "--", "hello")
    (folder,) = (machine.home / ".cc-scratch").iterdir()
    until(lambda: machine.replies(machine.entry("idea")["sessionId"]), "the answer")
    results = [result.json for result in machine.run_at_once([["ccs", "new", "tmp"]] * 3, expect=(0, 1))]
    assert [result["error"]["code"] for result in results if "error" in result] == ["scratch-full"] * 2
    (second,) = set(folder.parent.iterdir()) - {folder}
    assert set(rows(machine)) == {"idea", f"tmp-{second.name}"}
    machine.ccs("kill", "idea")
    assert machine.ccs("new", "--tmp").json["created"]


def test_where_a_worktree_gets_its_branch(machine):
    def start(branch):
        path = machine.ccs("new", f"app@{branch}").json["path"]
        return machine.git("log", "-1", "--format=%s", cwd=path).out.strip(), path

    machine.use_fake_claude()
    origin = machine.repo("origin")
    machine.run(
        "git checkout -qb theirs && git commit -qm Theirs --allow-empty && git branch too", cwd=origin
    )
    machine.git("clone", "-q", "-b", "main", origin, "app")
    repo = machine.folder("work/app")
    machine.run("git branch mine && git commit -qm Newer --allow-empty", cwd=repo)
    (repo / ".git/info/exclude").write_text("*.log")
    assert start("mine") == ("First", f"{repo}/.worktrees/mine")
    assert start("fresh") == ("Newer", f"{repo}/.worktrees/fresh")
    assert start("theirs") == ("Theirs", f"{repo}/.worktrees/theirs")
    assert start("origin/too") == ("Theirs", f"{repo}/.worktrees/too")
    assert machine.git("rev-parse", "--abbrev-ref", "theirs@{upstream}", cwd=repo).out == "origin/theirs\n"
    assert (repo / ".git/info/exclude").read_text() == "*.log\n/.worktrees/\n"

    machine.ccs("kill", "app--mine")
    shutil.rmtree(repo / ".worktrees/mine")
    machine.git("worktree", "lock", ".worktrees/mine", cwd=repo)
    assert error_of(machine, "app@mine") == "fail"
    machine.git("worktree", "unlock", ".worktrees/mine", cwd=repo)
    assert start("mine") == ("First", f"{repo}/.worktrees/mine")


def assert_nothing_is_left(machine):
    for one in (machine.work / "app", machine.home / "stranger"):
        assert machine.git("branch", cwd=one).out == "* main\n"
        assert not (one / ".worktrees").exists() and not list(one.glob(".git/worktrees/*"))
    assert not list(machine.home.glob(".cc-scratch/*")) and not machine.tmux_sessions()


@pytest.fixture
def stranger(machine):
    """An untrusted repository whose checkout hook fails. Beside it are a trusted `app` and a long file."""
    machine.repo("work/app", trusted=True)
    stranger = machine.repo("stranger")
    hook = machine.write(
        stranger / ".git/hooks/post-checkout", f"#!/bin/sh\ntouch {machine.home}/ran\nexit 1\n"
    )
    hook.chmod(0o755)
    machine.write("work/long", "x" * 200_000)

    return stranger


def test_bad_usage_leaves_nothing_behind(machine, stranger):
    for arguments in (
        [],
        ["app", "--tmp"],
        ["app@x", "a prompt without the dashes"],
        ["app@x", "--label", "novalue"],
        ["app@x", "--session-id", "1234"],
        ["app@x", "--permission-mode", "yolo"],
        ["app@x", "--claude-arg=--resume"],
        ["app@x", "--name", "🎉"],
        ["--tmp", "--prompt-file", "long", "--", "both"],
        ["--tmp", "--", "x" * 102_401],
    ):
        assert error_of(machine, *arguments, exit=2) == "usage"

    assert_nothing_is_left(machine)


def test_a_bad_prompt_file_leaves_nothing_behind(machine, stranger):
    assert error_of(machine, "--tmp", "--prompt-file", "long") == "prompt-file"
    assert error_of(machine, "app@x", "--prompt-file", "missing") == "prompt-file"

    assert_nothing_is_left(machine)


def test_the_hubs_name_is_refused_and_leaves_nothing_behind(machine, stranger):
    assert error_of(machine, "--tmp", "--name", "hub") == "fail"

    assert_nothing_is_left(machine)


def test_a_missing_claude_leaves_nothing_behind(machine, stranger):
    assert error_of(machine, "--tmp", exit=4, env={"CCS_CLAUDE_BIN": "/missing"}) == "missing-program"

    assert_nothing_is_left(machine)


def test_an_untrusted_repository_runs_no_hook_and_leaves_nothing_behind(machine, stranger):
    assert error_of(machine, f"{stranger}@x") == "untrusted"
    assert not (machine.home / "ran").exists()

    assert_nothing_is_left(machine)


def test_a_checkout_that_fails_leaves_nothing_behind(machine, stranger):
    assert error_of(machine, f"{stranger}@x", "--trust") == "fail"

    assert_nothing_is_left(machine)


def test_a_tmux_that_fails_leaves_nothing_behind(machine, stranger):
    machine.script(
        "no-room", f'case "$*" in *new-session*) echo full >&2; exit 1; esac; exec {RIG.tmux} "$@"'
    )
    for target in ("--tmp", "app@x"):
        assert error_of(machine, target, env={"CCS_TMUX_BIN": "no-room"}) == "tmux"

    assert_nothing_is_left(machine)


def test_a_torn_claude_json_is_kept_and_leaves_nothing_behind(machine, stranger):
    machine.write(".claude.json", '{"torn')
    assert error_of(machine, "--tmp") == "fail"
    assert (machine.home / ".claude.json").read_text() == '{"torn'
    assert_nothing_is_left(machine)


@pytest.mark.parametrize("locale", [{}, {"LANG": None}], ids=["utf-8", "no locale"])
def test_text_stays_text(make_machine, locale):
    machine = make_machine(home=ODD_HOME)
    repo, branch = machine.repo(f"work/{ODD}", trusted=True), "x'\";#(touch)$(id)🎉日本語;"
    for target, path in (
        (f"./{ODD}", repo),
        (f"./{ODD}@{branch}", repo / ".worktrees/x-----touch---id--日本語-"),
    ):
        session = machine.ccs("new", target, f"--label={ODD}={ODD}", "--", ODD, env=locale).json
        entry = machine.entry(session["slug"])
        assert session["path"] == entry["cwd"] == str(path)
        assert session["tmux"] == f"cc/{session['slug']}" and session["slug"].startswith("a-b-c-d")
        assert rows(machine)[session["slug"]]["labels"] == {ODD: ODD}
        assert until(lambda entry=entry: machine.replies(entry["sessionId"]), "the answer") == [
            f"echo: {ODD}"
        ]
    assert machine.git("branch", "--show-current", cwd=path).out == branch + "\n"
    assert not list(machine.home.rglob("ran"))


@pytest.mark.parametrize("claude", [RIG.claude, RIG.old_claude], ids=["current", "old"])
def test_a_session_starts_another_and_passes_on_only_the_users_variables(make_machine, claude):
    machine = make_machine(claude=claude)
    machine.allow("Bash")
    machine.tmux("new-session", "-d", "cat", env={"CLAUDE_CODE_CHILD_SESSION": "1", "FROM_SERVER": "1"})
    script = "TOOL ccs new --tmp --name child -- hello THEN SAY done"
    parent = machine.ccs("new", ".", "--", script, env={"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "4096"}).json
    assert until(lambda: machine.replies(parent["sessionId"]), "the parent's turn") == ["done"]
    child = machine.ready("child")
    assert until(lambda: machine.replies(child["sessionId"]), "the child's transcript") == ["echo: hello"]
    env = psutil.Process(child["pid"]).environ()
    assert env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] == "4096" and env["CCS_SLUG"] == "child"
    assert not {
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "FROM_SERVER",
    } & set(env)
    machine.ccs("kill", "-f", "work")
    assert [entry["name"] for entry in machine.registry()] == ["child"]


def test_a_slug_is_not_a_prefix_of_its_neighbour(machine):
    machine.use_fake_claude()
    machine.ccs("new", "--tmp", "--name", "tmp-10")
    machine.ccs("kill", "tmp-1", expect=1)
    assert machine.ccs("send", "tmp-1", "hello", "--json", expect=1).json["error"]["code"] == "not-found"
    assert machine.ccs("new", "--tmp", "--name", "tmp-1").json["created"]
    assert sorted(machine.tmux_sessions()) == ["cc/tmp-1", "cc/tmp-10"]


def test_keep_alive_warns_of_a_login_that_the_service_will_not_see(machine):
    assert machine.ccs("new", ".", "--keep-alive").err == ""
    machine.log_out()
    result = machine.ccs("new", ".", "--keep-alive", env={"ANTHROPIC_API_KEY": "made-up"})
    assert "only through ANTHROPIC_API_KEY" in result.err and "made-up" not in result.err
