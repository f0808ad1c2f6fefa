"""Where updates come from, and reading a git source without prompting.

There is no default index: the `ccs` on PyPI is a stranger's package.
"""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.system import programs
from ccs.system.programs import Result
from ccs.versions import running
from ccs.versions.install_root import InstallRoot

SET_SOURCE = "ccs config set UPDATE_SOURCE <git URL, checkout, or folder or index of wheels>"
GIT_HOSTS = ("github.com", "gitlab.com", "codeberg.org", "bitbucket.org")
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
_CREDENTIAL_HELPER = (
    """!f() { printf 'username=%s\\npassword=%s\\n' "$SOURCE_USER" "$SOURCE_PASSWORD"; }; f"""
)


class Source(NamedTuple):
    kind: str  # git, folder or index; a checkout until `_upstream_of` has looked at it
    location: str
    ref: str = ""  # the branch, tag or commit asked for
    commit: str = ""  # what `ref` was at install time; it holds unless `ref` is a branch

    def __str__(self) -> str:
        """The source without its secrets, in a form that `parse` reads back."""
        prefix = "git+" if self.kind == "git" else ""
        return without_secrets(prefix + self.location) + (f"@{self.ref}" if self.ref else "")


def without_secrets(text: str) -> str:
    text = re.sub(r"(https?://)[^/\s]*@", r"\1", text)
    text = re.sub(r"(://[^/\s:@]*):[^/\s]*@", r"\1@", text)
    return re.sub(r"(https?://[^\s?]*)\?[^\s'\"]*", r"\1", text)


def parse(text: str) -> Source:
    location = text.removeprefix("git+")
    is_git = location != text
    if location.startswith("file://"):
        location = unquote(location.removeprefix("file://").removeprefix("localhost"))
    if location.startswith(("/", "~")):
        return _local(os.path.expanduser(location), is_git)
    remote = re.fullmatch(r"(?P<host>\w+://[^/]+|\w[^/:]*:(?!//))(?P<path>[^@]*)(@(?P<ref>[^@]+))?", location)
    try:
        parts = urlsplit(location)
        parts.port  # noqa: B018  (raises if a password holds a `/`, which would then be taken for a path)
    except ValueError:
        remote = None
    if not remote:
        advice = "expected a URL, with any password percent-encoded, or a path that starts with / or ~/"
        raise CcsError(f"cannot use CCS_UPDATE_SOURCE: {advice}", code="update-source")
    path = remote["path"].rstrip("/")
    is_forge = parts.hostname in GIT_HOSTS and not path.endswith("/simple")
    if is_git or is_forge or path.endswith(".git") or parts.scheme not in ("http", "https"):
        return Source("git", remote["host"] + remote["path"], unquote(remote["ref"] or ""))
    return Source("index", location)


def _local(path: str, is_git: bool) -> Source:
    folder, at, ref = path.rpartition("@")
    if at and not os.path.exists(path) and os.path.isdir(folder):
        return Source("git", folder, ref)
    if is_git or path.endswith(".git") or os.path.isdir(f"{path}/objects"):
        return Source("git", path)
    if os.path.exists(f"{path}/.git"):
        return Source("checkout", path)
    return Source("folder", os.path.dirname(path) if path.endswith(".whl") else path)


def of_running_copy(settings: Settings) -> Source | None:
    """The source that the installer recorded. An install by name or from a source archive has none."""
    noted = running.direct_url()
    url = str(noted.get("url", ""))
    if vcs := noted.get("vcs_info"):
        ref = vcs.get("requested_revision", "")
        return parse(f"git+{url}")._replace(ref=ref, commit=vcs.get("commit_id", "") if ref else "")
    if not url.startswith("file://"):
        return None
    source = parse(url)
    if source.kind == "checkout":
        return _upstream_of(settings, source)
    if "dir_info" in noted and (upstream := running.upstream()):  # the checkout is gone
        return Source("git", upstream["url"], upstream["branch"])
    return source if url.endswith(".whl") else None


def of_installed(settings: Settings) -> Source | None:
    """Where the current version came from, without any login."""
    if current := InstallRoot(settings.install_root).current():
        return parse(current.source) if current.source else None
    return of_running_copy(settings)


def chosen(settings: Settings) -> Source:
    """The source of updates: the configured one, or else the one that ccs was installed from."""
    root = InstallRoot(settings.install_root)
    if settings.update_source:
        return _configured(settings, root)
    origin = root.current() and root.state().origin
    source = _restored(origin) if origin else of_installed(settings)
    if not source:
        raise CcsError(
            "ccs does not know where it came from", f"it updates after `{SET_SOURCE}`", code="no-source"
        )
    return source


def _configured(settings: Settings, root: InstallRoot) -> Source:
    """What a checkout follows is recorded, so that it may be deleted or moved to another branch."""
    if (recorded := root.state().checkout).get("setting") == settings.update_source:
        return _restored(recorded)
    if (source := parse(settings.update_source)).kind == "checkout":
        source = _upstream_of(settings, source)
        checkout = source._asdict() | {"setting": settings.update_source}
        with suppress(OSError):
            root.change_state(lambda state: state._replace(checkout=checkout))
    return source


def _upstream_of(settings: Settings, checkout: Source) -> Source:
    return Source("git", *Repository(settings.git_bin, checkout.location).upstream())


def _restored(saved: Mapping[str, str]) -> Source:
    return Source(*(saved.get(name, "") for name in Source._fields))


class Refs(NamedTuple):
    """The commits that a remote's HEAD, branches and tags point to."""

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
        """The full commit for a name; empty if this repository has none."""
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
        """Delete the mirror. It is only a cache, and a damaged one would fail for ever."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def _answer(self, *arguments: str) -> str:
        result = self._run(*arguments)
        return "" if result.code else result.out.strip()

    def _run(self, *arguments: str) -> Result:
        place = self.folder / ".git" if (self.folder / ".git").exists() else self.folder
        return programs.run(
            self.git, "--git-dir", str(place), *arguments, cwd=str(self.folder), env=_git_env([])
        )


def _ask_remote(git: str, command: list[str], url: str, refspecs: list[str], timeout: float) -> Result:
    """A login in the URL goes to git through the environment, since anyone can read a command line."""
    config, login = [], {}
    if url.startswith(("http://", "https://")) and (parts := urlsplit(url)).username:
        host = parts.netloc.rpartition("@")[2]
        url, scope = parts._replace(netloc=host).geturl(), f"credential.{parts.scheme}://{host}"
        login = {"SOURCE_USER": unquote(parts.username), "SOURCE_PASSWORD": unquote(parts.password or "")}
        if parts.password:
            config.append((f"{scope}.helper", ""))  # or the user's helpers would store it
        config += [(f"{scope}.username", login["SOURCE_USER"]), (f"{scope}.helper", _CREDENTIAL_HELPER)]
    return programs.run(git, *command, "--", url, *refspecs, timeout=timeout, env=_git_env(config) | login)


def _git_env(config: list[tuple[str, str]]) -> dict[str, str]:
    env = {key: value for key, value in os.environ.items() if key not in _OF_ANOTHER_REPOSITORY} | _NO_PROMPTS
    for number, (key, value) in enumerate([*_CONFIG, *config], int(env.get("GIT_CONFIG_COUNT") or 0)):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        env["GIT_CONFIG_COUNT"] = str(number + 1)
    return env
