"""The repositories that can be named instead of spelled out: ghq's, and those under CCS_REPO_ROOTS."""

import os
from collections.abc import Iterator

from ccs.core import text
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.system import programs

MAX_DEPTH = 4  # host/group/subgroup/repository
MAX_LISTED = 20
GHQ_TIMEOUT = 20


class Repositories:
    """Listed once, when it is made."""

    def __init__(self, settings: Settings) -> None:
        self.problem: CcsError | None = None  # why ghq's are missing; a path can be used without them
        listed = [path for root in settings.repo_roots for path in _scan(root, MAX_DEPTH)]
        try:
            listed += _ghq_repositories(settings)
        except CcsError as error:
            self.problem = error
        self.real_paths = _resolved(listed)  # by the path that it was listed under
        self.paths = sorted(set(self.real_paths.values()))

    def named(self, name: str) -> list[str]:
        ending = "/" + name.rstrip("/")
        return sorted({real for listed, real in self.real_paths.items() if listed.endswith(ending)})

    def require(self, name: str) -> str:
        if self.problem:
            raise CcsError(f"cannot look for {name}: {self.problem.message}", "give its path instead")
        found = self.named(name)
        if len(found) > 1:
            names = [text.tilde(self._unique_name(path, found)) for path in found[:MAX_LISTED]]
            more = f"\n  and {len(found) - MAX_LISTED} more" if len(found) > MAX_LISTED else ""
            listing = "\n  ".join(names) + more
            raise CcsError(
                f"several repositories are named {name}", f"use one of:\n  {listing}", code="ambiguous"
            )
        if not found:
            raise CcsError(f"there is no folder or repository {name}", self._advice(name), code="not-found")
        if not os.path.isdir(found[0]):
            raise CcsError(
                f"{name} is listed at {found[0]}, which is gone", "clone it again", code="not-found"
            )
        return found[0]

    def names(self) -> list[str]:
        """The names that select a repository: each one's own, and its `owner/repo`."""
        return sorted({_tail(path, count) for path in self.real_paths for count in (1, 2)})

    def _unique_name(self, path: str, rivals: list[str]) -> str:
        tails = (_tail(path, count) for count in range(2, path.count("/") + 1))
        unique = (tail for tail in tails if sum(rival.endswith("/" + tail) for rival in rivals) == 1)
        return next((tail for tail in unique if self.named(tail) == [path]), path)

    def _advice(self, name: str) -> str:
        if not self.paths:
            return "give a path, or name the folder of your repositories: `ccs config set REPO_ROOTS ~/src`"
        from difflib import get_close_matches

        wanted = name[:100].lower().rstrip("/")
        names = {tail.lower(): tail for tail in self.names() if ("/" in tail) == ("/" in wanted)}
        near = dict.fromkeys([*get_close_matches(wanted, names), *(key for key in names if wanted in key)])
        if not near:
            return "give its path instead"
        return f"did you mean {', '.join(names[key] for key in [*near][:5])}?"


def is_under_a_root(settings: Settings, repo: str) -> bool:
    def under(roots: list[str]) -> bool:
        return any(repo.startswith(os.path.realpath(root).rstrip("/") + "/") for root in roots)

    return under([*settings.repo_roots]) or under(_ghq_roots(settings))


def _scan(folder: str, depth: int) -> Iterator[str]:
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if entry.name != "node_modules"]
    except OSError:  # a root on a disk that is not mounted must not hide the others
        return
    for entry in entries:
        if os.access(f"{entry.path}/.git", os.F_OK):
            yield entry.path
        elif depth > 1 and not entry.name.startswith(".") and entry.is_dir(follow_symlinks=False):
            yield from _scan(entry.path, depth - 1)


def _resolved(paths: list[str]) -> dict[str, str]:
    """Like realpath on each, but a shared parent is resolved only once."""
    real = {"": ""}

    def resolve(path: str) -> str:
        if path not in real:
            parent, _, name = path.rpartition("/")
            joined = f"{resolve(parent)}/{name}"
            real[path] = os.path.realpath(joined) if os.path.islink(joined) else joined
        return real[path]

    return {path: resolve(path) for path in paths}


def _tail(path: str, count: int) -> str:
    return "/".join(path.split("/")[-count:])


def _ghq_repositories(settings: Settings) -> list[str]:
    return _ask_ghq(settings, "list", "-p")


def _ghq_roots(settings: Settings) -> list[str]:
    return _ask_ghq(settings, "root", "--all")


def _ask_ghq(settings: Settings, *arguments: str) -> list[str]:
    if not (program := programs.find(settings.ghq_bin)):
        return []
    result = programs.run(program, *arguments, quick=True, timeout=GHQ_TIMEOUT)
    if result.code:
        reason = result.err.strip()[-500:] or f"exit status {result.code}"
        raise CcsError(f"`ghq {' '.join(arguments)}` failed: {reason}")
    return [os.path.normpath(line) for line in result.out.split("\n") if line.startswith("/")]
