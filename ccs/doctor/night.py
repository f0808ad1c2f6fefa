"""`ccs doctor --night`: will this machine get through the night?"""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
from packaging.version import InvalidVersion, Version

from ccs.alerts import delivery
from ccs.claude import permissions, program, transcript
from ccs.core.check import Check, exit_code, fail, ok, warn
from ccs.core.clock import format_duration, local_time
from ccs.core.settings import Settings
from ccs.core.text import tilde
from ccs.doctor import claude_code, installation
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot
from ccs.store import alerts as alert_store
from ccs.supervise import awake

NIGHT = 8 * 3600
LOGIN_MARGIN = 3 * 86400
GIB = 2**30
MEMORY, DISK = (GIB // 4, GIB), (GIB // 2, 5 * GIB)  # free bytes below which it fails, and warns
FEATURES = {"SendMessage": Version("2.1.224"), "idle notices": Version("2.1.236")}


def examine_night(context: Context) -> tuple[list[Check], int]:
    """Every finding, and the exit code."""
    settings = context.settings
    with ThreadPoolExecutor(1) as pool:
        snapshot = pool.submit(context.view).result  # taken once; its failure fails each check that needs it
        found = installation.run_checks(
            {
                "service": lambda: installation.check_service(settings),
                "login": lambda: claude_code.check_login(settings),
                "expiry": lambda: judge_expiry(program.login(settings), time.time()),
                "alerts": lambda: [_check_alerts(context)],
                "sleep": lambda: [
                    judge_sleep(awake.status(settings), awake.machine_can_sleep(), time.time())
                ],
                "battery": lambda: [_check_battery()],
                "memory": lambda: [
                    judge_room("memory", psutil.virtual_memory().available, MEMORY, "", "ccs top")
                ],
                "disk": lambda: [_check_disk(settings, snapshot())],
                "sessions": lambda: [_check_sessions(snapshot())],
                "permissions": lambda: [_check_permissions(settings, snapshot())],
                "claude": lambda: [_check_versions(settings, snapshot())],
            }
        )
    return found, exit_code(found)


def judge_expiry(found: program.Login | None, now: float) -> list[Check]:
    if not (found and found.logged_in):  # the check `login` says so
        return []
    if not (stated := found.expires_at):
        return [ok("expiry", "claude states no end to its login")]
    if not (at := int(stated) / 1000 if stated.isdecimal() else transcript.seconds_of(stated)):
        return [warn("expiry", f"cannot understand when the login ends: {stated}", "claude auth status")]
    if at <= now:
        return [fail("expiry", f"the login ended at {local_time(at, now)}", claude_code.LOG_IN)]
    detail = f"the login ends in {format_duration(at - now)}, at {local_time(at, now)}"
    if at - now > LOGIN_MARGIN:
        return [ok("expiry", detail)]
    return [(fail if at - now < 1.5 * NIGHT else warn)("expiry", detail, claude_code.LOG_IN)]


def _check_alerts(context: Context) -> Check:
    if not (targets := delivery.destinations(context.settings)):
        return warn("alerts", "not set up, so nobody hears of trouble", delivery.SET_UP)
    for target in targets:
        target.check()
    if not delivery.destinations(Settings({"CCS_CONFIG_FILE": context.settings.config_file})):
        fix = f'ccs config set {targets[0].setting} "${targets[0].setting}"'
        return fail("alerts", "set only in this shell, which the service does not see", fix)
    failing = [alert for alert in alert_store.undelivered(context.ledger) if alert.problem]
    if failing:
        return fail("alerts", f"{len(failing)} not delivered: {failing[-1].problem}", "ccs notify --test")
    return ok("alerts", f"they go to {', '.join(target.name for target in targets)}")


def judge_sleep(status: awake.Status, can_sleep: bool, now: float) -> Check:
    until = max((hold.until for hold in status.holds.values()), default=0) if status.inhibiting else 0
    if until and any(hold.while_working for hold in status.holds.values()):
        return ok("sleep", f"held awake while sessions work. {awake.LID}")
    if until:
        detail = f"held awake until {local_time(until, now)}"
        if until - now < NIGHT / 2:
            return warn(
                "sleep", f"{detail}, only {format_duration(until - now)} from now", "ccs awake --for 8h"
            )
        return ok("sleep", f"{detail}. {awake.LID}")
    if not can_sleep:
        return ok("sleep", "this system cannot sleep; if it is a virtual machine, its host still can")
    return warn("sleep", "nothing in ccs keeps this machine awake", "ccs awake --for 8h")


def _check_battery() -> Check:
    battery = psutil.sensors_battery()
    return (
        judge_battery(battery.percent, battery.power_plugged) if battery else ok("battery", "there is none")
    )


def judge_battery(percent: float, plugged_in: bool | None) -> Check:
    if plugged_in:
        return ok("battery", f"plugged in, at {percent:.0f}%")
    if plugged_in is None:
        return warn("battery", f"at {percent:.0f}%, and it may not be plugged in", "check the cable")
    return fail("battery", f"on battery, at {percent:.0f}%", "plug it in")


def judge_room(name: str, free: int, limits: tuple[int, int], where: str, fix: str) -> Check:
    detail = f"{free / GIB:.1f} GB free{where}"
    if free >= limits[1]:
        return ok(name, detail)
    return (fail if free < limits[0] else warn)(name, detail, f"free some; `{fix}` shows what ccs holds")


def _check_disk(settings: Settings, snapshot: Snapshot) -> Check:
    """Check the fullest of the disks that ccs, Claude and the sessions write to."""
    working_in = [entry.cwd for entry in snapshot.entries]
    folders = [os.path.expanduser("~"), settings.state_dir, settings.projects_dir, *working_in]
    on_disk = {os.stat(folder).st_dev: folder for folder in reversed(folders) if os.path.isdir(folder)}
    free, folder = min((psutil.disk_usage(folder).free, folder) for folder in on_disk.values())
    return judge_room("disk", free, DISK, f" for {tilde(folder)}", "ccs gc")


def _check_sessions(snapshot: Snapshot) -> Check:
    sessions = snapshot.sessions.values()
    if stuck := [f"{one.slug} ({one.state.name})" for one in sessions if one.state.needs_person]:
        return warn("sessions", f"waiting for you already: {', '.join(stuck)}", "ccs top")
    return ok("sessions", "none is waiting for you")


def _check_permissions(settings: Settings, snapshot: Snapshot) -> Check:
    # The hub asks on purpose: it acts only when a person talks to it.
    entries = {
        slug: one.entry for slug, one in snapshot.sessions.items() if one.entry and slug != settings.hub_slug
    }
    modes = {slug: permissions.mode_of(settings, entry) for slug, entry in entries.items()}
    if asking := [f"{slug} ({mode})" for slug, mode in modes.items() if mode in permissions.ASKING_MODES]:
        fix = "Shift+Tab there changes the mode, as of the next prompt; /permissions allows what they need"
        return warn("permissions", f"will stop at a prompt: {', '.join(asking)}", fix)
    if unknown := [slug for slug, mode in modes.items() if not mode]:
        return ok("permissions", f"none found that stops at prompts; not known yet: {', '.join(unknown)}")
    return ok("permissions", "no session is in a mode that stops at prompts")


def _check_versions(settings: Settings, snapshot: Snapshot) -> Check:
    running = {slug: session.entry.version for slug, session in snapshot.sessions.items() if session.entry}
    return judge_version(program.version(settings), running)


def judge_version(installed: str, running: dict[str, str]) -> Check:
    """`running` has each session's version, which stays what it was when the session started."""
    if (lacks := _lacking(installed)) is None:
        return warn("claude", "claude does not say its version", "claude --version")
    if lacks:
        return warn("claude", f"{installed} is too old for {' and '.join(lacks)}", "claude update")
    if old := [slug for slug, version in running.items() if _lacking(version)]:
        return warn(
            "claude", f"still on a version that is too old: {', '.join(old)}", f"ccs restart {old[0]}"
        )
    return ok("claude", f"{installed} has {' and '.join(FEATURES)}")


def _lacking(version: str) -> list[str] | None:
    try:
        return [f"{name} ({since})" for name, since in FEATURES.items() if Version(version) < since]
    except InvalidVersion:
        return None
