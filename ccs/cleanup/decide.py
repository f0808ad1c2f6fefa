"""What `gc` may remove, as pure functions of what was observed."""

from typing import NamedTuple

from ccs.sessions.model import Owner, State

_IN_USE: dict[State, str] = {
    "starting": "starting",
    "working": "at work",
    "stalled": "at work",
    "needs-input": "at a dialog",
}


class SessionFacts(NamedTuple):
    state: State
    owner: Owner = "person"
    closed_in_app: str = ""  # archived or deleted
    is_own: bool = False  # this command runs in it
    attached: bool = False
    runs_something_else: bool = False  # in another pane, or in the shell that claude left
    relay: str = ""  # one that needs its folder


class FolderUse(NamedTuple):
    """Who needs a folder, or one inside it."""

    process: str = ""
    candidate: str = ""  # a session that can be restored there
    relay: str = ""


class ScratchFacts(NamedTuple):
    use: FolderUse
    empty: bool = False
    error: str = ""


class WorktreeFacts(NamedTuple):
    """What is in a worktree. With the defaults it is kept, so an unfinished look loses nothing."""

    use: FolderUse
    error: str = ""
    vanished: bool = False
    locked: bool = False
    branch: str = ""  # empty if its HEAD is detached
    has_submodules: bool = False
    operation: str = ""  # a merge, rebase and so on that is under way
    stray_commit: str = ""  # one that only this worktree's own history or refs lead to
    inner_repository: str = ""
    changed: str = ""  # these three name one such file
    untracked: str = ""
    ignored: str = ""
    merged_into: str = ""


class Verdict(NamedTuple):
    remove: bool
    reason: str


def session(facts: SessionFacts) -> Verdict | None:
    """The verdict on a session; None if it is simply running, which is not worth a line."""
    if facts.owner == "hub":
        return keep("the hub")
    if doing := _IN_USE.get(facts.state):
        return keep(doing)
    if facts.state != "stopped" and not facts.closed_in_app:
        return None
    return _remove_unless(
        "stopped" if facts.state == "stopped" else f"{facts.closed_in_app} in the app",
        facts.is_own and "this command runs in it",
        facts.attached and "someone is attached",
        facts.runs_something_else and "another program runs in it",
        facts.relay and f"relay {facts.relay} needs it",
    )


def scratch(facts: ScratchFacts) -> Verdict:
    return _remove_unless("empty", facts.error, not facts.empty and "not empty", *_needed_by(facts.use))


def worktree(facts: WorktreeFacts) -> Verdict:
    # Its record may be all that holds a commit, a staged file or a submodule's history.
    about_record = (
        facts.error,
        facts.locked and "locked",
        facts.operation and f"a {facts.operation} is under way",
        not facts.branch and "its HEAD is detached",
        facts.has_submodules and "holds a submodule",
        facts.changed and f"uncommitted changes ({facts.changed})",
        facts.stray_commit and f"commit {facts.stray_commit} is on no branch",
    )
    if facts.vanished:
        return _remove_unless("its folder is gone", *_needed_by(facts.use), *about_record)
    return _remove_unless(
        f"clean and merged into {facts.merged_into}",
        *_needed_by(facts.use),
        *about_record,
        facts.untracked and f"untracked files ({facts.untracked})",
        facts.ignored and f"ignored files ({facts.ignored})",
        facts.inner_repository and f"holds a repository ({facts.inner_repository})",
        not facts.merged_into and "not merged",
    )


def branch(*, made_by_ccs: bool, reached_by: str) -> Verdict:
    """The verdict on the branch of a worktree that is being removed."""
    return _remove_unless(
        f"{reached_by} has its commits",
        not made_by_ccs and "not made by ccs",
        not reached_by and "no other ref has its commits",
    )


def _needed_by(use: FolderUse) -> tuple[str, ...]:
    return (
        use.process and f"{use.process} is in it",
        use.relay and f"relay {use.relay} needs it",
        use.candidate and f"{use.candidate} can be restored",
    )


def _remove_unless(reason: str, *objections: str | bool) -> Verdict:
    """Remove for `reason`, or keep for the first objection that is not empty."""
    objection = next(filter(None, objections), None)
    return keep(str(objection)) if objection else Verdict(remove=True, reason=reason)


def keep(reason: str) -> Verdict:
    return Verdict(remove=False, reason=reason)
