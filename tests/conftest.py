import os
import sys

import pytest
from hypothesis import HealthCheck, settings

if "RIG" not in os.environ:
    raise pytest.UsageError("tests run ccs and claude, so they need isolation: use tests/rig/run pytest ...")

from tests.rig import Machine
from tests.rig.patrol import Webhook

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

MACHINES = pytest.StashKey[list]()
SKIPS_FAIL = os.environ.get("CI") == "true" and sys.platform == "linux"


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    """Code under test that runs in this process never shares a home or a tmux server with another test."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("TMUX_TMPDIR", str(home))


@pytest.fixture
def make_machine(request):
    """Makes machines that end with the test: make_machine(home=ODD_HOME, claude=RIG.old_claude)."""

    def make(**options):
        machine = Machine(**options)
        request.addfinalizer(machine.close)
        request.node.stash.setdefault(MACHINES, []).append(machine)
        return machine

    return make


@pytest.fixture
def machine(make_machine):
    return make_machine()


@pytest.fixture
def systemd_machine(machine):
    machine.start_systemd()
    return machine


@pytest.fixture
def inside(machine, monkeypatch):
    """`machine`, with its environment in os.environ too, for calling ccs's functions directly."""
    for key, value in machine.env.items():
        monkeypatch.setenv(key, value)
    monkeypatch.chdir(machine.work)
    return machine


@pytest.fixture
def webhook(machine):
    """Receives the machine's alerts. The hub is paused, which the patrol must not mind."""
    with Webhook() as server:
        machine.configure(NOTIFY=server.url, NOTIFY_AFTER=0)
        machine.write(".cc-hub/paused", "")
        yield server


def forbid_skip(report):
    if SKIPS_FAIL and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI on Linux. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown":
        shared = [value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Machine)]
        for machine in dict.fromkeys([*item.stash.get(MACHINES, []), *shared]):
            if machine.root.exists():
                report.sections.append((f"machine {machine.home}", machine.describe()))
    return forbid_skip(report)
