"""Getting alerts to each destination, once. Any part of a URL may be its secret."""

import json
import re
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import unquote

from ccs.claude import program
from ccs.core import clock, logs, settings, text
from ccs.core.errors import CcsError, describe
from ccs.core.settings import MASK, Settings
from ccs.sessions.context import Context
from ccs.store import alerts as alert_store
from ccs.store.alerts import Alert
from ccs.system import programs

RETRY_FOR = 86400
FAILURES_IN_A_ROUND = 3  # then the destination is left until the next tick
COMMAND_TIMEOUT = 30
LATE = 120  # an alert older than this says when it was raised
SET_UP = "run `ccs config set NOTIFY ntfy://<topic>` (any Apprise URL), or set NOTIFY_COMMAND"
URL_TIMEOUT = 30
NOT_UNDERSTOOD = (
    "Apprise does not understand this URL; a plain webhook is json://... or, for https, jsons://..."
)
_loading = threading.Lock()  # Apprise finds its plugins at first use
DESKTOP_SCHEMES = ("dbus", "gnome", "kde", "qt", "glib", "macosx")
DESKTOP_TIMEOUT = 15
# The texts are arguments, never part of the script.
_APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"


class Destination(NamedTuple):
    setting: str
    secret: str

    @property
    def name(self) -> str:
        return settings.masked(self.setting, self.secret)

    @property
    def digest(self) -> str:
        return text.digest(self.secret, 12)

    def check(self) -> None:
        """Raises what is plainly wrong, without sending anything."""
        if self.setting == "CCS_NOTIFY" and is_desktop(self.secret):
            desktop_command()
        elif self.setting == "CCS_NOTIFY" and not is_understood(self.secret):
            raise CcsError(f"{self.name}: {NOT_UNDERSTOOD}", SET_UP)

    def send(self, alert: Alert) -> str:
        """Send one alert, and return what went wrong, if anything."""
        try:
            if self.setting == "CCS_NOTIFY_COMMAND":
                _run_command(self.secret, alert)
            elif is_desktop(self.secret):
                send_to_desktop(*_in_words(alert))
            else:
                send_to_url(self.secret, *_in_words(alert))
        except CcsError as error:
            return describe(error)
        return ""


def destinations(settings: Settings) -> list[Destination]:
    urls = [Destination("CCS_NOTIFY", url) for url in split_urls(settings.notify)]
    return urls + [Destination("CCS_NOTIFY_COMMAND", settings.notify_command)] * bool(settings.notify_command)


def send_test(settings: Settings) -> list[tuple[str, str]]:
    """Send a test alert. Returns each destination's name, with what went wrong there."""
    if not (targets := destinations(settings)):
        raise CcsError("alerts are not set up", SET_UP, code="not-configured")
    alert = Alert(None, "test", "", "alerts from ccs arrive here", "", time.time())
    with ThreadPoolExecutor(len(targets)) as pool:
        return list(pool.map(lambda target: (target.name, target.send(alert)), targets))


def send_pending(context: Context, place: int) -> None:
    """Serve the destination at this place in the list, and close the alerts that need no more."""
    targets = destinations(context.settings)
    if place >= len(targets):  # the settings have changed
        return
    _serve(context, targets[place])
    for alert in alert_store.undelivered(context.ledger):
        complete = all(target.digest in alert.delivered for target in targets)
        if complete or (alert.problem and time.time() - alert.ts > RETRY_FOR):
            alert_store.set_pending(context.ledger, alert, False)
            if not complete:
                _log(context.settings, alert, f"given up: {alert.problem}")


def _serve(context: Context, target: Destination) -> None:
    ledger = context.ledger
    due = [alert for alert in alert_store.undelivered(ledger) if target.digest not in alert.delivered]
    failures = 0
    while due and failures < FAILURES_IN_A_ROUND:
        # In order, until one fails. Then the newest, or a few that are always refused would bar all others.
        alert = due.pop(-1 if failures else 0)
        if problem := target.send(alert):
            failures += 1
            problem = f"{target.name}: {problem}"
            alert_store.record_problem(ledger, alert, problem)
            if not alert.problem:
                _log(context.settings, alert, f"{problem}; later ticks try again")
        else:
            alert_store.record_delivery(ledger, alert, target.digest)


def _log(settings: Settings, alert: Alert, text: str) -> None:
    logs.record(settings.state_dir, "alert", f"{alert.slug} {alert.event}: {text}")


def _in_words(alert: Alert) -> tuple[str, str]:
    subject = " ".join(filter(None, (alert.slug, alert.event)))
    late = time.time() - alert.ts > LATE
    when = time.strftime(" (at %H:%M)", time.localtime(alert.ts)) if late else ""
    title = f"ccs on {socket.gethostname()}: {subject}"
    return text.one_line(title), text.one_line(f"{subject}: {alert.reason}{when}")


def _run_command(command: str, alert: Alert) -> None:
    event = {"event": alert.event, "slug": alert.slug, "state": alert.state, "reason": alert.reason}
    event |= {"host": socket.gethostname(), "ts": clock.format_utc(alert.ts)}
    # By a variable, as it may hold a token. So may its output, which a child could also keep open.
    script = 'exec >/dev/null 2>&1; cd; eval "unset CCS_RUN; $CCS_RUN"'
    result = programs.run(
        "/bin/sh",
        "-c",
        script,
        quick=True,
        timeout=COMMAND_TIMEOUT,
        env=program.without_session() | {"CCS_RUN": command},
        input=json.dumps(event).encode() + b"\n",
    )
    if result.code:
        raise CcsError(f"exit status {result.code}{' (command not found)' * (result.code == 127)}")


def split_urls(urls: str) -> list[str]:
    """URLs are separated by spaces or commas, and may hold commas themselves."""
    parts = re.split(r"[\s,]+(?=\w+://)", urls.strip(" \t,"))
    return [*dict.fromkeys(filter(None, parts))]


def is_understood(url: str) -> bool:
    import apprise

    with _loading:
        return bool(apprise.Apprise().add(url))


def send_to_url(url: str, title: str, body: str) -> None:
    with _loading:
        import apprise

        sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="ccs", app_desc="ccs", async_mode=False))
        if not sender.add(url):
            raise CcsError(NOT_UNDERSTOOD)
    result = sender.notify(
        body, title, apprise.NotifyType.WARNING, apprise.NotifyFormat.TEXT, timeout=URL_TIMEOUT
    )
    if not result:
        complaint = next((entry.message for entry in result.logs()), "it was not accepted")
        raise CcsError(without_secrets(complaint, url))


def without_secrets(text: str, url: str) -> str:
    rest = url.partition("://")[2]
    parts = {part for form in (rest, unquote(rest)) for part in re.split(r"[/:@?&=#,]", form) if part}
    for part in sorted(parts, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", MASK, text, flags=re.IGNORECASE)
    return text


def is_desktop(url: str) -> bool:
    return url.partition("://")[0].lower() in DESKTOP_SCHEMES


def desktop_command() -> list[str]:
    if sys.platform == "darwin":
        return [programs.require("osascript", "it comes with macOS"), "-e", _APPLESCRIPT]
    return [programs.require("notify-send", "install libnotify's tools"), "--app-name=ccs", "--"]


def send_to_desktop(title: str, body: str) -> None:
    result = programs.run(*desktop_command(), title, body, quick=True, timeout=DESKTOP_TIMEOUT)
    if result.code:
        raise CcsError(text.one_line(result.err) or f"exit status {result.code}")
