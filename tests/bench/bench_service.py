"""From SIGKILL of the hub until its successor is ready, with only systemd to notice."""

import time

from tests.bench.harness import Row, bare_launch, count_ready, interleaved
from tests.rig import RIG, Machine, until
from tests.service.steps import at_rest, install, kill_hub


def rows():
    if RIG.no_systemd:
        print(f"not measured: the hub's recovery, because {RIG.no_systemd}")
        return
    with Machine() as machine:
        machine.start_systemd()
        machine.configure(HUB_BACKOFF_MAX=0)
        install(machine)
        machine.talk("hub", "a conversation to resume")

        def recovery():
            at_rest(machine)
            others = set(machine.home.glob(".claude/sessions/*.json"))
            started = time.monotonic()
            kill_hub(machine)
            until(lambda: count_ready(machine, others), "the next hub", interval=0.003)
            seconds = time.monotonic() - started
            at_rest(machine)  # or the rest of the tick would slow the baseline
            return seconds

        measured, bare = interleaved(recovery, bare_launch(machine), runs=15)
        yield Row("hub killed to hub ready, under systemd", measured, bare, "bare tmux + claude", target=3)
