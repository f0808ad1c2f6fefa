"""The sessions of every machine, in one list. A machine that did not answer is a row too."""

import threading
import time
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ccs.core.settings import Settings
from ccs.hosts import remote
from ccs.hosts.remote import HostError
from ccs.hosts.request import HERE
from ccs.sessions.context import Context

if TYPE_CHECKING:
    from ccs.sessions.listing import Row

Answer = tuple[list["Row"], list[str]]  # rows and warnings

_TEXTS = ("slug", "status", "state", "reason", "sessionId", "path", "request", "age", "closed")
_NUMBERS = ("since", "rssMb", "contextTokens")
_STALE_AFTER = 20  # seconds without a look


class Query(NamedTuple):
    long: bool = False
    labels: Mapping[str, str] = {}


class Merged(NamedTuple):
    rows: list["Row"]
    warnings: list[str]
    failures: list[HostError]


def from_all_hosts(settings: Settings, query: Query) -> Merged:
    hosts = remote.others(settings)
    return merge(
        remote.everywhere(hosts, partial(_here, Context(settings), query), partial(_ask, settings, query))
    )


def merge(answers: dict[str, Answer | HostError]) -> Merged:
    merged = Merged(rows=[], warnings=[], failures=[])
    for host, answer in answers.items():
        if isinstance(answer, HostError):
            merged.failures.append(answer)
            state = answer.code if answer.code in ("unreachable", "no-ccs") else "error"
            merged.rows.append({**_standing_for(host, state, answer.reason), "error": answer.as_json()})
        else:
            merged.rows.extend({**row, "host": host} for row in answer[0])
            merged.warnings.extend(f"{host}: {warning}" for warning in answer[1])
    return merged


def with_defaults(row: "Row") -> "Row":
    """The row with the keys that an older ccs does not send, and that the views need."""
    return {
        **row,
        "state": row.get("state") or row.get("status") or "",
        "reason": row.get("reason") or "",
        "since": row.get("since") or int(time.time()),
    }


class Watcher:
    """For a live `top`: keeps asking in the background, so that a slow machine holds up nothing else."""

    def __init__(self, settings: Settings, query: Query, every: float) -> None:
        self._settings, self._query, self._every = settings, query, every
        self._hosts = remote.others(settings)
        self._latest: dict[str, Answer | HostError] = {}
        self._asking: dict[str, threading.Thread] = {}
        self._looked_at = 0.0
        self.last = merge({})

    def look(self) -> Merged:
        """The newest answers. Only the first look waits for them, and briefly."""
        first = time.time() - self._looked_at > _STALE_AFTER  # or the first after a sleep or an attach
        if first:
            self._latest.clear()
        for host in self._hosts:
            if host not in self._asking or not self._asking[host].is_alive():
                self._asking[host] = threading.Thread(target=self._refresh, args=[host], daemon=True)
                self._asking[host].start()
        answers = {HERE: remote.attempt(HERE, partial(_here, Context(self._settings), self._query))}
        deadline = time.monotonic() + first * self._every / 2
        for host, thread in self._asking.items():
            thread.join(max(deadline - time.monotonic(), 0))
            answers[host] = self._latest.get(host) or ([_standing_for(host, "connecting", "")], [])
        silent_since = {row["host"]: row["since"] for row in self.last.rows if row["slug"] is None}
        self.last, self._looked_at = merge(answers), time.time()
        for row in self.last.rows:
            if row["slug"] is None:
                row["since"] = silent_since.get(row["host"], row["since"])
        return self.last

    def _refresh(self, host: str) -> None:
        self._latest[host] = answer = remote.attempt(host, partial(_ask, self._settings, self._query, host))
        if isinstance(answer, HostError):
            time.sleep(7 * self._every)  # a server may ban an address that keeps failing to log in


def _here(context: Context, query: Query) -> Answer:
    from ccs.sessions import listing  # while the others are already being asked

    return listing.look(context, long=query.long, labels=query.labels)


def _ask(settings: Settings, query: Query, host: str) -> Answer:
    flags = ["-l"] * query.long
    flags += [word for key, value in query.labels.items() for word in ("--label", f"{key}={value}")]
    rows, warnings = remote.ask(settings, host, "ls", *flags, "--json", limit=2 * settings.host_timeout)
    if not isinstance(rows, list) or not all(map(_is_row, rows)):
        raise remote.not_understood(host)
    return rows, warnings


def _is_row(row: object) -> bool:
    """Another version may have more keys or fewer, but what is drawn has to be of its kind."""
    if not isinstance(row, dict) or not isinstance(row.get("slug"), str):
        return False
    numbers = [row.get(key) or 0 for key in _NUMBERS]
    return all(isinstance(row.get(key) or "", str) for key in _TEXTS) and all(
        isinstance(number, int | float) and abs(number) < 1e15 for number in numbers
    )


def _standing_for(host: str, state: str, reason: str) -> "Row":
    return {
        "host": host,
        "slug": None,
        "status": state,
        "state": state,
        "reason": reason,
        "since": int(time.time()),
        "sessionId": "",
        "path": "",
        "labels": {},
    }
