"""Whether claude may start in a place: by the user's word, or because ccs sees nothing in it to fear."""

import os

from ccs.claude import permissions, trust
from ccs.claude.permissions import ANSWERS, LOCAL
from ccs.core import files, text
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.sessions.places import repositories, scratch
from ccs.system import git
from ccs.system.git import Git

MAX_SHOWN = 4


class Untrusted(CcsError):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, "if you trust it, run the command again with --trust", code="untrusted")


def ensure(settings: Settings, place: str, *, trusted: bool = False) -> None:
    """Call before every launch and restore. Afterwards claude starts in this real path without asking."""
    if trusted:
        _take_users_word(settings, place)
    elif folder := check(settings, place):
        files.write(_marker(settings, folder), os.fsencode(folder))  # first: a grant is never unmarked
        trust.record(settings, folder)


def check(settings: Settings, place: str) -> str | None:
    """Raise what `ensure` would, without writing. Returns the folder that ccs has yet to trust, if any."""
    through = trust.trusted_through(settings, place)
    if not all(_is_ours(settings, folder) for folder in through):
        return None
    folder = through[-1] if through else _vouchable(settings, place)
    _refuse_powers(settings, place, folder, in_use=bool(through))
    return None if through else folder


def _take_users_word(settings: Settings, place: str) -> None:
    """Trust this folder alone: a yes to one branch's hooks is not a yes to every branch's."""
    through = trust.trusted_through(settings, place)
    # Where the folder's own settings widen permissions, a parent's trust does not keep Claude from asking.
    if all(_is_ours(settings, one) for one in through) or (
        place not in through and permissions.powers(place)
    ):
        trust.record(settings, place)
        files.remove(_marker(settings, place))


def _vouchable(settings: Settings, place: str) -> str:
    """The folder that ccs may trust by itself in order to cover this place."""
    if scratch.is_scratch(settings, place) and scratch.is_empty(place):
        return place
    checkout = git.checkout_around(place)
    if checkout and repositories.is_under_a_root(settings, checkout.repo):
        return checkout.repo
    raise Untrusted(f"claude does not trust {text.tilde(place)} yet")


def _refuse_powers(settings: Settings, place: str, granted: str, *, in_use: bool) -> None:
    folders = trust.covering(place)
    for folder in folders[: folders.index(granted) + 1] if granted in folders else folders:
        found = permissions.powers(folder)
        if in_use and LOCAL in found and set(found[LOCAL]) <= ANSWERS and not _is_tracked(settings, folder):
            del found[LOCAL]
        if found:
            listed = [f"{name}: {', '.join(keys[:MAX_SHOWN])}" for name, keys in found.items()]
            raise Untrusted(
                f"{text.tilde(folder)} has project settings that can run commands or widen permissions "
                f"({'; '.join(listed[:MAX_SHOWN])})"
            )


def _is_tracked(settings: Settings, folder: str) -> bool:
    """Whether the local settings may have come with a commit, also by way of a link or a submodule."""
    if git.checkout_around(folder) is None:
        return False
    tracked = Git(settings, folder).fields("ls-files", "--", ":(icase).claude")
    return any(name.lower() in (".claude", LOCAL) for name in tracked)


def _is_ours(settings: Settings, folder: str) -> bool:
    return os.path.exists(_marker(settings, folder))


def _marker(settings: Settings, folder: str) -> str:
    """A file, not a row: losing the ledger must not turn ccs's trust into the user's."""
    return f"{settings.state_dir}/trusted/{text.digest(folder, 32)}"
