"""Jobs: work that is slow, delayed or fatal to its caller, done by a process of its own.

A job is recorded first and removed only when it has run, so the tick can start again any that was
killed. A job may therefore run more than once, and must not mind. The records are plain files,
because a spaced restart of the hub must not depend on the ledger.
"""

from __future__ import annotations

import os

from ccs.core import clock, files
from ccs.core.locks import Lock
from ccs.core.record import Record
from ccs.system import processes, programs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from ccs.core.settings import Settings


class Job(Record):
    name: str
    kind: str  # what to run; `ccs.worker` has the table
    arguments: dict[str, Any]
    timeout: float
    boot: str
    due: float  # on the uptime clock of that boot
    token: str  # differs each time the job is asked for
    attempts: int = 0

    @property
    def seconds_left(self) -> float:
        return self.due - clock.uptime() if self.boot == processes.boot_id() else 0


def start(
    settings: Settings,
    kind: str,
    key: str = "",
    arguments: Mapping[str, Any] | None = None,
    *,
    delay: float = 0,
    timeout: float = 120,
) -> None:
    """Run a job in `delay` seconds, for at most `timeout`. There is one job for each kind and key.

    Asking again replaces a job that is still waiting, and runs one that has begun once more.
    """
    job = Job(
        name=name_of(kind, key),
        kind=kind,
        arguments=dict(arguments or {}),
        timeout=timeout,
        boot=processes.boot_id(),
        due=clock.uptime() + delay,
        token=os.urandom(8).hex(),
    )
    with records_lock(settings):
        save(settings, job)
        running = run_lock(settings, job.name).is_held()
    if not running:
        _detach(settings, job.name)


def cancel(settings: Settings, kind: str, key: str = "") -> None:
    """Forget a job. One that has begun is not interrupted, but can notice through `find`."""
    with records_lock(settings):
        forget(settings, name_of(kind, key))


def resume_all(settings: Settings) -> None:
    """Start again every recorded job that has no process."""
    for file_name in files.names_in(_folder(settings)):
        if file_name.endswith(".json"):
            with records_lock(settings):
                running = run_lock(settings, file_name[:-5]).is_held()
            if not running:
                _detach(settings, file_name[:-5])


def name_of(kind: str, key: str = "") -> str:
    return f"{kind}.{key}" if key else kind


def find(settings: Settings, name: str) -> Job | None:
    fields = files.read_state(f"{_folder(settings)}/{name}.json")
    return Job(**fields) if fields.keys() >= Job.__annotations__.keys() else None


def save(settings: Settings, job: Job) -> None:
    files.write_state(f"{_folder(settings)}/{job.name}.json", vars(job))


def forget(settings: Settings, name: str) -> None:
    files.remove(f"{_folder(settings)}/{name}.json")


def records_lock(settings: Settings) -> Lock:
    """Held for a moment around each change to a record, and around taking or testing a run lock."""
    return Lock(settings.state_dir, "jobs", 10)


def run_lock(settings: Settings, name: str) -> Lock:
    """Held by a job's process for as long as it lives."""
    return Lock(settings.state_dir, f"job.{name}")


def _folder(settings: Settings) -> str:
    return f"{settings.state_dir}/jobs"


def _detach(settings: Settings, name: str) -> None:
    """Fork twice: claude ends every descendant of a tool call, even one in a session of its own."""
    from ccs.system import environments, launcher

    argv, env = [launcher.ensure(settings), "job", name], environments.for_job(settings)
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        os.chdir("/")
        programs.spawn(argv, env, [os.open(os.devnull, os.O_RDWR)] * 3)
    finally:
        os._exit(0)
