"""A handover: from the API's last reply in one round to its receiving the kick of the next."""

import itertools
import time

from tests.bench.harness import Row, bare_launch, interleaved
from tests.relay import scripted
from tests.rig import Machine

RUNS, WARMUP = 10, 1


def rows():
    with Machine() as machine:
        requests, rounds = scripted.Requests(machine), 2 * (RUNS + WARMUP) + 1
        scripted.prepare(machine, rounds + 1)
        for number in range(1, rounds + 1):
            scripted.script(
                machine, number, f"{scripted.NEXT.format(number + 1)} THEN HOLD end{number} SAY over"
            )
        scripted.start(machine, "--max-rounds", str(rounds))
        numbers = itertools.count(1)

        def handover(*, cold):
            number = next(numbers)
            requests.wait("^Recorded", number, results=True)
            if cold:  # as if the turn had gone on for minutes after `relay next`
                scripted.sql(machine, "UPDATE rounds SET handed_at = handed_at - 3600")
                scripted.rest(machine)
            else:
                scripted.status(machine)  # takes as long as its job does to begin watching
            ended = time.time()
            machine.api.release(f"end{number}")
            seconds = requests.wait(rf"^job {number + 1}\.")["time"] - ended
            requests.wait("^Recorded", number + 1, results=True)  # so that the next step has the machine
            return seconds

        warm, cold, bare = interleaved(
            lambda: handover(cold=False),
            lambda: handover(cold=True),
            bare_launch(machine),
            runs=RUNS,
            warmup=WARMUP,
        )
        yield Row("relay handover", warm, bare, "bare tmux + claude", target=2.5)
        yield Row("relay handover, long after `relay next`", cold, bare, "bare tmux + claude", target=2.5)
