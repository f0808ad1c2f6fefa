import json
import os
import signal

from ccs.cleanup import decide
from ccs.cleanup.gc import Collector
from ccs.core.settings import Settings
from ccs.sessions.context import Context
from ccs.sessions.places import worktrees
from ccs.store import relays
from ccs.store import sessions as records
from ccs.store.ledger import Ledger
from ccs.store.sessions import SessionRecord
from tests.rig import until

COMMIT = "echo $PWD >> work-$$ && git add -A && git commit -qm Work"
CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55"
SQUASH = 'b=$(git branch --show-current) && cd ../.. && git merge -q --squash "$b" && git commit -qm Squash'
MERGE = 'b=$(git branch --show-current) && cd ../.. && git merge -q --no-ff --no-edit "$b"'

# By branch: what is done in its worktree, and the start of the reason for keeping it.
KEPT = {
    "dirty": ("echo more >> README", "uncommitted changes (README)"),
    "staged": ("touch new && git add new", "uncommitted changes (new)"),
    "hidden": ("git update-index --assume-unchanged README && echo more >> README", "uncommitted changes"),
    "untracked": ("mkdir -p a/__pycache__ && touch a/__pycache__/x a/notes", "untracked files (a/notes)"),
    "ignored": ("echo secret > .env", "ignored files (.env)"),
    "false-cache": ("mkdir build && echo no > build/CACHEDIR.TAG", "ignored files (build/CACHEDIR.TAG)"),
    "file-as-cache": ("echo mine > node_modules", "untracked files (node_modules)"),
    "nested": ("git init -q inner", "untracked files (inner/.git/"),
    "unpushed": (COMMIT, "not merged"),
    "squashed-then-more": (f"{COMMIT} && ({SQUASH}) && {COMMIT}", "not merged"),
    "reverted": (f"{COMMIT} && git revert --no-edit HEAD", "not merged"),
    "detached": (f"git checkout -q --detach && {COMMIT}", "its HEAD is detached"),
    "locked": ("git worktree lock .", "locked"),
    "bisecting": ("git bisect start", "a bisect is under way"),
    "broken": ('echo junk > "$(git rev-parse --git-dir)/index"', "git status failed"),
    "unlinked": ("rm .git", "its .git file"),
    "with-module": ("git -c protocol.file.allow=always submodule -q add ~/lib lib", "holds a submodule"),
    "gone-detached": (f'git checkout -q --detach && {COMMIT} && rm -rf "$PWD"', "its HEAD is detached"),
    "gone-locked": ('git worktree lock . && rm -rf "$PWD"', "locked"),
    "gone-staged": ('echo mine > new && git add new && rm -rf "$PWD"', "uncommitted changes (new)"),
    "left-behind": (f"git checkout -q --detach && {COMMIT} && git checkout -q -", "commit "),
    "own-ref": (f"{COMMIT} && git update-ref refs/worktree/x @ && git reset -q --hard @~", "commit "),
    "clone-in-cache": ("git init -q node_modules/mine", "holds a repository (node_modules/mine)"),
    "clone-in-tracked": ("git init -q docs", "holds a repository (docs)"),
    "tracked-cache": (f"echo '{CACHE_TAG}' > docs/CACHEDIR.TAG && touch docs/new", "untracked files"),
    "reindented": (
        f"echo a > a.py && git add -A && git commit -qm A && ({SQUASH}) "
        "&& echo ' a' > a.py && git commit -qam Indent",
        "not merged",
    ),
    "in-relay": ("true", "relay night needs it"),
    "fallen": ("true", "app--fallen can be restored"),
    "in-use": ("mkdir sub", "sleep (pid"),
}
# The same for those that go, and whether the branch goes too.
REMOVED = {
    "unused": ("true", True),
    "looked-around": ("git checkout -q --detach @~ && git checkout -q -", True),
    "merged": (f"{COMMIT} && {MERGE}", True),
    "squashed": (f"{COMMIT} && {COMMIT} && {SQUASH}", False),
    "squashed-then-edited": (f"{COMMIT} && {COMMIT} && {SQUASH} && {COMMIT}", False),
    "rebased": (f"{COMMIT} && {COMMIT} && cd ../.. && git cherry-pick ..rebased && {COMMIT}", False),
    "cached": (
        "mkdir -p a/__pycache__ node_modules/x build && touch a/__pycache__/x node_modules/x/y build/z "
        f"&& echo '{CACHE_TAG}' > build/CACHEDIR.TAG",
        True,
    ),
    "gone": ('rm -rf "$PWD"', True),
    "gone-unmerged": (f'{COMMIT} && rm -rf "$PWD"', False),
}


def add_worktree(repo, branch):
    planned = worktrees.plan(Settings(), str(repo), branch)
    worktrees.create(Settings(), planned)
    return planned.path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def reasons(items, *kinds):
    return {item["name"]: item["reason"] for item in items if item["kind"] in kinds}


def test_worktrees(inside):
    inside.configure(REPO_ROOTS="~/src")
    inside.repo("lib")
    repo = inside.repo("src/app")
    inside.write(repo / "docs/index", "")
    inside.run("printf '.env\\nbuild/\\n' > .gitignore && git add -A && git commit -qm Ignore", cwd=repo)
    inside.run("git config status.showUntrackedFiles no", cwd=repo)
    paths = {branch: add_worktree(repo, branch) for branch in KEPT | REMOVED}
    for branch, (script, _) in (KEPT | REMOVED).items():
        inside.run(script, cwd=paths[branch])
    inside.run("git worktree add -q .worktrees/by-hand && git worktree add -q ~/foreign", cwd=repo)
    inside.run("git worktree add -q ~/unmounted && mv ~/unmounted ~/elsewhere", cwd=repo)
    inside.popen(["sleep", "600"], cwd=f"{paths['in-use']}/sub")
    ledger = Ledger(Settings().state_dir)
    for name, branch, state in (("night", "in-relay", relays.HELD), ("over", "unused", relays.DONE)):
        relays.save(ledger, relays.Relay(id=name, name=name, path=paths[branch], labels={}, state=state))
    records.save(
        ledger, SessionRecord(slug="app--fallen", path=paths["fallen"], session_id="x", labels={}, ended_at=1)
    )
    before = contents(inside.home / "src")
    commits = set(inside.git("rev-list", "--all", cwd=repo).out.split())

    report = inside.ccs("gc", "--json").json
    assert contents(inside.home / "src") == before
    done = inside.ccs("gc", "--yes", "--json", env={"GIT_DIR": inside.home / "lib/.git"}).json
    assert report == {"applied": False, "removable": done["removed"], "kept": done["kept"]}

    kept = reasons(done["kept"], "worktree", "record")
    assert set(kept) == {f"app@{branch}" for branch in KEPT}
    for branch, (_, reason) in KEPT.items():
        assert kept[f"app@{branch}"].startswith(reason), branch
    assert set(reasons(done["removed"], "worktree", "record")) == {
        f"app@{name}" for name in [*REMOVED, "by-hand"]
    }
    after = contents(repo / ".worktrees")
    assert after == {
        path: data
        for path, data in before.items()
        if set(path.parts) & set(KEPT) and ".worktrees" in path.parts
    }
    branches = set(inside.git("branch", "--format=%(refname:short)", cwd=repo).out.split())
    assert set(paths) - branches == {branch for branch, (_, goes) in REMOVED.items() if goes}
    assert {"by-hand", "foreign", "unmounted"} <= branches
    assert set(inside.git("rev-list", "--all", cwd=repo).out.split()) == commits
    assert (inside.home / "foreign/README").exists() and (repo / ".git/worktrees/unmounted").exists()
    assert "Nothing to remove" in inside.ccs("gc").err


def test_worktrees_on_a_disk_that_is_not_mounted_have_not_vanished(inside):
    inside.configure(REPO_ROOTS="~/src")
    repo = inside.repo("src/app")
    (repo / ".worktrees").symlink_to(inside.folder("disk", trusted=False))
    add_worktree(repo, "x")
    inside.run("mv ~/disk ~/unplugged")
    (item,) = Collector(Context(Settings()), apply=True).run()
    assert item.action == "keep" and "mounted" in item.reason


def test_work_that_appears_after_the_first_look_is_kept(inside, monkeypatch):
    inside.configure(REPO_ROOTS="~/src")
    notes = inside.home / add_worktree(inside.repo("src/app"), "x") / ".env"
    inside.write("src/app/.git/info/exclude", ".env\n")
    judge = decide.worktree

    def judge_then_write(facts):
        notes.write_text("secret")
        return judge(facts)

    monkeypatch.setattr(decide, "worktree", judge_then_write)
    (item,) = Collector(Context(Settings()), apply=True).run()
    assert (item.action, item.reason, notes.read_text()) == ("keep", "ignored files (.env)", "secret")


def test_sessions_and_scratch(machine):
    def start(name, *prompt):
        return machine.ccs("new", "--tmp", "--name", name, "--", *prompt).json

    def crash(name):
        os.kill(machine.entry(name)["pid"], signal.SIGKILL)
        until(lambda: not machine.entry(name), f"{name} to die")

    def archive(name):
        text = "Remote Control disconnected: this session was ended or archived from another device"
        with open(sessions[name]["transcript"], "a") as file:
            print(json.dumps({"type": "system", "subtype": "informational", "content": text}), file=file)

    machine.ccs("hub", "up")
    scripts = {"busy": "HOLD gate SAY x", "asking": "ASK", "archived": "hello", "crashed": "hello"}
    sessions = {name: start(name, script) for name, script in scripts.items()}
    sessions |= {name: start(name) for name in ("idle", "killed", "full", "split")}
    machine.ready("busy", "busy"), machine.ready("asking", "waiting")
    for name in ("archived", "crashed"):
        until(lambda name=name: machine.replies(sessions[name]["sessionId"]), "the answer")
        machine.ready(name, "idle")
    until(lambda: machine.transcript(sessions["busy"]["sessionId"]), "the transcript")
    archive("archived"), archive("busy")
    machine.write(f"{sessions['full']['path']}/.result", "")
    machine.write(".cc-scratch/mine/notes", "")
    machine.ccs("kill", "killed"), machine.ccs("kill", "full")
    machine.tmux("split-window", "-t", "=cc/split:", "sleep", "600")
    crash("split"), crash("crashed"), crash("hub")
    # As the shell script that came before ccs leaves a session: unknown to the ledger, at a shell's prompt.
    machine.tmux("new-session", "-d", "-s", "cc/old", "sh", "-c", "claude -n old hello; exec bash --norc")
    old = machine.ready("old")["sessionId"]
    until(lambda: machine.replies(old), "the answer")
    crash("old")
    until(lambda: "bash" in machine.screen("old"), "the shell")

    report = machine.ccs("gc", "--json").json
    assert "Would remove:" in machine.ccs("gc").out and len(machine.tmux_sessions()) == 8
    done = machine.ccs("gc", "-y", "--json").json
    assert report == {"applied": False, "removable": done["removed"], "kept": done["kept"]}
    assert reasons(done["removed"], "session") == {
        "archived": "archived in the app",
        "crashed": "stopped",
        "old": "stopped",
    }
    assert reasons(done["kept"], "session") == {
        "asking": "at a dialog",
        "busy": "at work",
        "hub": "the hub",
        "split": "another program runs in it",
    }
    assert machine.tmux_sessions() == [f"cc/{name}" for name in ("asking", "busy", "hub", "idle", "split")]
    assert {name for name, one in sessions.items() if not os.path.isdir(one["path"])} == {
        "archived",
        "killed",
    }
    kept = {item["path"]: item["reason"] for item in done["kept"] if item["kind"] == "scratch"}
    assert [kept[sessions[name]["path"]] for name in ("crashed", "full", "idle")] == [
        "crashed can be restored",
        "not empty",
        "idle is in it",
    ]
    assert (machine.home / ".cc-scratch/mine/notes").exists() and machine.transcript(
        sessions["archived"]["sessionId"]
    )

    restored = machine.ccs("restore", "crashed", "old", "--yes", "--json").json["restored"]
    assert {one["sessionId"] for one in restored} == {sessions["crashed"]["sessionId"], old}
