"""What there is to see of the service, and whether it works. Looking changes nothing."""

import os
import shutil
import time
from typing import NamedTuple

from ccs.core import clock
from ccs.core.check import Check, fail, ok, warn
from ccs.core.clock import format_duration
from ccs.core.errors import CcsError, describe
from ccs.core.settings import Settings
from ccs.core.text import tilde
from ccs.service import description
from ccs.service.description import (
    TICK,
    Manager,
    Service,
    planned,
    recorded,
    tick_failed,
    try_launcher,
    whole_environment,
)
from ccs.service.install import manager_of
from ccs.supervise.hub import service_link
from ccs.system import programs

# These differ from one shell to the next without anything being wrong.
_OF_THE_SHELL = ("PATH", "USER", "TMUX_TMPDIR")
INSTALL = "ccs hub agent --install"
CRON_LINE = "add the line from `ccs hub agent --print --platform cron` with `crontab -e`"
NO_LINGER = "linger is off, so the hub and its sessions end at your last logout and do not start at boot"
HEADLESS = (
    "it was installed with nobody at the Mac's screen, so claude may not reach its login in the keychain"
)


class ServiceState(NamedTuple):
    platform: str  # systemd, launchd or cron
    service: Service  # as installed; otherwise as it would be
    no_manager: str = ""  # why there is no service manager
    installed: bool = False
    files: tuple[str, ...] = ()
    not_loaded: tuple[str, ...] = ()
    out_of_step: tuple[str, ...] = ()
    cannot_run: str = ""  # why a tick could not even begin
    lingers: bool | None = None
    tick: service_link.Tick | None = None
    now: float = 0
    uptime: float = 0
    slept: float = 0  # since the boot; no manager counts that time towards the next tick


def observe(settings: Settings) -> ServiceState:
    manager, wanted = manager_of(settings), planned(settings)
    service = recorded(settings) or _put_there_by_hand(manager, wanted)
    units = manager.files(service or manager.placed(wanted))
    state = ServiceState(
        platform=manager.name,
        no_manager=manager.why_absent(),
        service=wanted,
        files=tuple(unit.path for unit in units.values() if os.path.isfile(unit.path)),
        tick=service_link.last_tick(settings),
        now=time.time(),
        uptime=clock.uptime(),
        slept=max(clock.uptime() - time.monotonic(), 0),
    )
    if service and units["service"].path in state.files and not state.no_manager:
        return state._replace(
            service=service,
            installed=True,
            not_loaded=tuple(manager.not_loaded(service)),
            out_of_step=tuple(_differences(manager, service, wanted)),
            cannot_run=_why_not_runnable(service),
            lingers=manager.lingers(),
        )
    # With no manager, whatever has run the crontab line stands in for cron.
    if description.is_in_crontab() or (state.no_manager and state.tick and not service):
        return state._replace(platform="cron", installed=True, files=(), cannot_run=_why_not_runnable(wanted))
    return state._replace(platform="cron") if state.no_manager else state


def _put_there_by_hand(manager: Manager, wanted: Service) -> Service | None:
    """A service that has files and no record: they are from `--print`, or the record was deleted."""
    service = manager.placed(wanted)
    return service if TICK[-1] in (manager.files(service)["service"].on_disk() or "") else None


def _differences(manager: Manager, service: Service, wanted: Service) -> list[str]:
    def facts(of: Service) -> dict[str, object]:
        variables = {name: value for name, value in of.environment.items() if name not in _OF_THE_SHELL}
        return variables | {
            "CCS_HUB_AGENT_LABEL": of.label,
            "CCS_HUB_AUTOSTART": of.autostart,
            "CCS_HUB_AGENT_INTERVAL": of.interval,
            "the launcher": of.launcher,
            "the time limit": of.timeout,
        }

    there, here = facts(service), facts(wanted)
    changed = [
        f"{name} is {there.get(name, 'unset')} there and {here.get(name, 'unset')} here"
        for name in there | here
        if there.get(name) != here.get(name)
    ]
    units = manager.files(service).values()
    return changed + [f"{tilde(u.path)} is not as ccs writes it" for u in units if u.on_disk() != u.text]


def _why_not_runnable(service: Service) -> str:
    of_tick = Settings(whole_environment(service))
    path = ":".join([service.environment.get("PATH", ""), *map(os.path.expanduser, programs.USUAL_FOLDERS)])
    needed = (service.launcher, of_tick.tmux_bin, of_tick.claude_bin)
    if missing := [tilde(name) for name in needed if not shutil.which(name, path=path)]:
        return f"it cannot find {' or '.join(missing)}"
    try:
        try_launcher(service)
    except CcsError as error:
        return describe(error)
    return ""


def why_not_ticking(settings: Settings) -> str:
    """Why no ticks are coming, and what to do; empty if they are."""
    state = observe(settings)
    faults = [check for check in judge(state) if check.status == "fail"]
    if state.service.autostart != "on":
        faults.append(_on_request_only(state.service))
    return f"{faults[0].detail} (fix: {faults[0].fix})" if faults else ""


def judge(state: ServiceState) -> list[Check]:
    checks = [_service_check(state)]
    if state.installed:
        checks.append(_tick_check(state))
    if state.lingers:
        checks.append(ok("linger", "the service runs while you are logged out"))
    elif state.lingers is False:
        checks.append(warn("linger", NO_LINGER, "loginctl enable-linger"))
    return checks


def schedule(service: Service) -> str:
    if service.autostart == "on":
        return f"at login, every {format_duration(service.interval)} and as soon as the hub dies"
    return "only at login" if service.autostart == "login" else "only when started by hand"


def _service_check(state: ServiceState) -> Check:
    service, fix = state.service, CRON_LINE if state.platform == "cron" else INSTALL
    if not state.installed and state.no_manager:
        return fail("service", f"nothing runs the tick: {state.no_manager}", fix)
    if not state.installed and state.files:
        return fail("service", f"{tilde(state.files[0])} was not installed by this ccs", fix)
    if not state.installed:
        return fail("service", "the service is not installed, so nothing brings the hub back", fix)
    if state.not_loaded:
        return fail("service", f"the service is installed, but off: {', '.join(state.not_loaded)}", fix)
    if state.cannot_run:
        return fail("service", f"the service cannot run a tick: {state.cannot_run}", fix)
    if state.out_of_step:
        return warn("service", f"the service is out of step: {'; '.join(state.out_of_step)}", fix)
    if service.autostart != "on":
        return _on_request_only(service)
    if service.headless:
        return warn("service", HEADLESS, f"log in at the Mac's screen, then run `{INSTALL}`")
    if state.platform == "cron":
        return ok("service", "the crontab line runs the tick, so a dead hub waits for the next one")
    return ok("service", f"{state.platform} runs the tick {schedule(service)}")


def _on_request_only(service: Service) -> Check:
    detail = f"the tick runs {schedule(service)}, so a hub that dies stays dead"
    return warn("service", detail, f"ccs config set HUB_AUTOSTART on && {INSTALL}")


def _tick_check(state: ServiceState) -> Check:
    tick, service = state.tick, state.service
    revive = "see that cron is running, and wait for its next turn" if state.platform == "cron" else INSTALL
    if tick is None:
        return fail("tick", "no tick has run yet", revive)
    age = state.now - tick.at
    last = f"the last tick, {format_duration(age)} ago,"
    if tick_failed(tick):
        fix = "mend that; the next tick tries again, and `ccs hub up` does so now"
        return fail("tick", f"{last} failed with exit {tick.exit}: {tick.message}", fix)
    timeout = 2 * max(service.interval, 60) + service.timeout  # one may be missed, and one may run long
    if service.autostart == "on" and age > timeout:
        late = f"{last} should have had another after {format_duration(service.interval)}"
        if min(age, state.uptime) - state.slept > timeout:
            return fail("tick", late, revive)
        return warn("tick", f"{late}, unless the machine was off or asleep", f"if it stays so: {revive}")
    return ok("tick", f"{last} left the hub {tick.state}")
