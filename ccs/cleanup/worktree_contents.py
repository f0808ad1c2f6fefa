"""What removing a worktree would lose, and whether its branch has been merged, rebased or squashed."""

import os
import re
import shutil
from collections.abc import Iterator

from ccs.cleanup.decide import FolderUse, WorktreeFacts
from ccs.core.errors import CcsError, describe
from ccs.core.settings import Settings
from ccs.sessions.places.worktrees import FOLDER
from ccs.system.git import CHECKOUT_TIMEOUT, HEADS, Checkout, Git, checkout_at

CACHE_NAMES = ("__pycache__", "node_modules")
CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"  # how every CACHEDIR.TAG begins
OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_LOG": "bisect",
}
UNTRACKED, IGNORED = "??", "!!"
SUBMODULE_MODE = "160000"
LEFT_DETACHED = re.compile("^checkout: moving from ([0-9a-f]{40,64}) to ", re.MULTILINE)
USUAL_BRANCHES = ("main", "master")
MAX_SEARCHED = 200  # commits, of those that touch one of the branch's files
_CHANGED_LINE = re.compile(r"^(?!--- |\+\+\+ )[-+].*", re.MULTILINE)
_VISIBLE = str.maketrans(" \t\r", "_>$")


def observe(settings: Settings, checkout: Checkout, use: FolderUse) -> WorktreeFacts:
    try:
        return _observe(settings, checkout, use)
    except (CcsError, OSError) as error:
        return WorktreeFacts(use=use, error=describe(error))


def remove(settings: Settings, checkout: Checkout) -> None:
    """Remove a worktree without --force, so that git has the last word on files that just appeared."""
    if os.path.lexists(checkout.path):
        git = Git(settings, checkout.path)
        tracked = _tracked_folders(git)
        for state, name in _status(git):
            path = f"{checkout.path}/{name}"
            if state == UNTRACKED and not _first_loss(checkout.path, name, tracked):
                shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)
    Git(settings, checkout.repo).run("worktree", "remove", checkout.path, timeout=CHECKOUT_TIMEOUT)


def _observe(settings: Settings, checkout: Checkout, use: FolderUse) -> WorktreeFacts:
    in_record = set(os.listdir(checkout.git_dir))
    repository = Git(settings, checkout.repo)
    branch = repository.branch_of(checkout)
    facts = WorktreeFacts(
        use=use,
        vanished=not os.path.lexists(checkout.path),
        locked="locked" in in_record,
        branch=branch,
        has_submodules="modules" in in_record,
        operation=next((OPERATIONS[name] for name in OPERATIONS if name in in_record), ""),
    )
    if not branch or any(use):
        return facts
    record = Git(settings, checkout.repo, checkout.git_dir)
    if facts.vanished:
        if os.path.islink(parent := f"{checkout.repo}/{FOLDER}") and not os.path.exists(parent):
            raise CcsError(f"{FOLDER} leads to a folder that is not there", "is its disk mounted?")
        staged = record.fields("diff-index", "--cached", "--name-only", "HEAD", "--")
        return facts._replace(changed=next(iter(staged), ""), stray_commit=_stray_commit(record))
    if checkout_at(checkout.path) != checkout:  # git would look at the repository around it
        raise CcsError("its .git file does not match git's record", "try `git worktree repair`")
    git = Git(settings, checkout.path)
    status, (hidden, submodules) = _status(git), _unlisted(git)
    tracked = _tracked_folders(git) if status else set()

    def first_loss(wanted: str) -> str:
        losses = (_first_loss(checkout.path, name, tracked) for state, name in status if state == wanted)
        return next(filter(None, losses), "")

    facts = facts._replace(
        changed=next((name for state, name in status if state not in (UNTRACKED, IGNORED)), hidden),
        untracked=first_loss(UNTRACKED),
        ignored=first_loss(IGNORED),
        has_submodules=facts.has_submodules or submodules,
    )
    if facts.changed or facts.untracked or facts.ignored:
        return facts
    if not (merged_into := _merge_target(repository, branch)):
        return facts
    return facts._replace(
        merged_into=merged_into,
        stray_commit=_stray_commit(record),
        inner_repository=_inner_repository(checkout.path),
    )


def _stray_commit(record: Git) -> str:
    """A commit that would go with git's record: one left on a detached HEAD, or under refs/worktree."""
    left = LEFT_DETACHED.findall(record.run("log", "--walk-reflogs", "--format=%gs", "--"))
    own = ("--ignore-missing", *{*left}, "--glob=refs/worktree/*")
    lasting = ("--branches", "--tags", "--remotes")
    return record.run("rev-list", "-1", "--abbrev-commit", *own, "--not", *lasting).strip()


def _inner_repository(top: str) -> str:
    """A repository inside the worktree, even in a cache. git does not mention one in a tracked folder."""
    for folder, folders, names in os.walk(top):
        if folder != top and ".git" in (*folders, *names):
            return os.path.relpath(folder, top)
    return ""


def _status(git: Git) -> list[tuple[str, str]]:
    everything = ("--untracked-files=normal", "--ignored=matching", "--ignore-submodules=none")
    result = git.attempt("status", "-z", "--porcelain", "--no-renames", *everything)
    if result.code or result.err:  # of a folder that it cannot read, git only warns
        raise CcsError(f"git status failed: {result.err.strip()[-300:] or result.code}")
    return [(line[:2], line[3:].rstrip("/")) for line in result.out.split("\0")[:-1]]


def _unlisted(git: Git) -> tuple[str, bool]:
    """What `git status` passes over: a file that it was told to ignore changes in, and submodules' files."""
    hidden, submodules = "", False
    for line in git.fields("ls-files", "-v", "--stage"):
        details, _, name = line.partition("\t")
        tag, mode, *_ = details.split()
        path = f"{git.folder}/{name}"
        if mode == SUBMODULE_MODE:
            submodules = submodules or (os.path.isdir(path) and bool(os.listdir(path)))
        elif tag != "H" and not hidden and os.path.lexists(path):
            hidden = name
    return hidden, submodules


def _tracked_folders(git: Git) -> set[str]:
    """The folders with a tracked file somewhere below them, relative to the top."""
    folders: set[str] = set()
    for name in git.fields("ls-files"):
        while (name := os.path.dirname(name)) and name not in folders:
            folders.add(name)
    return folders


def _first_loss(top: str, name: str, tracked: set[str]) -> str:
    """A file at or under this untracked or ignored name that is in no cache; empty if there is none."""
    parts = name.split("/")
    around = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
    # A folder that holds a tracked file is no cache, whatever it claims.
    if any(_is_cache(f"{top}/{folder}") for folder in around if folder not in tracked):
        return ""
    return next((os.path.relpath(path, top) for path in _files_outside_caches(f"{top}/{name}")), "")


def _files_outside_caches(top: str) -> Iterator[str]:
    pending = [top]
    while pending:
        path = pending.pop()
        if os.path.islink(path) or not os.path.isdir(path):
            yield path
        elif not _is_cache(path):
            pending += [f"{path}/{name}" for name in sorted(os.listdir(path), reverse=True)]


def _is_cache(folder: str) -> bool:
    if os.path.basename(folder) in CACHE_NAMES:
        return True
    if not os.path.isfile(tag := f"{folder}/CACHEDIR.TAG"):
        return False
    with open(tag, "rb") as file:
        return file.read(len(CACHE_SIGNATURE)) == CACHE_SIGNATURE


def _merge_target(git: Git, branch: str) -> str:
    """The name of the main branch that has this one's work; empty if none has. `git` is the repository's."""
    tip = HEADS + branch
    if not (bases := [base for base in _main_branches(git) if base != tip]):
        return ""
    reaching = set(git.refs("--contains", tip, *bases))
    found = next((base for base in bases if base in reaching), None)
    return _short(found or next((base for base in bases if _was_copied(git, tip, base)), ""))


def reached_by(git: Git, branch: str) -> str:
    """Another branch or tag from which this branch's tip can be reached."""
    lasting = ("refs/heads/", "refs/remotes/", "refs/tags/")  # a stash, say, is soon dropped
    others = [ref for ref in git.refs("--contains", HEADS + branch, *lasting) if ref != HEADS + branch]
    return _short(min(others, key=lambda ref: ref.rpartition("/")[2] not in USUAL_BRANCHES, default=""))


def _short(ref: str) -> str:
    return ref.split("/", 2)[-1]


def _main_branches(git: Git) -> list[str]:
    """What the repository has checked out, each remote's default branch, and the usual names."""
    main = checkout_at(git.folder)
    current = git.branch_of(main) if main else ""
    patterns = [f"{start}{name}" for start in (HEADS, "refs/remotes/*/") for name in USUAL_BRANCHES]
    listing = git.run("for-each-ref", "--format=%(refname) %(symref)", *patterns, "refs/remotes/*/HEAD")
    pairs = [line.split(" ") for line in listing.split("\n")[:-1]]
    refs = [target or ref for ref, target in pairs if target or ref.rpartition("/")[2] in USUAL_BRANCHES]
    return [*dict.fromkeys([*refs, *([HEADS + current] if current else [])])]


def _was_copied(git: Git, tip: str, base: str) -> bool:
    """Whether the changes of `tip` reached `base` by a rebase or a squash."""
    fork = git.attempt("merge-base", base, tip).out.strip()
    changed = fork and _differing(git, fork, tip)
    if not changed:
        return False
    if not set(changed) & set(_differing(git, base, tip)):
        return True
    # The files have changed again since, so look for the same change in the history.
    patch = ("-p", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
    history = git.run(
        *("log", *patch, "--full-diff", "--format=commit %H", "--no-follow", f"--max-count={MAX_SEARCHED}"),
        *(f"{fork}..{base}", "--", f":(literal){changed[0]}"),
    )
    if not history:
        return False
    if _patch_ids(git, git.run("diff", *patch, fork, tip)) & _patch_ids(git, history):
        return True
    return not git.run("rev-list", "--max-count=1", "--right-only", "--cherry-pick", f"{base}...{tip}")


def _differing(git: Git, one: str, other: str) -> list[str]:
    return git.fields("diff-tree", "-r", "--name-only", one, other)


def _patch_ids(git: Git, patches: str) -> set[str]:
    # patch-id overlooks white space, such as a fix of indentation, and its --verbatim needs git 2.39.
    exact = _CHANGED_LINE.sub(lambda line: line[0].translate(_VISIBLE), patches)
    return set(git.run("patch-id", "--stable", input=exact).split()[::2])
