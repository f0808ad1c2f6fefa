"""Targets, by way of the functions that `resolve` calls; then the command itself."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.sessions.context import Context
from ccs.sessions.places import targets, worktrees
from ccs.system.git import linked_worktree_around


def worktree_of(path):
    found = linked_worktree_around(path)
    return found and {"repo": found.repo, "branch": found.branch or None}


def resolve(target):
    place = targets.resolve(Context(Settings()), target)
    return place.slug, os.path.relpath(place.path, os.environ["HOME"])


def refusal(target):
    with pytest.raises(CcsError) as caught:
        resolve(target)
    return f"{caught.value.code} {caught.value.exit}: {caught.value.message}"


@pytest.fixture
def repos(inside):
    """Repositories under the roots, in ghq and behind links."""
    inside.configure(REPO_ROOTS="~/src:~/not-mounted")
    for name in ("src/me/app", "src/you/app", "src/me/hub", "src/solo", "ghq/host/they/tool", "outside/far"):
        inside.folder(f"{name}/.git", trusted=False)
    inside.folder("src/solo/vendor/inner/.git", trusted=False)
    (inside.home / "src/linked").symlink_to("../outside/far")
    (inside.work / "alias").symlink_to("../src/solo")
    inside.script("ghq", 'case "$*" in "list -p") printf "%s\\n" ~/ghq/host/they/tool ~/ghq/gone; esac')

    return inside


def test_every_spelling_of_a_folder_is_one_place(repos):
    for spelling in (
        "solo",
        "solo/",
        "src/solo",
        "~/src/solo",
        "../src/./solo/",
        "alias",
        f"{repos.home}/src/solo",
    ):
        assert resolve(spelling) == ("solo", "src/solo")


def test_a_repository_is_found_in_ghq_or_behind_a_link(repos):
    assert resolve("they/tool") == ("tool", "ghq/host/they/tool")
    assert resolve("linked") == ("far", "outside/far")


def test_a_name_that_is_shared_or_reserved_gets_its_owner_in_the_slug(repos):
    assert resolve("me/app") == ("me-app", "src/me/app")
    assert resolve("me/hub") == ("me-hub", "src/me/hub")


def test_a_dot_is_the_current_folder(repos):
    assert resolve(".") == ("work", "work")


def test_tmp_is_a_new_scratch_folder(repos):
    assert re.fullmatch(r"tmp-([0-9a-f]{8}) \.cc-scratch/\1", " ".join(resolve("tmp")))


def test_a_folder_here_wins_over_a_branch_or_a_repository(repos):
    repos.folder("work/a@b")
    repos.folder("work/tool")
    assert resolve("a@b") == ("a-b", "work/a@b")
    assert resolve("tool") == ("work-tool", "work/tool")


def test_an_ambiguous_name_lists_its_repositories(repos):
    assert re.match(r"ambiguous 1: .*\n  me/app\n  you/app$", refusal("app"))


def test_what_is_not_found_says_why(repos):
    assert re.match(r"not-found 1: .*did you mean solo\?", refusal("Sollo"))
    assert refusal("olo").startswith("not-found 1")
    assert refusal("inner").startswith("not-found 1")
    assert re.match("not-found 1: .* is gone", refusal("gone"))
    assert refusal("./solo").startswith("not-found 1: ./solo does not exist")
    assert refusal("~/.gitconfig").startswith("not-found 1: ~/.gitconfig is not a folder")


def test_the_hub_is_no_target(repos):
    assert "ccs hub up" in refusal("hub")
    assert "ccs hub up" in refusal(str(repos.folder(".cc-hub")))


def test_a_target_with_an_empty_part_is_bad_usage(repos):
    assert {refusal(target)[:7] for target in ("", "@", "solo@", "@main")} == {"usage 2"}


def test_a_repository_named_tmp_leaves_scratch_to_the_flag(repos):
    repos.folder("src/me/tmp/.git", trusted=False)
    assert "--tmp" in refusal("tmp")
    assert resolve(None)[0].startswith("tmp-")


def test_a_broken_ghq_fails_names_but_not_paths(repos):
    repos.script("ghq", "echo broken config >&2; exit 1")
    assert "broken config" in refusal("solo")
    assert resolve("~/src/solo") == ("solo", "src/solo")


@pytest.fixture
def repo(inside):
    """A repository with a worktree beside it, one inside it, and a stray folder among its worktrees."""
    repo = inside.repo("work/app")
    inside.run(
        "git worktree add -q ../elsewhere -b held && git worktree add -q .worktrees/a-b -b a/b", cwd=repo
    )
    inside.write("work/app/.worktrees/stray/notes", "mine")

    return repo


def test_a_new_branch_is_given_a_folder_with_a_plain_name(repo):
    assert resolve("app@fix/日本語#1") == ("app--fix-日本語-1", "work/app/.worktrees/fix-日本語-1")
    assert resolve("app@v@2") == ("app--v-2", "work/app/.worktrees/v-2")


def test_a_branch_that_is_checked_out_is_found_where_it_is(repo):
    assert resolve("app@main") == ("app", "work/app")
    assert resolve("app@held") == resolve("elsewhere") == ("app--held", "work/elsewhere")


def test_a_worktree_stands_for_its_repository(inside, repo):
    assert resolve("elsewhere@next") == ("app--next", "work/app/.worktrees/next")
    assert "next" not in inside.git("branch", cwd=repo).out


def test_a_worktrees_folder_that_is_taken_is_refused(repo):
    assert "holds the branch a/b" in refusal("app@a-b")
    assert "in the way" in refusal("app@stray")


def test_a_branch_needs_a_repository(repo):
    assert "not a git repository" in refusal(".@x")


def test_a_name_that_git_forbids_is_bad_usage(repo):
    assert {refusal(f"app@{name}")[:7] for name in ("a b", "-f", "..", "HEAD", "a\nb", "@{-1}")} == {
        "usage 2"
    }


def test_only_a_real_linked_worktree_is_taken_for_one(inside, repo):
    elsewhere = inside.work / "elsewhere"
    assert worktree_of(f"{elsewhere}/deeper") == {"repo": str(repo), "branch": "held"}
    assert worktree_of(str(repo)) is worktree_of(str(inside.work)) is None
    shutil.copytree(elsewhere, inside.work / "impostor")
    assert worktree_of(f"{inside.work}/impostor") is None
    inside.git("checkout", "-q", "--detach", cwd=elsewhere)
    assert worktree_of(str(elsewhere)) == {"repo": str(repo), "branch": None}


def test_no_worktree_is_made_in_a_tracked_folder(inside, repo):
    inside.run("git add .worktrees/stray && git commit -qm Oops", cwd=repo)
    assert ".worktrees is tracked" in refusal("app@other")


def test_a_branch_needs_a_commit(inside):
    inside.git("init", "-q", "unborn")
    assert "no commit" in refusal("unborn@x")


def test_worktrees_of_bare_repositories(inside):
    inside.repo("work/origin")
    inside.run("git clone -q --bare origin plain.git && git -C plain.git worktree add -q ../one main")
    inside.run("git clone -q --bare origin kept/.bare && echo 'gitdir: ./.bare' > kept/.git")
    inside.run("git -C kept worktree add -q main main")
    assert resolve("one@main") == ("plain-git--main", "work/one")
    assert resolve("one@next") == ("plain-git--next", "work/plain.git/.worktrees/next")
    assert resolve("kept@main") == ("kept--main", "work/kept/main")
    assert resolve("kept/main@next") == ("kept--next", "work/kept/.worktrees/next")


def test_resolve_prints_and_creates_nothing(machine):
    repo = machine.repo("work/app")
    before = set(machine.home.rglob("*"))
    assert machine.ccs("resolve", "app@x").out == f"app--x\t{repo}/.worktrees/x\n"
    place = machine.ccs("resolve", "--tmp", "--json").json
    assert place == {"slug": place["slug"], "path": f"{machine.home}/.cc-scratch/{place['slug'][4:]}"}
    error = machine.ccs("resolve", "nowhere", "--json", expect=1).json["error"]
    assert (error["code"], error["exit"]) == ("not-found", 1)
    machine.ccs("resolve", expect=2)
    assert "deleted" in machine.run("mkdir gone && cd gone && rmdir ../gone && ccs resolve .", expect=1).err
    assert set(machine.home.rglob("*")) == before


def test_a_worktree_that_is_half_made_is_waited_for(inside):
    repo = inside.repo("app")
    inside.git("worktree", "add", "-q", ".worktrees/one", cwd=repo)
    head = repo / ".git/worktrees/one/HEAD"
    with ThreadPoolExecutor() as pool:
        with worktrees.lock(Settings(), str(repo)):
            head.rename(repo / "later")
            plans = [pool.submit(worktrees.plan, Settings(), str(repo), name) for name in ("one", "two")]
            assert not wait(plans, timeout=0.5).done
            (repo / "later").rename(head)
        assert [plan.result().exists for plan in plans] == [True, False]


def test_a_bare_repository_gets_worktrees(machine):
    machine.configure(REPO_ROOTS="~/src")
    machine.git("clone", "-q", "--bare", machine.repo("origin"), machine.home / "src/app.git")
    machine.git("worktree", "add", "-q", "../main", "main", cwd="src/app.git")
    machine.ccs("new", "main")
    assert machine.ccs("new", "main@fix").json["path"] == str(machine.home / "src/app.git/.worktrees/fix")
