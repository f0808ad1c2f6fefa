"""From what a user typed to a place and its slug. Nothing here creates anything."""

import os
import sys
from typing import NamedTuple

from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot
from ccs.sessions.places import scratch, worktrees
from ccs.sessions.places.repositories import Repositories
from ccs.sessions.places.slugs import Holder, Slugs
from ccs.sessions.places.worktrees import Worktree
from ccs.store import sessions as records
from ccs.system import git

SCRATCH = "tmp"
PATH_STARTS = ("/", "./", "../", "~/")


class Location(NamedTuple):
    path: str  # a real path; a scratch folder or a worktree may not be there yet
    fresh_scratch: bool = False
    worktree: Worktree | None = None  # set for `<repo>@<branch>`


class Place(NamedTuple):
    slug: str
    path: str


def resolve(context: Context, target: str | None) -> Place:
    """The place that a target means, or for None a new scratch folder."""
    settings, ledger = context.settings, context.ledger
    repositories = Repositories(settings)
    location = locate(settings, target, repositories)
    view, ledger = context.view(), context.ledger
    known = records.load_all(ledger) if os.path.exists(ledger.path) else {}  # looking creates nothing
    slugs = naming(settings, repositories, view._replace(records=known))
    return Place(slug=slug_of(settings, slugs, location), path=location.path)


def known_places(settings: Settings, seen: Snapshot) -> list[Place]:
    """Every repository, linked worktree and scratch folder that can be found, and the ledger's folders."""
    repositories = Repositories(settings)
    slugs = naming(settings, repositories, seen)
    paths = {
        *repositories.paths,
        *(record.path for record in seen.records.values()),
        *scratch.folders(settings),
    }
    repos = {checkout.repo for checkout in map(git.checkout_at, paths) if checkout}
    paths |= {linked.path for repo in repos for linked in git.linked_worktrees(repo)}
    paths.discard(os.path.realpath(settings.hub_home))
    return [
        Place(slug=slug_of(settings, slugs, Location(path=path)), path=path)
        for path in sorted(filter(os.path.isdir, paths))
    ]


def locate(settings: Settings, target: str | None, repositories: Repositories) -> Location:
    if target == "":
        raise UsageError("the target is empty", "give a path, a repository, <repo>@<branch> or --tmp")
    if target == settings.hub_slug:
        raise CcsError(
            f"{target} is the hub", f"start it with `ccs hub up`, or open a repository as <owner>/{target}"
        )
    if target and "@" in target and not os.path.isdir(os.path.expanduser(target)):
        repo, branch = _halves(target)
        worktree = worktrees.plan(settings, _folder(repo, repositories), branch)
        return Location(path=worktree.path, worktree=worktree)
    if target == SCRATCH and (found := repositories.named(SCRATCH)):
        raise CcsError(
            f"{SCRATCH} is also a repository",
            f"use --tmp for a scratch folder, or give {found[0]}",
            code="ambiguous",
        )
    if target is None or target == SCRATCH:
        return Location(path=scratch.unused_path(settings), fresh_scratch=True)
    path = _folder(target, repositories)
    if path == os.path.realpath(settings.hub_home):
        raise CcsError(f"{target} is the hub's home", "start the hub with `ccs hub up`")
    return Location(path=path)


def naming(settings: Settings, repositories: Repositories, seen: Snapshot) -> Slugs:
    return Slugs(repositories.paths, holders(seen), settings.hub_slug)


def holders(seen: Snapshot) -> dict[str, Holder]:
    """Who has which slug: running sessions first, then stopped ones, then the ledger's, newest first."""
    found = {}
    for session in sorted(seen.in_tmux.values(), key=lambda session: not session.alive):
        record = seen.records.get(session.slug)
        if record and record.launch == session.pane.launch and (record.launch or not session.entry):
            found[session.slug] = Holder(path=record.path, named=record.named)
        else:
            path = os.path.realpath(session.path)
            found[session.slug] = Holder(
                path=path, named=bool(record and record.path == path and record.named)
            )
    for record in sorted(seen.records.values(), key=lambda record: -record.started_at):
        if not record.closed or os.path.isdir(record.path):
            found.setdefault(record.slug, Holder(path=record.path, named=record.named))
    return found


def slug_of(settings: Settings, slugs: Slugs, location: Location) -> str:
    path, planned = location.path, location.worktree
    if planned and not planned.exists:
        return slugs.of_worktree(path, planned.repo, planned.branch)
    if scratch.is_scratch(settings, path):
        return slugs.of_scratch(path)
    checkout = git.checkout_at(path)
    if checkout and checkout.is_linked:
        return slugs.of_worktree(path, checkout.repo, checkout.branch)
    return slugs.of_folder(path)


def _halves(target: str) -> tuple[str, str]:
    """Either half may hold an `@` itself: the repository is the longest start that is a folder."""
    splits = [
        (target[:index], target[index + 1 :]) for index, char in enumerate(target[:4096]) if char == "@"
    ]
    in_folders = [split for split in splits if os.path.isdir(os.path.expanduser(split[0]))]
    repo, branch = in_folders[-1] if in_folders else target.split("@", 1)
    if not repo or not branch:
        raise UsageError(f"{target} lacks a {('branch' if repo else 'repository')}", "write <repo>@<branch>")
    return repo, branch


def _folder(target: str, repositories: Repositories) -> str:
    path = os.path.expanduser(target)
    if os.path.isdir(path):
        try:
            return real_path(path)
        except FileNotFoundError as error:
            raise CcsError(
                "the current folder has been deleted", "`cd` to another", code="not-found"
            ) from error
    if target.startswith(PATH_STARTS):
        problem = "is not a folder" if os.path.exists(path) else "does not exist"
        raise CcsError(f"{target} {problem}", "check the path, or use `ccs new --tmp`", code="not-found")
    return repositories.require(target)


def real_path(folder: str) -> str:
    if sys.platform == "darwin":  # where realpath keeps the letter case that was typed
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).partition(b"\0")[0])
        finally:
            os.close(descriptor)
    return os.path.realpath(folder)
