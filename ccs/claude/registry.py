"""Claude's registry: a file for each running claude, which outlives it after SIGKILL."""

import json
import os
import sys
import time
from typing import Any, NamedTuple

from ccs.core import files
from ccs.core.errors import CcsError, describe
from ccs.system import processes
from ccs.system.processes import Process


class Entry(NamedTuple):
    """A claude that is alive now. Times are in seconds since 1970, and 0 when Claude gave none."""

    process: Process
    session_id: str
    cwd: str
    name: str
    status: str  # idle, busy, shell or waiting; empty until it is ready
    waiting_for: str
    bridge: str  # Remote Control has registered, which does not prove that it can be reached
    version: str
    entrypoint: str
    started_at: float
    updated_at: float
    status_at: float
    prompted_at: float
    in_background_service: bool = False  # Claude's daemon has the conversation
    unreadable: str = ""  # the file's path, when it is torn and nothing more is known

    @property
    def pid(self) -> int:
        return self.process.pid

    # Claude's status is interpreted here, and nowhere else.

    @property
    def ready(self) -> bool:
        return bool(self.status)

    @property
    def idle(self) -> bool:
        return self.status == "idle"

    @property
    def in_turn(self) -> bool:
        """Whether a turn is running, be it in API retries or through background subagents."""
        return self.status == "busy"

    @property
    def in_background_command(self) -> bool:
        """Whether its turn is over, and a command that it started still runs."""
        return self.status == "shell"

    @property
    def at_work(self) -> bool:
        return self.in_turn or self.in_background_command

    @property
    def between_turns(self) -> bool:
        return self.idle or self.in_background_command

    @property
    def at_dialog(self) -> bool:
        return self.status == "waiting"

    @property
    def at_menu(self) -> bool:
        """Whether its dialog is one of Claude's own, rather than a permission prompt or a question."""
        return self.waiting_for == "dialog open"

    @property
    def has_known_status(self) -> bool:
        return self.between_turns or self.in_turn or self.at_dialog

    @property
    def is_headless(self) -> bool:
        """Whether it is a `claude -p`."""
        return self.entrypoint.startswith("sdk")

    def as_in_turn(self) -> "Entry":
        return self._replace(status="busy")

    def has_same_status(self, other: "Entry | None") -> bool:
        return other is not None and (self.status, self.status_at) == (other.status, other.status_at)


def entries(sessions_dir: str) -> list[Entry]:
    return [found for pid in pids(sessions_dir) if (found := entry(sessions_dir, pid))]


def entry(sessions_dir: str, pid: int) -> Entry | None:
    """The entry for this pid, if the process that wrote it is the one that has the pid now."""
    process = processes.find(pid)
    if process is None:
        return None
    path = f"{sessions_dir}/{pid}.json"
    try:
        fields = _read(path)
        if fields is None:  # it is rewritten in place, so a second look usually finds it whole
            time.sleep(0.005)
            fields = _read(path)
        if fields is None:
            written_by_it = _existed_at(process, os.stat(path).st_mtime)
            return _entry(process, {})._replace(unreadable=path) if written_by_it else None
    except FileNotFoundError:
        return None
    return _entry(process, fields) if _wrote(process, fields) else None


def left_behind(sessions_dir: str, pid: int) -> Entry:
    """What the file of this pid says, whoever wrote it and whether or not that claude still runs."""
    return _entry(Process(pid=pid, parent=0, start=""), files.read_state(f"{sessions_dir}/{pid}.json"))


def pids(sessions_dir: str) -> list[int]:
    try:
        names = files.names_in(sessions_dir)
    except OSError as error:
        raise CcsError(f"cannot read Claude's registry: {describe(error)}") from error
    return [int(name[:-5]) for name in names if name.endswith(".json") and name[:-5].isdecimal()]


def last_session_id(sessions_dir: str, pid: int, start: str) -> str:
    """The conversation that a killed claude had, from the file that it left behind."""
    fields = files.read_state(f"{sessions_dir}/{pid}.json")
    same_process = _wrote(Process(pid=pid, parent=0, start=start), fields) if start else False
    return _text(fields, "sessionId") if same_process else ""


def _read(path: str) -> dict[str, Any] | None:
    try:
        with open(path, "rb", buffering=0) as file:
            fields = json.loads(file.read(65536).decode())
    except (ValueError, PermissionError, IsADirectoryError):
        return None
    return fields if isinstance(fields, dict) else None


def _wrote(process: Process, fields: dict[str, Any]) -> bool:
    if sys.platform == "linux" and "procStart" in fields:
        return str(fields["procStart"]) == process.start
    # Whoever got the pid next started after the entry was made.
    return _existed_at(process, _time(fields, "startedAt"))


def _existed_at(process: Process, moment: float) -> bool:
    return processes.started_at(process) <= moment + 1


def _entry(process: Process, fields: dict[str, Any]) -> Entry:
    return Entry(
        process=process,
        session_id=_text(fields, "sessionId"),
        cwd=_text(fields, "cwd"),
        name=_text(fields, "name"),
        status=_text(fields, "status"),
        waiting_for=_text(fields, "waitingFor"),
        bridge=_text(fields, "bridgeSessionId"),
        version=_text(fields, "version"),
        entrypoint=_text(fields, "entrypoint"),
        started_at=_time(fields, "startedAt"),
        updated_at=_time(fields, "updatedAt"),
        status_at=_time(fields, "statusUpdatedAt"),
        prompted_at=_time(fields, "promptedAt"),
        in_background_service=fields.get("kind") == "bg" or bool(fields.get("parkedJobId")),
    )


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def _time(fields: dict[str, Any], key: str) -> float:
    value = fields.get(key)
    return value / 1000 if isinstance(value, int | float) and 0 < value < 1e15 else 0


def entry_under(entries: list[Entry], pid: int) -> Entry | None:
    return nearest_entries(entries, {pid}).get(pid)


def nearest_entries(entries: list[Entry], pids: set[int]) -> dict[int, Entry]:
    """For each pane's pid, the claude nearest to it: one further down is a tool's `claude -p`."""
    nearest = {entry.pid: (0, entry) for entry in entries if entry.pid in pids}
    for entry in entries:
        if entry.pid not in pids and pids:
            for depth, process in enumerate(processes.lineage(entry.process)):
                if process.pid in pids:
                    if process.pid not in nearest or depth < nearest[process.pid][0]:
                        nearest[process.pid] = (depth, entry)
                    break
    return {pid: entry for pid, (_, entry) in nearest.items()}
