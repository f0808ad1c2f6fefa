"""`ccs hook`: Claude reports an event on stdin. Whatever happens, the answer is exit status 0."""

from __future__ import annotations

import os
import sys
import time

from ccs.core import logs, quick_json
from ccs.core.ledger import Ledger
from ccs.sessions import notes, records
from ccs.system.claude.environment import LAUNCH_VARIABLE, SLUG_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ccs.core.settings import Settings
    from ccs.sessions.notes import Note
    from ccs.sessions.records import Saved

LEDGER_PATIENCE = 3  # less than the hook's timeout
GOES_ON = ("clear", "resume")  # reasons for SessionEnd that end a conversation but not the session
ENDINGS = ("Stop", "StopFailure", "SessionEnd")
ON_PURPOSE = ("prompt_input_exit", "logout")
FILES_TRAIL = 0.2  # seconds; Claude writes its registry and its transcript after the hook


def run(settings: Settings) -> int:
    slug, launch = os.environ.get(SLUG_VARIABLE), os.environ.get(LAUNCH_VARIABLE)
    try:
        if slug and launch:
            _handle(settings, slug, launch, quick_json.loads(sys.stdin.buffer.read()))
    except Exception as error:
        logs.fault(settings.state_dir, "hook", error)
    return 0


def _handle(settings: Settings, slug: str, launch: str, event: dict[str, Any]) -> None:
    if slug == settings.hub_slug:
        _serve_hub(settings, launch, event)
    if event["hook_event_name"] == "PreToolUse":
        return
    ledger = Ledger(settings.state_dir, LEDGER_PATIENCE)
    with ledger:
        saved = records.load(ledger, slug)
        if not saved or saved.launch != launch:  # a late word from an earlier claude
            return
        _record(ledger, saved, event)
        needs_patrol = _note(settings, ledger, saved, event)
    if event["hook_event_name"] in ENDINGS and ledger.run("SELECT 1 FROM relay_work LIMIT 1"):
        from ccs.night.relay import wake

        wake.on_hook(settings, ledger, slug, event["hook_event_name"])
    if needs_patrol:
        from ccs.system import jobs

        jobs.start(settings, "patrol", delay=FILES_TRAIL, timeout=900)


def _serve_hub(settings: Settings, launch: str, event: dict[str, Any]) -> None:
    """What only the hub needs. It comes before the ledger, which may be damaged."""
    match event["hook_event_name"]:
        case "SessionStart":
            from ccs.hub import guide, state

            print(guide.GUIDE, flush=True)
            state.note_conversation(settings, launch, event["session_id"])
        case "PreToolUse":
            from ccs.hub import approvals
            from ccs.system.claude import hooks

            if reason := approvals.screen(settings, event):
                print(quick_json.dumps(hooks.asking(reason)), flush=True)
        case "PermissionRequest":
            from ccs.hub import approvals

            approvals.note_prompt(settings, launch, event)


def _record(ledger: Ledger, saved: Saved, event: dict[str, Any]) -> None:
    name, session_id = event["hook_event_name"], event["session_id"]
    is_last_word = name == "SessionEnd" and event.get("reason") not in GOES_ON
    # `/clear` tells of its conversation at once, `/resume` with the next prompt or at the end.
    if session_id != saved.session_id and (is_last_word or name in ("SessionStart", "UserPromptSubmit")):
        ledger.event(saved.slug, "cleared", sessionId=session_id, previousSessionId=saved.session_id)
        saved = saved.replace(session_id=session_id, prompted=event.get("source") != "clear")
        records.store(ledger, saved)
    if name == "UserPromptSubmit" and not saved.prompted:
        records.store(ledger, saved.replace(prompted=True))
    elif is_last_word and not saved.ended_at:
        closed = _how_closed(saved, event)
        records.store(ledger, saved.replace(ended_at=time.time(), closed=closed))
        ledger.event(saved.slug, "closed" if closed else "died", closed, sessionId=session_id)


def _note(settings: Settings, ledger: Ledger, saved: Saved, event: dict[str, Any]) -> bool:
    """Note the state that the event shows. Returns whether the patrol should look now."""
    name, now = event["hook_event_name"], time.time()
    note = notes.load(ledger, saved.slug)
    if name in ("Stop", "StopFailure") and note.state == "needs-input":
        note = _with_answer(settings, ledger, saved, note)
    if name == "UserPromptSubmit":
        notes.enter(ledger, note, "working", "", now)
    elif name == "PermissionRequest":
        asks = event.get("tool_name") == "AskUserQuestion"
        notes.enter(ledger, note, "needs-input", "input needed" if asks else "permission prompt", now)
        return True
    elif name == "Stop":
        notes.enter(ledger, note.with_failure(), "idle", "", now)
        return note.error == notes.LOGIN_ERROR  # that incident may be over
    elif name == "StopFailure":
        error = notes.error_of(str(event.get("error") or ""), str(event.get("last_assistant_message")))
        failed = note.with_failure(error, now).replace(conversation=event["session_id"], read_size=0)
        notes.enter(ledger, failed, *notes.meaning(error), now)
        return True
    elif name == "SessionEnd" and event.get("reason") not in GOES_ON:
        closed = _how_closed(saved, event)
        note = note.replace(mourned=notes.announced(saved))
        notes.enter(ledger, note, "stopped", f"closed ({closed})" if closed else "died", now)
        return not closed and saved.slug != settings.hub_slug
    return False


def _with_answer(settings: Settings, ledger: Ledger, saved: Saved, note: Note) -> Note:
    """No hook tells when a prompt was answered, but until the turn has ended the registry does."""
    from ccs.system.claude import registry

    entry = registry.entry(settings.sessions_dir, saved.pid)
    if entry and entry.status == "busy" and entry.status_at > note.since:
        return notes.enter(ledger, note, "working", "", entry.status_at)
    return note


def _how_closed(saved: Saved, event: dict[str, Any]) -> str:
    return saved.closed or ("exit" if event.get("reason") in ON_PURPOSE else "")
