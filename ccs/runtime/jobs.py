"""Jobs: work that is slow, delayed or fatal to its caller, done by a process of its own.

A job is recorded first and removed only when it has run, so the tick can start again any that was
killed. A job may therefore run more than once, and must not mind. The records are plain files,
because a spaced restart of the hub must not depend on the ledger.
"""

import os
from typing import Any, NamedTuple

from ccs.core import clock, files
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.system import processes


class LookAtHub(NamedTuple):
    """Do a tick's work once more, for a spaced restart or a restart from inside the hub."""


class Update(NamedTuple):
    """Look for a newer version, and install it."""


class RefreshService(NamedTuple):
    """Bring the service's files up to the current version."""


class RestoreOnBoot(NamedTuple):
    """Restore what fell with the machine."""


class StayAwake(NamedTuple):
    """Hold the sleep inhibitor for as long as anyone wants it."""


class Kill(NamedTuple):
    """End the session that asked for it, if the claude with this pid, start and boot still runs."""

    slug: str
    pid: int
    start: str
    boot: str
    whole: bool = False  # with the user's other windows and panes


class Restart(NamedTuple):
    """Restart the session that asked for it, if the claude with this pid, start and boot still runs."""

    slug: str
    pid: int
    start: str
    boot: str


class Patrol(NamedTuple):
    """Have the watchdog look at every session."""

    mend: bool = False  # after the recoveries that are due


class DeliverAlerts(NamedTuple):
    place: int  # of the destination, in their list


class AdvanceRelay(NamedTuple):
    relay_id: str
    is_timer: bool = False  # it only asks for the real job


class SendOutbox(NamedTuple):
    """Deliver what is addressed to commanders and other sessions, and pass up overdue questions."""

    is_timer: bool = False


Task = (
    LookAtHub | Update | RefreshService | RestoreOnBoot | StayAwake | Kill | Restart | Patrol
    | DeliverAlerts | AdvanceRelay | SendOutbox
)  # fmt: skip
# Other versions read the records too, so these names and the tasks' fields never change.
KINDS: dict[type[Task], str] = {
    LookAtHub: "hub-up",
    Update: "update",
    RefreshService: "refresh-service",
    RestoreOnBoot: "restore-on-boot",
    StayAwake: "awake",
    Kill: "kill",
    Restart: "restart",
    Patrol: "patrol",
    DeliverAlerts: "alerts",
    AdvanceRelay: "relay",
    SendOutbox: "questions",
}
TIMEOUT = 900


class Job(NamedTuple):
    name: str
    kind: str
    arguments: dict[str, Any]
    timeout: float
    boot: str
    due: float  # on the uptime clock of that boot
    token: str  # differs each time the job is asked for
    attempts: int = 0

    @property
    def seconds_left(self) -> float:
        return self.due - clock.uptime() if self.boot == processes.boot_id() else 0

    @property
    def task(self) -> Task | None:
        """The job's typed task, or None for a kind that only a newer version knows."""
        kinds = (kind for kind, name in KINDS.items() if name == self.kind)
        return next((files.record_from(kind, self.arguments) for kind in kinds), None)


def start(
    settings: Settings, task: Task, key: str = "", *, delay: float = 0, timeout: float = TIMEOUT
) -> None:
    """Run the task in `delay` seconds, for at most `timeout`. There is one job for each kind and key.

    Asking again replaces a job that is still waiting, and runs one that has begun once more.
    """
    defaults = task._field_defaults.items()
    job = Job(
        name=_name_of(type(task), key),
        kind=KINDS[type(task)],
        arguments=dict(field for field in task._asdict().items() if field not in defaults),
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


def is_before_next_tick(settings: Settings, delay: float) -> bool:
    """Whether a job is worth starting. What is further off is left to a tick, so nothing waits for hours."""
    return delay <= settings.hub_agent_interval + 60


def cancel(settings: Settings, kind: type[Task], key: str = "") -> None:
    """Forget a job. One that has begun is not interrupted, but can notice through `find`."""
    with records_lock(settings):
        forget(settings, _name_of(kind, key))


def resume_all(settings: Settings) -> None:
    """Start again every recorded job that has no process."""
    for file_name in files.names_in(_folder(settings)):
        if file_name.endswith(".json"):
            with records_lock(settings):
                running = run_lock(settings, file_name[:-5]).is_held()
            if not running:
                _detach(settings, file_name[:-5])


def _name_of(kind: type[Task], key: str) -> str:
    return f"{KINDS[kind]}.{key}" if key else KINDS[kind]


def find(settings: Settings, name: str) -> Job | None:
    return files.read_record(Job, f"{_folder(settings)}/{name}.json")


def save(settings: Settings, job: Job) -> None:
    files.write_state(f"{_folder(settings)}/{job.name}.json", job._asdict())


def forget(settings: Settings, name: str) -> None:
    files.remove(f"{_folder(settings)}/{name}.json")


def records_lock(settings: Settings) -> Lock:
    """The lock around each change to a job's record, and around taking or testing a run lock."""
    return Lock(settings.state_dir, "jobs", 10)


def run_lock(settings: Settings, name: str) -> Lock:
    """The lock that a job's process holds for as long as it lives."""
    return Lock(settings.state_dir, f"job.{name}")


def _folder(settings: Settings) -> str:
    return f"{settings.state_dir}/jobs"


def _detach(settings: Settings, name: str) -> None:
    from ccs.runtime import environments, launcher
    from ccs.system import programs

    programs.detach(launcher.ensure(settings), "job", name, env=environments.for_job(settings))
