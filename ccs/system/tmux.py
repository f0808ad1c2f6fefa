"""Talking to tmux. Sessions and panes are addressed by id, because names match by prefix."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ccs.core import clock, files
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.system import processes, programs, tmux_panes
from ccs.system.tmux_panes import Pane

TIMEOUT = 10
SERVER_EXITS = 2  # seconds for which a server that is shutting down may still accept, and hang up
# tmux says these both of a server that has gone and of one that speaks another version's protocol.
_NO_ANSWER = ("no server running", "error connecting", "server exited", "lost server", "protocol version")


class TmuxError(CcsError):
    code = "tmux"


class NoServer(TmuxError):
    """There is no server on the socket, or it died during the command."""


class NoSuchTarget(TmuxError):
    """The session or pane has gone."""


class _NoAnswer(Exception):
    """The client failed, which does not say whether there is a server."""


class Server(NamedTuple):
    pid: int
    started_at: int

    @property
    def id(self) -> str:
        """Names one life of one server."""
        return f"{processes.boot_id()}/{self.pid}/{self.started_at}"


class Tmux:
    def __init__(self, settings: Settings, socket: str | None = None) -> None:
        """The server that holds ccs's sessions, or the one at `socket`."""
        self.settings = settings
        self.program = programs.require(
            settings.tmux_bin, "install tmux 3.2 or newer, or set CCS_TMUX_BIN", essential=True
        )
        self.socket = socket or socket_path(settings)

    def argv(self, *commands: Sequence[str], may_start: bool = False) -> list[str]:
        # Without -u and a locale, tmux prints all that is not ASCII as underscores.
        argv = [self.program, "-u", "-S", self.socket, *([] if may_start else ["-N"])]
        for command in commands:
            argv += [word[:-1] + "\\;" if word.endswith(";") else word for word in command] + [";"]
        return argv[:-1]

    def run(self, *commands: Sequence[str], input: bytes = b"", cwd: str = "/") -> str:
        """Run the commands in one call, with nothing else between them."""
        result = self._call(commands, input, cwd)
        if not result.code:
            return result.out
        problem = f"tmux {commands[0][0]} failed: {result.reason}"
        if any(sign in result.err for sign in _NO_ANSWER):
            self.listing()  # which raises if the server lives and still does not answer
            raise NoServer(problem)
        raise (NoSuchTarget if "can't find" in result.err else TmuxError)(problem)

    def listing(self) -> tuple[Server | None, list[Pane]]:
        """The server and all its panes. Being unable to look is an error, never an empty list."""
        deadline = 0.0
        while True:
            try:
                return self._listing()
            except _NoAnswer as failure:
                if not self._has_server():
                    return None, []
                if deadline and time.monotonic() > deadline:
                    raise self._unreachable(str(failure)) from None
            deadline = deadline or time.monotonic() + SERVER_EXITS
            time.sleep(0.05)

    def screen(self, pane: str, *, history: int = 0) -> str:
        """What the pane shows, with `history` lines from above."""
        return self.run(["capture-pane", "-p", "-J", "-S", str(-history), "-t", pane]).rstrip()

    def attach(self, session: str) -> None:
        """Switch to the session from inside this server; from anywhere else, become a client."""
        inside = os.environ.get("TMUX", "").rsplit(",", 2)[0]
        if inside and os.path.realpath(inside) == os.path.realpath(self.socket):
            self.run(["switch-client", "-t", session])
            return
        env = {name: value for name, value in os.environ.items() if name != "TMUX"}
        os.execve(self.program, self.argv(["attach-session", "-t", session]), env)

    def _call(self, commands: Sequence[Sequence[str]], input: bytes = b"", cwd: str = "/") -> programs.Result:
        return programs.run(*self.argv(*commands), timeout=TIMEOUT, input=input, cwd=cwd, quick=True)

    def _has_server(self) -> bool:
        try:
            return _accepts(self.socket) or _restore_socket(self.settings, self.socket)
        except OSError as error:
            problem = f"cannot connect to tmux at {self.socket}: {error.strerror or error}"
            raise TmuxError(problem, "mend that, or set CCS_TMUX_SOCKET to another path") from error

    def _unreachable(self, reason: str) -> TmuxError:
        problem = f"{self.program} cannot talk to the tmux server that runs at {self.socket} ({reason})"
        theirs = _server_program(self.settings, self.socket)
        if theirs and theirs != os.path.realpath(self.program):
            import shlex

            remedy = f"use the server's own tmux: `ccs config set TMUX_BIN {shlex.quote(theirs)}`"
        else:
            remedy = (
                "if tmux's version has changed, set CCS_TMUX_BIN to one of the server's version, "
                "or end the server and run `ccs restore --last`"
            )
        return TmuxError(problem, remedy)

    def _listing(self) -> tuple[Server, list[Pane]]:
        # Names and paths may hold any character, and newer tmux escapes the unprintable ones.
        gap = f"<{os.urandom(4).hex()}>"
        pane_format = "".join(f"{gap}#{{{field}}}" for field in tmux_panes.FIELDS) + gap
        result = self._call(
            [["display-message", "-p", "#{pid} #{start_time}"], ["list-panes", "-a", "-F", pane_format]]
        )
        server, *values = result.out.split(gap)
        is_empty = server and result.err.strip() in ("no current target", "no sessions")
        if result.code and not is_empty:
            raise _NoAnswer(result.reason)
        try:
            pid, started_at = map(int, server.split())
            step = len(tmux_panes.FIELDS) + 1  # and the line break
            panes = [
                tmux_panes.parse(values[first : first + step - 1]) for first in range(0, len(values), step)
            ]
        except ValueError:
            if not server:  # a server that is shutting down says nothing
                raise _NoAnswer("it says nothing") from None
            raise TmuxError(f"cannot understand tmux's list of panes: {result.out[:200]!r}") from None
        return Server(pid=pid, started_at=started_at), panes


def socket_path(settings: Settings) -> str:
    """The socket: the one set, else that of the server last used while it lives, else tmux's own."""
    if "/" in settings.tmux_socket:
        return settings.tmux_socket
    name = settings.tmux_socket or "default"
    recorded, _ = _recorded_server(settings)
    if os.path.basename(recorded) == name:
        return recorded
    folder = os.environ.get("TMUX_TMPDIR", "")
    return f"{os.path.realpath(folder if os.path.isdir(folder) else '/tmp')}/tmux-{os.getuid()}/{name}"


def remember_server(settings: Settings, socket: str, pid: int) -> None:
    process = processes.find(pid)
    if process and _recorded_server(settings) != (socket, pid):
        server = {"socket": socket, "pid": pid, "start": process.start, "boot": processes.boot_id()}
        with suppress(OSError):  # a full disk must not stop a rescue
            files.write_state(_server_file(settings), server, durable=False)


def make_socket_folder(socket: str) -> None:
    """Given a path, tmux neither makes its folder nor checks whose it is."""
    folder = files.make_folder(os.path.dirname(socket))
    if os.stat(folder).st_uid not in (0, os.getuid()):
        raise CcsError(
            f"{folder} belongs to another user", "set CCS_TMUX_SOCKET to a path of your own", code="tmux"
        )


def _accepts(socket: str) -> bool:
    """Whether anything listens there. Raises OSError if that cannot be found out."""
    try:
        os.stat(socket)  # first, to spare the import
    except (FileNotFoundError, NotADirectoryError):
        return False
    from socket import AF_UNIX
    from socket import socket as Socket

    with Socket(AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(socket)
        except BlockingIOError:  # its queue is full
            pass
        except (FileNotFoundError, ConnectionRefusedError):
            return False
    return True


def _server_program(settings: Settings, socket: str) -> str:
    """The file that the recorded server was started from; empty if that is unknown."""
    import psutil

    recorded, pid = _recorded_server(settings)
    try:
        program = psutil.Process(pid).exe() if recorded == socket else ""
    except psutil.Error:
        return ""
    return program if os.path.isfile(program) else ""


def _restore_socket(settings: Settings, socket: str) -> bool:
    """Have a living server make its socket again; otherwise a second one would start beside it.

    Nothing accepts there now. Returns whether the recorded server does afterwards.
    """
    recorded, pid = _recorded_server(settings)
    if recorded != socket:
        return False
    import signal

    make_socket_folder(socket)
    try:
        os.kill(pid, signal.SIGUSR1)
    except ProcessLookupError:
        return False
    if not clock.wait_for(lambda: _accepts(socket) or not processes.find(pid), 5):
        raise CcsError(
            f"the tmux server (pid {pid}) is running, but its socket {socket} is gone", code="tmux"
        )
    return _accepts(socket)


def _server_file(settings: Settings) -> str:
    return f"{settings.state_dir}/tmux-server.json"


def _recorded_server(settings: Settings) -> tuple[str, int]:
    server = files.read_state(_server_file(settings))
    pid = server.get("pid")
    process = processes.find(pid) if isinstance(pid, int) else None
    if process and process.start == server.get("start") and server.get("boot") == processes.boot_id():
        return str(server.get("socket")), process.pid
    return "", 0
