"""The watchdog. Each tick has it patrol, and so does a job when a hook has seen trouble.

A patrol only looks and records. Delivering an alert and recovering a session are jobs of their own.
"""

import os

from ccs.alerts import incidents
from ccs.claude import program
from ccs.core.errors import with_remedy
from ccs.core.settings import Settings
from ccs.runtime import jobs
from ccs.sessions.context import Context
from ccs.sessions.model import Session, Snapshot
from ccs.sessions.snapshot import record_states
from ccs.store import events
from ccs.store import hub as hub_store
from ccs.store import sessions as records
from ccs.store.alerts import Incident
from ccs.store.sessions import SessionRecord
from ccs.supervise import policy
from ccs.supervise.hub.health import Health
from ccs.system import processes
from ccs.system.tmux import Tmux, TmuxError

LOOK_AGAIN_AFTER = 0.5  # seconds, at a session whose files trail its hook
NEWS_FOR = 86400  # seconds after which a death raises no alert


def patrol(context: Context, snapshot: Snapshot, hub: Health | None) -> None:
    """Record states, raise alerts and schedule recoveries. Only a tick gives `hub`, the hub's health."""
    settings, sessions, now = context.settings, snapshot.sessions.values(), snapshot.at
    record_states(context.ledger, snapshot)
    dead = [one for one in sessions if one.has_died and one.owner != "hub"]
    if unseen := [one for one in dead if one.record and one.status.known_death != one.record.death]:
        _record_deaths(context, snapshot, unseen)
    revivals, held = _revivals(context, dead, now)
    current = [
        *incidents.of_sessions(settings, sessions, now),
        *held,
        *incidents.of_outcomes(events.newest_outcomes(context.ledger), now),
        *(_of_hub(settings, hub) if hub else []),
    ]
    revived = [one for one in sessions if _was_revived(settings, one)]
    going_on = _going_on(settings, snapshot, hub) | _on_probation(settings, snapshot, revived)
    recovered = [one.slug for one in revived]
    incidents.update_lasting(context, current, going_on, now, retry=hub is not None, revived=recovered)

    looks = [now + LOOK_AGAIN_AFTER for one in sessions if one.in_flux and one.in_tmux]
    looks += [at for one in sessions if (at := incidents.input_alert_at(settings, one)) and at > now]
    _patrol_again(settings, jobs.Patrol(), looks, now)
    # Claude is asked about its login once when that is refused, and then at each tick.
    refused = [one for one in sessions if incidents.has_refused_login(one) and not one.in_flux]
    logins = [now for one in refused if hub or not one.status.login_stamp]
    _patrol_again(settings, jobs.Patrol(mend=True), [*revivals, *logins, *_nudges(context, snapshot)], now)


def patrol_blind(context: Context, hub: Health) -> None:
    """Alert of what is wrong with the hub, in a tick that could not look at the sessions."""
    incidents.update_lasting(context, _of_hub(context.settings, hub), None, 0, retry=True)


def run_job(context: Context, task: jobs.Patrol) -> None:
    if task.mend:
        from ccs.supervise import recovery

        recovery.run(context)
    patrol(context, context.snapshot(closed_too=False), None)


def _of_hub(settings: Settings, hub: Health) -> list[Incident]:
    if hub.state == "needs-login":
        return [Incident(incidents.LOGIN, hub.state, settings.hub_slug, hub.reason, hub.state)]
    if hub.state == "needs-attention" and not hub.by_session:  # which raises an alert as any session does
        return [Incident(incidents.HUB, "hub-held", settings.hub_slug, hub.reason, hub.state)]
    return []


def _going_on(settings: Settings, snapshot: Snapshot, hub: Health | None) -> set[str]:
    """The keys of incidents that are not over, although this look would not raise them."""
    keys = incidents.dormant(snapshot.sessions.values(), snapshot.at)
    if hub is None:
        keys.add(incidents.HUB)
        if hub_store.load(settings).logged_state == "needs-login":
            keys.add(incidents.LOGIN)
    return keys


def _was_revived(settings: Settings, one: Session) -> bool:
    """Whether it runs, and it was ccs that brought it back."""
    if not (one.entry and one.record):
        return False
    return (
        hub_store.load(settings).automatic if one.owner == "hub" else one.status.revived == one.record.launch
    )


def _on_probation(settings: Settings, snapshot: Snapshot, revived: list[Session]) -> set[str]:
    """The keys of holds whose session is being tried again, and has yet to stay up."""
    brake = policy.policy_of(settings, "keep-alive")
    trying = [one for one in snapshot.sessions.values() if one.in_flux or one.state.name == "starting"]
    for one in revived:
        if (
            one.record
            and brake.holds(one.status.crashes)
            and snapshot.at - one.record.started_at < brake.window
        ):
            trying.append(one)
    hub = [incidents.HUB] if brake.holds(hub_store.load(settings).crashes) else []
    return {*hub, *(f"held {one.slug}" for one in trying)}


def _revivals(context: Context, dead: list[Session], now: float) -> tuple[list[float], list[Incident]]:
    """When the sessions that are kept alive are due, and the incidents of those that the brake holds."""
    due, held, settings = [], [], context.settings
    for one in dead:
        changed_at = program.changed_at(settings) if one.owner == "keep-alive" else 0
        if not (verdict := policy.for_kept_alive(settings, one, processes.boot_id(), now, changed_at)):
            continue
        due.append(now + (verdict.look_in if verdict.wait else 0))
        if verdict.held:
            is_loop = policy.policy_of(settings, one.owner).holds(verdict.crashes)
            cause = f"it failed {verdict.crashes} times in a row" if is_loop else "it cannot be started"
            remedy = f"ccs will try again; see why with `ccs restore --yes {one.slug}`"
            held.append(Incident(f"held {one.slug}", "held", one.slug, with_remedy(cause, remedy), "stopped"))
    return due, held


def _nudges(context: Context, snapshot: Snapshot) -> list[float]:
    if not any(one.state.resets_at or one.status.logged_in_at for one in snapshot.sessions.values()):
        return []
    from ccs.supervise import nudges

    return [nudge.at] if (nudge := nudges.next_due(context, snapshot)) else []


def _patrol_again(settings: Settings, task: jobs.Patrol, times: list[float], now: float) -> None:
    if times and jobs.is_before_next_tick(settings, delay := max(min(times) - now, 0)):
        jobs.start(settings, task, "mend" if task.mend else "later", delay=delay)


def _record_deaths(context: Context, snapshot: Snapshot, dead: list[Session]) -> None:
    """Record one alert for each death, and one for all that fell with their tmux server."""
    settings, ledger, boot = context.settings, context.ledger, processes.boot_id()
    exit_statuses, found = _exit_statuses(context.tmux, dead), []
    with ledger:
        for one in dead:
            record = records.load(ledger, one.slug)  # afresh: it may have been closed or started since
            if not record or not record.ended_at or record.closed:
                continue
            status, exit_status = records.load_status(ledger, one.slug), exit_statuses.get(one.slug)
            if status.known_death == record.death:
                continue
            records.save_status(ledger, status._replace(known_death=record.death))
            quit_without_hooks = (
                exit_status == 0 and record.pid and status.known_death != record.death_by_hook
            )
            if quit_without_hooks:
                records.save(ledger, record._replace(closed="exit"))
                events.add(ledger, record.slug, "closed", "exit")
            elif _is_news(settings, record, snapshot):
                verdict = policy.for_kept_alive(
                    settings, one._replace(record=record, status=status), boot, snapshot.at
                )
                if not (verdict and verdict.crashes):  # a crash loop is one incident, until the brake holds
                    resumed = bool(verdict) or _is_in_a_running_round(context, record)
                    found.append(_death(record, snapshot.server_id, boot, exit_status, resumed=resumed))
        for incident in incidents.merged(found):
            incidents.record(context, incident)


def _is_in_a_running_round(context: Context, record: SessionRecord) -> bool:
    from ccs.store import relays

    relay, round = relays.load(context.ledger, record.options.relay) or (None, None)
    return bool(
        relay
        and round
        and relay.state == relays.RUNNING
        and round.slug == record.slug
        and round.phase != relays.OVER
    )


def _is_news(settings: Settings, record: SessionRecord, snapshot: Snapshot) -> bool:
    if not record.pid or snapshot.at - record.ended_at > NEWS_FOR:  # whoever started it has seen it fail
        return False
    # One that ccs did not start has no hooks and no exit status. Only a violent end leaves its entry behind.
    return (
        bool(record.launch)
        or record.server_id != snapshot.server_id
        or os.path.exists(f"{settings.sessions_dir}/{record.pid}.json")
    )


def _death(
    record: SessionRecord, server_id: str, boot: str, exit_status: int | None, *, resumed: bool
) -> Incident:
    remedy = "ccs resumes it" if resumed else f"run `ccs restore --yes {record.slug}`"
    key, cause = f"died {record.slug} {record.death}", "claude was killed"
    if record.server_id != server_id:
        key, remedy = f"fell {record.server_id}", "see `ccs restore --last`"
        cause = "the machine restarted" if record.ran_before(boot) else "the tmux server ended"
    elif exit_status is not None:
        cause = f"claude exited with status {exit_status}"
    return Incident(key, "died", record.slug, with_remedy(cause, remedy), "stopped")


def _exit_statuses(tmux: Tmux, dead: list[Session]) -> dict[str, int | None]:
    panes = {one.slug: one.in_tmux.pane for one in dead if one.in_tmux and one.in_tmux.pane.launch}
    if all(pane.exit_status is not None for pane in panes.values()):
        return {slug: pane.exit_status for slug, pane in panes.items()}
    try:
        tmux.run(["run-shell", "true"])  # tmux can miss a child's end until another child ends
        latest = {pane.launch: pane.exit_status for pane in tmux.listing()[1]}
    except TmuxError:
        latest = {}
    return {slug: latest.get(pane.launch, pane.exit_status) for slug, pane in panes.items()}
