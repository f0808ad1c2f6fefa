"""The service, and the hub that it keeps alive."""

from ccs.core.check import Check, fail, ok, warn
from ccs.core.errors import TimedOut
from ccs.service import status
from ccs.sessions.context import Context
from ccs.supervise.hub import health
from ccs.system import launchd, programs

_FIXES = {
    "no-rc": "wait, since ticks restart it while it is idle; or run `ccs hub restart --resume`",
    "needs-login": "claude auth login",
    "needs-attention": "ccs hub attach",
}
_PROTECTED = ("Documents", "Desktop", "Downloads")


def service(context: Context) -> list[Check]:
    settings = context.settings
    return status.judge(status.observe(settings))


def hub(context: Context) -> list[Check]:
    if not programs.find(context.settings.tmux_bin):
        return [warn("hub", "not checked", "mend the check `tmux` first")]
    now = health.status(context)
    word, session = now.health.state, now.seen.in_tmux
    if word != "healthy":
        cause, remedy = now.health.cause, now.health.remedy
        finding = (
            warn if word in ("paused", "no-rc") or now.health.starting or now.health.by_session else fail
        )
        return [finding("hub", f"{word}: {cause}", remedy or _FIXES.get(word, "ccs hub up"))]
    if session and not session.pane.launch:
        detail = "healthy, but this ccs did not start it, so its death would wait for the next tick"
        return [warn("hub", detail, "ccs hub restart --resume")]
    return [ok("hub", f"healthy: {now.health.reason}")]


def protected_folders(context: Context) -> list[Check]:
    """macOS guards some folders, and what it allows a terminal it does not allow tmux."""
    if not (launchd.is_present(context.settings) and programs.find(context.settings.tmux_bin)):
        return []
    if not context.tmux.listing()[0]:
        return []
    closed = [f"~/{name}" for name in _PROTECTED if not _can_list(context, name)]
    if not closed:
        return [ok("folders", f"sessions can read {', '.join(_PROTECTED)}")]
    fix = "keep work elsewhere, or allow tmux in System Settings > Privacy & Security > Full Disk Access"
    return [warn("folders", f"sessions cannot read {', '.join(closed)}", fix)]


def _can_list(context: Context, name: str) -> bool:
    probe = f"[ ! -d ~/{name} ] || ls ~/{name} >/dev/null 2>&1"
    try:
        return "open" in context.tmux.run(["if-shell", probe, "display-message -p open"])
    except TimedOut:  # macOS is asking at the screen
        return False
