"""One hook call, and the time from a prompt or a failed turn to its alert. Alerts are set up throughout."""

import itertools
import json
import time

from tests.bench.harness import Row, command, interleaved, measure, python_pass, start_sessions
from tests.rig import Machine, until
from tests.rig.patrol import Webhook, approve, settle


def rows():
    with Machine() as machine, Webhook() as webhook:
        machine.configure(NOTIFY=webhook.url, NOTIFY_AFTER=0)
        machine.ccs("hub", "up")
        slug, other, *_ = start_sessions(machine, 14)
        tick, bare = interleaved(command(machine, "ccs", "hub", "up", "-q"), python_pass(machine))
        yield Row("healthy hub up, alerts set up", tick, bare, "python -c pass", target=4)

        # In turn, so that each call changes the state and writes to the ledger.
        turn = itertools.cycle([hook(machine, other, "UserPromptSubmit"), hook(machine, other, "Stop")])
        call, bare = interleaved(lambda: next(turn)(), python_pass(machine))
        yield Row("one hook call", call, bare, "python -c pass", target=4)

        def waking():
            seconds = hook(machine, other, "PermissionRequest")()
            next(turn)()
            machine.talk(other, "SAY settled")
            settle(machine)
            return seconds

        call, bare = interleaved(waking, python_pass(machine), runs=10)
        yield Row("one hook call that wakes the patrol", call, bare, "python -c pass", target=4)

        for work, prompt in (("permission prompt to alert", "TOOL"), ("failed turn to alert", "CREDIT")):
            (seconds,) = interleaved(to_alert(machine, webhook, slug, prompt), runs=5, warmup=1)
            yield Row(work, seconds, 5, "5 s", target=1)


def hook(machine, slug, name):
    launch = machine.tmux("show-options", "-pv", "-t", f"=cc/{slug}:", "@ccs-launch").out.strip()
    event = json.dumps({"hook_event_name": name, "session_id": machine.entry(slug)["sessionId"]})
    env = {"CCS_SLUG": slug, "CCS_LAUNCH": launch}
    return lambda: measure(machine, "ccs", "hook", env=env, input=event).seconds


def to_alert(machine, webhook, slug, prompt):
    def step():
        before, started = len(webhook.received), time.monotonic()
        machine.type(slug, prompt)
        until(lambda: len(webhook.received) > before, "the alert", interval=0.005)
        seconds = time.monotonic() - started
        assert len(webhook.received) == before + 1 and webhook.subjects()[-1].startswith(slug)
        approve(machine, slug)
        machine.talk(slug, "SAY over")  # or the next failure would be the same incident
        settle(machine)
        return seconds

    return step
