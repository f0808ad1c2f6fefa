"""Running ccs on another machine, and asking every machine the same question side by side."""

import atexit
import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from ccs.core.errors import CcsError, TimedOut, UsageError, describe
from ccs.core.settings import Settings
from ccs.core.text import one_line
from ccs.hosts import request
from ccs.hosts.request import HERE, Request, Script
from ccs.system import ssh

Sink = Callable[[bytes], object]
T = TypeVar("T")

# How typer reports what a ccs lacks. No error code tells that from other misuse.
UNKNOWN_TO_IT = ("No such command", "No such option")
MAX_HOSTS = 100
MAX_ANSWER_BYTES = 16 * 1024 * 1024
_MAX_LOGIN_OUTPUT = 16 * 1024  # bytes kept of what is printed before ccs starts


class HostError(CcsError):
    """A machine gave no usable answer."""

    def __init__(self, host: str, code: str, reason: str, remedy: str) -> None:
        self.host, self.reason = host, one_line(reason)
        super().__init__(f"{host}: {self.reason}", remedy, code=code)


def _unreachable(host: str, reason: str) -> HostError:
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
        raise _unreachable(host, f"no answer within {timeout:g} s") from None
    except CcsError as error:
        raise _unreachable(host, error.message) from error
    process = connection.start(script.command, terminal=terminal, own_input=own_input)
    started, greeting, complaints = False, b"", b""
    atexit.register(process.terminate)  # a thread that is still asking as we exit never gets to its `finally`
    try:
        for from_out, chunk in ssh.exchange(process, script.input):
            if started:
                if chunk:
                    (out if from_out else err)(chunk)
            elif not from_out:
                complaints = (complaints + chunk)[-_MAX_LOGIN_OUTPUT:]
            elif script.started in (greeting := greeting[-_MAX_LOGIN_OUTPUT:] + chunk):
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
            raise HostError(host, "timeout", f"its ccs gave {error}", _doctor_remedy(host)) from None
        connection.retire()
        raise _unreachable(host, error.message) from None
    finally:
        atexit.unregister(process.terminate)
        ssh.end(process, with_helpers=not started and not terminal)

    if not started:
        raise _why_not_started(host, script, process.returncode, greeting, complaints)
    if process.returncode == ssh.FAILED or process.returncode < 0:
        remedy = f"it may have done all or part of its work, so look first: `ccs --host {host} ls`"
        raise HostError(host, "connection-lost", "the connection ended before the command did", remedy)
    return process.returncode


def _why_not_started(host: str, script: Script, code: int, greeting: bytes, complaints: bytes) -> HostError:
    if script.no_ccs in greeting:
        reason = "ccs is not installed there"
        return HostError(host, "no-ccs", reason, "install it with pipx, or link it as ~/.local/bin/ccs")
    said = (complaints.strip() or greeting).decode(errors="replace")
    if code == ssh.FAILED:
        return _unreachable(host, ssh.reason(said))
    last_words = f": {ssh.reason(said)}" if said.strip() else ""
    return _unreachable(host, f"the login ended with status {code} before ccs could start{last_words}")


def others(settings: Settings) -> list[str]:
    """The machines in CCS_HOSTS, each once and without this one."""
    names = [name for name in dict.fromkeys(settings.hosts) if name != HERE]
    if not names:
        raise UsageError("CCS_HOSTS names no other machine", "list them with `ccs config set HOSTS box,mini`")
    if len(names) > MAX_HOSTS:
        raise UsageError(f"CCS_HOSTS names more than {MAX_HOSTS} machines", "list fewer")
    try:
        return [ssh.checked_name(name) for name in names]
    except UsageError as error:
        raise UsageError(f"CCS_HOSTS: {error.cause}", error.remedy) from None


def everywhere(
    hosts: list[str], here: Callable[[], T], there: Callable[[str], T]
) -> dict[str, T | HostError]:
    """Each machine's answer or failure, this one first."""
    answers: dict[str, T | HostError] = {}

    def work(host: str) -> None:
        answers[host] = attempt(host, lambda: there(host))

    # Daemons, so that Ctrl-C does not wait for a machine that hangs.
    threads = [threading.Thread(target=work, args=[host], daemon=True) for host in hosts]
    for thread in threads:
        thread.start()
    answers[HERE] = attempt(HERE, here)
    for thread in threads:
        thread.join()
    return {host: answers[host] for host in (HERE, *hosts)}


def attempt(host: str, look: Callable[[], T]) -> T | HostError:
    """What `look` returns, or its failure as a value."""
    try:
        return look()
    except HostError as error:
        return error
    except CcsError as error:
        return _failure(host, error.cause, error.remedy)
    except OSError as error:
        return _failure(host, describe(error))


def ask(settings: Settings, host: str, *words: str, limit: float) -> tuple[Any, list[str]]:
    """The JSON that a command prints there, and its warnings."""
    out, err = bytearray(), bytearray()

    def into(received: bytearray) -> Sink:
        def keep(chunk: bytes) -> None:
            received.extend(chunk)
            if len(received) > MAX_ANSWER_BYTES:
                raise not_understood(host)

        return keep

    plan = request.script_for(Request(words=words), only_reads=True)
    code = run(settings, host, plan, into(out), into(err), limit=limit)
    said = [line.strip() for line in err.decode(errors="replace").splitlines() if line.strip()]
    try:
        # Not to the end: a login shell may also say goodbye.
        answer, _ = json.JSONDecoder().raw_decode(out.decode(errors="replace").lstrip())
    except (ValueError, RecursionError):
        if code == 0:
            raise not_understood(host) from None
        raise _failure(host, said[-1].removeprefix("ccs: ") if said else f"exit status {code}") from None
    if isinstance(answer, dict) and isinstance(error := answer.get("error"), dict):
        # An older ccs gives only `message`.
        raise _failure(host, str(error.get("cause") or error.get("message")), str(error.get("remedy") or ""))
    warnings = [line for line in said if line.startswith("ccs: ") or "warning" in line.lower()]
    return answer, [line.removeprefix("ccs: ").strip("@ ")[:500] for line in warnings[:10]]


def not_understood(host: str) -> HostError:
    return HostError(
        host, "bad-answer", "its answer is not one that this ccs understands", _update_remedy(host)
    )


def _failure(host: str, cause: str, remedy: str = "") -> HostError:
    if cause.startswith(UNKNOWN_TO_IT):
        return HostError(host, "too-old", f"its ccs is too old: {cause[:1000]}", _update_remedy(host))
    return HostError(host, "fail", cause[:1000], remedy[:1000] or _doctor_remedy(host))


def _doctor_remedy(host: str) -> str:
    return f"try `ccs --host {host} doctor`"


def _update_remedy(host: str) -> str:
    return f"bring both up to date: `ccs update` and `ccs --host {host} update`"
