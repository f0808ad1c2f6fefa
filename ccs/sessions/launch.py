"""The one way that claude is launched: for `new`, restores, revivals, relays and the hub."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import NamedTuple, Protocol

from ccs.claude import flags, trust
from ccs.claude.flags import LaunchPlan
from ccs.claude.registry import Entry
from ccs.core import clock, files
from ccs.core.errors import CcsError
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.core.text import digest
from ccs.runtime import environments, tmux_server
from ccs.sessions import panes
from ccs.sessions.context import Context
from ccs.sessions.model import TmuxSession
from ccs.sessions.panes import NotReady, Started
from ccs.sessions.places import scratch, trusting, worktrees
from ccs.sessions.places.targets import Location
from ccs.sessions.places.worktrees import Worktree
from ccs.store import events
from ccs.store import sessions as records
from ccs.store.events import EventName
from ccs.store.ledger import Ledger
from ccs.store.sessions import Environment, Options, SessionRecord
from ccs.system import git

QUIET = 5  # seconds without a launch or a write, after which the one ahead is stuck on something else


class Journal(Protocol):
    """Where a launch is written down: the ledger, or the hub's plain files."""

    def starting(self, plan: LaunchPlan, server_id: str) -> None:
        """Record the launch before claude runs, so that its hooks find it and a crash does not lose it."""

    def not_started(self) -> None:
        """Take `starting` back, because claude never ran."""

    def failed(self, error: NotReady) -> None: ...

    def ready(self, entry: Entry) -> None: ...


class Request(NamedTuple):
    """A launch of a session that the ledger remembers."""

    wanted: SessionRecord
    environment: Environment
    location: Location | None = None  # if the folder may have to be made
    is_prepared: bool = False  # the caller is inside `prepared` already
    options: Options | None = None  # instead of the recorded ones, for this start alone
    resume: bool = False
    prompt: str = ""
    attachments: Sequence[str] = ()
    trusted: bool = False
    stopped: TmuxSession | None = None  # the tmux session to start in
    event: EventName = "started"


class Launched(NamedTuple):
    slug: str
    path: str
    pane: Started
    entry: Entry
    lost_variables: Sequence[str] = ()  # which it had before, and which nobody could give back


def slug_lock(settings: Settings, slug: str) -> Lock:
    """The lock that is held from looking at a slug until it has been started or ended."""
    return Lock(settings.state_dir, f"session.{digest(slug, 16)}", settings.new_timeout + 60)


def slug_locks(settings: Settings, slugs: Iterable[str]) -> ExitStack:
    """Several slugs' locks. Everyone takes them in the same order, so nobody waits in a circle."""
    with ExitStack() as held:
        for slug in sorted({*slugs}):
            held.enter_context(slug_lock(settings, slug))
        return held.pop_all()


def start(context: Context, request: Request) -> Launched:
    """Launch a session and record it in the ledger. The caller holds the slug's lock."""
    settings, wanted = context.settings, request.wanted
    plan = LaunchPlan(
        slug=wanted.slug,
        path=wanted.path,
        session_id=wanted.session_id,
        options=request.options or wanted.options,
        environment=request.environment,
        resume=request.resume,
        prompt=request.prompt,
        attachments=request.attachments,
        remote_control=settings.remote_control == "on",
        # Holding the hub's file too, any session's death makes systemd run a tick.
        held_file=settings.alive_file if os.path.isfile(settings.alive_file) else "",
    )
    location = request.location or Location(path=wanted.path)
    place = prepared(context, location, wanted.slug, wanted.session_id, trusted=request.trusted)
    journal = _LedgerJournal(context.ledger, request)
    return run(
        context,
        plan,
        journal,
        request.stopped,
        None if request.is_prepared else place,
        trusted=request.trusted,
    )


def run(
    context: Context,
    plan: LaunchPlan,
    journal: Journal,
    stopped: TmuxSession | None,
    place: AbstractContextManager[None] | None = None,
    *,
    trusted: bool,
) -> Launched:
    """Start claude, and return once it is ready. Raises `NotReady`, with its last screen, if it is not."""
    try:
        return _attempt(context, plan, journal, stopped, place, trusted)
    except NotReady as error:
        if error.exited or trust.is_trusted(context.settings, plan.path):
            raise
    # Another claude wrote over the trust, so this one is at the dialog that asks for it.
    return _attempt(
        context, plan, journal, context.view_without_ledger().in_tmux.get(plan.slug), None, trusted
    )


def _attempt(
    context: Context,
    plan: LaunchPlan,
    journal: Journal,
    stopped: TmuxSession | None,
    place: AbstractContextManager[None] | None,
    trusted: bool,
) -> Launched:
    settings, tmux = context.settings, context.tmux
    plan = plan._replace(launch=flags.new_launch())
    with ExitStack() as turn:
        with place or nullcontext():
            server = tmux_server.ensure(tmux)
            turn.enter_context(launch_lock(settings, urgent=plan.slug == settings.hub_slug))
            trusting.ensure(settings, plan.path, trusted=trusted)
            journal.starting(plan, server.id)
            try:
                started = panes.spawn(tmux, plan, stopped)
            except (CcsError, OSError):
                journal.not_started()
                raise
        try:
            entry = panes.await_ready(tmux, started)
        except NotReady as error:
            journal.failed(error)
            raise
        with suppress(CcsError, OSError):  # it runs, whatever becomes of this
            if not trust.is_trusted(settings, plan.path):  # written over, but after claude had read it
                trusting.ensure(settings, plan.path, trusted=trusted)
    journal.ready(entry)
    return Launched(plan.slug, plan.path, started, entry, environments.missed(plan.environment.withheld))


class _LedgerJournal:
    def __init__(self, ledger: Ledger, request: Request) -> None:
        self.ledger, self.request = ledger, request

    def starting(self, plan: LaunchPlan, server_id: str) -> None:
        ledger, wanted = self.ledger, self.request.wanted
        environment = wanted.options.environment or environments.without_secrets(plan.environment)
        self.server_id = server_id
        self.record = SessionRecord(
            slug=wanted.slug,
            path=wanted.path,
            session_id=wanted.session_id,
            labels=wanted.labels,
            options=wanted.options._replace(environment=environment),
            named=wanted.named,
            launch=plan.launch,
            # One that fell stays with its server until it is up, so `--last` offers it again on failure.
            server_id=wanted.server_id or server_id,
            prompted=plan.resume or bool(plan.prompt),
            started_at=time.time(),
        )
        with ledger:
            # A claude that is still starting is in no registry, so only the ledger can tell.
            if rival := records.other_holder(ledger, self.record):
                raise CcsError(
                    f"the conversation {wanted.session_id} is open in {rival}", code="session-id-in-use"
                )
            self.before = records.load(ledger, wanted.slug)
            records.save(ledger, self.record)
            if not wanted.server_id:
                records.record_server(ledger, server_id)
            if not self.before:
                records.prune(ledger)

    def not_started(self) -> None:
        if self.before:
            records.save(self.ledger, self.before)
        else:
            records.forget(self.ledger, self.record.slug)

    def failed(self, error: NotReady) -> None:
        with self.ledger as ledger:
            if error.exited:
                records.update(ledger, self.record, self._as_fallen_again)
            events.add(
                ledger,
                self.record.slug,
                "start-failed",
                "claude exited" if error.exited else "not ready in time",
            )

    def ready(self, entry: Entry) -> None:
        with self.ledger as ledger:
            records.update(
                ledger, self.record, lambda now: now._replace(pid=entry.pid, server_id=self.server_id)
            )
            records.record_server(ledger, self.server_id)
            events.add(ledger, self.record.slug, self.request.event, sessionId=entry.session_id)

    def _as_fallen_again(self, record: SessionRecord) -> SessionRecord:
        """A resume that failed has restored nothing, so `restore` must see the session as it did before."""
        record, was = record._replace(ended_at=time.time()), self.request.wanted
        if self.request.event != "restored":
            return record
        closed = was.closed if was.closed_for_good else ""
        return record._replace(
            closed=closed, outlived=was.outlived, dismissed=was.dismissed, prompted=was.prompted
        )


@contextmanager
def launch_lock(settings: Settings, *, urgent: bool = False) -> Iterator[None]:
    """Hold it from recording the trust until claude is ready. It delays a launch, and never refuses one.

    Claudes that start together undo edits to `~/.claude.json`: after missing its lock as few as three
    times, one writes without it. Only the head of the queue may pass a launch that is stuck, so those
    behind it still start one by one.
    """
    queue, lock = Lock(settings.state_dir, "launch-queue"), Lock(settings.state_dir, "launch")

    def is_stuck(timeout: float) -> bool:
        age = _age(lock.path)
        return age > timeout and (_age(settings.trust_file) > timeout or age > settings.new_timeout + timeout)

    def take_turn() -> bool:
        if not (taken := lock.try_acquire()) and is_stuck(QUIET):
            files.remove(lock.path)  # its holder is left with a lock on nothing
        return taken

    try:
        with suppress(OSError):  # a full disk must not stop a rescue
            if not urgent:
                clock.wait_for(lambda: queue.try_acquire() or is_stuck(2 * QUIET), float("inf"), every=0.02)
            clock.wait_for(take_turn, float("inf"), every=0.005)
            os.utime(lock.path)
        queue.release()
        yield
    finally:
        queue.release()
        lock.release()


def _age(path: str) -> float:
    try:
        return abs(time.time() - os.stat(path).st_mtime)
    except FileNotFoundError:
        return float("inf")


@contextmanager
def prepared(
    context: Context, location: Location, slug: str, session_id: str, *, trusted: bool
) -> Iterator[None]:
    """Start claude inside this. Until it ends, `gc` and other launches leave the place alone."""
    settings = context.settings
    path = location.path
    with ExitStack() as locks, ExitStack() as undo:
        if scratch.is_scratch(settings, path):
            locks.enter_context(scratch.lock(settings))
            _require_slot(context)
            if location.fresh_scratch:
                scratch.create(path, slug, session_id)
                undo.callback(_remove_scratch, path)
        elif planned := location.worktree:
            locks.enter_context(worktrees.lock(settings, planned.repo))
            _check_out(settings, planned, undo, trusted=trusted)
        elif (checkout := git.checkout_around(path)) and checkout.is_linked:
            locks.enter_context(worktrees.lock(settings, checkout.repo))
        if not trusted:
            trusting.check(settings, path)
        yield
        undo.pop_all()


def _require_slot(context: Context) -> None:
    settings = context.settings
    sessions = context.view_without_ledger().in_tmux.values()
    running = [one.slug for one in sessions if one.alive and scratch.is_scratch(settings, one.path)]
    if len(running) >= settings.scratch_slots:
        raise CcsError(
            f"all {settings.scratch_slots} scratch slots are in use ({', '.join(running)})",
            "end one with `ccs kill <slug>`, or raise CCS_SCRATCH_SLOTS",
            code="scratch-full",
        )


def _remove_scratch(path: str) -> None:
    with suppress(OSError):
        scratch.remove(path)


def _check_out(settings: Settings, planned: Worktree, undo: ExitStack, *, trusted: bool) -> None:
    if not (planned.exists and git.checkout_at(planned.path)):
        planned = worktrees.plan_again(settings, planned)
    if not planned.exists:
        if not trusted:  # already now, because a checkout runs the repository's git hooks
            trusting.check(settings, planned.repo)
        undo.callback(worktrees.take_back, settings, planned)
        worktrees.create(settings, planned)
