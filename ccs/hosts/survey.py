"""Asking this machine and those in CCS_HOSTS the same question, side by side."""

import json
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from ccs.core.errors import CcsError, UsageError, describe
from ccs.core.settings import Settings
from ccs.hosts import call, script
from ccs.hosts.call import HostError
from ccs.hosts.request import HERE, Request
from ccs.system import ssh

T = TypeVar("T")

MAX_HOSTS = 100
MAX_ANSWER_BYTES = 16 * 1024 * 1024


def others(settings: Settings) -> list[str]:
    names = [name for name in dict.fromkeys(settings.hosts) if name != HERE]
    if not names:
        raise UsageError("CCS_HOSTS names no other machine", "list them with `ccs config set HOSTS box,mini`")
    if len(names) > MAX_HOSTS:
        raise UsageError(f"CCS_HOSTS names more than {MAX_HOSTS} machines", "list fewer")
    try:
        return [ssh.checked_name(name) for name in names]
    except UsageError as error:
        raise UsageError(f"CCS_HOSTS: {error.message}") from None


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
    try:
        return look()
    except HostError as error:
        return error
    except (CcsError, OSError) as error:
        return _failure(host, describe(error))


def ask(settings: Settings, host: str, *words: str, limit: float) -> tuple[Any, list[str]]:
    """The JSON that a command prints there, and its warnings."""
    out, err = bytearray(), bytearray()

    def into(received: bytearray) -> call.Sink:
        def keep(chunk: bytes) -> None:
            received.extend(chunk)
            if len(received) > MAX_ANSWER_BYTES:
                raise not_understood(host)

        return keep

    plan = script.write(Request(words=words), only_reads=True)
    code = call.run(settings, host, plan, into(out), into(err), limit=limit)
    said = [line.strip() for line in err.decode(errors="replace").splitlines() if line.strip()]
    try:
        # Not to the end: a login shell may also say goodbye.
        answer, _ = json.JSONDecoder().raw_decode(out.decode(errors="replace").lstrip())
    except (ValueError, RecursionError):
        if code == 0:
            raise not_understood(host) from None
        raise _failure(host, said[-1].removeprefix("ccs: ") if said else f"exit status {code}") from None
    if isinstance(answer, dict) and isinstance(answer.get("error"), dict):
        raise _failure(host, str(answer["error"].get("message")))
    warnings = [line for line in said if line.startswith("ccs: ") or "warning" in line.lower()]
    return answer, [line.removeprefix("ccs: ").strip("@ ")[:500] for line in warnings[:10]]


def not_understood(host: str) -> HostError:
    return HostError(host, "bad-answer", "its answer is not one that this ccs understands", _update(host))


def _failure(host: str, message: str) -> HostError:
    if message.startswith(("No such command", "No such option")):
        return HostError(
            host, "too-old", f"its ccs is too old: {message.partition(' See ')[0]}", _update(host)
        )
    cause, _, remedy = message[:1000].partition("; ")  # the form of ccs's errors
    return HostError(host, "fail", cause, remedy or f"try `ccs --host {host} doctor`")


def _update(host: str) -> str:
    return f"bring both up to date: `ccs update` and `ccs --host {host} update`"
