"""`ccs hook`: Claude reports an event on stdin. Whatever happens, the answer is exit status 0."""

import json
import os
import sys
import time

from ccs.claude import hooks, registry
from ccs.claude.hooks import HookEvent
from ccs.claude.transcript import LOGIN_ERROR
from ccs.core import logs
from ccs.core.settings import Settings
from ccs.sessions import states
from ccs.sessions.context import Context
from ccs.store import events
from ccs.store import hub as hub_store
from ccs.store import sessions as records
from ccs.store.ledger import Ledger
from ccs.store.sessions import SessionRecord, StatusRecord
from ccs.system.processes import LAUNCH_VARIABLE, SLUG_VARIABLE

LEDGER_TIMEOUT = 3  # less than the hook's timeout
FILES_TRAIL = 0.2  # seconds; Claude writes its registry and its transcript after the hook


def run(settings: Settings) -> int:
    slug, launch = os.environ.get(SLUG_VARIABLE), os.environ.get(LAUNCH_VARIABLE)
    try:
        if slug and launch:
            event = hooks.parse(json.loads(sys.stdin.buffer.read()))
            _handle(Context(settings, LEDGER_TIMEOUT), slug, launch, event)
    except Exception as error:
        logs.fault(settings.state_dir, "hook", error)
    return 0


def _handle(context: Context, slug: str, launch: str, event: HookEvent) -> None:
    settings, ledger = context.settings, context.ledger
    if slug == settings.hub_slug:
        _serve_hub(context, launch, event)
    if event.name == "PreToolUse":
        return
    with ledger:
        record = records.load(ledger, slug)
        if not record or record.launch != launch:  # a late word from an earlier claude
            return
        record = _update_record(ledger, record, event)
        needs_watchdog = _update_status(context, record, event)
    if event.ends_turn and ledger.has_relay_work():
        from ccs.relay import schedule

        schedule.after_turn(context, record)
    if needs_watchdog:
        from ccs.runtime import jobs

        jobs.start(settings, jobs.Patrol(), delay=FILES_TRAIL)


def _serve_hub(context: Context, launch: str, event: HookEvent) -> None:
    """What only the hub needs. It comes before the ledger, which may be damaged."""
    match event.name:
        case "SessionStart":
            from ccs.supervise.hub import rules

            print(rules.GUIDE, flush=True)
            hub_store.record_conversation(context.settings, launch, event.session_id)
        case "PreToolUse":
            from ccs.supervise.hub import approvals

            if reason := approvals.screen(context, event):
                print(json.dumps(hooks.asking(reason)), flush=True)
        case "PermissionRequest":
            from ccs.supervise.hub import approvals

            approvals.record_prompt(context.settings, launch, event)


def _update_record(ledger: Ledger, before: SessionRecord, event: HookEvent) -> SessionRecord:
    record, session_id = before, event.session_id
    if session_id != record.session_id and event.names_current_conversation:
        events.add(ledger, record.slug, "cleared", sessionId=session_id, previousSessionId=record.session_id)
        record = record._replace(session_id=session_id, prompted=not event.is_clear)
    if event.name == "UserPromptSubmit":
        record = record._replace(prompted=True)
    elif event.ends_session and not record.ended_at:
        record = record._replace(
            ended_at=time.time(), closed=record.closed or ("exit" if event.is_quit else "")
        )
        events.add(
            ledger, record.slug, "closed" if record.closed else "died", record.closed, sessionId=session_id
        )
    if record != before:
        records.save(ledger, record)
    return record


def _update_status(context: Context, record: SessionRecord, event: HookEvent) -> bool:
    """Record the state that the event shows. Returns whether the watchdog should look now."""
    before = records.load_status(context.ledger, record.slug)
    if event.name in ("Stop", "StopFailure") and before.state == "needs-input":
        before = _with_answer(context, record, before)
    if not (judged := states.after_hook(event, record, before, time.time())):
        return False
    status, state = judged
    records.enter_state(context.ledger, status, state.name, state.reason, state.since)
    if state.name == "stopped":  # the service sees to the hub
        return not record.closed and record.slug != context.settings.hub_slug
    if state.name == "idle":
        return before.error == LOGIN_ERROR  # that incident may be over
    return state.name != "working"


def _with_answer(context: Context, record: SessionRecord, status: StatusRecord) -> StatusRecord:
    """No hook tells when a prompt was answered, but until the turn has ended the registry does."""
    entry = registry.entry(context.settings.sessions_dir, record.pid)
    if entry and entry.in_turn and entry.status_at > status.since:
        return records.enter_state(context.ledger, status, "working", "", entry.status_at)
    return status
