"""The one way that ccs runs another program: no terminal to prompt at, and always with a deadline."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias, cast

from ccs.core.errors import CcsError, MissingProgram, TimedOut, describe

# Where installers put programs that the PATH of ssh, cron or a service leaves out.
USUAL_FOLDERS = ("~/.local/bin", "/opt/homebrew/bin")

DEVNULL, PIPE, STDOUT = subprocess.DEVNULL, subprocess.PIPE, subprocess.STDOUT
TimeoutExpired = subprocess.TimeoutExpired
Running: TypeAlias = "subprocess.Popen[bytes]"


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def reason(self) -> str:
        """Why the program failed, in its own words if it gave any."""
        return (self.err.strip() or self.out.strip())[-1000:] or f"exit status {self.code}"

    def checked(self, failure: str) -> str:
        """What it printed; if it failed, an error that starts with `failure` and gives its reason."""
        if self.code:
            raise CcsError(f"{failure}: {self.reason}")
        return self.out


def find(program: str, first_in: str = "") -> str | None:
    """The program's path, or None. `first_in` is a PATH to search before this process's own."""
    on_path = f"{first_in}:{os.environ.get('PATH', os.defpath)}".split(":")
    folders = [""] if "/" in program else [*on_path, *map(os.path.expanduser, USUAL_FOLDERS)]
    for folder in folders:
        path = os.path.join(folder, program)
        if os.path.isabs(path) and os.access(path, os.X_OK) and os.path.isfile(path):
            return path
    return None


def require(program: str, remedy: str, *, essential: bool = False, first_in: str = "") -> str:
    """Exit 4 is kept for the `essential` programs, without which ccs can do nothing."""
    if path := find(program, first_in):
        return path
    where = "is not an executable file" if "/" in program else "is not on PATH"
    raise MissingProgram(f"{program} {where}", remedy, exit=4 if essential else 1)


def start(
    *argv: str,
    env: Mapping[str, str] = os.environ,
    cwd: str = "/",
    stdin: int | None = PIPE,
    stdout: int = PIPE,
    stderr: int = PIPE,
    keep_terminal: bool = False,
    quick: bool = False,
) -> Running:
    """Start a program, for a caller that streams. `env` is its whole environment, and None is our own stdin.

    `quick` is for what a tick, a rescue or a launch runs: plumbum takes longer to import than those may take.
    """
    path = require(argv[0], "install it and try again")
    options: dict[str, Any] = {"stdin": stdin, "stdout": stdout, "stderr": stderr, "bufsize": 0}
    options |= {"env": dict(env), "cwd": cwd, "start_new_session": not keep_terminal}
    try:
        if quick:
            return subprocess.Popen([path, *argv[1:]], **options)
        from plumbum import local

        local.env.clear()  # or plumbum would add the environment as it was at import
        return cast(Running, local[path].popen(argv[1:], **options))
    except OSError as error:
        raise CcsError(f"cannot run {os.path.basename(path)}: {describe(error)}") from error


def run(
    *argv: str,
    timeout: float = 30,
    env: Mapping[str, str] = os.environ,
    cwd: str = "/",
    input: bytes = b"",
    quick: bool = False,
) -> Result:
    """Run a program to its end. At the deadline it is killed, with all that it started."""
    with start(*argv, env=env, cwd=cwd, quick=quick) as process:
        try:
            out, err = process.communicate(input, timeout)
        except BaseException as error:
            kill_group(process.pid)  # a grandchild may hold the pipes
            if isinstance(error, subprocess.TimeoutExpired):
                raise TimedOut(f"{os.path.basename(argv[0])} did not finish within {timeout:g} s") from None
            raise
    return Result(process.returncode, os.fsdecode(out), os.fsdecode(err))


def run_for_tail(
    *argv: str, timeout: float, env: Mapping[str, str], cwd: str, size: int, is_wanted: Callable[[], bool]
) -> tuple[int | None, bytes]:
    """Run a program of any output, and return its exit status and the last `size` bytes of that output.

    The status is None if it was broken off: at the deadline, or once `is_wanted`, asked each second, says no.
    """
    with start(*argv, env=env, cwd=cwd, stdin=DEVNULL, stderr=STDOUT, quick=True) as process:
        assert process.stdout
        pipes, tail, asked = [process.stdout.fileno()], b"", time.monotonic()
        deadline = asked + timeout
        try:
            while True:  # until the program ends, not the pipe: something that it started may keep that open
                code, now = process.poll(), time.monotonic()
                for pipe in select.select(pipes, [], [], 0 if code is not None else 0.05 if pipes else 0.01)[
                    0
                ]:
                    chunk = os.read(pipe, 1 << 20)
                    tail, pipes = (tail + chunk)[-size:], pipes if chunk else []
                if code is not None or now > deadline or (now > asked + 1 and not is_wanted()):
                    return code, tail
                asked = now if now > asked + 1 else asked
        finally:
            kill_group(process.pid)


def detach(*argv: str, env: Mapping[str, str]) -> None:
    """Start a program that is no descendant of ours: claude ends every descendant of a tool call."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        start(*argv, env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, quick=True)
    finally:
        os._exit(0)


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses when only a zombie is left
        os.killpg(leader, signal.SIGKILL)
