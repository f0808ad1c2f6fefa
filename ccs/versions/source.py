"""Where updates come from. There is no default index: the `ccs` on PyPI is a stranger's package."""

import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from urllib.parse import unquote, urlsplit

from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.versions import running
from ccs.versions.git_source import Repository
from ccs.versions.store import Store

SET_SOURCE = "ccs config set UPDATE_SOURCE <git URL, checkout, or folder or index of wheels>"
GIT_HOSTS = ("github.com", "gitlab.com", "codeberg.org", "bitbucket.org")


@dataclass(frozen=True)
class Source:
    kind: str  # git, folder or index; a checkout until `_followed` has looked at it
    location: str
    ref: str = ""  # the branch, tag or commit asked for
    commit: str = ""  # what `ref` was at install time; it holds unless `ref` is a branch

    def __str__(self) -> str:
        """Safe to show, and `parse` reads it back."""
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
    """What the installer noted. An install by name or from a source archive has no source."""
    noted = running.direct_url()
    url = str(noted.get("url", ""))
    if vcs := noted.get("vcs_info"):
        ref = vcs.get("requested_revision", "")
        return replace(parse(f"git+{url}"), ref=ref, commit=vcs.get("commit_id", "") if ref else "")
    if not url.startswith("file://"):
        return None
    source = parse(url)
    if source.kind == "checkout":
        return _followed(settings, source)
    if "dir_info" in noted and (upstream := running.upstream()):  # the checkout is gone
        return Source("git", upstream["url"], upstream["branch"])
    return source if url.endswith(".whl") else None


def of_installed(settings: Settings) -> Source | None:
    """Where the current version came from, without any login."""
    if current := Store(settings.install_root).current():
        return parse(current.source) if current.source else None
    return of_running_copy(settings)


def chosen(settings: Settings) -> Source:
    store = Store(settings.install_root)
    if settings.update_source:
        return _configured(settings, store)
    origin = store.current() and store.state().origin
    source = _restored(origin) if origin else of_installed(settings)
    if not source:
        raise CcsError(
            "ccs does not know where it came from", f"it updates after `{SET_SOURCE}`", code="no-source"
        )
    return source


def _configured(settings: Settings, store: Store) -> Source:
    """What a checkout follows is recorded, so that it may be deleted or moved to another branch."""
    if (recorded := store.state().checkout).get("setting") == settings.update_source:
        return _restored(recorded)
    if (source := parse(settings.update_source)).kind == "checkout":
        source = _followed(settings, source)
        with suppress(OSError), store.editing_state() as state:
            state.checkout = asdict(source) | {"setting": settings.update_source}
    return source


def _followed(settings: Settings, checkout: Source) -> Source:
    return Source("git", *Repository(settings.git_bin, checkout.location).upstream())


def _restored(saved: dict[str, str]) -> Source:
    return Source(*(saved.get(name, "") for name in ("kind", "location", "ref", "commit")))
