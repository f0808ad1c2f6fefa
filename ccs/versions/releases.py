"""The latest release that a source offers, and how it stands to what is installed."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion
from packaging.version import Version as Number

from ccs.core.errors import CcsError
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.versions import git_source, pip, wheels
from ccs.versions.git_source import Refs, Repository
from ccs.versions.source import Source, of_installed
from ccs.versions.store import Store


@dataclass(frozen=True)
class Release:
    standing: str  # same, newer, older or unrelated
    version: str = ""  # of a branch's commit, unknown until it is built
    commit: str = ""
    wheel: Path | None = None

    @property
    def name(self) -> str:
        return self.commit or self.version

    def __str__(self) -> str:
        return self.version or self.commit[:12]


def latest(settings: Settings, source: Source, version: str, commit: str, work: Path) -> Release:
    """`version` and `commit` are the installed ones. A downloaded wheel is left in `work`."""
    if source.kind == "git":
        return _latest_commit(settings, source, Number(version), commit)
    if source.kind == "folder":
        wheel = wheels.newest_in(Path(source.location))
    else:  # the address may be an index's root or a plain page of links
        wheel = pip.download_newest("ccs", [f"{source.location.rstrip('/')}/ccs/", source.location], work)
    offered = wheels.checked_version(wheel)
    return Release(compare(Number(offered), Number(version)), offered, wheel=wheel)


def wheel_of(settings: Settings, source: Source, release: Release, work: Path) -> Path:
    if release.wheel:
        return release.wheel
    mirror = _mirror(settings, source)
    with _mirror_lock(settings):
        if not (mirror.folder.exists() and mirror.commit_of(release.commit)):
            mirror.mirror(source.location)
        mirror.export(release.commit, work / "checkout")
    return pip.build_wheel(work / "checkout", work)


def compare(offered: Number, installed: Number) -> str:
    return "same" if offered == installed else "newer" if offered > installed else "older"


def choose(refs: Refs, source: Source) -> tuple[str, str]:
    """The commit to follow, and the version that its tag gives it, if any."""
    if source.ref in refs.branches:
        return refs.branches[source.ref], ""
    if source.ref in refs.tags:
        return source.commit or refs.tags[source.ref], str(max(release_tags([source.ref]), default=""))
    if re.fullmatch(r"[0-9a-f]{7,64}", source.ref):
        return source.commit or source.ref, ""
    if source.ref:
        raise CcsError(f"it has no branch or tag {source.ref}")
    if tags := release_tags(refs.tags):
        return refs.tags[tags[max(tags)]], str(max(tags))
    if not refs.head:
        raise CcsError("it has no default branch")
    return refs.head, ""


def release_tags(names: Iterable[str]) -> dict[Number, str]:
    found = {}
    for name in names:
        with suppress(InvalidVersion):
            if not Number(name).is_prerelease:
                found[Number(name)] = name
    return found


def _latest_commit(settings: Settings, source: Source, version: Number, commit: str) -> Release:
    target, tagged = choose(git_source.refs_of(settings.git_bin, source.location), source)
    if commit and target.startswith(commit):
        _note_followed(settings, source)
        return Release("same", tagged, target)
    mirror = _mirror(settings, source)
    with _mirror_lock(settings):
        mirror.mirror(source.location)
        if not (found := mirror.commit_of(target)):
            raise CcsError(f"it has no commit {target[:12]}")
        standing = _standing(mirror, found, tagged, version, commit)
        if commit and mirror.commit_of(commit):
            _note_followed(settings, source)
        elif standing == "unrelated" and _is_new_home(settings, source, mirror.root_of(found)):
            newest = max(release_tags(mirror.tags_up_to(found)), default=version)
            standing = "older" if newest < Number(version.public) else "newer"
        return Release(standing, tagged, found)


def _note_followed(settings: Settings, source: Source) -> None:
    store = Store(settings.install_root)
    if store.current() and store.state().followed != _key(source):
        with suppress(OSError, CcsError), store.editing_state() as state:
            state.followed = _key(source)


def _is_new_home(settings: Settings, source: Source, root_commit: str) -> bool:
    """Whether ccs was pointed at a history that it never came from, so that nothing has been rewritten."""
    if Store(settings.install_root).state().followed == _key(source):
        return False
    origin = of_installed(settings)
    if not origin or origin.kind != "git":
        return True
    elsewhere = os.path.realpath(origin.location) != os.path.realpath(source.location)
    # A remote origin cannot be asked whether this is a fork of it that lags behind.
    can_tell = elsewhere and os.path.isdir(origin.location)
    return can_tell and not Repository(settings.git_bin, origin.location).commit_of(root_commit)


def _standing(mirror: Repository, target: str, tagged: str, version: Number, commit: str) -> str:
    if commit:
        installed = mirror.commit_of(commit)
    else:  # installed from a wheel: its version names a tag
        tag = release_tags(mirror.tags_up_to(target)).get(version)
        installed = mirror.commit_of(f"refs/tags/{tag}") if tag else ""
    if installed == target:
        return "same"
    if installed and mirror.is_ancestor(installed, target):
        return "newer"
    if installed and mirror.is_ancestor(target, installed):
        return "older"
    if not commit:
        return compare(max(release_tags(mirror.tags_up_to(target)), default=Number("0.0.1")), version)
    if tagged and installed and mirror.is_in_history(installed):  # a release made on another branch
        return compare(Number(tagged), version)
    return "unrelated"


def _key(source: Source) -> str:
    return hashlib.sha256(source.location.encode(errors="replace")).hexdigest()[:12]


def _mirror(settings: Settings, source: Source) -> Repository:
    return Repository(settings.git_bin, Path(settings.install_root, "mirrors", _key(source)))


def _mirror_lock(settings: Settings) -> Lock:
    return Lock(settings.install_root, "mirror", git_source.FETCH_SECONDS)
