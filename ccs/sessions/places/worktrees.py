"""Worktrees for `<repo>@<branch>`: where one belongs, making it, and taking it back."""

import os
from contextlib import suppress
from typing import NamedTuple

from ccs.core import files
from ccs.core.errors import CcsError, UsageError
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.sessions.places import slugs
from ccs.system import git
from ccs.system.git import CHECKOUT_TIMEOUT, HEADS, Git

FOLDER = ".worktrees"
EXCLUDE = f"/{FOLDER}/"
REMOTES = "refs/remotes/"


class Worktree(NamedTuple):
    """Where a branch is, or will be, checked out."""

    repo: str
    branch: str
    path: str
    exists: bool = False
    start: str = ""  # the commit or remote-tracking branch to make the branch from; empty if it is there
    stale_record: bool = False  # git still remembers a worktree at this path, which was deleted by hand


def lock(settings: Settings, repo: str) -> Lock:
    """A repository's lock from making a worktree until a session is in it, and for removing one."""
    return Lock(settings.state_dir, f"worktrees.{slugs.short_digest(repo)}", CHECKOUT_TIMEOUT)


def home(repo: str) -> str:
    return os.path.realpath(f"{repo}/{FOLDER}")


def plan(settings: Settings, folder: str, branch: str) -> Worktree:
    """Looks, and changes nothing. `folder` is any checkout of the repository."""
    repo = _repository_at(folder)
    try:
        return _plan(settings, repo, branch, folder)
    except (CcsError, OSError):
        # A worktree that another launch is making looks broken, so look again once that is done.
        guard = lock(settings, repo)
        if not os.path.isdir(os.path.dirname(guard.path)):  # nothing was ever launched
            raise
        with guard:
            return _plan(settings, repo, branch, folder)


def plan_again(settings: Settings, planned: Worktree) -> Worktree:
    """Plan once more under the lock: another launch may have made the worktree, or `gc` removed it."""
    latest = _plan(settings, planned.repo, planned.branch, planned.repo)
    if latest.path != planned.path:
        raise CcsError(f"{planned.branch} has just moved to {latest.path}", "run the command again")
    return latest._replace(start=latest.start and (planned.start or latest.start))


def _plan(settings: Settings, repo: str, branch: str, folder: str) -> Worktree:
    git = Git(settings, repo)
    if branch.startswith("-") or branch in ("HEAD", "@") or not git.holds("check-ref-format", HEADS + branch):
        raise UsageError(f"{branch} cannot be the name of a branch", "see `git help check-ref-format`")
    branch, start = _locate(git, branch)
    path = os.path.join(home(repo), slugs.clean(branch) or slugs.short_digest(branch))
    stale_record = False
    checkouts = git.checkouts()
    for checkout, held in checkouts:
        if held == branch and os.path.isdir(checkout.path):
            return Worktree(repo=repo, branch=branch, path=checkout.path, exists=True)
    for checkout, held in checkouts:
        if checkout.path == path and os.path.isdir(path):
            holding = f"the branch {held}" if held else "a detached HEAD"
            raise CcsError(
                f"{path} holds {holding}, not {branch}", "open it by its path, or use another name"
            )
        if checkout.path == path and held and not {"locked", "modules"} & {*os.listdir(checkout.git_dir)}:
            stale_record = True
        elif checkout.path == path or held == branch:
            raise CcsError(
                f"git has a worktree at {checkout.path}, which is gone",
                f"bring it back, or use `git worktree remove` on it in {repo}",
            )
    if git.fields("ls-files", "--", f":(icase){FOLDER}"):
        raise CcsError(f"{FOLDER} is tracked in {repo}", "use `git worktree add`, then `ccs new <path>`")
    if os.path.lexists(path) and (os.path.islink(path) or not os.path.isdir(path) or os.listdir(path)):
        raise CcsError(f"{path} is in the way, and is not a worktree", "move it, or use another name")
    if start == "HEAD":
        start = _head(Git(settings, folder))
    return Worktree(repo=repo, branch=branch, path=path, start=start, stale_record=stale_record)


def create(settings: Settings, worktree: Worktree) -> None:
    """The caller holds the lock, and calls `take_back` if this or what follows fails."""
    git = Git(settings, worktree.repo)
    _exclude(worktree.repo)
    if worktree.stale_record:
        git.run("worktree", "remove", worktree.path)
    if worktree.start:
        tracking = "--track" if worktree.start.startswith(REMOTES) else "--no-track"
        git.run("branch", tracking, worktree.branch, worktree.start)
        git.run("config", _made_by_ccs(worktree.branch), "true")
    git.run("worktree", "add", "--quiet", worktree.path, worktree.branch, timeout=CHECKOUT_TIMEOUT)


def take_back(settings: Settings, worktree: Worktree) -> None:
    """Undo as much of `create` as was done. No session has been in the folder."""
    git = Git(settings, worktree.repo)
    # Twice, because a checkout that was interrupted is still locked.
    git.attempt("worktree", "remove", "--force", "--force", worktree.path, timeout=CHECKOUT_TIMEOUT)
    if worktree.start and made_branch(git, worktree.branch):
        git.attempt("branch", "-D", worktree.branch)
    with suppress(OSError):
        os.rmdir(f"{worktree.repo}/{FOLDER}")


def made_branch(git: Git, branch: str) -> bool:
    return git.holds("config", "--local", "--get", _made_by_ccs(branch))


def _made_by_ccs(branch: str) -> str:
    """The git config key that marks a branch as ours. git renames and deletes it with the branch."""
    return f"branch.{branch}.createdByCcs"


def _repository_at(folder: str) -> str:
    checkout = git.checkout_around(folder)
    if checkout and checkout.path == folder:
        return checkout.repo
    advice = f"name its top folder, {checkout.path}" if checkout else "run `git init` in it first"
    raise CcsError(f"{folder} is not a git repository, so it can have no worktree", advice)


def _locate(git: Git, branch: str) -> tuple[str, str]:
    """The local branch that is meant, and what to make it from if it does not exist."""
    refs = set(git.refs(HEADS + branch, REMOTES))
    if HEADS + branch in refs:
        return branch, ""
    remotes = git.run("remote").split()
    for remote in remotes:
        if branch.startswith(remote + "/") and REMOTES + branch in refs:
            local = branch.removeprefix(remote + "/")
            if local.startswith("-"):
                raise UsageError(f"{local} cannot be the name of a branch", "see `git help check-ref-format`")
            return local, "" if HEADS + local in git.refs(HEADS + local) else REMOTES + branch
    having = [remote for remote in remotes if f"{REMOTES}{remote}/{branch}" in refs]
    if len(having) > 1 and "origin" not in having:
        choices = ", ".join(f"@{remote}/{branch}" for remote in having)
        raise CcsError(f"several remotes have {branch}", f"use one of {choices}", code="ambiguous")
    if having:
        return branch, f"{REMOTES}{'origin' if 'origin' in having else having[0]}/{branch}"
    return branch, "HEAD"


def _head(git: Git) -> str:
    if commit := git.attempt("rev-parse", "--quiet", "--verify", "HEAD").out.strip():
        return commit
    raise CcsError(f"{git.folder} has no commit to branch from", "make one first")


def _exclude(repo: str) -> None:
    checkout = git.checkout_at(repo)
    path = f"{checkout.common_dir if checkout else repo}/info/exclude"
    before = files.read(path) or b""
    if EXCLUDE.encode() not in map(bytes.strip, before.splitlines()):
        separator = b"\n" if before and not before.endswith(b"\n") else b""
        files.rewrite(path, before + separator + EXCLUDE.encode() + b"\n")
