"""Which tmux server is ours. A shell, a service and ssh differ in TMUX and TMUX_TMPDIR, yet must agree."""

from __future__ import annotations

import os

from ccs.core import clock, files
from ccs.core.errors import CcsError
from ccs.system import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ccs.core.settings import Settings


def path(settings: Settings) -> str:
    """The socket: the one set, else that of the server last used while it lives, else tmux's own."""
    if "/" in settings.tmux_socket:
        return settings.tmux_socket
    name = settings.tmux_socket or "default"
    recorded, _ = _recorded_server(settings)
    if os.path.basename(recorded) == name:
        return recorded
    folder = os.environ.get("TMUX_TMPDIR", "")
    return f"{os.path.realpath(folder if os.path.isdir(folder) else '/tmp')}/tmux-{os.getuid()}/{name}"


def remember(settings: Settings, socket: str, pid: int) -> None:
    process = processes.find(pid)
    if process and _recorded_server(settings) != (socket, pid):
        server = {"socket": socket, "pid": pid, "start": process.start, "boot": processes.boot_id()}
        try:
            files.write_state(_record(settings), server, durable=False)
        except OSError:  # a full disk must not stop a rescue
            pass


def make_folder(socket: str) -> None:
    """Given a path, tmux neither makes its folder nor checks whose it is."""
    folder = files.make_folder(os.path.dirname(socket))
    if os.stat(folder).st_uid not in (0, os.getuid()):
        raise CcsError(f"{folder} belongs to another user; set CCS_TMUX_SOCKET to a path of your own", "tmux")


def accepts(socket: str) -> bool:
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


def server_program(settings: Settings, socket: str) -> str:
    """The file that the recorded server was started from; empty if that is unknown."""
    import psutil

    recorded, pid = _recorded_server(settings)
    try:
        program = psutil.Process(pid).exe() if recorded == socket else ""
    except psutil.Error:
        return ""
    return program if os.path.isfile(program) else ""


def restore_if_lost(settings: Settings, socket: str) -> bool:
    """Have a living server make its socket again; otherwise a second one would start beside it.

    Nothing accepts there now. Returns whether the recorded server does afterwards.
    """
    recorded, pid = _recorded_server(settings)
    if recorded != socket:
        return False
    import signal

    make_folder(socket)
    try:
        os.kill(pid, signal.SIGUSR1)
    except ProcessLookupError:
        return False
    if not clock.wait_for(lambda: accepts(socket) or not processes.find(pid), 5):
        raise CcsError(f"the tmux server (pid {pid}) is running, but its socket {socket} is gone", "tmux")
    return accepts(socket)


def _record(settings: Settings) -> str:
    return f"{settings.state_dir}/tmux-server.json"


def _recorded_server(settings: Settings) -> tuple[str, int]:
    server = files.read_state(_record(settings))
    pid = server.get("pid")
    process = processes.find(pid) if isinstance(pid, int) else None
    if process and process.start == server.get("start") and server.get("boot") == processes.boot_id():
        return str(server.get("socket")), process.pid
    return "", 0
