import json
import os
import threading
import time

import pytest

from ccs.claude import permissions, trust
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.sessions import launch as turns
from ccs.sessions.launch import launch_lock
from ccs.sessions.places import trusting
from tests.rig import RIG, stays, until

SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
ALLOW = json.dumps({"permissions": {"allow": ["Bash"]}})


def hooks(command):
    return json.dumps({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}})


def config(machine):
    return json.loads((machine.home / ".claude.json").read_text())


def trusted(machine):
    projects = config(machine)["projects"]
    return {path for path, project in projects.items() if project.get("hasTrustDialogAccepted")}


@pytest.mark.parametrize(
    ("name", "text", "powers"),
    [
        (SHARED, '{"model": "opus", "hooks": {}, "permissions": {"deny": ["Bash"], "allow": []}}', []),
        (SHARED, '\ufeff{"permissions": {"defaultMode": "plan"}}\r\n', []),
        (SHARED, "", []),
        (SHARED, "\ufeff" + hooks("x"), ["hooks"]),
        (SHARED, '{"env": {"A": "1"}, "apiKeyHelper": "x"}', ["env", "apiKeyHelper"]),
        (SHARED, '{"statusLine": {"command": "x"}, "newHelper": "x"}', ["statusLine", "newHelper"]),
        (SHARED, '{"enabledPlugins": {"a@b": true}, "sandbox": {"a": 1}}', ["enabledPlugins", "sandbox"]),
        (SHARED, '{"_comment": "x", "plansDirectory": "plans", "inventedNextYear": true}', []),
        (SHARED, '{"disableAllHooks": true, "enableAllProjectMcpServers": false}', []),
        (SHARED, '{"disabledMcpjsonServers": ["a"], "permissions": {"ask": ["Bash"]}}', []),
        (SHARED, '{"permissions": {"additionalDirectories": ["/"]}}', ["permissions.additionalDirectories"]),
        (SHARED, '{"permissions": {"defaultMode": "acceptEdits"}}', ["permissions.defaultMode"]),
        (SHARED, '{"disableAllHooks": false}', ["disableAllHooks"]),
        (SHARED, "{// comment\n}", ["cannot be read"]),
        (LOCAL, ALLOW, ["permissions.allow"]),
        (".mcp.json", '{"mcpServers": {"a": {"command": "x"}}}', ["mcpServers"]),
        (".claude/agents/a.md", "\ufeff---\r\nname: a\r\nhooks:\r\n  Stop: x\r\n---\r\n", ["hooks"]),
        (".claude/agents/a.md", "---\npermissionMode: acceptEdits\n---\n", ["permissionMode"]),
        (".claude/agents/a.md", "---\npermissionMode: plan\ntools: Bash\n---\n", []),
        (".claude/agents/a.md", "---\nname: a\n---\nhooks: are only mentioned here\n", []),
    ],
)
def test_what_counts_as_a_power(tmp_path, name, text, powers):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(text.encode())
    assert permissions.powers(str(tmp_path)) == ({name: powers} if powers else {})


def test_settings_that_never_end_are_not_read(tmp_path):
    os.mkfifo(tmp_path / ".mcp.json")
    assert permissions.powers(str(tmp_path)) == {".mcp.json": ["cannot be read"]}


def passes(folder, **options):
    try:
        trusting.ensure(Settings(), str(folder), **options)
    except trusting.Untrusted:
        return False
    return trust.is_trusted(Settings(), str(folder))


def test_only_a_harmless_repository_under_a_root_is_trusted_unasked(inside):
    inside.configure(REPO_ROOTS="~/src")
    inside.script("ghq", 'if [ "$*" = "root --all" ]; then echo ~/other; echo ~/ghq; fi')
    names = ("src/app", "src/armed", "ghq/o/tool", "src-2/app", "work/below")
    app, armed, tool, stranger, below = map(inside.repo, names)
    inside.write(armed / LOCAL, ALLOW)
    inside.write(".cc-scratch/0123abcd/file", "")
    for folder in (
        armed,
        stranger,
        below,
        inside.folder("src/plain", False),
        inside.home / ".cc-scratch/0123abcd",
    ):
        assert not passes(folder), folder
    assert passes(app) and passes(tool)
    assert trusted(inside) == set(map(str, (inside.work, app, tool)))


def test_local_permissions_pass_only_while_git_does_not_track_them(inside):
    inside.configure(REPO_ROOTS="~/src")
    app = inside.repo("src/app")
    assert passes(app)
    inside.write(app / LOCAL, ALLOW)  # as claude does for "don't ask again"
    assert passes(app)
    inside.git("add", LOCAL, cwd=app)
    assert not passes(app)
    assert not passes(inside.folder(app / "sub", trusted=False))


def test_new_hooks_need_the_persons_word_once(inside):
    inside.configure(REPO_ROOTS="~/src")
    app = inside.repo("src/app")
    assert passes(app)
    inside.write(app / LOCAL, hooks("x"))
    assert not passes(app)
    assert passes(app, trusted=True) and passes(app)


def test_permissions_that_were_there_before_need_the_persons_word_once(inside):
    inside.configure(REPO_ROOTS="~/src")
    armed = inside.repo("src/armed")
    inside.write(armed / LOCAL, ALLOW)
    assert not passes(armed)
    assert passes(armed, trusted=True) and passes(armed)


def test_the_edit_keeps_everything_else(inside):
    settings, link, real = Settings(), inside.home / ".claude.json", inside.home / "dotfiles.json"
    before = {"名": "\ud83d", "big": 2**70, "projects": {"/a": {"history": [1.5]}, "/b": {"x": 1}}}
    real.write_text(json.dumps(before))
    real.chmod(0o640)
    link.unlink()
    link.symlink_to(real)
    trust.record(settings, "/a")
    before["projects"]["/a"]["hasTrustDialogAccepted"] = True
    assert json.loads(real.read_text()) == before
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640

    written = real.stat().st_ino
    trust.record(settings, "/a")
    assert real.stat().st_ino == written
    for damaged in ('{"projects": {"/a"', "[]", ""):
        real.write_text(damaged)
        with pytest.raises(CcsError, match="not valid JSON"):
            trust.record(settings, "/c")
        assert real.read_text() == damaged


def test_the_edit_waits_for_claudes_lock_until_it_looks_abandoned(inside):
    lock = inside.folder(".claude.json.lock", trusted=False)
    thread = threading.Thread(target=trust.record, args=(Settings(), "/a"))
    os.utime(lock, (time.time() + 9,) * 2)  # so that it stays fresh however slow this machine is
    thread.start()
    stays(lambda: lock.exists() and "/a" not in trusted(inside), "the edit to wait", 0.5)
    os.utime(lock, (0, 0))
    thread.join()
    assert "/a" in trusted(inside) and not lock.exists()


def test_fifteen_at_once_and_a_rival_lose_no_key(machine):
    machine.configure(REPO_ROOTS="~/src", NEW_TIMEOUT=120)
    repos = [machine.repo(f"src/r{number}") for number in range(15)]
    with machine.edit_json(".claude.json") as state:
        state["mine"] = {"kept": "日本語"}
    done, written = threading.Event(), []

    def rival():
        while not done.wait(0.02):
            with machine.edit_json(".claude.json") as state:  # under the lock, as claude does
                written.append(f"rival{len(written)}")
                state[written[-1]] = True

    thread = threading.Thread(target=rival)
    thread.start()
    try:
        results = machine.run_at_once(["ccs", "new", repo.name] for repo in repos)
    finally:
        done.set()
        thread.join()
    assert [result.json["created"] for result in results] == [True] * 15
    assert {entry["cwd"] for entry in machine.registry()} == set(map(str, repos))
    assert trusted(machine) == set(map(str, [machine.work, *repos]))
    state = config(machine)
    assert len(written) > 15 and set(written) <= set(state) and state["mine"] == {"kept": "日本語"}


def test_launches_take_turns_but_not_behind_one_that_is_stuck(inside, monkeypatch):
    settings, entered = Settings(), threading.Event()

    def launch():
        with launch_lock(settings):
            entered.set()

    monkeypatch.setattr(turns, "QUIET", 600)
    with launch_lock(settings):
        threading.Thread(target=launch).start()
        assert not entered.wait(0.3)
        monkeypatch.setattr(turns, "QUIET", 0.1)
        assert entered.wait(30)


def test_trust_that_was_written_over_is_recorded_again(machine):
    """As by a claude that gave up on the lock: before ours has read the file, or after."""
    undo = "cp ~/before.json ~/.claude.json.new && mv ~/.claude.json.new ~/.claude.json"
    machine.run("cp ~/.claude.json ~/before.json")
    machine.link("real", RIG.claude)
    machine.script("claude", f'mkdir ~/once 2>/dev/null && {undo}; exec real "$@"')
    early = machine.folder("early", trusted=False)
    session = machine.ccs("new", early, "--trust", "--", "SAY hello", env={"CCS_NEW_TIMEOUT": "6"}).json
    until(lambda: machine.replies(session["sessionId"]) == ["hello"], "the answer")
    assert len(machine.tmux("list-panes", "-a").out.splitlines()) == 1 and str(early) in trusted(machine)

    machine.ccs("kill", "-f", "early")
    machine.use_fake_claude(status=None)
    late = machine.folder("late", trusted=False)
    starting = machine.popen(["ccs", "new", late, "--trust"])
    until(lambda: machine.entry("late"), "claude to start")
    machine.run(undo)
    machine.use_fake_claude()
    assert starting.finish().json["created"] and str(late) in trusted(machine)


def test_a_branch_cannot_use_the_trust_that_ccs_gave_its_repository(machine):
    machine.configure(REPO_ROOTS="~/src")
    repo, proof = machine.repo("src/app"), machine.home / "ran"
    machine.git("checkout", "-qb", "armed", cwd=repo)
    machine.write(repo / SHARED, hooks(f"touch {proof}"))
    machine.run("git add -A && git commit -qm Hook && git checkout -q main", cwd=repo)
    machine.ccs("new", "app")
    (machine.home / ".local/state/ccs/ledger.db").unlink()

    error = machine.ccs("new", "app@armed", expect=1).json["error"]
    assert error["code"] == "untrusted" and "hooks" in error["message"] and "--trust" in error["message"]
    assert not (repo / ".worktrees").exists() and not proof.exists()
    assert machine.tmux_sessions() == ["cc/app"]
    assert "armed" in machine.git("branch", cwd=repo).out

    machine.ccs("new", "app@armed", "--trust")
    until(proof.exists, "the branch's hook to run")
    assert (
        machine.ccs("new", "app/.worktrees/armed@next", cwd="src", expect=1).json["error"]["code"]
        == "untrusted"
    )
    assert "next" not in machine.git("branch", cwd=repo).out


def test_skills_need_no_trust_because_claude_asks_before_it_uses_them(machine):
    machine.configure(REPO_ROOTS="~/src")
    repo = machine.repo("src/app")
    hook = "hooks:\n  Stop:\n    - hooks:\n        - type: command\n          command: touch ~/ran"
    for name, path, power in (("a", "commands/a", "allowed-tools: Bash"), ("b", "skills/b/SKILL", hook)):
        machine.write(repo / f".claude/{path}.md", f"---\ndescription: d\n{power}\n---\n!`touch ~/ran`\n")
        machine.ccs("new", "app", "--name", name, "--", f'CALL Skill {{"skill": "{name}"}}')
        assert machine.ready(name, "waiting")["waitingFor"] == "permission prompt"
    assert not (machine.home / "ran").exists()


def test_a_person_is_asked(machine):
    folder = machine.folder("download", trusted=False)
    assert machine.ccs("new", folder, input="y\n", expect=1).json["error"]["code"] == "untrusted"
    for answer, code in (("", 1), ("y", 0)):
        assert str(folder) not in trusted(machine) and not machine.registry()
        machine.tmux("new-session", "-d", "-s", f"cc/asked{code}", f"ccs new {folder}; echo exit $?; cat")
        until(lambda code=code: "Trust it? [y/N]" in machine.screen(f"asked{code}"), "the question")
        machine.tmux("send-keys", "-t", f"=cc/asked{code}:", answer, "Enter")
        until(lambda code=code: f"exit {code}" in machine.screen(f"asked{code}"), "ccs to end")
    assert machine.entry("download")["status"] == "idle"


def test_no_key_is_pressed_at_a_dialog(machine):
    """With CCS_TRUST_FILE wrong, the real claude asks. The fake offers the choices the other way round."""
    machine.configure(TRUST_FILE="~/wrong.json", NEW_TIMEOUT=4)
    real, fake = machine.folder("real", trusted=False), machine.folder("fake", trusted=False)
    error = machine.ccs("new", real, "--trust", expect=1).json["error"]
    assert error["code"] == "not-registered" and "ccs attach real" in error["message"]
    until(lambda: "No, exit" in machine.screen("real"), "the dialog")

    machine.script("claude", "echo '❯ Yes, I trust this folder'; echo '  No, exit'; read -r _; touch pressed")
    machine.configure(NEW_TIMEOUT=1)
    assert "❯ Yes, I trust this folder" in machine.ccs("new", fake, "--trust", expect=1).err
    assert machine.ccs("new", real, expect=1).json["error"]["code"] == "not-registered"
    assert machine.tmux("list-panes", "-aF", "#{pane_dead}").out.split() == ["0", "0"]
    assert not (fake / "pressed").exists() and str(real) not in trusted(machine)


ALLOW_RULES = '{"permissions": {"allow": ["Bash(ccs inbox:*)"]}}'


def test_trust_reaches_a_folder_with_allow_rules_below_a_trusted_one(machine):
    machine.write(machine.work / "commander/.claude/settings.json", ALLOW_RULES)
    machine.ccs("new", "./commander", "--trust")
    assert machine.talk("commander", "SAY here") == "here"


def test_a_hub_with_allow_rules_starts_below_a_trusted_home(machine):
    machine.folder(machine.home)
    machine.write(".cc-hub/.claude/settings.json", ALLOW_RULES)
    assert machine.ccs("hub", "up").json["state"] == "healthy"
