"""Starting the jobs that carry relays and questions on. Cheap enough for hooks and ticks."""

from ccs.core.settings import Settings
from ccs.runtime import jobs
from ccs.sessions.context import Context
from ccs.store import questions as question_store
from ccs.store import relays
from ccs.store.relays import Relay
from ccs.store.sessions import SessionRecord

SHIFT = 300  # seconds for which a job takes new steps; then it asks for another
STEP_TAKES = 600  # at most, a check aside


def after_turn(context: Context, record: SessionRecord) -> None:
    """Start whichever job was waiting for this session's turn to end."""
    if (found := relays.load(context.ledger, record.options.relay)) and not found[0].settled:
        run_relay(context.settings, found[0])
    elif any(one.slug == record.slug for one in question_store.pending(context.ledger, "")):
        run_outbox(context.settings)


def on_tick(context: Context) -> None:
    ledger = context.ledger
    for relay in relays.unsettled(ledger):
        run_relay(context.settings, relay)
    with_commander = (one.state == question_store.WITH_COMMANDER for one in question_store.waiting(ledger))
    if question_store.pending(ledger, "") or any(with_commander):
        run_outbox(context.settings)


def run_relay(settings: Settings, relay: Relay) -> None:
    jobs.start(
        settings, jobs.AdvanceRelay(relay.id), relay.id, timeout=SHIFT + STEP_TAKES + relay.check_timeout
    )


def run_outbox(settings: Settings) -> None:
    jobs.start(settings, jobs.SendOutbox(), timeout=STEP_TAKES)


def set_timer(settings: Settings, task: jobs.AdvanceRelay | jobs.SendOutbox, delay: float) -> None:
    """Have the task run again. A timer is a job of its own, so it never puts off what a hook asked for."""
    key = f"{task.relay_id}.later" if isinstance(task, jobs.AdvanceRelay) else "later"
    if jobs.is_before_next_tick(settings, delay):
        jobs.start(settings, task._replace(is_timer=True), key, delay=delay)
    else:
        jobs.cancel(settings, type(task), key)
