"""What a tick does once the hub is seen to. Each chore is quick, and hands anything slow to a job."""

from collections.abc import Callable

from ccs.core import files, logs
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.runtime import jobs
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot
from ccs.supervise import watchdog
from ccs.supervise.hub.health import Health
from ccs.system import processes
from ccs.versions import schedule

RESTORE_TAKES = 3600


def run_all(context: Context, observed: Snapshot | None, hub: Health) -> Exception | None:
    """Do each chore; a failure is logged and stops no other. Returns the first that is a bug in ccs."""
    settings, bugs = context.settings, []

    def attempt(name: str, chore: Callable[[], None]) -> bool:
        try:
            chore()
        except Exception as error:
            logs.fault(settings.state_dir, name, error)
            if not isinstance(error, CcsError | OSError):
                bugs.append(error)
            return False
        return True

    if not attempt(
        "patrol", lambda: watchdog.patrol(context, context.snapshot(observed, closed_too=False), hub)
    ):
        attempt("patrol", lambda: watchdog.patrol_blind(context, hub))
    attempt("restore-on-boot", lambda: _restore_on_boot(settings))
    attempt("jobs", lambda: jobs.resume_all(settings))
    attempt("relays", lambda: _relays(context))
    attempt("updates", lambda: schedule.check_if_due(settings))
    return bugs[0] if bugs else None


def _restore_on_boot(settings: Settings) -> None:
    """The boot is noted also while the setting is off, so that turning it on restores nothing at once."""
    marker, boot = f"{settings.state_dir}/last-boot", processes.boot_id().encode()
    if files.read(marker) != boot:
        if settings.restore_on_boot:
            jobs.start(settings, jobs.RestoreOnBoot(), timeout=RESTORE_TAKES)
        files.write(marker, boot, durable=False)


def _relays(context: Context) -> None:
    if context.ledger.has_relay_work():
        from ccs.relay import schedule as relay_schedule

        relay_schedule.on_tick(context)
