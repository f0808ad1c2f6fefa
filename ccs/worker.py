"""`ccs job NAME`: the process of one job. It waits until the job is due, and runs it to a deadline."""

from __future__ import annotations

import importlib
import os
import signal
import time

from ccs.core import logs
from ccs.core.errors import BUG
from ccs.system import environments, jobs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ccs.core.locks import Lock
    from ccs.core.settings import Settings
    from ccs.system.jobs import Job

# Each is called with the settings and the job's arguments.
KINDS = {
    "hub-up": "ccs.worker:look_at_hub",
    "update": "ccs.versions.automatic:run",
    "refresh-service": "ccs.hub.agent:refresh",
    "kill": "ccs.sessions.kill:run_job",
    "restart": "ccs.sessions.restart:run_job",
    "restore-on-boot": "ccs.sessions.restore_on_boot:run_job",
    "patrol": "ccs.night.patrol:run_job",
    "alerts": "ccs.night.alerts:run_job",
    "awake": "ccs.night.awake:run_job",
    "relay": "ccs.night.relay.runner:run_job",
    "questions": "ccs.night.questions:run_job",
}
MAX_ATTEMPTS = 5  # a job that keeps killing its process is given up
POLL = 0.25  # how soon a waiting job notices that it was replaced or cancelled


class _OutOfTime(BaseException):
    """Not an Exception, so that nothing inside the job swallows it."""


def run(settings: Settings, name: str) -> int:
    environments.role = environments.JOB
    lock = jobs.run_lock(settings, name)
    with jobs.records_lock(settings):
        if not lock.try_acquire():
            return 0
    while job := _next(settings, name, lock):
        _perform(settings, job)
        with jobs.records_lock(settings):
            latest = jobs.find(settings, name)
            if latest and latest.token == job.token:
                jobs.forget(settings, name)
    return 0


def look_at_hub(settings: Settings) -> None:
    from ccs import tick

    tick.run(settings, is_tick=False)


def _next(settings: Settings, name: str, lock: Lock) -> Job | None:
    while True:
        with jobs.records_lock(settings):
            job = jobs.find(settings, name)
            if job is None or job.attempts >= MAX_ATTEMPTS:
                if job:
                    logs.append(f"{settings.state_dir}/ccs.log", f"job {name}", "given up: it never finished")
                jobs.forget(settings, name)
                lock.discard()  # under the records' lock, so whoever asks next starts a new process
                return None
            if (left := job.seconds_left) <= 0:
                jobs.save(settings, job.replace(attempts=job.attempts + 1))
                return job
        time.sleep(min(left, POLL))


def _perform(settings: Settings, job: Job) -> None:
    def expire(*_: object) -> None:
        signal.signal(signal.SIGALRM, lambda *_: os._exit(BUG))  # if even cleaning up hangs
        signal.alarm(10)
        raise _OutOfTime

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, job.timeout)
    try:
        module, function = KINDS[job.kind].split(":")
        # Afresh: the config file may have changed while the job waited.
        getattr(importlib.import_module(module), function)(type(settings)(), **job.arguments)
    except _OutOfTime:
        logs.append(f"{settings.state_dir}/ccs.log", f"job {job.name}", f"timed out after {job.timeout:g} s")
    except Exception as error:
        logs.fault(settings.state_dir, f"job {job.name}", error)
    finally:
        signal.alarm(0)
