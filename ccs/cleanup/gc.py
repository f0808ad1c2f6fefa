"""One round of `gc`. Sessions come first, because ending one frees its folder.

Each removal is judged, or judged again, under the lock that a launch there would take.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial

from ccs.cleanup import decide, merges, worktree_contents
from ccs.cleanup.decide import ScratchFacts, Verdict
from ccs.cleanup.scene import Scene
from ccs.core.errors import CcsError, describe
from ccs.core.ledger import Ledger
from ccs.core.record import Record
from ccs.core.settings import Settings
from ccs.sessions import ending, kill, launch, records
from ccs.sessions.places import scratch, worktrees
from ccs.sessions.places.repositories import Repositories
from ccs.sessions.restore import unseen
from ccs.system import git_files
from ccs.system.git import Git
from ccs.system.git_files import Checkout
from ccs.system.tmux import Tmux

GITS_AT_ONCE = 4
CHANGED = Verdict(remove=False, reason="it changed just now")


class Item(Record):
    kind: str  # session, scratch, worktree, record or branch
    name: str
    path: str
    action: str  # remove, keep or failed
    reason: str


class Collector:
    def __init__(self, settings: Settings, *, apply: bool) -> None:
        self.settings, self.apply = settings, apply
        self.tmux, self.ledger = Tmux(settings), Ledger(settings.state_dir)
        self.scene = Scene(self.tmux, self.ledger)
        self.items: list[Item] = []
        self.warnings: list[str] = []

    def run(self) -> list[Item]:
        self._sessions()
        for path in scratch.folders(self.settings):
            verdict = self._judge_scratch(path)
            self._settle(
                "scratch", os.path.basename(path), path, verdict, partial(self._remove_scratch, path)
            )
        self._worktrees()
        return self.items

    def _settle(
        self, kind: str, name: str, path: str, verdict: Verdict, remove: Callable[[], Verdict]
    ) -> bool:
        """Returns whether it has gone, or in a report would go."""
        try:
            verdict = remove() if verdict.remove and self.apply else verdict
            action, reason = "remove" if verdict.remove else "keep", verdict.reason
        except (CcsError, OSError) as error:
            action, reason = "failed", describe(error)
        self.items.append(Item(kind=kind, name=name, path=path, action=action, reason=reason))
        return action == "remove"

    def _sessions(self) -> None:
        first, going = self.scene, []
        for slug, session in first.board.sessions.items():
            verdict, remove = decide.session(first.facts_of(session)), partial(self._remove_session, slug)
            if verdict and self._settle("session", slug, first.path_of(session), verdict, remove):
                going.append(session)
        if going and self.apply:
            self.scene = Scene(self.tmux, self.ledger)
        else:
            first.suppose_ended(going)

    def _remove_session(self, slug: str) -> Verdict:
        lock = launch.slug_lock(self.settings, slug)
        if not lock.try_acquire():
            return CHANGED
        try:
            before = self.scene.board.sessions.get(slug)
            # Whatever still lives can be at work a moment later, with no launch to show for it.
            is_dead = before and all(pane.dead for pane in before.panes)
            self.scene = scene = self.scene.renewed() if is_dead else Scene(self.tmux, self.ledger)
            session = scene.board.sessions.get(slug)
            verdict = (session and decide.session(scene.facts_of(session))) or CHANGED
            if session and verdict.remove and session.alive:
                kill.close(self.tmux, self.ledger, session, "app")
            elif session and verdict.remove:
                if slug not in scene.known:  # its pane is all that makes it restorable
                    records.store(self.ledger, unseen.of_stopped_pane(self.settings, scene.board, session))
                if kept := ending.vacate(self.tmux, session):
                    kill.record_kept(self.ledger, slug, kept)
            return verdict
        finally:
            lock.discard()

    def _judge_scratch(self, path: str) -> Verdict:
        use = self.scene.use_of(path)
        try:
            return decide.scratch(ScratchFacts(use=use, empty=scratch.is_empty(path)))
        except OSError as error:
            return decide.scratch(ScratchFacts(use=use, error=describe(error)))

    def _remove_scratch(self, path: str) -> Verdict:
        with scratch.lock(self.settings):
            self.scene = self.scene.renewed()
            if (verdict := self._judge_scratch(path)).remove:
                scratch.remove(path)
        return verdict

    def _worktrees(self) -> None:
        found = self._find_worktrees()
        uses = [self.scene.use_of(checkout.path) for checkout in found]
        with ThreadPoolExecutor(GITS_AT_ONCE) as pool:
            everyones = [*pool.map(partial(worktree_contents.observe, self.settings), found, uses)]
        for checkout, facts in zip(found, everyones, strict=True):
            name = f"{os.path.basename(checkout.repo)}@{facts.branch or os.path.basename(checkout.path)}"
            kind, remove = (
                "record" if facts.vanished else "worktree",
                partial(self._remove_worktree, checkout),
            )
            if self._settle(kind, name, checkout.path, decide.worktree(facts), remove):
                self._branch(name, Git(self.settings, checkout.repo), facts.branch)

    def _branch(self, name: str, git: Git, branch: str) -> None:
        def remove() -> Verdict:
            git.run("branch", "-D", "--", branch)  # which git refuses if it has been checked out again
            return verdict

        with worktrees.lock(self.settings, git.folder) if self.apply else nullcontext():
            verdict = _judge_branch(git, branch)
            self._settle("branch", name, git.folder, verdict, remove)

    def _find_worktrees(self) -> list[Checkout]:
        repositories = Repositories(self.settings)
        if repositories.problem:
            self.warnings.append(f"ghq's repositories were not looked at: {repositories.problem.message}")
        paths = {saved.path for saved in self.scene.known.values()}
        paths |= {session.path for session in self.scene.board.sessions.values()}
        around = map(git_files.checkout_around, paths)
        repos = {*repositories.paths, *(checkout.repo for checkout in around if checkout)}
        found: dict[str, Checkout] = {}
        for repo in sorted(repos):
            try:
                found |= {linked.git_dir: linked for linked in git_files.linked_worktrees(repo)}
            except OSError as error:
                self.warnings.append(f"cannot list worktrees: {describe(error)}")
        return [one for one in found.values() if one.path.startswith(worktrees.home(one.repo) + "/")]

    def _remove_worktree(self, checkout: Checkout) -> Verdict:
        with worktrees.lock(self.settings, checkout.repo):
            self.scene = self.scene.renewed()
            facts = worktree_contents.observe(self.settings, checkout, self.scene.use_of(checkout.path))
            if (verdict := decide.worktree(facts)).remove:
                worktree_contents.remove(self.settings, checkout)
                with suppress(OSError):
                    os.rmdir(f"{checkout.repo}/{worktrees.FOLDER}")
        return verdict


def _judge_branch(git: Git, branch: str) -> Verdict:
    try:
        is_ours = worktrees.made_branch(git, branch)
        return decide.branch(
            made_by_ccs=is_ours, reached_by=merges.reached_by(git, branch) if is_ours else ""
        )
    except CcsError as error:
        return Verdict(remove=False, reason=error.message)
