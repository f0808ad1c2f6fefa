"""`ccs restore`: planning which sessions come back, and bringing them back."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from typing import NamedTuple

from ccs.claude import program
from ccs.core import clock, logs, text
from ccs.core.errors import CcsError, UsageError, describe
from ccs.sessions import candidates, launch, panes, resume
from ccs.sessions.context import Context
from ccs.sessions.model import TmuxSession
from ccs.sessions.places import targets, trusting
from ccs.sessions.places.repositories import Repositories
from ccs.sessions.places.slugs import Slugs
from ccs.sessions.places.targets import Place
from ccs.store import events
from ccs.store import sessions as records
from ccs.store.events import EventName
from ccs.store.ledger import Ledger
from ccs.store.sessions import SessionRecord
from ccs.system import processes

AT_ONCE = 8  # so that a few that stand at a dialog do not hold up the rest
BOOT_EVENT: EventName = "restore-on-boot"


class Ready(NamedTuple):
    record: SessionRecord
    tmux: str
    transcript: str  # empty if it was never prompted
    updated_at: float


class Problem(NamedTuple):
    slug: str
    reason: str
    too_old: bool = False


class RestorePlan(NamedTuple):
    ready: list[Ready]
    alive: list[TmuxSession]
    skipped: list[Problem]


class Planner:
    """One look at tmux, Claude and the ledger, and the plans that follow from it."""

    def __init__(self, context: Context, *, check_trust: bool = True) -> None:
        self.check_trust = check_trust
        self.context, self.settings = context, context.settings
        self.snapshot = context.snapshot()
        self._claimed: dict[str, str] = {}  # the slug that each conversation comes back as

    def fallen(self, *, last: bool = False, since: float | None = None, any_age: bool = False) -> RestorePlan:
        settings, snapshot = self.settings, self.snapshot
        found = candidates.in_ledger(settings, snapshot)
        if last:
            server_id = candidates.last_server(self.context.ledger, snapshot)
            found = [record for record in found if candidates.fell_with(server_id, record)]
        else:
            found += candidates.unrecorded(self.context, snapshot)
        plan = RestorePlan(ready=[], alive=[], skipped=[])
        for slug, session in snapshot.in_tmux.items():
            if session.alive and slug != settings.hub_slug:
                _add_alive(plan, session)
        for record in sorted(found, key=lambda record: record.slug):
            age = candidates.age(record, snapshot.at)
            if since is not None and age > since:
                continue
            if not any_age and candidates.is_too_old(settings, record, snapshot.at):
                reason = f"it ended {clock.format_duration(age)} ago; name it, or add --all"
                plan.skipped.append(Problem(slug=record.slug, reason=reason, too_old=True))
            else:
                self._add(plan, record)
        return plan

    def named(self, names: Sequence[str], session_id: str = "") -> RestorePlan:
        plan = RestorePlan(ready=[], alive=[], skipped=[])
        for place in self.places(names):
            session = self.snapshot.in_tmux.get(place.slug)
            if session and session.alive:
                _add_alive(plan, session, session_id)
                continue
            try:
                self._add(plan, self._saved_at(place, session_id))
            except CcsError as error:
                plan.skipped.append(Problem(slug=place.slug, reason=error.message))
        return plan

    def places(self, names: Sequence[str]) -> list[Place]:
        """A slug that tmux or the ledger knows comes before a target of that spelling."""
        return [*{place.slug: place for place in map(self._place, names)}.values()]

    def _place(self, name: str) -> Place:
        session = self.snapshot.find(name)
        slug = session.slug if session else name
        resume.refuse_hub(self.settings, slug)
        if record := self.snapshot.records.get(slug):
            return Place(slug=slug, path=record.path)
        if session:
            return Place(slug=slug, path=os.path.realpath(session.path))
        if place := self._by_slug.get(name):
            return place
        try:
            location = targets.locate(self.settings, name, self._repositories)
        except CcsError:
            path = os.path.realpath(os.path.expanduser(name))
            vanished = (
                record
                for record in self.snapshot.records.values()
                if record.path == path and not record.named
            )
            if name and (record := next(vanished, None)):
                return Place(slug=record.slug, path=path)
            raise
        return Place(slug=targets.slug_of(self.settings, self._slugs, location), path=location.path)

    def _saved_at(self, place: Place, session_id: str) -> SessionRecord:
        record, session = self.snapshot.records.get(place.slug), self.snapshot.in_tmux.get(place.slug)
        if not record and session:
            record = candidates.of_stopped_pane(self.settings, self.snapshot, session)
        if record and session_id in ("", record.session_id):
            return record
        stored, where = candidates.conversations(self.settings, place.path), text.tilde(place.path)
        if not session_id:
            if record := candidates.of_place(self.settings, place):
                return record
            if not stored:
                raise CcsError(f"there is no conversation in {where}", "start one with `ccs new`")
            raise CcsError(
                f"ccs did not start the newest conversation in {where}",
                f"to resume it all the same, add --session-id {stored[0].session_id}",
            )
        if not (chosen := next((one for one in stored if one.session_id == session_id), None)):
            raise CcsError(
                f"there is no conversation {session_id} in {where}", "--list shows those there are"
            )
        if record:
            return record._replace(session_id=session_id, prompted=True)
        return candidates.on_conversation(place, chosen)

    def _add(self, plan: RestorePlan, record: SessionRecord) -> None:
        try:
            file = resume.check(self.settings, self.snapshot, record)
            if self.check_trust:
                trusting.check(self.settings, record.path)
            if (twin := self._claimed.setdefault(record.session_id, record.slug)) != record.slug:
                raise CcsError(f"its conversation comes back as {twin}")
            updated_at = os.path.getmtime(file) if file else record.started_at
        except (CcsError, OSError) as error:
            plan.skipped.append(Problem(slug=record.slug, reason=describe(error)))
            return
        session = self.snapshot.in_tmux.get(record.slug)
        tmux = session.tmux if session else self.settings.prefix + record.slug
        plan.ready.append(Ready(record=record, tmux=tmux, transcript=file or "", updated_at=updated_at))

    @cached_property
    def _repositories(self) -> Repositories:
        return Repositories(self.settings)

    @cached_property
    def _slugs(self) -> Slugs:
        return targets.naming(self.settings, self._repositories, self.snapshot)

    @cached_property
    def _by_slug(self) -> dict[str, Place]:
        """Known places by slug, except slugs that are also targets, whose ambiguity must show."""
        places = targets.known_places(self.settings, self.snapshot)
        return {place.slug: place for place in places if place.slug != os.path.basename(place.path)}


def _add_alive(plan: RestorePlan, session: TmuxSession, wanted_id: str = "") -> None:
    slug = session.slug
    if session.starting or not session.entry:
        reason = f"it is starting, or stands at a dialog; see it with `ccs attach {slug}`"
    elif wanted_id not in ("", session.entry.session_id):
        reason = f"it is running on another conversation; `ccs kill {slug}` makes room"
    else:
        plan.alive.append(session)
        return
    plan.skipped.append(Problem(slug=slug, reason=reason))


def parse_selection(answer: str, count: int) -> list[int]:
    """The numbers, from 1 to `count`, that `1 3-5`, `all` or `none` selects. Full-width ones do too."""
    text = unicodedata.normalize("NFKC", answer).strip().lower()
    if text in ("all", "none"):
        return [*range(1, count + 1)] if text == "all" else []
    chosen: set[int] = set()
    for word in re.findall(r"[^\s,、]+", re.sub(r"\s*[-–−ー~〜]\s*", "-", " ".join(text.split()))) or [text]:
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", word)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= count:
            raise UsageError(
                f"cannot pick {word[:40]}", f"give numbers or ranges from 1 to {count}, `all` or `none`"
            )
        chosen.update(range(first, last + 1))
    return sorted(chosen)


def dismiss(ledger: Ledger, passed_over: Iterable[SessionRecord]) -> None:
    """Take these sessions out of `restore --last`. They can still be restored without it."""
    with ledger:
        for record in passed_over:
            records.update(ledger, record, lambda now: now._replace(dismissed=True))


class Attempt(NamedTuple):
    slug: str
    tmux: str
    session_id: str = ""
    failure: str = ""
    alive: TmuxSession | None = None  # someone else brought it back first
    lost_variables: Sequence[str] = ()


def start_all(
    context: Context, ready: Sequence[Ready], report: Callable[[Attempt], None], *, trusted: bool = False
) -> None:
    """Resume the sessions, and call `report` for each as soon as its outcome is known."""
    if ready:
        program.path(context.settings)
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        for done in as_completed([pool.submit(_attempt, context, one, trusted) for one in ready]):
            report(done.result())
    finally:
        pool.shutdown(cancel_futures=True)  # after Ctrl-C


def _attempt(context: Context, one: Ready, trusted: bool) -> Attempt:
    record, attempt = one.record, Attempt(slug=one.record.slug, tmux=one.tmux)
    try:
        with launch.slug_lock(context.settings, record.slug):
            snapshot = context.snapshot()
            session, latest = (
                snapshot.in_tmux.get(record.slug),
                snapshot.records.get(record.slug),
            )
            if session and session.entry and not session.starting:
                return attempt._replace(alive=session)
            if (session and session.alive) or _has_changed(record, latest):
                raise CcsError("another command has started or closed it meanwhile", "see `ccs ls`")
            launched = resume.resume_locked(context, snapshot, record, trusted=trusted)
    except (CcsError, OSError) as error:
        return attempt._replace(failure=describe(error))
    if launched.entry.at_dialog:
        advice = f"it stands at a dialog; see it with `ccs attach {record.slug}`"
        screen = panes.last_screen(context.tmux, launched.pane.pane)
        return attempt._replace(failure=f"{advice}. Its last screen:\n{screen}")
    return attempt._replace(
        tmux=launched.pane.tmux, session_id=launched.entry.session_id, lost_variables=launched.lost_variables
    )


def _has_changed(planned: SessionRecord, latest: SessionRecord | None) -> bool:
    return latest is not None and (latest.launch, latest.closed) != (planned.launch, planned.closed)


def after_boot(context: Context) -> None:
    settings, ledger = context.settings, context.ledger
    if not settings.restore_on_boot:  # it was turned off while the job waited
        return
    snapshot = context.snapshot()
    server_id = candidates.last_server(ledger, snapshot)
    if server_id.startswith(f"{processes.boot_id()}/"):  # tmux died, but the machine has not been down since
        return
    fallen = [
        record.slug
        for record in candidates.in_ledger(settings, snapshot)
        if candidates.fell_with(server_id, record)
        and not candidates.is_too_old(settings, record, snapshot.at)
    ]
    back, problem = 0, ""
    for slug in fallen:
        try:
            logged_out = (login := program.login(settings)) is not None and not login.logged_in
            if not logged_out:
                resume.resume(context, slug)
                back += 1
        except (CcsError, OSError) as error:
            logs.record(settings.state_dir, BOOT_EVENT, f"{slug}: {describe(error)}")
            logged_out = isinstance(error, panes.NotReady) and program.is_login_screen(error.screen)
            problem = "`ccs restore --last --yes` tries the rest again, and says why"
        if logged_out:
            problem = "claude is logged out; run `claude auth login`, then `ccs restore --last --yes`"
            break
    if fallen:
        detail = "; ".join(filter(None, [f"{back} of {len(fallen)} sessions are back", problem]))
        logs.record(settings.state_dir, BOOT_EVENT, detail)
        events.add(ledger, settings.hub_slug, "restore-on-boot-failed" if problem else BOOT_EVENT, detail)
