"""Finding programs, and running the two that a tick needs: tmux and claude.

`subprocess` would add a third to a healthy tick. Everything else runs through `commands`.
"""

from __future__ import annotations

import os
import select
import time

from ccs.core.errors import CcsError, MissingProgram, TimedOut, describe
from ccs.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

SIGKILL, SIGPIPE = 9, 13  # the same on Linux and macOS; `signal` is slow to import

# Where installers put programs that the PATH of ssh, cron or a service leaves out.
USUAL_FOLDERS = ("~/.local/bin", "/opt/homebrew/bin")


class Result(Record):
    code: int
    out: str
    err: str


def find(program: str, first_in: str = "") -> str | None:
    """`first_in` is a PATH to search before this process's own."""
    on_path = f"{first_in}:{os.environ.get('PATH', os.defpath)}".split(":")
    folders = [""] if "/" in program else [*on_path, *map(os.path.expanduser, USUAL_FOLDERS)]
    for folder in folders:
        path = os.path.join(folder, program)
        if os.path.isabs(path) and os.access(path, os.X_OK) and os.path.isfile(path):
            return path
    return None


def require(program: str, remedy: str, *, essential: bool = False, first_in: str = "") -> str:
    if path := find(program, first_in):
        return path
    where = "is not an executable file" if "/" in program else "is not on PATH"
    raise MissingProgram(f"{program} {where}; {remedy}", essential=essential)


def run(
    argv: Sequence[str],
    *,
    timeout: float,
    env: Mapping[str, str] = os.environ,
    cwd: str | None = None,
    input: bytes = b"",
) -> Result:
    """Run `argv`, whose first word is a path. At the deadline its whole process group is killed."""
    name = os.path.basename(argv[0])
    if cwd:
        argv = ["/bin/sh", "-c", 'cd -- "$0" && exec "$@"', cwd, *argv]
    (stdin, feed), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
    try:
        pid = spawn(argv, env, [stdin, stdout, stderr])
    except OSError as error:
        _close(feed, out, err)
        raise CcsError(f"cannot run {describe(error)}") from error
    finally:
        _close(stdin, stdout, stderr)
    try:
        deadline = time.monotonic() + timeout
        output, errors = _exchange(feed, input, (out, err), deadline)
        code = _exit_code(pid, deadline)
    except BaseException as error:
        kill_group(pid)
        os.waitpid(pid, 0)
        if isinstance(error, TimeoutError):
            raise TimedOut(f"{name} did not answer within {timeout:g} s") from None
        raise
    return Result(code=code, out=os.fsdecode(output), err=os.fsdecode(errors))


def spawn(argv: Sequence[str], env: Mapping[str, str], stdio: Sequence[int]) -> int:
    """Start a process in its own group, with no descriptor but these three: a daemon would keep them."""
    for descriptor in map(int, os.listdir("/dev/fd")):
        try:
            if descriptor > 2:
                os.set_inheritable(descriptor, False)
        except OSError:  # the listing's own descriptor
            pass
    actions = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate(stdio)]
    return os.posix_spawn(argv[0], [*argv], env, file_actions=actions, setpgroup=0, setsigdef=[SIGPIPE])


def kill_group(leader: int) -> None:
    try:
        os.killpg(leader, SIGKILL)
    except (ProcessLookupError, PermissionError):  # macOS refuses when only a zombie is left
        pass


def _exchange(feed: int, input: bytes, outputs: Sequence[int], deadline: float) -> list[bytes]:
    received = {descriptor: bytearray() for descriptor in outputs}
    reading, writing, unsent = [*outputs], [feed], memoryview(input)
    os.set_blocking(feed, False)
    try:
        while reading:
            if writing and not unsent:
                _close(writing.pop())
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            readable, writable, _ = select.select(reading, writing, [], left)
            for descriptor in readable:
                if chunk := os.read(descriptor, 65536):
                    received[descriptor] += chunk
                else:
                    reading.remove(descriptor)
            try:
                unsent = unsent[os.write(feed, unsent) :] if writable else unsent
            except BrokenPipeError:
                unsent = unsent[:0]
    finally:
        _close(*outputs, *writing)
    return [bytes(data) for data in received.values()]


def _exit_code(pid: int, deadline: float) -> int:
    pause = 0.0001  # its pipes have closed, so it is almost gone
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(pause := min(pause * 2, 0.02))
    return os.waitstatus_to_exitcode(ended[1])


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
