"""git: running it in one checkout, and reading its files where that is quicker."""

import os
from typing import NamedTuple

from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.system import programs
from ccs.system.programs import Result

HEADS = "refs/heads/"
IN_REFTABLE = ".invalid"  # what HEAD names when the references are not kept in files
TIMEOUT = 60
CHECKOUT_TIMEOUT = 600
# Inherited from a git hook or alias, these would aim git at another repository.
_AIMING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


class Checkout(NamedTuple):
    path: str
    repo: str  # the main checkout, or the bare repository; `path` itself unless this is a linked worktree
    git_dir: str
    common_dir: str  # what all of the repository's worktrees share

    @property
    def is_linked(self) -> bool:
        return self.git_dir != self.common_dir

    @property
    def branch(self) -> str:
        """The checked-out branch, also during a rebase. Empty if HEAD is detached, or only git can tell."""
        for name in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name"):
            ref = _line(f"{self.git_dir}/{name}").removeprefix("ref: ")
            if ref.startswith(HEADS) and ref != HEADS + IN_REFTABLE:
                return ref.removeprefix(HEADS)
        return ""


def linked_worktree_around(path: str) -> Checkout | None:
    checkout = checkout_around(path)
    return checkout if checkout and checkout.is_linked else None


def checkout_around(path: str) -> Checkout | None:
    while not os.access(f"{path}/.git", os.F_OK):
        path = path.rpartition("/")[0]
        if not path:
            return None
    return checkout_at(path)


def checkout_at(path: str) -> Checkout | None:
    """The checkout whose top folder is this real path."""
    git_dir = f"{path}/.git"
    if not os.path.isdir(git_dir):
        if not (pointer := _line(git_dir)).startswith("gitdir: "):
            return None
        git_dir = _follow(path, pointer.removeprefix("gitdir: "))
        # Any folder can claim to be a repository's worktree; the repository must say so too.
        if (common := _line(f"{git_dir}/commondir")) and _registered_path(git_dir) == path:
            common = _follow(git_dir, common)
            return Checkout(path=path, repo=_repo_of(common), git_dir=git_dir, common_dir=common)
    return Checkout(path=path, repo=path, git_dir=git_dir, common_dir=git_dir)


def linked_worktrees(repo: str) -> list[Checkout]:
    """The worktrees that the repository has a record of, whether or not their folders still exist."""
    main = checkout_at(repo)
    repo, common_dir = (main.repo, main.common_dir) if main else (repo, repo)  # it may be bare
    if not os.path.isdir(records := f"{common_dir}/worktrees"):
        return []
    git_dirs = (f"{records}/{name}" for name in sorted(os.listdir(records)))
    return [
        Checkout(path=path, repo=repo, git_dir=git_dir, common_dir=common_dir)
        for git_dir in git_dirs
        if (path := _registered_path(git_dir))
    ]


def _repo_of(common_dir: str) -> str:
    parent = os.path.dirname(common_dir)
    if common_dir.endswith("/.git"):
        return parent
    # A bare repository is often kept in a folder whose `.git` file points at it.
    pointer = _line(f"{parent}/.git").removeprefix("gitdir: ")
    return parent if pointer and _follow(parent, pointer) == common_dir else common_dir


def _registered_path(git_dir: str) -> str:
    pointer = _line(f"{git_dir}/gitdir")
    return pointer and os.path.dirname(_follow(git_dir, pointer))


def _follow(folder: str, pointer: str) -> str:
    return os.path.realpath(os.path.join(folder, pointer))


def _line(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read(8192).partition(b"\0")[0]).rstrip("\r\n")
    except OSError:
        return ""


class Git:
    def __init__(self, settings: Settings, folder: str, git_dir: str = "") -> None:
        """With a worktree's `git_dir`, HEAD and the index are that worktree's, even if its folder is gone."""
        self.settings = settings
        self.folder = folder
        self._where = ["-C", folder, *(["--git-dir", git_dir] if git_dir else [])]
        self.program = programs.require(settings.git_bin, "install git, or set CCS_GIT_BIN")

    def attempt(self, *arguments: str, input: str = "", timeout: float = TIMEOUT) -> Result:
        env = {name: value for name, value in os.environ.items() if name not in _AIMING}
        env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        # A file system monitor is a command in the repository's config, and looking must run none.
        argv = [*self._where, "-c", "core.fsmonitor=", *arguments]
        return programs.run(self.program, *argv, env=env, input=os.fsencode(input), timeout=timeout)

    def run(self, *arguments: str, input: str = "", timeout: float = TIMEOUT) -> str:
        return self._checked(arguments[0], self.attempt(*arguments, input=input, timeout=timeout), 0).out

    def holds(self, *arguments: str) -> bool:
        """The answer of a command that exits 1 for no."""
        return not self._checked(arguments[0], self.attempt(*arguments), 0, 1).code

    def fields(self, command: str, *arguments: str) -> list[str]:
        return self.run(command, "-z", *arguments).split("\0")[:-1]

    def refs(self, *selection: str) -> list[str]:
        """Full names, without symbolic references."""
        lines = self.run("for-each-ref", "--format=%(refname) %(symref)", *selection).split("\n")
        return [line[:-1] for line in lines if line.endswith(" ")]

    def checkouts(self) -> list[tuple[Checkout, str]]:
        """The main checkout, unless the repository is bare, and each linked one, with their branches."""
        main = checkout_at(self.folder)
        is_bare = self.run("rev-parse", "--is-bare-repository").strip() == "true"
        everyone = [*([main] if main and not is_bare else []), *linked_worktrees(self.folder)]
        return [(checkout, self.branch_of(checkout)) for checkout in everyone]

    def branch_of(self, checkout: Checkout) -> str:
        """The checkout's branch. Empty if its HEAD is detached."""
        if branch := checkout.branch:
            return branch
        answer = Git(self.settings, self.folder, checkout.git_dir).attempt("symbolic-ref", "--quiet", "HEAD")
        return self._checked("symbolic-ref", answer, 0, 1).out.rstrip("\n").removeprefix(HEADS)

    def _checked(self, command: str, result: Result, *good: int) -> Result:
        if result.code not in good:
            raise CcsError(f"git {command} failed in {self.folder}: {result.reason}")
        return result
