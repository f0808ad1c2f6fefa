"""Running a relay's `--check`: to a time limit, keeping only the end of its output."""

import os
import re
import select
import subprocess
import time
from collections.abc import Callable

from ccs.core import clock, output
from ccs.core.errors import describe
from ccs.night.relay import workers
from ccs.night.relay.records import Check, Relay, Round
from ccs.system import programs
from ccs.system.claude.environment import LAUNCH_VARIABLE
from ccs.system.environments import Environment

TAIL_BYTES, TAIL_LINES = 6000, 80
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def run(
    relay: Relay, round: Round, environment: Environment, is_wanted: Callable[[], bool]
) -> tuple[Check, str]:
    """The result and the end of the output. It is broken off once `is_wanted` says no."""
    end_leftovers(relay)
    at, began = time.time(), time.monotonic()
    env = {"RELAY_NAME": relay.name, "RELAY_ROUND": str(round.number), "RELAY_HANDOFF": round.handoff}
    script = "\n".join([*environment.shell_lines(), 'exec /bin/sh -c "$0"'])
    try:
        process = subprocess.Popen(
            ["/bin/sh", "-c", script, relay.check_command],
            cwd=relay.path,
            env={**environment.variables, **env, "PWD": relay.path, LAUNCH_VARIABLE: _mark(relay)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        return Check(at=at, seconds=0, passed=False, verdict="it could not be run"), describe(error)
    with process:
        try:
            tail = _follow(process, began + relay.check_timeout, is_wanted)
            code = process.poll()
        finally:
            programs.kill_group(process.pid)
            end_leftovers(relay)
    check = Check(at=at, seconds=time.monotonic() - began, passed=code == 0, verdict=_verdict(relay, code))
    lines = _COLOURS.sub("", tail.decode(errors="replace")).splitlines()
    return check, output.printable("\n".join(lines[-TAIL_LINES:])).strip()


def end_leftovers(relay: Relay) -> None:
    """Of a check that left a server behind, or whose job was killed."""
    workers.end_marked(_mark(relay))


def _mark(relay: Relay) -> str:
    return f"check-{relay.id}"


def _follow(process: subprocess.Popen[bytes], deadline: float, is_wanted: Callable[[], bool]) -> bytes:
    """Until the shell ends, not the pipe: something that it started may keep that open."""
    assert process.stdout
    pipes, tail, asked = [process.stdout.fileno()], b"", time.monotonic()
    while True:
        has_ended, now = process.poll() is not None, time.monotonic()
        for pipe in select.select(pipes, [], [], 0 if has_ended else 0.05 if pipes else 0.01)[0]:
            chunk = os.read(pipe, 1 << 20)
            tail, pipes = (tail + chunk)[-TAIL_BYTES:], pipes if chunk else []
        if has_ended or now > deadline:
            return tail
        if now > asked + 1:
            if not is_wanted():
                return tail
            asked = now


def _verdict(relay: Relay, code: int | None) -> str:
    if code is None:
        return f"no result after {clock.format_duration(relay.check_timeout)}"
    return f"ended by signal {-code}" if code < 0 else f"exit status {code}"
