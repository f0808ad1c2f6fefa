"""One round of `gc`. Sessions come first, because ending one frees its folder.

Each removal is judged, or judged again, under the lock that a launch there would take.
"""

import os
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from typing import Literal, NamedTuple

from ccs.claude import conversation
from ccs.cleanup import decide, worktree_contents
from ccs.cleanup.decide import FolderUse, ScratchFacts, SessionFacts, Verdict
from ccs.core.errors import CcsError, describe
from ccs.sessions import candidates, ending, kill, launch
from ccs.sessions.context import Context
from ccs.sessions.model import Session, TmuxSession
from ccs.sessions.places import scratch, worktrees
from ccs.sessions.places.repositories import Repositories
from ccs.store import sessions as records
from ccs.store.relays import needed_folders
from ccs.system import git, process_trees
from ccs.system.git import Checkout, Git
from ccs.system.tmux_panes import Pane

Kind = Literal["session", "scratch", "worktree", "record", "branch"]
Action = Literal["remove", "keep", "failed"]

FRESH_FOR = 1  # seconds for which one `Usage` serves several removals
GITS_AT_ONCE = 4
CHANGED = decide.keep("it changed just now")


class Usage:
    """What is running, and which folders are needed, at one moment."""

    def __init__(self, context: Context) -> None:
        self.context, self.settings = context, context.settings
        self._taken_at = time.monotonic()
        self._launch_mark = records.launch_mark(context.ledger)
        self.snapshot = context.snapshot()
        self._own = self.snapshot.own_session()
        self._relays = _with_parents(needed_folders(context.ledger))
        self._leaving: Collection[int] = ()

    def renewed(self) -> "Usage":
        """A new look, unless this one is fresh and missed no launch: one for each removal is quadratic."""
        is_fresh = time.monotonic() - self._taken_at < FRESH_FOR
        is_whole = is_fresh and records.launch_mark(self.context.ledger) == self._launch_mark
        return self if is_whole else Usage(self.context)

    def suppose_ended(self, sessions: Collection[TmuxSession]) -> None:
        """Count these sessions' processes as gone, for a report of what would be removed."""
        roots = [session.pane.pid for session in sessions if session.pane.pid and not session.pane.dead]
        self._leaving = {process.pid for process in process_trees.family(roots)} if roots else ()

    def judge(self, in_tmux: TmuxSession) -> Verdict | None:
        session = self.snapshot.sessions[in_tmux.slug]
        facts = SessionFacts(
            state=session.state.name,
            owner=session.owner,
            closed_in_app=self._closed_in_app(session),
            is_own=in_tmux is self._own,
            attached=session.attached,
            runs_something_else=any(_runs_something_else(in_tmux, pane) for pane in in_tmux.panes),
            relay=self._relays.get(session.path, ""),
        )
        return decide.session(facts)

    def _closed_in_app(self, session: Session) -> str:
        # The state is not enough here: a failed or limited session may still run a background command.
        if not (session.entry and session.entry.idle):
            return ""
        return conversation.of_running(self.settings.projects_dir, session.entry).closed

    def use_of(self, folder: str) -> FolderUse:
        return FolderUse(
            process=self._processes.get(folder, ""),
            candidate=self._candidates.get(folder, ""),
            relay=self._relays.get(folder, ""),
        )

    @cached_property
    def _processes(self) -> dict[str, str]:
        occupied = process_trees.occupied_folders(self._leaving)
        # A session goes by its slug, and counts even where its process cannot be looked into.
        for slug, in_tmux in self.snapshot.in_tmux.items():
            if in_tmux.alive and in_tmux.pane.pid not in self._leaving:
                occupied[self.snapshot.sessions[slug].path] = slug
        return _with_parents(occupied)

    @cached_property
    def _candidates(self) -> dict[str, str]:
        found = candidates.in_ledger(self.settings, self.snapshot)
        found += candidates.unrecorded(self.context, self.snapshot)
        return _with_parents({record.path: record.slug for record in found})


def _runs_something_else(session: TmuxSession, pane: Pane) -> bool:
    if pane.dead or (pane.id == session.pane.id and (session.alive or pane.launch)):
        return False
    return not process_trees.is_bare_shell(pane.pid)


def _with_parents(users: Mapping[str, str]) -> dict[str, str]:
    """Add each folder's parents, since whoever needs a folder needs those too."""
    found = dict(users)
    for folder, user in users.items():
        while (folder := os.path.dirname(folder)) not in found:
            found[folder] = user
    return found


class Item(NamedTuple):
    kind: Kind
    name: str
    path: str
    action: Action
    reason: str


class Collector:
    """Judges everything that is left over, and with `apply` removes what may go."""

    def __init__(self, context: Context, *, apply: bool) -> None:
        self.context, self.settings, self.apply = context, context.settings, apply
        self.usage = Usage(context)
        self.items: list[Item] = []
        self.warnings: list[str] = []

    def run(self) -> list[Item]:
        self._sessions()
        self._scratch_folders()
        self._worktrees()
        return self.items

    def _carry_out(
        self, kind: Kind, name: str, path: str, verdict: Verdict, remove: Callable[[], Verdict]
    ) -> bool:
        """Act on a verdict and list the outcome. Returns whether the thing has gone, or would go."""
        action: Action
        try:
            verdict = remove() if verdict.remove and self.apply else verdict
            action, reason = "remove" if verdict.remove else "keep", verdict.reason
        except (CcsError, OSError) as error:
            action, reason = "failed", describe(error)
        self.items.append(Item(kind=kind, name=name, path=path, action=action, reason=reason))
        return action == "remove"

    def _sessions(self) -> None:
        first, going = self.usage, []
        for slug, in_tmux in first.snapshot.in_tmux.items():
            verdict, path = first.judge(in_tmux), first.snapshot.sessions[slug].path
            if verdict and self._carry_out(
                "session", slug, path, verdict, partial(self._remove_session, slug)
            ):
                going.append(in_tmux)
        if going and self.apply:
            self.usage = Usage(self.context)
        else:
            first.suppose_ended(going)

    def _remove_session(self, slug: str) -> Verdict:
        lock = launch.slug_lock(self.settings, slug)
        if not lock.try_acquire():
            return CHANGED
        try:
            before = self.usage.snapshot.in_tmux.get(slug)
            # Whatever still lives can be at work a moment later, with no launch to show for it.
            is_dead = before and all(pane.dead for pane in before.panes)
            self.usage = usage = self.usage.renewed() if is_dead else Usage(self.context)
            in_tmux = usage.snapshot.in_tmux.get(slug)
            verdict = (in_tmux and usage.judge(in_tmux)) or CHANGED
            if in_tmux and verdict.remove:
                self._end_session(in_tmux)
            return verdict
        finally:
            lock.discard()

    def _end_session(self, in_tmux: TmuxSession) -> None:
        snapshot, ledger = self.usage.snapshot, self.context.ledger
        if in_tmux.alive:
            kill.close(self.context, snapshot, in_tmux, "app")
            return
        if in_tmux.slug not in snapshot.records:  # its pane is all that makes it restorable
            records.save(ledger, candidates.of_stopped_pane(self.settings, snapshot, in_tmux))
        if kept := ending.vacate(self.context.tmux, in_tmux):
            kill.record_kept(ledger, in_tmux.slug, kept)

    def _scratch_folders(self) -> None:
        for path in scratch.folders(self.settings):
            remove = partial(self._remove_scratch, path)
            self._carry_out("scratch", os.path.basename(path), path, self._judge_scratch(path), remove)

    def _judge_scratch(self, path: str) -> Verdict:
        use = self.usage.use_of(path)
        try:
            return decide.scratch(ScratchFacts(use=use, empty=scratch.is_empty(path)))
        except OSError as error:
            return decide.scratch(ScratchFacts(use=use, error=describe(error)))

    def _remove_scratch(self, path: str) -> Verdict:
        with scratch.lock(self.settings):
            self.usage = self.usage.renewed()
            if (verdict := self._judge_scratch(path)).remove:
                scratch.remove(path)
        return verdict

    def _worktrees(self) -> None:
        found = self._find_worktrees()
        uses = [self.usage.use_of(checkout.path) for checkout in found]
        with ThreadPoolExecutor(GITS_AT_ONCE) as pool:
            observed = [*pool.map(partial(worktree_contents.observe, self.settings), found, uses)]
        for checkout, facts in zip(found, observed, strict=True):
            name = f"{os.path.basename(checkout.repo)}@{facts.branch or os.path.basename(checkout.path)}"
            kind: Kind = "record" if facts.vanished else "worktree"
            remove = partial(self._remove_worktree, checkout)
            if self._carry_out(kind, name, checkout.path, decide.worktree(facts), remove):
                self._branch(name, Git(self.settings, checkout.repo), facts.branch)

    def _branch(self, name: str, git: Git, branch: str) -> None:
        def remove() -> Verdict:
            git.run("branch", "-D", "--", branch)  # which git refuses if it has been checked out again
            return verdict

        with worktrees.lock(self.settings, git.folder) if self.apply else nullcontext():
            verdict = _judge_branch(git, branch)
            self._carry_out("branch", name, git.folder, verdict, remove)

    def _find_worktrees(self) -> list[Checkout]:
        repositories = Repositories(self.settings)
        if repositories.problem:
            self.warnings.append(f"ghq's repositories were not looked at: {repositories.problem.message}")
        paths = {record.path for record in self.usage.snapshot.records.values()}
        paths |= {session.path for session in self.usage.snapshot.in_tmux.values()}
        around = map(git.checkout_around, paths)
        repos = {*repositories.paths, *(checkout.repo for checkout in around if checkout)}
        found: dict[str, Checkout] = {}
        for repo in sorted(repos):
            try:
                found |= {linked.git_dir: linked for linked in git.linked_worktrees(repo)}
            except OSError as error:
                self.warnings.append(f"cannot list worktrees: {describe(error)}")
        return [one for one in found.values() if one.path.startswith(worktrees.home(one.repo) + "/")]

    def _remove_worktree(self, checkout: Checkout) -> Verdict:
        with worktrees.lock(self.settings, checkout.repo):
            self.usage = self.usage.renewed()
            facts = worktree_contents.observe(self.settings, checkout, self.usage.use_of(checkout.path))
            if (verdict := decide.worktree(facts)).remove:
                worktree_contents.remove(self.settings, checkout)
                with suppress(OSError):
                    os.rmdir(f"{checkout.repo}/{worktrees.FOLDER}")
        return verdict


def _judge_branch(git: Git, branch: str) -> Verdict:
    try:
        is_ours = worktrees.made_branch(git, branch)
        return decide.branch(
            made_by_ccs=is_ours, reached_by=worktree_contents.reached_by(git, branch) if is_ours else ""
        )
    except CcsError as error:
        return decide.keep(error.message)
