"""`ccs job NAME`: the process of one job. It waits until the job is due, and runs it to a deadline."""

import time
from typing import assert_never

from ccs.core import clock, logs
from ccs.core.errors import CcsError
from ccs.core.locks import Lock
from ccs.core.settings import Settings
from ccs.runtime import environments, jobs
from ccs.runtime.jobs import Job, Task
from ccs.sessions.context import Context

MAX_ATTEMPTS = 5  # a job that keeps killing its process is given up
POLL = 0.25  # how soon a waiting job notices that it was replaced or cancelled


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


def _next(settings: Settings, name: str, lock: Lock) -> Job | None:
    while True:
        with jobs.records_lock(settings):
            job = jobs.find(settings, name)
            if job is None or job.attempts >= MAX_ATTEMPTS:
                if job:
                    logs.record(settings.state_dir, f"job {name}", "given up: it never finished")
                jobs.forget(settings, name)
                lock.discard()  # under the records' lock, so whoever asks next starts a new process
                return None
            if (left := job.seconds_left) <= 0:
                jobs.save(settings, job._replace(attempts=job.attempts + 1))
                return job
        time.sleep(min(left, POLL))


def _perform(settings: Settings, job: Job) -> None:
    try:
        if (task := job.task) is None:
            raise CcsError(f"this version does not know jobs of the kind {job.kind}")
        with clock.time_limit(job.timeout):
            _do(Context(Settings()), task)  # afresh: the settings may have changed while it waited
    except clock.OutOfTime:
        logs.record(settings.state_dir, f"job {job.name}", f"timed out after {job.timeout:g} s")
    except Exception as error:
        logs.fault(settings.state_dir, f"job {job.name}", error)


def _do(context: Context, task: Task) -> None:
    """Do the task. Each case imports only its own code, since a handover or an alert is waiting."""
    match task:
        case jobs.LookAtHub():
            from ccs import tick

            tick.run(context, is_tick=False)
        case jobs.Update():
            from ccs.versions import automatic

            automatic.run(context.settings)
        case jobs.RefreshService():
            from ccs.service import install

            install.refresh(context.settings)
        case jobs.RestoreOnBoot():
            from ccs.sessions import restore

            restore.after_boot(context)
        case jobs.StayAwake():
            from ccs.supervise import awake

            awake.run_job(context)
        case jobs.Kill():
            from ccs.sessions import kill

            kill.run_job(context, task)
        case jobs.Restart():
            from ccs.sessions import restart

            restart.run_job(context, task)
        case jobs.Patrol():
            from ccs.supervise import watchdog

            watchdog.run_job(context, task)
        case jobs.DeliverAlerts():
            from ccs.alerts import delivery

            delivery.send_pending(context, task.place)
        case jobs.AdvanceRelay():
            from ccs.relay import runner

            runner.run_job(context, task)
        case jobs.SendOutbox():
            from ccs.relay import questions

            questions.run_job(context, task)
        case _:
            assert_never(task)
