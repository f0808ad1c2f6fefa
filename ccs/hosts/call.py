"""One run of a script on another machine: its output and exit code, or why there are none."""

import atexit
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from ccs.core.errors import CcsError, TimedOut
from ccs.core.settings import Settings
from ccs.core.text import one_line
from ccs.hosts.script import Script
from ccs.system import ssh

Sink = Callable[[bytes], object]

_KEPT = 16 * 1024  # bytes of what is said before ccs starts


class HostError(CcsError):
    """A machine gave no answer to go by."""

    def __init__(self, host: str, code: str, reason: str, remedy: str) -> None:
        self.host, self.reason = host, one_line(reason)
        super().__init__(f"{host}: {self.reason}", remedy, code=code)


def unreachable(host: str, reason: str) -> HostError:
    return HostError(host, "unreachable", reason, f"check that `ssh {host} true` works and asks nothing")


def run(
    settings: Settings,
    host: str,
    script: Script,
    out: Sink,
    err: Sink,
    *,
    limit: float | None = None,
    terminal: bool = False,
    own_input: bool = False,
) -> int:
    """Return ccs's exit code. It has CCS_HOST_TIMEOUT to start, and `limit` seconds in all."""
    began, timeout = time.monotonic(), settings.host_timeout
    try:
        connection = ssh.Connection(settings, host, timeout)
    except TimedOut:
        raise unreachable(host, f"no answer within {timeout:g} s") from None
    except CcsError as error:
        raise unreachable(host, error.message) from error
    process = connection.start(script.command, terminal=terminal, own_input=own_input)
    started, greeting, complaints = False, b"", b""
    atexit.register(process.terminate)  # a thread that is still asking as we exit never gets to its `finally`
    try:
        for from_out, chunk in _exchange(process, script.input):
            if started:
                if chunk:
                    (out if from_out else err)(chunk)
            elif not from_out:
                complaints = (complaints + chunk)[-_KEPT:]
            elif script.started in (greeting := greeting[-_KEPT:] + chunk):
                started = True
                if process.stdin:
                    with suppress(BrokenPipeError):
                        process.stdin.write(script.go_ahead)
                err(ssh.worth_showing(complaints))  # a warning from ssh may be among them
                out(greeting.partition(script.started)[2])
            # A large file gets a second more for each 100 KB.
            allowed = limit if started else timeout + len(script.input) // 100_000
            if allowed is not None and time.monotonic() - began > allowed:
                raise TimedOut(f"no answer within {allowed:g} s")
    except TimedOut as error:
        if started:
            raise HostError(host, "timeout", f"its ccs gave {error}", _ask_doctor(host)) from None
        connection.retire()
        raise unreachable(host, error.message) from None
    finally:
        atexit.unregister(process.terminate)
        _end(process, with_helpers=not started and not terminal)

    if not started:
        raise _why_not_started(host, script, process.returncode, greeting, complaints)
    if process.returncode == ssh.FAILED or process.returncode < 0:
        remedy = f"it may have done all or part of its work, so look first: `ccs --host {host} ls`"
        raise HostError(host, "connection-lost", "the connection ended before the command did", remedy)
    return process.returncode


def _ask_doctor(host: str) -> str:
    return f"try `ccs --host {host} doctor`"


def _why_not_started(host: str, script: Script, code: int, greeting: bytes, complaints: bytes) -> HostError:
    if script.no_ccs in greeting:
        reason = "ccs is not installed there"
        return HostError(host, "no-ccs", reason, "install it with pipx, or link it as ~/.local/bin/ccs")
    said = (complaints.strip() or greeting).decode(errors="replace")
    if code == ssh.FAILED:
        return unreachable(host, ssh.reason(said))
    last_words = f": {ssh.reason(said)}" if said.strip() else ""
    return unreachable(host, f"the login ended with status {code} before ccs could start{last_words}")


def _exchange(process: "subprocess.Popen[bytes]", input: bytes) -> Iterator[tuple[bool, bytes]]:
    """Each chunk, and whether it is from stdout, until ssh ends; an empty one now and then.

    Its input stays open, since the other side takes the end of it for our going away.
    """
    assert process.stdout and process.stderr
    reading, unsent = [process.stdout, process.stderr], memoryview(input)
    feed = [process.stdin.fileno()] if process.stdin else []
    for descriptor in feed:
        os.set_blocking(descriptor, False)
    while True:
        # Not the end of the pipes: a proxy or the shared connection may hold them for longer.
        ended = process.poll() is not None
        wait = 0 if ended else 0.25 if reading else 0.002
        readable, writable, _ = select.select(reading, feed if unsent else [], [], wait)
        if ended and not readable:
            return
        try:
            unsent = unsent[os.write(feed[0], unsent) :] if writable else unsent
        except BrokenPipeError:
            unsent = unsent[:0]
        for stream in readable:
            if chunk := stream.read(65536):
                yield stream is process.stdout, chunk
            else:
                reading.remove(stream)
        if not readable:
            yield False, b""


def _end(process: "subprocess.Popen[bytes]", *, with_helpers: bool) -> None:
    """Once connected, a proxy in ssh's group carries the shared connection and has to stay."""
    with process:
        if process.poll() is None:
            (os.killpg if with_helpers else os.kill)(process.pid, signal.SIGTERM)
            try:
                process.wait(2)
            except subprocess.TimeoutExpired:
                process.kill()
