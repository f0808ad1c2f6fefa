"""The released ccs is updated to the working tree in the middle of a night, and rolled back again."""

import fcntl
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.rig import RIG, until
from tests.upgrade import released
from tests.upgrade.released import RELEASED, STATE
from tests.versions.scene import Install

pytestmark = pytest.mark.skipif(bool(RIG.no_release), reason=RIG.no_release)

# Tells the launcher that its tick came to a good end, and starts nothing.
IDLE_TICK = "import sys\ndef main():\n    sys._xoptions['ccs_ticked'] = True\n    sys.exit(0)\n"


@pytest.fixture
def machine(make_machine):
    """With its home in memory, since each install is thousands of files."""
    return make_machine(own_disk=not RIG.no_namespaces)


@pytest.fixture
def upstream(machine):
    released.furnish(machine)
    machine.configure(HUB_BACKOFF_MAX=0, AUTO_UPDATE="off")
    return released.install_release(machine)


def test_a_night_survives_the_update_and_the_rollback(machine, upstream):
    with stage(machine, "while the release began its night"):
        machine.talk("hub", "SAY good evening")
        old = Night(machine, "old")
    with stage(machine, "in the update"):
        update(machine, upstream)
    with stage(machine, "while the working tree carried on the release's night"):
        old.carry_on()
    with stage(machine, "while the working tree began its night"):
        new = Night(machine, "new")
    with stage(machine, "in the rollback"):
        machine.ccs("update", "--rollback")
        assert RELEASED in Install(machine).running()
    with stage(machine, "while the release carried on the working tree's night"):
        new.carry_on()
        report = machine.ccs("report", "--json").json
        assert {relay["name"]: relay["state"] for relay in report["relays"]} == {"old": "done", "new": "done"}


def test_the_copy_from_pipx_hands_over_to_the_working_tree(machine, upstream):
    commit = update(machine, upstream)
    hub = machine.ready("hub")
    # The copy says so when it runs a command itself, and gives a tick that it distrusts to the launcher.
    launcher = Install(machine).launcher
    launcher.write_text(launcher.read_text().replace("\n", '\necho "$*" >> ~/launched\n', 1))
    for command in ("version", "ls --json", "update --list", "hub up --json"):
        assert machine.ccs(*command.split()).err == ""
    assert "hub up --json" not in released.text_of(machine.home / "launched")
    assert commit in machine.ccs("version").out
    assert machine.entry("hub")["pid"] == hub["pid"]
    released.assert_no_traceback(machine)


def test_the_release_stands_by_for_the_hub_of_the_working_tree(machine, upstream):
    install = Install(machine)
    machine.talk("hub", "SAY good evening")
    commit = update(machine, upstream)

    with stage(machine, "while the release judged a hub that the working tree had started"):
        hub = comes_back(machine, "hub")
        install.tick()
        assert released.text_of(install.root / "hub-pid") == f"{hub['pid']}\n", (
            "the standby did not see the hub"
        )
        assert commit in install.running()

    with stage(machine, "while the release rescued that hub from a tick that does nothing"):
        until(
            lambda: not released.job_records(machine), "the jobs to end, since one could rescue the hub too"
        )
        machine.write(install.root / "current/ccs/__main__.py", IDLE_TICK)
        comes_back(machine, "hub")
        until(lambda: RELEASED[:7] in install.current, "the switch back")
        assert RELEASED in install.running()


class Night:
    """What one version sets going, for the other to carry on. Each slug starts with the night's name."""

    def __init__(self, machine, name):
        self.machine, self.name = machine, name
        self.kept, self.fallen, self.restarted = (
            f"{name}-{kind}" for kind in ("kept", "fallen", "restarted")
        )
        self.worker = f"{name}-1"
        label = ("--label", f"night={name}")
        new = ("ccs", "new", machine.work, *label, "--name")
        machine.run_at_once([[*new, self.kept, "--keep-alive"], [*new, self.fallen], [*new, self.restarted]])

        machine.talk(self.fallen, "SAY before the fall")
        self.fell = released.kill(machine, self.fallen)
        machine.talk(self.kept, f'TOOL ccs ask "Is the {name} way right?"')
        held_round = f"HOLD {name}_round {{hand_on}}"
        self.folder = released.start_relay(
            machine, name, "--commander", "hub", *label, first_round=held_round
        )
        released.hears(machine, self.worker, f"{name} job 1.")
        self.job = self.freeze_a_restart_job()
        self.rows = self.listing()
        assert {"hub", self.kept, self.restarted, self.worker} <= self.rows.keys()
        self.pids = {entry["name"]: entry["pid"] for entry in machine.registry()}

    def freeze_a_restart_job(self):
        """The job waits for the turn that asked for it. Frozen there, it keeps every tick from running it."""
        machine, gate = self.machine, f"{self.name}_restart"
        machine.type(self.restarted, f"TOOL ccs restart {self.restarted} -f THEN HOLD {gate} SAY asked")

        def begun():
            return [
                job for job in released.job_records(machine) if job["kind"] == "restart" and job["attempts"]
            ]

        (job,) = until(begun, "the restart job to begin")
        (process,) = [one for one in machine.processes() if arguments(one)[-2:] == ["job", job["name"]]]
        with open(machine.home / STATE / "locks/jobs") as records:
            fcntl.flock(records, fcntl.LOCK_EX)  # so that it is not frozen with this lock
            process.suspend()
        machine.api.release(gate)
        machine.ready(self.restarted, "idle")
        return process

    def listing(self):
        rows = self.machine.ccs("ls", "--json").json
        return {row["slug"]: (row["sessionId"], row["path"], row["labels"]) for row in rows}

    def carry_on(self):
        self.sessions_are_undisturbed()
        self.hooks_of_earlier_launches_are_recorded()
        self.the_recorded_job_runs()
        self.the_killed_hub_comes_back()
        self.the_killed_kept_alive_session_comes_back()
        self.the_fallen_session_restores()
        self.the_question_can_be_answered()
        self.the_worker_hands_on_and_the_next_round_runs()
        self.the_service_is_healthy()

    def sessions_are_undisturbed(self):
        released.tick(self.machine)
        assert self.listing() == self.rows
        assert {entry["name"]: entry["pid"] for entry in self.machine.registry()} == self.pids

    def hooks_of_earlier_launches_are_recorded(self):
        """Nothing else sees a turn that begins and ends between two ticks."""

        def states():
            log = self.machine.ccs("log", self.kept, "--json").json
            return [row["data"]["state"] for row in log if row["event"] == "state"]

        before = len(states())
        assert self.machine.talk(self.kept, "SAY still here") == "still here"
        until(lambda: states()[before:] == ["working", "idle"], "the turn to be logged", interval=0.3)

    def the_recorded_job_runs(self):
        before = self.machine.entry(self.restarted)
        self.job.kill()
        until(lambda: not arguments(self.job), "the job's process to die")
        released.tick(self.machine)
        assert self.machine.ready(self.restarted, other_than=before)["sessionId"] == before["sessionId"]

    def the_killed_hub_comes_back(self):
        assert comes_back(self.machine, "hub")["sessionId"] == self.rows["hub"][0]

    def the_killed_kept_alive_session_comes_back(self):
        before = released.kill(self.machine, self.kept)
        released.tick(self.machine)  # a death during a tick wakes nobody
        self.machine.ready(self.kept, other_than=before)
        assert self.listing()[self.kept] == self.rows[self.kept]

    def the_fallen_session_restores(self):
        assert self.fallen in [row["slug"] for row in self.machine.ccs("restore", "--json").json["ready"]]
        self.machine.ccs("restore", self.fallen, "--yes")
        expected = (self.fell["sessionId"], str(self.machine.work), {"night": self.name})
        assert self.listing()[self.fallen] == expected

    def the_question_can_be_answered(self):
        (question,) = self.machine.ccs("inbox", "--json").json
        assert (question["slug"], question["text"]) == (self.kept, f"Is the {self.name} way right?")
        self.machine.ccs("reply", question["id"], "Quite right.")
        released.hears(self.machine, self.kept, "Quite right.")
        assert self.machine.ccs("inbox", "--json").json == []

    def the_worker_hands_on_and_the_next_round_runs(self):
        self.machine.api.release(f"{self.name}_round")
        rounds = released.relay_reaches(self.machine, self.name, "done")["rounds"]
        outcomes = [(one["slug"], one["outcome"]) for one in rounds]
        assert outcomes == [(self.worker, "next"), (f"{self.name}-2", "done")]
        assert rounds[0]["sessionId"] == self.rows[self.worker][0]
        assert (self.folder / "checked").read_text().split() == ["1", "2"]
        released.hears(self.machine, "hub", f"round 1 ({self.worker})")
        until(lambda: not any(self.machine.entry(one["slug"]) for one in rounds), "the workers to be closed")

    def the_service_is_healthy(self):
        self.machine.ccs("hub", "agent")
        assert not Install(self.machine).log("update-failed")


@contextmanager
def stage(machine, when):
    try:
        yield
        released.assert_no_traceback(machine)
    except Exception as failure:
        failure.add_note(f"This happened {when}.")
        raise


def update(machine, upstream):
    commit = released.publish_working_tree(machine, upstream)
    assert machine.ccs("update", "--json", timeout=250).json["changed"]
    Install(machine).settle()
    assert commit in Install(machine).running()
    return commit


def comes_back(machine, slug):
    """Kill its claude, and leave the rescue to the service."""
    service = ("is-active", "local-ccs-hub.service")
    until(lambda: machine.systemctl(*service, expect=None).out != "activating\n", "the tick to end")
    before = released.kill(machine, slug)
    after = machine.ready(slug, other_than=before)
    assert after["sessionId"] == before["sessionId"]
    return after


def arguments(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []
