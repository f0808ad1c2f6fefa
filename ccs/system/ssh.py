"""Running the user's ssh, over a connection that later calls share.

Whatever decides whom to trust (keys, known hosts, host-key checking, jump hosts) is left to their config.
"""

import os
import re
import select
import signal
import stat
from collections.abc import Iterator

from ccs.core import clock, files, text
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.system import programs

FAILED = 255  # ssh's own exit code; ccs never uses it
KEPT_OPEN = 600  # seconds that an unused connection waits for the next call

# A socket's path holds 103 bytes on macOS, and ssh adds 17 to it while it binds.
_LONGEST_SOCKET = 103 - 17
# Through ProxyCommand's %h and %r, the parts of a name reach a shell and another program's options.
_NAME = re.compile(r"(?!-)(?!.*[@/\[]-)[\w.@:%+/\[\]-]{1,255}")
_OPTIONS = (
    "BatchMode=yes",
    "LogLevel=ERROR",  # the reason for a failure, but no banner
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    # What a config sets up for logging in by hand.
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
)


def checked_name(host: str) -> str:
    if not _NAME.fullmatch(host):
        raise UsageError(
            f"{host[:80]!r} is not a host name", "give one as ssh takes it, such as box or me@box"
        )
    return host


class Connection:
    def __init__(self, settings: Settings, host: str, timeout: float) -> None:
        """Read ssh's config; nothing connects until `start`."""
        self._host = checked_name(host)
        program = programs.require("ssh", "install OpenSSH's client")
        self._ssh = [program, *(f"-o{option}" for option in _OPTIONS)]
        self._gives_up = f"-oConnectTimeout={int(timeout) + 5}"  # by itself, should we be killed first
        config = programs.run(*self._ssh, "-G", "--", host, quick=True, timeout=timeout)
        if config.code:
            raise CcsError(reason(config.err), code="ssh")
        theirs = re.search(r"^controlpath (.+)$", config.out, re.MULTILINE)
        self._socket = ""
        if theirs and os.path.exists(theirs[1]):
            # Opened by hand, perhaps with a password or a second factor that batch mode cannot give.
            self._sharing = ["-oControlMaster=no"]
        else:
            # Named after the whole config, so that a name that now means another machine connects anew.
            self._socket = _socket_path(settings, text.digest(config.out, 16))
            self._sharing = ["-oControlMaster=auto", f"-oControlPersist={KEPT_OPEN}"]
            self._sharing += ["-S", self._socket or "none"]

    def start(self, command: str, *, terminal: bool, own_input: bool) -> programs.Running:
        """Hand `command` to the login shell. With `own_input` it reads this process's standard input.

        Its output goes to new pipes: the shared connection outlives us, and must not hold our caller's.
        """
        options = [*self._sharing, self._gives_up, "-tt" if terminal else "-T"]
        return programs.start(
            *(*self._ssh, *options, "--", self._host, command),
            stdin=None if own_input else programs.PIPE,
            # A jump host's ssh is not in batch mode, and would ask at any terminal or desktop it found.
            env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
            keep_terminal=terminal,
            quick=True,
        )

    def retire(self) -> None:
        """Have the next call connect anew, as after a sleep or a change of network. Running calls go on."""
        if os.path.exists(self._socket):
            try:
                programs.run(
                    *self._ssh, *self._sharing, "-O", "stop", "--", self._host, quick=True, timeout=1
                )
            except CcsError:
                files.remove(self._socket)


def exchange(process: programs.Running, input: bytes) -> Iterator[tuple[bool, bytes]]:
    """Send `input`, and yield each chunk of output, after whether it is from stdout, until ssh ends.

    An empty chunk comes now and then, so that the caller can keep a deadline.
    The input stays open, since the other side takes the end of it for our going away.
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


def end(process: programs.Running, *, with_helpers: bool) -> None:
    """End ssh. Once connected, its helpers must stay: a proxy among them carries the shared connection."""
    with process:
        if process.poll() is None:
            (os.killpg if with_helpers else os.kill)(process.pid, signal.SIGTERM)
            if not clock.wait_for(lambda: process.poll() is not None, 2, every=0.005):
                process.kill()


def worth_showing(errors: bytes) -> bytes:
    """The errors, less the remarks of an ssh that could not share a connection and made its own."""
    return re.sub(rb"(?m)^(mux_client_\w+: |ControlSocket .* already exists).*\n", b"", errors)


def reason(errors: str) -> str:
    """Why ssh failed, in one line."""
    if "REMOTE HOST IDENTIFICATION HAS CHANGED" in errors:
        return "its host key has changed, and ssh refuses it"
    # The cause first, since a narrow table cuts the end.
    errors = re.sub(r"connect to host (\S+ port \d+): ([^\r\n]+)", r"\2 (\1)", errors)
    lines = [line.strip().removeprefix("ssh: ").rstrip(".") for line in errors.splitlines() if line.strip()]
    return ". ".join(lines[-2:])[-300:] or "ssh gave no reason"


def _socket_path(settings: Settings, name: str) -> str:
    """A place that is short enough and ours alone, since a socket is a login; empty if there is none."""
    # Not from platformdirs, whose runtime folder is another one on macOS and without the variable.
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    folders = [f"{runtime}/ccs-ssh"] if os.path.isabs(runtime) and os.path.isdir(runtime) else []
    for folder in (*folders, f"{settings.state_dir}/ssh", f"/tmp/ccs-ssh-{os.getuid()}"):
        path = f"{folder}/{name}"
        is_literal = "%" not in path and "$" not in path  # ssh expands both
        if is_literal and len(os.fsencode(path)) <= _LONGEST_SOCKET and _make_private(folder):
            return path
    return ""


def _make_private(folder: str) -> bool:
    try:
        os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
        found = os.lstat(folder)
    except OSError:
        return False
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077
