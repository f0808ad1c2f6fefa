"""What the versioned install adds to a tick, and what an update costs."""

from itertools import count

from tests.bench.harness import Row, command, interleaved, measure, python_pass, start_sessions
from tests.rig import RIG, Machine
from tests.versions.scene import Install, make_wheel


def rows():
    with Machine() as machine:
        install, wheels, numbers = Install(machine), machine.root / "wheels", count(901)
        machine.configure(UPDATE_SOURCE=make_wheel(wheels, str(next(numbers)), without=None).parent)
        machine.ccs("update")
        machine.ccs("hub", "up")
        start_sessions(machine, 14)
        install.settle()
        typed, launched, bare = interleaved(
            command(machine, "ccs", "hub", "up", "--quiet"),
            command(machine, install.launcher, "hub", "up", "--quiet", "--service"),
            python_pass(machine),
        )
        yield Row("healthy tick, handed over by the entry point", typed, bare, "python -c pass", target=4)
        yield Row("healthy tick, through the launcher", launched, bare, "python -c pass", target=4)

        def update():
            make_wheel(wheels, str(next(numbers)), without=None)
            seconds = measure(machine, "ccs", "update").seconds
            install.settle()
            return seconds

        def pip_install():
            target = machine.root / f"target-{next(numbers)}"
            pip = [RIG.venv / "bin/python", "-m", "pip"]
            return measure(machine, *pip, "install", "--target", target, RIG.wheel).seconds

        updated, installed = interleaved(update, pip_install, runs=3, warmup=0)
        yield Row("update, same dependencies", updated, installed, "pip install with dependencies", target=1)
