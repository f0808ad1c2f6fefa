"""The faults. Each does its harm, uses ccs while it lasts, and takes away only what is outside ccs."""

import contextlib
import os
import signal
import sqlite3
import time
import uuid

from tests.rig import RIG, WITH_A_WRONG_CLOCK, until
from tests.versions import scene

WEIGHTS = {}


def fault(weight):
    def register(function):
        WEIGHTS[function] = weight
        return function

    return register


def everyday_command(campaign):
    slug, choose = campaign.pick(), campaign.random.choice
    return choose(
        [
            lambda: ["new", campaign.machine.home / "code" / slug],
            lambda: ["kill", "-f", slug],
            lambda: ["restart", "-f", slug],
            lambda: ["send", slug, campaign.message(slug)],
            lambda: ["send", campaign.asker, campaign.message(campaign.asker), "--timeout", "1"],
            lambda: ["restore", "--yes"],
            lambda: ["gc", "--yes"],
            lambda: ["hub", "up"],
            lambda: ["hub", "restart", "--resume"],
            lambda: ["config", "set", "SCRATCH_SLOTS", choose(["10", "20"])],
            lambda: choose([["ls", "-l"], ["log"], ["report"], ["doctor"], ["read", slug]]),
        ]
    )()


def use_ccs(campaign, times=2):
    for _ in range(times):
        campaign.ccs(*everyday_command(campaign))


@fault(10)
def session_killed(campaign):
    slug = campaign.random.choice(campaign.slugs)
    campaign.kill(slug, campaign.random.choice([signal.SIGKILL, signal.SIGTERM]))
    use_ccs(campaign, 1)


@fault(10)
def hub_killed(campaign):
    conversation = campaign.machine.ready("hub")["sessionId"]
    campaign.kill("hub")
    assert campaign.machine.ready("hub")["sessionId"] == conversation


def everything_falls(campaign, fall):
    hub = campaign.machine.ready("hub")
    fall()
    assert campaign.machine.ready("hub", other_than=hub)["sessionId"] == hub["sessionId"]
    campaign.ccs("restore", "--last", "--yes")
    for slug in campaign.slugs:
        campaign.machine.ready(slug)


@fault(3)
def tmux_killed(campaign):
    everything_falls(campaign, lambda: os.kill(int(campaign.tmux_says("#{pid}")), signal.SIGKILL))


@fault(2)
def power_cut(campaign):
    everything_falls(campaign, campaign.machine.reboot)


@fault(30)
def ccs_killed_in_mid_command(campaign):
    if campaign.random.random() < 0.3:
        campaign.kill(campaign.pick())
    command = everyday_command(campaign)
    campaign.history.append(f"killed: {command}")
    process = campaign.machine.popen(["ccs", *command])
    time.sleep(campaign.random.uniform(0.05, 0.4))  # the fault's moment, not a wait for anything
    process.kill()
    process.finish(expect=None)


@fault(5)
def socket_deleted(campaign):
    os.unlink(campaign.tmux_says("#{socket_path}"))
    if campaign.random.random() < 0.5:
        campaign.kill("hub")
    use_ccs(campaign)
    campaign.ccs("ls")


@fault(8)
def registry_torn(campaign):
    entry = campaign.machine.ready(campaign.random.choice(["hub", *campaign.slugs]))
    path = campaign.machine.home / f".claude/sessions/{entry['pid']}.json"
    whole = path.read_bytes()
    path.write_bytes(torn := whole[: campaign.random.randrange(len(whole) - 1)])
    for command in (["ls"], ["hub", "up"], ["restore", "--yes"], ["gc", "--yes"], ["new", entry["cwd"]]):
        campaign.ccs(*command)
    assert os.path.exists(f"/proc/{entry['pid']}"), "a session was ended for its torn file"
    if path.read_bytes() == torn:
        path.write_bytes(whole)  # as claude would at its next change


@fault(3)
def ledger_locked(campaign):
    with contextlib.closing(sqlite3.connect(campaign.state_dir / "ledger.db", timeout=30)) as rival:
        rival.execute("BEGIN EXCLUSIVE")
        hub_killed(campaign)
        use_ccs(campaign, 1)


@fault(4)
def ledger_damaged(campaign):
    with open(campaign.state_dir / "ledger.db", "r+b") as ledger:
        pages = max(ledger.seek(0, os.SEEK_END) // 4096, 1)
        ledger.seek(4096 * campaign.random.choice([0, campaign.random.randrange(pages)]))
        ledger.write(campaign.random.randbytes(4096))
    hub_killed(campaign)
    use_ccs(campaign)
    until(lambda: campaign.ccs("restore").code == 0, "a usable ledger")


@fault(5)
def disk_full(campaign):
    machine = campaign.machine
    hub = machine.ready("hub")
    with machine.full_disk():
        campaign.kill("hub")
        # It runs, although it may find no room for its registry file.
        until(lambda: any(hub["sessionId"] in argv for argv in campaign.command_lines().values()), "a rescue")
        use_ccs(campaign)
    for row in campaign.ccs("ls", "--json").json:  # what the message about a torn file says to run
        if row["status"] == "running":
            campaign.ccs(
                *["hub", "restart", "--resume"] if row["slug"] == "hub" else ["restart", row["slug"]]
            )
    assert machine.ready("hub")["sessionId"] == hub["sessionId"]


@fault(6)
def clock_jumps(campaign):
    error = campaign.random.choice([-1, 1]) * campaign.random.choice([120, 86400, 400 * 86400])
    if campaign.random.random() < 0.5:
        campaign.kill(campaign.pick())
    for command in (["hub", "up"], everyday_command(campaign), ["hub", "up"]):
        python = [RIG.venv / "bin/python", "-c", WITH_A_WRONG_CLOCK, error]
        assert campaign.machine.run([*python, *command], expect=None).code != 70


@fault(8)
def api_error(campaign):
    slug = campaign.random.choice(["hub", campaign.pick()])
    error = campaign.random.choice(["ERROR 401", "ERROR 429", "ERROR 500", "LIMIT 3600", "CREDIT"])
    entry = campaign.machine.ready(slug)
    campaign.machine.api.on(mark := uuid.uuid4().hex, error, times=1)
    assert campaign.ccs("send", slug, mark, "--wait").code == 23
    campaign.ccs("hub", "up")
    assert campaign.machine.entry(slug)["pid"] == entry["pid"], "an API error is no reason for a restart"
    campaign.machine.ccs("send", slug, "SAY mended", "--wait")


@fault(2)
def bad_update(campaign):
    campaign.releases += 1
    changes = campaign.random.choice([scene.DOES_NOT_IMPORT, scene.CRASHES_THE_TICK, {}])
    scene.make_wheel(campaign.machine.home / "wheels", f"90.{campaign.releases}", changes)
    campaign.ccs("update")
    hub_killed(campaign)
    until(
        lambda: campaign.machine.ccs("hub", "up", expect=None).code == 0, "a version that works", interval=0.5
    )
