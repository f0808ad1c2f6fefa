"""git as a source of releases: what a remote offers, and a private mirror of it. Nothing here prompts."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ccs.core.errors import CcsError
from ccs.system import programs
from ccs.system.programs import Result

LIST_SECONDS = 30
FETCH_SECONDS = 240

_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_OF_ANOTHER_REPOSITORY = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)
_CONFIG = [("core.hooksPath", os.devnull), ("core.autocrlf", "false"), ("gc.autoDetach", "false")]
_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$SOURCE_USER" "$SOURCE_PASSWORD"; }; f"""


class Refs(NamedTuple):
    """Commits by name."""

    head: str
    branches: dict[str, str]
    tags: dict[str, str]


def refs_of(git: str, url: str) -> Refs:
    listing = _ask_remote(git, ["ls-remote"], url, [], LIST_SECONDS).checked("git cannot list it")
    # A tag object is followed by `<name>^{}`, its commit, which then replaces it.
    commits = {name.removesuffix("^{}"): commit for commit, name in map(str.split, listing.splitlines())}

    def under(prefix: str) -> dict[str, str]:
        return {
            name.removeprefix(prefix): commit for name, commit in commits.items() if name.startswith(prefix)
        }

    return Refs(head=commits.get("HEAD", ""), branches=under("refs/heads/"), tags=under("refs/tags/"))


class Repository:
    def __init__(self, git: str, folder: str | Path) -> None:
        self.git = git
        self.folder = Path(folder)

    def commit_of(self, name: str) -> str:
        """Empty if there is no such commit here."""
        return self._answer("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def upstream(self) -> tuple[str, str]:
        """The URL and branch that a checkout follows: its own if it has no upstream, a commit if detached."""
        branch = self._answer("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
        if not branch:
            return str(self.folder), self.commit_of("HEAD")
        remote, merge = (self._answer("config", f"branch.{branch}.{key}") for key in ("remote", "merge"))
        if not (remote and merge):
            return str(self.folder), branch
        url = self._answer("config", f"remote.{remote}.url") or remote
        if ":" not in url:
            url = os.path.normpath(self.folder / url)
        return url, merge.removeprefix("refs/heads/")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self._run("merge-base", "--is-ancestor", older, newer).code == 0

    def is_in_history(self, commit: str) -> bool:
        return bool(self._answer("for-each-ref", "--count=1", "--contains", commit))

    def root_of(self, commit: str) -> str:
        return self._answer("rev-list", "--max-parents=0", "--max-count=1", commit)

    def tags_up_to(self, commit: str) -> list[str]:
        return self._answer("tag", "--merged", commit).split()

    def mirror(self, url: str) -> None:
        """Make this a bare copy of the remote's branches and tags. The caller keeps others out."""
        for leftover in self.folder.rglob("*.lock"):  # of a fetch that was killed
            leftover.unlink()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        try:
            self._run("init", "--bare", "--template=").checked("git cannot make a mirror")
            fetch = ["--git-dir", str(self.folder), "fetch", "--quiet", "--prune", "--update-shallow"]
            _ask_remote(self.git, fetch, url, refspecs, FETCH_SECONDS).checked("git cannot fetch it")
        except CcsError:
            self.discard()
            raise

    def export(self, commit: str, folder: Path) -> None:
        """Check a commit out with its history, from which the build takes the version."""
        clone = ["clone", "--quiet", "--no-checkout", "--template=", ".", str(folder)]
        try:
            self._run(*clone).checked("git cannot clone the mirror")
            checkout = Repository(self.git, folder)._run("checkout", "--quiet", "--detach", commit)
            checkout.checked(f"git cannot check out {commit[:12]}")
        except CcsError:
            self.discard()
            raise

    def discard(self) -> None:
        """A mirror is only a cache, and a damaged one would fail for ever."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def _answer(self, *arguments: str) -> str:
        result = self._run(*arguments)
        return "" if result.code else result.out.strip()

    def _run(self, *arguments: str) -> Result:
        place = self.folder / ".git" if (self.folder / ".git").exists() else self.folder
        return programs.run(self.git, "--git-dir", str(place), *arguments, cwd=str(self.folder), env=_env([]))


def _ask_remote(git: str, command: list[str], url: str, refspecs: list[str], timeout: float) -> Result:
    """A login in the URL goes to git through the environment, since anyone can read a command line."""
    config, login = [], {}
    if url.startswith(("http://", "https://")) and (parts := urlsplit(url)).username:
        host = parts.netloc.rpartition("@")[2]
        url, scope = parts._replace(netloc=host).geturl(), f"credential.{parts.scheme}://{host}"
        login = {"SOURCE_USER": unquote(parts.username), "SOURCE_PASSWORD": unquote(parts.password or "")}
        if parts.password:
            config.append((f"{scope}.helper", ""))  # or the user's helpers would store it
        config += [(f"{scope}.username", login["SOURCE_USER"]), (f"{scope}.helper", _HELPER)]
    return programs.run(git, *command, "--", url, *refspecs, timeout=timeout, env=_env(config) | login)


def _env(config: list[tuple[str, str]]) -> dict[str, str]:
    env = {key: value for key, value in os.environ.items() if key not in _OF_ANOTHER_REPOSITORY} | _NO_PROMPTS
    for number, (key, value) in enumerate([*_CONFIG, *config], int(env.get("GIT_CONFIG_COUNT") or 0)):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        env["GIT_CONFIG_COUNT"] = str(number + 1)
    return env
