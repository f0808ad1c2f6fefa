"""The patrol's slow work: noticing a new login, resuming what is kept alive, and nudging."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from ccs.core import digests, logs
from ccs.core.errors import CcsError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.night import incidents, keep_alive, nudges, unattended, watch
from ccs.night.watch import Watched
from ccs.sessions import board as boards
from ccs.sessions import notes, records
from ccs.sessions.board import Session
from ccs.sessions.catch_up import catch_up
from ccs.sessions.restore import resume
from ccs.system import processes
from ccs.system.claude import program
from ccs.system.tmux import Tmux
from ccs.talk import answer, send

UNKNOWN = "unknown"
LIMIT_MENU = "Stop and wait for limit to reset"
AT_ONCE = 4


def run(settings: Settings, ledger: Ledger) -> None:
    """Decides from a look of its own, since much may have changed while the job waited."""
    board = boards.observe(Tmux(settings))
    known = catch_up(settings, ledger, board)
    watched = watch.survey(settings, ledger, board, known)
    nudge = nudges.next_one(watched, settings.continue_after_limit, unattended.slugs(ledger, known), board.at)
    if nudge and nudge.at <= board.at:
        _nudge(settings, ledger, nudge, board.sessions[nudge.slug])
    if logged_out := [one for one in watched if incidents.is_logged_out(one)]:
        _check_login(settings, ledger, logged_out)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        dead = [one for one in watched if one.has_died and one.slug != settings.hub_slug]
        list(pool.map(lambda one: _keep_alive(settings, one), dead))


def _keep_alive(settings: Settings, dead: Watched) -> None:
    saved, now = dead.saved, time.time()
    if not saved or dead.note.mourned != notes.death_of(saved):  # until then it may turn out to be an `/exit`
        return
    revival = keep_alive.judge(settings, saved, dead.note, processes.boot_id(), now)
    if not revival or revival.held or revival.at > now:
        return
    with closing(Ledger(settings.state_dir)) as ledger:
        try:
            if not resume.resume(settings, ledger, saved.slug):  # a person was quicker
                return
            ledger.event(saved.slug, "kept-alive", "resumed after it died")
        except Exception as error:  # whatever went wrong, the brake must count it
            logs.fault(settings.state_dir, f"keep-alive {saved.slug}", error)
        launch = (records.load(ledger, saved.slug) or saved).launch
        notes.update(ledger, saved.slug, revived=launch, revived_at=now, crashes=revival.crashes)


def _check_login(settings: Settings, ledger: Ledger, logged_out: list[Watched]) -> None:
    login = program.login(settings)
    with ledger:
        for one in logged_out:
            note = notes.load(ledger, one.slug)
            if note.failed_at != one.note.failed_at:
                continue
            if login and login.logged_in and one.slug != settings.hub_slug:  # the tick restarts the hub
                is_other = note.login_stamp not in ("", UNKNOWN, login.stamp)
                if is_other or login.changed_at > note.failed_at:
                    note = note.replace(logged_in_at=time.time())
            notes.store(
                ledger, note.replace(login_stamp=login.stamp if login else note.login_stamp or UNKNOWN)
            )


def _nudge(settings: Settings, ledger: Ledger, nudge: nudges.Nudge, session: Session) -> None:
    # No id is ever pasted twice, even if this job is killed halfway.
    digest = digests.digest(f"{nudge.slug} {nudge.cause}", 12)
    notes.update(ledger, nudge.slug, nudged_at=time.time())
    try:
        _close_limit_menu(settings, ledger, session)
        send.send(settings, nudge.slug, nudge.text, sender="patrol", message_id=f"go-{digest}", timeout=0)
    except CcsError as error:
        logs.fault(settings.state_dir, f"nudge {nudge.slug}", error)
        if error.code != "unconfirmed":  # nothing was typed, so it is tried again
            return
    with ledger:
        notes.update(ledger, nudge.slug, nudged_for=nudge.cause)
        ledger.event(nudge.slug, "nudged", nudge.why)


def _close_limit_menu(settings: Settings, ledger: Ledger, session: Session) -> None:
    """Escape chooses nothing, and is pressed only at this one menu."""
    if session.entry and session.entry.status == "waiting":
        try:
            answer.close_menu(settings, ledger, session.slug, LIMIT_MENU)
        except CcsError as error:  # if the menu is still there, the nudge is refused and tried again
            logs.fault(settings.state_dir, f"limit menu {session.slug}", error)
