"""The healthy tick, as typed in a shell."""

from tests.bench.harness import Row, command, interleaved, python_pass, start_sessions
from tests.rig import Machine


def rows():
    tick = ("ccs", "hub", "up", "--quiet")
    with Machine() as machine:
        machine.ccs("hub", "up")
        start_sessions(machine, 14)
        measured, bare = interleaved(command(machine, *tick), python_pass(machine))
        yield Row("healthy hub up, 15 sessions", measured, bare, "python -c pass", target=4)
    with Machine() as few, Machine() as many:
        for machine, count in ((few, 14), (many, 149)):
            start_sessions(machine, count, fake=True)
            machine.ccs("hub", "up")
        at_150, at_15 = interleaved(command(many, *tick), command(few, *tick))
        yield Row("healthy hub up, 150 sessions", at_150, at_15, "the same at 15", target=2)
