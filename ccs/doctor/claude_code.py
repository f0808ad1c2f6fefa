"""Checks of Claude Code: its login, and whether ccs still understands its files, whose formats may change."""

import json
import os
import time

from ccs.claude import program, registry, transcript, trust
from ccs.claude.registry import Entry
from ccs.core.check import Check, fail, ok, warn
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.core.text import tilde
from ccs.service.description import planned, recorded
from ccs.service.install import manager_of
from ccs.sessions.context import Context
from ccs.system import processes, programs

LOG_IN = "claude auth login"
TRANSCRIPT_LAG = 2  # seconds; a transcript trails the registry
FIX = "run `ccs update`; if that does not help, go back to an earlier Claude Code and report it"


def check_login(settings: Settings) -> list[Check]:
    """Check the login as the service finds it, which need not be as this shell does."""
    try:
        program.path(settings)
        trust.is_trusted(settings, settings.hub_home)  # claude would replace a file that is not valid
    except CcsError:
        return [warn("login", "not checked", "mend the check `claude` first")]
    there = manager_of(settings).login(recorded(settings) or planned(settings))
    if there is None:
        return [warn("login", "`claude auth status` gave no answer", "run it yourself to see why")]
    if not there.logged_in:
        return [_logged_out(settings)]
    if there.allows_remote_control or settings.remote_control == "off":
        return [ok("login", f"the service finds claude logged in ({there.method})")]
    detail = f"the service finds claude logged in ({there.method}); Remote Control needs a subscription"
    if settings.remote_control == "on":
        return [warn("login", detail, f"run `{LOG_IN}`, or `ccs config unset REMOTE_CONTROL`")]
    return [ok("login", detail)]


def _logged_out(settings: Settings) -> Check:
    here = program.login(settings)
    if not (here and here.logged_in):
        return fail("login", "claude is logged out", LOG_IN)
    detail = "claude is logged in for this shell, but not for the service"
    if names := [name for name in program.LOGIN_VARIABLES if name in program.without_session()]:
        fix = f"run `{LOG_IN}`, or put it under `env` in Claude's settings.json"
        return fail("login", f"{detail}, which does not see {', '.join(names)}", fix)
    return fail("login", detail, "run `ccs hub agent --install` here; on a Mac, at its own screen")


def check_files(context: Context) -> list[Check]:
    """Check that ccs can read the registry and the transcripts of each running claude."""
    settings = context.settings
    listed = _listed_by_claude(settings) if _has_unregistered_session(context) else set()
    # Read after claude has answered, or one that has just started would seem to be missing.
    entries = registry.entries(settings.sessions_dir)
    unseen = [pid for pid in listed - {entry.pid for entry in entries} if processes.find(pid)]
    return [_check_registry(settings, entries, sorted(unseen)), *_check_transcripts(settings, entries)]


def _has_unregistered_session(context: Context) -> bool:
    """Whether a live pane has no entry, as at a start-up dialog or when the registry has moved."""
    if not programs.find(context.settings.tmux_bin):
        return False
    sessions = context.view().in_tmux.values()
    return any(not session.entry and not session.pane.dead for session in sessions)


def _check_registry(settings: Settings, entries: list[Entry], unseen: list[int]) -> Check:
    folder = tilde(settings.sessions_dir)
    if unseen:
        fix = FIX if settings.origins["CCS_SESSIONS_DIR"].source == "default" else "correct CCS_SESSIONS_DIR"
        return fail("registry", f"claude lists process {unseen[0]}, which ccs cannot find in {folder}", fix)
    for entry in entries:
        if entry.unreadable:
            return fail(
                "registry", f"{tilde(entry.unreadable)} is not JSON", f"restart that claude, or {FIX}"
            )
        if problem := _format_problem(entry, settings):
            return fail("registry", f"{folder}/{entry.pid}.json {problem}", FIX)
    return ok("registry", f"ccs understands {folder} ({len(entries)} running)")


def _format_problem(entry: Entry, settings: Settings) -> str:
    if not (entry.session_id and entry.cwd):
        return "names no conversation or no folder"
    if entry.ready and not entry.has_known_status:
        return f"has the unknown status {entry.status[:40]}"
    is_old = time.time() - processes.started_at(entry.process) > settings.new_timeout
    return "has no status" if is_old and not entry.ready and entry.entrypoint == "cli" else ""


def _listed_by_claude(settings: Settings) -> set[int]:
    """The pids that claude itself lists as sessions; empty if it gives no answer."""
    try:
        trust.is_trusted(settings, settings.hub_home)  # claude would replace a file that is not valid
        argv = [program.path(settings), "agents", "--json"]
        rows = json.loads(programs.run(*argv, timeout=10, env=program.without_session(), cwd="/").out)
        return {int(row["pid"]) for row in rows if row.get("kind") == "interactive"}
    except (CcsError, ValueError, TypeError, KeyError, AttributeError):
        return set()


def _check_transcripts(settings: Settings, entries: list[Entry]) -> list[Check]:
    written_by, read = time.time() - TRANSCRIPT_LAG, 0
    for entry in entries:
        if entry.entrypoint != "cli" or not entry.idle or entry.status_at > written_by:
            continue
        if path := transcript.find(settings.projects_dir, entry.cwd, entry.session_id):
            if os.path.getsize(path) and not _is_legible(path):
                return [fail("transcripts", f"ccs finds no answer that it can read in {tilde(path)}", FIX)]
            read += 1
        elif entry.prompted_at:
            detail = (
                f"{entry.name} has no transcript in {tilde(settings.projects_dir)}, so it cannot be resumed"
            )
            fix = f"check CCS_PROJECTS_DIR and CLAUDE_CODE_SKIP_PROMPT_HISTORY; else {FIX}"
            return [warn("transcripts", detail, fix)]
    return [ok("transcripts", f"ccs understands them ({read} read)")] if read else []


def _is_legible(path: str) -> bool:
    if answer := next(transcript.records_backwards(path, "assistant"), None):
        message = answer.get("message")
        return isinstance(message, dict) and isinstance(message.get("content"), list)
    # No answer yet, as after /clear or Esc. Then no line may look like one, and some must be records.
    typed = False
    for line in transcript.lines_backwards(path):
        if b'"stop_reason"' in line:
            return False
        typed = typed or "type" in (transcript.parse(line) or {})
    return typed
