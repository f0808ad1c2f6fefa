"""Checking for an update: the latest release that the source offers, and whether to install it."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple, TypedDict

from packaging.version import InvalidVersion
from packaging.version import Version as Number

from ccs.core import this_copy
from ccs.core.errors import CcsError, describe
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.versions import running, schedule, sources, wheels
from ccs.versions.install_root import InstallRoot, State
from ccs.versions.sources import Refs, Repository, Source, of_installed

Standing = Literal["same", "newer", "older", "unrelated"]

EXIT_CODES = {"current": 0, "dev": 0, "available": 10, "unknown": 11}


class Release(NamedTuple):
    """What a source offers."""

    standing: Standing  # how it compares with the installed version
    version: str = ""  # empty for a commit without a tag
    commit: str = ""
    wheel: Path | None = None

    @property
    def name(self) -> str:
        return self.commit or self.version

    def __str__(self) -> str:
        return self.version or self.commit[:12]


class FindingJson(TypedDict):
    state: str
    installed: str
    latest: str
    source: str
    detail: str
    fix: str


class Finding(NamedTuple):
    """The result of a check for updates."""

    state: str  # a key of EXIT_CODES
    installed: str
    detail: str
    fix: str = ""
    source: Source | None = None
    release: Release | None = None
    blocked: bool = False  # available, but only to a person who asks

    @property
    def exit(self) -> int:
        return EXIT_CODES[self.state]

    def as_json(self) -> FindingJson:
        return {
            "state": self.state,
            "installed": self.installed,
            "latest": str(self.release or ""),
            "source": str(self.source or ""),
            "detail": self.detail,
            "fix": self.fix,
        }


def check_for_update(settings: Settings) -> Finding:
    """Run `ccs update --check`, which installs nothing."""
    if this_copy.is_editable():
        return Finding("dev", running.version(), running.EDITABLE)
    try:
        with TemporaryDirectory(prefix="ccs-check-") as work:
            return find_update(settings, Path(work))
    except OSError as error:
        return Finding("unknown", running.version(), f"cannot check for updates: {describe(error)}")


def find_update(settings: Settings, work: Path) -> Finding:
    """Ask the source for its latest release. A wheel that had to be downloaded is left in `work`."""
    root = InstallRoot(settings.install_root)
    current = root.current()
    version, commit = (current.version, current.commit) if current else (running.version(), running.commit())
    installed = current.id if current else version
    try:
        chosen = sources.chosen(settings)
    except CcsError as error:
        return Finding("unknown", installed, error.message, sources.SET_SOURCE)
    try:
        release = latest(settings, chosen, version, commit, work)
    except (CcsError, OSError) as error:
        detail = sources.without_secrets(f"cannot check {chosen}: {' '.join(describe(error).split())}")
        return Finding(
            "unknown", installed, detail, f"try again later, or run `{sources.SET_SOURCE}`", chosen
        )
    return judge(installed, chosen, release, root.state(), schedule.update_blocker(settings))


def judge(installed: str, chosen: Source, release: Release, state: State, blocker: str) -> Finding:
    """Decide whether a release is an update, and whether it may be installed automatically."""

    def finding(kind: str, detail: str, fix: str = "") -> Finding:
        return Finding(kind, installed, detail, fix, chosen, release)

    def blocked(why: str, fix: str) -> Finding:
        return finding("available", f"{release} is available, but {why}", fix)._replace(blocked=True)

    if release.standing == "same":
        return finding("current", f"{installed} is the latest")
    if release.standing == "older":
        return finding("current", f"{installed} is ahead of the source, which has {release}")
    if release.standing == "unrelated":
        why = "its history was rewritten, or this version came from elsewhere"
        detail = f"the source's {release} does not follow {installed}: {why}"
        return finding("unknown", detail, "ccs update --force")
    if state.pinned:
        return blocked(f"{installed} is pinned", "ccs update --unpin")
    if reason := state.rejection(release.name):
        return blocked(
            f"is not tried again by itself: {reason}", "wait for a newer one, or retry: ccs update"
        )
    if blocker:
        return blocked(f"waits while {blocker}", "wait for that to end, or update now: ccs update")
    return finding("available", f"{release} is available", "ccs update")


def latest(settings: Settings, source: Source, version: str, commit: str, work: Path) -> Release:
    """The release that a source offers, compared with the installed `version` and `commit`."""
    if source.kind == "git":
        return _latest_commit(settings, source, Number(version), commit)
    if source.kind == "folder":
        wheel = wheels.newest_in(Path(source.location))
    else:  # the address may be an index's root or a plain page of links
        wheel = wheels.download_newest([f"{source.location.rstrip('/')}/ccs/", source.location], work)
    offered = wheels.checked_version(wheel)
    return Release(_compare(Number(offered), Number(version)), offered, wheel=wheel)


def wheel_of(settings: Settings, source: Source, release: Release, work: Path) -> Path:
    if release.wheel:
        return release.wheel
    mirror = _mirror(settings, source)
    with _mirror_lock(settings):
        if not (mirror.folder.exists() and mirror.commit_of(release.commit)):
            mirror.mirror(source.location)
        mirror.export(release.commit, work / "checkout")
    return wheels.build_wheel(work / "checkout", work)


def _latest_commit(settings: Settings, source: Source, version: Number, commit: str) -> Release:
    target, tagged = _commit_to_follow(sources.refs_of(settings.git_bin, source.location), source)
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
        elif standing == "unrelated" and _is_new_source(settings, source, mirror.root_of(found)):
            newest = max(_release_tags(mirror.tags_up_to(found)), default=version)
            standing = "older" if newest < Number(version.public) else "newer"
        return Release(standing, tagged, found)


def _commit_to_follow(refs: Refs, source: Source) -> tuple[str, str]:
    """The commit to follow, and the version that its tag gives it, if any."""
    if source.ref in refs.branches:
        return refs.branches[source.ref], ""
    if source.ref in refs.tags:
        return source.commit or refs.tags[source.ref], str(max(_release_tags([source.ref]), default=""))
    if re.fullmatch(r"[0-9a-f]{7,64}", source.ref):
        return source.commit or source.ref, ""
    if source.ref:
        raise CcsError(f"it has no branch or tag {source.ref}")
    if tags := _release_tags(refs.tags):
        return refs.tags[tags[max(tags)]], str(max(tags))
    if not refs.head:
        raise CcsError("it has no default branch")
    return refs.head, ""


def _standing(mirror: Repository, target: str, tagged: str, version: Number, commit: str) -> Standing:
    if commit:
        installed = mirror.commit_of(commit)
    else:  # installed from a wheel: its version names a tag
        tag = _release_tags(mirror.tags_up_to(target)).get(version)
        installed = mirror.commit_of(f"refs/tags/{tag}") if tag else ""
    if installed == target:
        return "same"
    if installed and mirror.is_ancestor(installed, target):
        return "newer"
    if installed and mirror.is_ancestor(target, installed):
        return "older"
    if not commit:
        return _compare(max(_release_tags(mirror.tags_up_to(target)), default=Number("0.0.1")), version)
    if tagged and installed and mirror.is_in_history(installed):  # a release made on another branch
        return _compare(Number(tagged), version)
    return "unrelated"


def _compare(offered: Number, installed: Number) -> Standing:
    return "same" if offered == installed else "newer" if offered > installed else "older"


def _release_tags(names: Iterable[str]) -> dict[Number, str]:
    found = {}
    for name in names:
        with suppress(InvalidVersion):
            if not Number(name).is_prerelease:
                found[Number(name)] = name
    return found


def _note_followed(settings: Settings, source: Source) -> None:
    """Remember that this source held the installed commit, so that a rewrite of its history shows."""
    root = InstallRoot(settings.install_root)
    if root.current() and root.state().followed != _key(source):
        with suppress(OSError, CcsError):
            root.change_state(lambda state: state._replace(followed=_key(source)))


def _is_new_source(settings: Settings, source: Source, root_commit: str) -> bool:
    """Whether ccs was pointed at a history that it never came from, so that nothing has been rewritten."""
    if InstallRoot(settings.install_root).state().followed == _key(source):
        return False
    origin = of_installed(settings)
    if not origin or origin.kind != "git":
        return True
    elsewhere = os.path.realpath(origin.location) != os.path.realpath(source.location)
    # A remote origin cannot be asked whether this is a fork of it that lags behind.
    can_tell = elsewhere and os.path.isdir(origin.location)
    return can_tell and not Repository(settings.git_bin, origin.location).commit_of(root_commit)


def _key(source: Source) -> str:
    return hashlib.sha256(source.location.encode(errors="replace")).hexdigest()[:12]


def _mirror(settings: Settings, source: Source) -> Repository:
    return Repository(settings.git_bin, Path(settings.install_root, "mirrors", _key(source)))


def _mirror_lock(settings: Settings) -> Lock:
    return Lock(settings.install_root, "mirror", sources.FETCH_SECONDS)
