"""A place's slug. It follows from the place, from the other places, and from the slugs already given."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ccs.core import text as texts

MAX_BYTES = 160  # a slug becomes part of file names
MAX_PARENTS = 3


class Holder(NamedTuple):
    """The session, running or remembered, that has a slug."""

    path: str
    named: bool = False  # by `--name`, so the slug is not its place's


def clean(text: str) -> str:
    """Letters, digits, `_` and `-`. It never starts with a dash, which would make it a flag."""
    if not (text.isascii() and text.replace("-", "").replace("_", "").isalnum()):
        # Marks are part of the letters of many scripts, and macOS stores `が` as two characters.
        kept = (
            char if char == "_" or unicodedata.category(char)[0] in "LN" or _is_mark(char) else "-"
            for char in unicodedata.normalize("NFC", text)
        )
        text = "".join(kept)
    return _shortened(text.lstrip("-"))


class Slugs:
    def __init__(self, repositories: Iterable[str], holders: Mapping[str, Holder], hub_slug: str) -> None:
        """Where several sessions share a place, the first in the list gives the place its slug."""
        self._hub_slug = hub_slug
        self._holders = holders
        own = [(one.path, slug) for slug, one in holders.items() if not one.named and slug != hub_slug]
        self._kept = dict(reversed(own))
        self._repositories = {path: _spelling(path, 0) for path in repositories}
        self._basenames = Counter(self._repositories.values())
        self._longer: Counter[str] | None = None

    def of_folder(self, path: str) -> str:
        if kept := self._kept.get(path):
            return kept
        for parents in range(MAX_PARENTS + 1):
            slug = _spelling(path, parents)
            if slug and not self._is_shared(slug, path, parents) and self._is_free(slug):
                return slug
        return self._numbered(_spelling(path, 1), path)

    def of_worktree(self, path: str, repo: str, branch: str) -> str:
        name = clean(branch or os.path.basename(path)) or short_digest(branch or path)
        return self._preferring(_shortened(f"{self.of_folder(repo)}--{name}"), path)

    def of_scratch(self, path: str) -> str:
        return self._preferring(f"tmp-{os.path.basename(path)}", path)

    def _preferring(self, slug: str, path: str) -> str:
        usable = self._is_free(slug) and not self._is_shared(slug, path, 0)
        return self._kept.get(path) or (slug if usable else self._numbered(slug, path))

    def _is_free(self, slug: str) -> bool:
        return slug != self._hub_slug and slug not in self._holders

    def _is_shared(self, slug: str, path: str, parents: int) -> bool:
        """Whether another repository goes by this slug, or may have to."""
        if self._basenames[slug] > (self._repositories.get(path) == slug):
            return True
        if not parents:
            return False
        if self._longer is None:
            self._longer = Counter(name for other in self._repositories for name in self._longer_names(other))
        return self._longer[slug] > (path in self._repositories and slug in self._longer_names(path))

    def _longer_names(self, repository: str) -> set[str]:
        basename = self._repositories[repository]
        if basename and self._basenames[basename] == 1 and self._is_free(basename):
            return set()
        return {_spelling(repository, parents) for parents in range(1, MAX_PARENTS + 1)}

    def _numbered(self, stem: str, path: str) -> str:
        slug = clean(f"{stem}-{short_digest(path)}")
        return slug if self._is_free(slug) else self._numbered(stem, path + "/")


def short_digest(text: str) -> str:
    return texts.digest(text, 6)


def _spelling(path: str, parents: int) -> str:
    return clean("-".join(path.split("/")[-parents - 1 :]))


def _is_mark(char: str) -> bool:
    is_emoji_selector = "\ufe00" <= char <= "\ufe0f"
    return unicodedata.category(char) in ("Mn", "Mc") and not is_emoji_selector


def _shortened(slug: str) -> str:
    if len(data := slug.encode()) <= MAX_BYTES:
        return slug
    return f"{data[: MAX_BYTES - 7].decode(errors='ignore')}-{short_digest(slug)}"
