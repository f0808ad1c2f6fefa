"""The watchdog's slow work: nudging, noticing a new login, and reviving what is kept alive."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ccs.alerts import incidents
from ccs.claude import program
from ccs.core import logs
from ccs.core.errors import CcsError, describe
from ccs.core.text import digest
from ccs.sessions import resume
from ccs.sessions.context import Context
from ccs.sessions.model import Session
from ccs.sessions.snapshot import record_states
from ccs.store import events
from ccs.store import sessions as records
from ccs.supervise import nudges, policy
from ccs.supervise.nudges import Nudge
from ccs.system import processes
from ccs.talk import answer, send

UNKNOWN = "unknown"  # in the place of a login's stamp, when claude gave no answer
LIMIT_MENU = "Stop and wait for limit to reset"
AT_ONCE = 4


def run(context: Context) -> None:
    """Do what is due, going by a snapshot of its own, since much may have changed while the job waited."""
    snapshot = context.snapshot(closed_too=False)
    record_states(context.ledger, snapshot)
    sessions = snapshot.sessions.values()
    if (nudge := nudges.next_due(context, snapshot)) and nudge.at <= snapshot.at:
        _nudge(context, nudge, snapshot.sessions[nudge.slug])
    if refused := [one for one in sessions if incidents.has_refused_login(one)]:
        _check_login(context, refused)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(partial(_revive, context), [one for one in sessions if one.has_died]))


def _revive(context: Context, dead: Session) -> None:
    record, ledger, now = dead.record, context.ledger, time.time()
    if not record or dead.status.known_death != record.death:  # until then it may turn out to be an `/exit`
        return
    settings = context.settings
    verdict = policy.for_kept_alive(settings, dead, processes.boot_id(), now, program.changed_at(settings))
    if not verdict or verdict.wait:
        return
    try:
        if not resume.resume(context, dead.slug, doubting=bool(verdict.crashes)):  # a person was quicker
            return
        events.add(ledger, dead.slug, "kept-alive", "resumed after it died")
    except Exception as error:  # whatever went wrong, the attempt must be recorded
        if dead.status.revived_at < record.ended_at:  # and not again at each further one
            logs.fault(settings.state_dir, f"keep-alive {dead.slug}", error)
            events.add(ledger, dead.slug, "start-failed", describe(error).partition("\n")[0])
    launch, crashes = (records.load(ledger, dead.slug) or record).launch, verdict.crashes
    records.update_status(
        ledger, dead.slug, lambda one: one._replace(revived=launch, revived_at=now, crashes=crashes)
    )


def _check_login(context: Context, refused: list[Session]) -> None:
    login = program.login(context.settings)
    with context.ledger as ledger:
        for one in refused:
            status = records.load_status(ledger, one.slug)
            if status.failed_at != one.status.failed_at:
                continue
            if login and login.logged_in and one.owner != "hub":  # the tick restarts the hub
                is_other = status.login_stamp not in ("", UNKNOWN, login.stamp)
                if is_other or login.changed_at > status.failed_at:
                    status = status._replace(logged_in_at=time.time())
            stamp = login.stamp if login else status.login_stamp or UNKNOWN
            records.save_status(ledger, status._replace(login_stamp=stamp))


def _nudge(context: Context, nudge: Nudge, session: Session) -> None:
    ledger, slug = context.ledger, nudge.slug
    message_id = (
        f"go-{digest(f'{slug} {nudge.cause}', 12)}"  # so it is pasted once, even if this job is killed
    )
    records.update_status(ledger, slug, lambda status: status._replace(nudged_at=time.time()))
    if session.entry and session.entry.at_dialog:
        try:
            answer.close_menu(context, slug, LIMIT_MENU)
        except CcsError as error:  # if the menu is still there, the nudge is refused and tried again
            logs.fault(context.settings.state_dir, f"limit menu {slug}", error)
    try:
        send.send(context, slug, nudge.text, sender="patrol", message_id=message_id, timeout=0)
    except CcsError as error:
        logs.fault(context.settings.state_dir, f"nudge {slug}", error)
        if error.code != "unconfirmed":  # nothing was typed, so it is tried again
            return
    with ledger:
        records.update_status(ledger, slug, lambda status: status._replace(nudged_for=nudge.cause))
        events.add(ledger, slug, "nudged", nudge.why)
